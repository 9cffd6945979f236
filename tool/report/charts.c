#include "report/charts.h"

#include "report/axes.h"
#include "report/captions.h"
#include "report/figure.h"
#include "support/lists.h"
#include "support/names.h"

#include <math.h>

enum { COLOURS = 10, RADIUS = 6 };

/* A contender in a chart. */
typedef struct ChartPoint {
  ChartLabel label;
  unsigned colour;
  bool model;
  double x, y; /* figures at first, and coordinates once the axes are known */
} ChartPoint;

typedef struct Box {
  double x, y, width; /* the middle of its left edge; it is as high as a label */
} Box;

unsigned page_colour(const HtmlPage *page, const char *contender) {
  return names_add(page->contenders, contender) % COLOURS;
}

static ChartPoint marker_of_row(const HtmlPage *page, const Row *row, double x, double y) {
  return (ChartPoint){chart_label(row->contender, row_mark(row)), page_colour(page, row->contender),
                      row->model, x, y};
}

static bool overlaps(const Box *box, const Box *taken, size_t count) {
  for (const Box *other = taken; other < taken + count; other++) {
    if (fabs(box->y - other->y) < LABEL_HEIGHT - 1 && box->x < other->x + other->width &&
        other->x < box->x + box->width) {
      return true;
    }
  }
  return false;
}

/* To the right or left of its point, level or ever further up or down, wherever there is room. */
static Box find_room(const ChartPoint *marker, const Box *taken, size_t count, double bottom) {
  enum { CLEARANCE = 9, TRIES = 160 };
  double width = marker->label.width;
  for (int try = 2; try < TRIES; try++) {
    int lines = try / 4 * (try & 2 ? -1 : 1);
    double x = try & 1 ? marker->x - CLEARANCE - width : marker->x + CLEARANCE;
    Box box = {x, marker->y + lines * LABEL_HEIGHT, width};
    if (box.x >= CHART_LEFT && box.x + width <= CHART_WIDTH && box.y >= CHART_TOP &&
        box.y <= bottom - 4 && !overlaps(&box, taken, count)) {
      return box;
    }
  }
  return (Box){fmin(marker->x + CLEARANCE, CHART_WIDTH - width), marker->y, width};
}

/* Whether it is real, and no other real one is both further left and lower on the page. */
static bool is_on_frontier(const GArray *markers, const ChartPoint *marker) {
  FOR_EACH_ITEM(const ChartPoint, other, markers) {
    if (!other->model && other->x <= marker->x && other->y >= marker->y &&
        (other->x < marker->x || other->y > marker->y)) {
      return false;
    }
  }
  return !marker->model;
}

DEFINE_ORDER(by_x, ASCENDING, ChartPoint, item->x)
DEFINE_ORDER(by_y, ASCENDING, ChartPoint, item->y)

static void draw_frontier(FILE *out, GArray *markers) {
  g_autoptr(GArray) sorted = g_array_copy(markers);
  g_array_sort(sorted, by_x);
  bool has_begun = false;
  FOR_EACH_ITEM(const ChartPoint, marker, sorted) {
    if (is_on_frontier(markers, marker)) {
      if (!has_begun) {
        fprintf(out, "<path class='frontier' d='M%.1f %d", marker->x, CHART_TOP);
      }
      has_begun = true;
      fprintf(out, "H%.1fV%.1f", marker->x, marker->y);
    }
  }
  if (has_begun) {
    fprintf(out, "H%d'/>\n", CHART_RIGHT);
  }
}

static void draw_marker(FILE *out, const ChartPoint *marker, bool best, Box label) {
  bool left = label.x + label.width <= marker->x;
  double edge = left ? label.x + label.width : label.x;
  fprintf(out, "<g class='c%u'>", marker->colour);
  if (fabs(label.y - marker->y) > 1) {
    fprintf(out, "<path class='leader' d='M%.1f %.1fL%.1f %.1f'/>", marker->x, marker->y, edge,
            label.y);
  }
  const char *style = best ? "best" : marker->model ? "beaten simulated" : "beaten";
  fprintf(out, "<circle class='%s' cx='%.1f' cy='%.1f' r='5'/>", style, marker->x, marker->y);
  draw_label(out, &marker->label, edge, label.y, left);
  fputs("</g>\n", out);
}

/* An axis of a chart that is yet to be scaled. */
typedef struct Quantity {
  const char *figure; /* gives its unit */
  const char *title;
  bool more_is_better;
} Quantity;

/* The better end of each axis is at the lower left. */
static void draw_scatter(FILE *out, const char *caption, const char *hint, GArray *markers,
                         Quantity across, Quantity up) {
  /* Many labels need more room, up to what a screen can show. */
  double bottom =
      fmin(fmax(CHART_BOTTOM, 2.5 * LABEL_HEIGHT * (double)markers->len), 2 * CHART_BOTTOM);
  chart_open(out, caption, hint, bottom + CHART_FOOT);
  double least_x = INFINITY, most_x = -INFINITY, least_y = INFINITY, most_y = -INFINITY;
  FOR_EACH_ITEM(const ChartPoint, marker, markers) {
    least_x = fmin(least_x, marker->x);
    most_x = fmax(most_x, marker->x);
    least_y = fmin(least_y, marker->y);
    most_y = fmax(most_y, marker->y);
  }
  Axis x = axis_around(across.figure, least_x, most_x, CHART_LEFT, CHART_RIGHT);
  Axis y = axis_around(up.figure, least_y, most_y, up.more_is_better ? CHART_TOP : bottom,
                       up.more_is_better ? bottom : CHART_TOP);
  draw_x_axis(out, &x, across.title, bottom + CHART_FOOT);
  draw_y_axis(out, &y, up.title, CHART_RIGHT);

  g_autofree Box *taken = g_new0(Box, 2 * markers->len); /* the points, then the labels */
  size_t count = 0;
  FOR_EACH_ITEM(ChartPoint, marker, markers) {
    marker->x = axis_place(&x, marker->x);
    marker->y = axis_place(&y, marker->y);
    taken[count++] = (Box){marker->x - RADIUS, marker->y, 2 * RADIUS};
  }
  draw_frontier(out, markers);
  FOR_EACH_ITEM(const ChartPoint, marker, markers) {
    taken[count] = find_room(marker, taken, count, bottom);
    draw_marker(out, marker, is_on_frontier(markers, marker), taken[count]);
    count++;
  }
  chart_close(out);
}

static const char scatter_hint[] =
    "The lower left is better. No real contender beats a filled point in both.";

void chart_time_against_memory(const HtmlPage *page, const ResultTable *table) {
  const char *deciding = table_deciding_figure(table);
  bool about_size = table->headline != NULL && figure_is_size(deciding);
  const char *across = about_size ? deciding : PEAK_MEMORY, *up = about_size ? WALL_TIME : deciding;
  g_autoptr(GArray) markers = g_array_new(FALSE, FALSE, sizeof(ChartPoint));
  FOR_EACH_ROW(row, table) {
    double x = summarize(row, across).median, y = summarize(row, up).median;
    if (!isnan(x) && !isnan(y)) {
      ChartPoint marker = marker_of_row(page, row, x, y);
      g_array_append_val(markers, marker);
    }
  }
  Formatted across_label = figure_label(across), up_label = figure_label(up);
  bool more = table_direction(table, up) == MORE_IS_BETTER;
  g_autofree char *caption = g_strdup_printf(
      "%s against memory",
      table->headline == NULL && !g_str_equal(up, WALL_TIME) ? up_label.text : "Time");
  g_autofree char *title =
      g_strdup_printf("%s%s", up_label.text, more ? ", with more further down" : "");
  draw_scatter(page->out, caption, scatter_hint, markers,
               (Quantity){across, across_label.text, false}, (Quantity){up, title, more});
}

void chart_means(const HtmlPage *page, const TableGroup *group) {
  bool about_size = figure_is_size(group->figure);
  g_autoptr(GArray) markers = g_array_new(FALSE, FALSE, sizeof(ChartPoint));
  for (size_t i = 0; i < group->standing_count; i++) {
    const ContenderSummary *each = &group->standings[i];
    if (each->failures == 0 && !isnan(each->ratio)) {
      ChartPoint marker = {chart_label(each->contender, ""), page_colour(page, each->contender),
                           false, about_size ? each->ratio : each->memory,
                           about_size ? each->time : each->ratio};
      g_array_append_val(markers, marker);
    }
  }
  g_autofree char *across = g_strdup_printf(
      "%s, as a ratio", figure_label(about_size ? group->figure : PEAK_MEMORY).text);
  g_autofree char *up =
      g_strdup_printf("%s, as a ratio", figure_label(about_size ? WALL_TIME : group->figure).text);
  g_autofree char *hint =
      g_strdup_printf("Means of ratios to %s. %s", group->baseline->contender, scatter_hint);
  draw_scatter(page->out, "Time against memory", hint, markers,
               (Quantity){"mean_ratio", across, false}, (Quantity){"mean_ratio", up, false});
}

static void draw_runs(FILE *out, const Row *row, const Axis *x, double y) {
  for (size_t i = 0; i < row_rounds(row); i++) {
    double value = sample_get(json_array_get(row->samples, i), x->figure);
    if (!isnan(value)) {
      double scatter = (double)(i * 2 % 5) * 2 - 4; /* so that equal runs do not hide each other */
      fprintf(out, "<circle class='run' cx='%.1f' cy='%.1f' r='3'/>", axis_place(x, value),
              y + scatter);
    }
  }
  fprintf(out, "<path class='median' d='M%.1f %.1fv18'/>",
          axis_place(x, summarize(row, x->figure).median), y - 9);
}

void chart_each_run(const HtmlPage *page, const ResultTable *table, const char *figure) {
  enum { ROW_PITCH = 22 };
  double rows = 0, left = CHART_LEFT, least = INFINITY, most = -INFINITY;
  FOR_EACH_ROW(row, table) {
    FigureSummary summary = summarize(row, figure);
    if (summary.count > 0) {
      rows++;
      left = fmax(left, 12 + chart_label(row->contender, row_mark(row)).width);
      least = fmin(least, summary.least);
      most = fmax(most, summary.most);
    }
  }
  double height = CHART_TOP + rows * ROW_PITCH + CHART_FOOT, y = CHART_TOP + ROW_PITCH / 2.0;
  Axis x = axis_around(figure, least, most, left, CHART_RIGHT);
  chart_open(page->out, figure_label(figure).text, "Each run, and the median.", height);
  draw_x_axis(page->out, &x, "", height);
  FOR_EACH_ROW(row, table) {
    if (summarize(row, figure).count > 0) {
      ChartPoint marker = marker_of_row(page, row, left - 8, y);
      fprintf(page->out, "<g class='c%u'>", marker.colour);
      draw_label(page->out, &marker.label, marker.x, y, true);
      draw_runs(page->out, row, &x, y);
      fputs("</g>\n", page->out);
      y += ROW_PITCH;
    }
  }
  chart_close(page->out);
}

/* In a column to the right of the plot, each as near to the end of its line as the others allow. */
static void draw_line_labels(FILE *out, GArray *ends, double column, double bottom) {
  g_array_sort(ends, by_y);
  double y = CHART_TOP - LABEL_HEIGHT, lowest = bottom - ends->len * (double)LABEL_HEIGHT;
  FOR_EACH_ITEM(const ChartPoint, end, ends) {
    y = fmin(fmax(end->y, y + LABEL_HEIGHT), lowest += LABEL_HEIGHT);
    fprintf(out, "<g class='c%u named'><path class='leader dotted' d='M%.1f %.1fH%.1fL%.1f %.1f'/>",
            end->colour, end->x, end->y, column - 14, column - 2, y);
    draw_label(out, &end->label, column, y, false);
    fputs("</g>\n", out);
  }
}

static double point_part(const Row *row, size_t point, size_t part) {
  return json_number_value(json_array_get(json_array_get(row->points, point), part));
}

void chart_memory_over_time(const HtmlPage *page, const ResultTable *table) {
  double longest = 0, largest = 0, widest = 0, lines = 0;
  FOR_EACH_ROW(row, table) {
    for (size_t i = 0; i < json_array_size(row->points); i++) {
      longest = fmax(longest, point_part(row, i, 0));
      largest = fmax(largest, point_part(row, i, 1));
    }
    if (json_array_size(row->points) > 0) {
      widest = fmax(widest, chart_label(row->contender, row_mark(row)).width);
      lines++;
    }
  }
  if (lines == 0) {
    return;
  }
  FILE *out = page->out;
  double column = CHART_WIDTH - widest - 4;
  double bottom = fmax(CHART_BOTTOM, CHART_TOP + lines * LABEL_HEIGHT);
  Axis x = axis_make(WALL_TIME, 0, longest, CHART_LEFT, fmin(column - 16, CHART_RIGHT));
  Axis y = axis_make(PEAK_MEMORY, 0, largest, bottom, CHART_TOP);
  chart_open(out, "Memory over time",
             table->client != NULL ? "The server's, in a typical run, until after the client."
                                   : "In a typical run.",
             bottom + CHART_FOOT);
  draw_x_axis(out, &x, "Time since the start", bottom + CHART_FOOT);
  draw_y_axis(out, &y, "Resident memory", x.to);
  g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(ChartPoint));
  FOR_EACH_ROW(row, table) {
    if (json_array_size(row->points) == 0) {
      continue;
    }
    ChartPoint end = marker_of_row(page, row, CHART_LEFT, bottom);
    fprintf(out, "<polyline tabindex='0' class='c%u%s' points='%.1f,%.1f", end.colour,
            row->model ? " simulated" : "", end.x, end.y);
    for (size_t i = 0; i < json_array_size(row->points); i++) {
      end.x = axis_place(&x, point_part(row, i, 0));
      end.y = axis_place(&y, point_part(row, i, 1));
      fprintf(out, " %.1f,%.1f", end.x, end.y);
    }
    html_printf(out, "'><title>%s</title></polyline>\n", row->contender);
    g_array_append_val(ends, end);
  }
  draw_line_labels(out, ends, column, bottom);
  chart_close(out);
}
