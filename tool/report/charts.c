#include "report/charts.h"

#include "report/figure.h"
#include "report/verdict.h"
#include "support/memory.h"
#include "support/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In the SVG's own units, which are about a pixel. */
enum {
  WIDTH = 520,
  HEIGHT = 300,
  LEFT = 70,
  RIGHT = 28,
  TOP = 14,
  BOTTOM = 40,
  LINE = 14,      /* the height of a label */
  CHARACTER = 7,  /* a generous width for one of its characters */
  ROW_PITCH = 22, /* in the chart of runs */
  COLOURS = 10,
};

/* Maps a figure from `low`..`high` to the coordinates `from`..`to`. */
typedef struct Axis {
  const char *figure;
  double low, high, step;
  double from, to;
} Axis;

typedef struct Box {
  double x, y, width; /* the middle of its left edge; it is LINE high */
} Box;

void html_put_text(FILE *out, const char *text) {
  for (; *text != '\0'; text++) {
    static const char special[] = "<>&\"'";
    static const char *const entities[] = {"&lt;", "&gt;", "&amp;", "&quot;", "&#39;"};
    const char *found = strchr(special, *text);
    if (found != NULL) {
      fputs(entities[found - special], out);
    } else {
      fputc(*text, out);
    }
  }
}

unsigned chart_colour(const ResultTable *table, const Row *row) {
  return (unsigned)(row - table->rows) % COLOURS;
}

/* With about four ticks, at round numbers in the unit that they will be written in. */
static Axis make_axis(const char *figure, double low, double high, double from, double to) {
  if (!(high - low > fabs(high) * 1e-6)) {
    high = low + (low != 0 ? fabs(low) / 10 : 1);
  }
  bool bytes = strstr(figure, "_bytes") != NULL && high >= 1024;
  double unit = bytes ? pow(1024, floor(log2(high) / 10)) : 1;
  double rough = (high - low) / unit / 4, power = pow(10, floor(log10(rough)));
  double step = unit * power *
                (rough <= power       ? 1
                 : rough <= 2 * power ? 2
                 : rough <= 5 * power ? 5
                                      : 10);
  return (Axis){figure, floor(low / step) * step, ceil(high / step) * step, step, from, to};
}

static double place(const Axis *axis, double value) {
  return axis->from + (value - axis->low) / (axis->high - axis->low) * (axis->to - axis->from);
}

/* Over the figure's medians or all its runs, with a margin of at least a few percent. */
static Axis fit_axis(const ResultTable *table, const char *figure, bool medians, double from,
                     double to) {
  double low = INFINITY, high = -INFINITY;
  for (const Row *row = table->rows; row < table->rows + table->row_count; row++) {
    FigureSummary summary = summarize(row, figure);
    low = fmin(low, medians ? summary.median : summary.least);
    high = fmax(high, medians ? summary.median : summary.most);
  }
  if (low > high) {
    low = high = 0;
  }
  double margin = fmax((high - low) / 12, fabs(high) / 40);
  return make_axis(figure, low >= 0 ? fmax(0, low - margin) : low - margin, high + margin, from,
                   to);
}

static long tick_count(const Axis *axis) {
  return lround((axis->high - axis->low) / axis->step) + 1;
}

static void open_chart(FILE *out, const char *caption, const char *hint, double height) {
  fprintf(out, "<figure><figcaption>%s <small>%s</small></figcaption>\n", caption, hint);
  fprintf(out, "<svg viewBox='0 0 %d %.0f' role='img' aria-label='%s'>\n", WIDTH, height, caption);
}

static void close_chart(FILE *out) {
  fputs("</svg></figure>\n", out);
}

static void draw_x_axis(FILE *out, const Axis *x, const char *title, double height) {
  for (long i = 0; i < tick_count(x); i++) {
    double value = x->low + (double)i * x->step, at = place(x, value);
    fprintf(out, "<path class='grid' d='M%.1f %dV%.0f'/>", at, TOP, height - BOTTOM);
    fprintf(out, "<text class='tick' x='%.1f' y='%.0f' text-anchor='middle'>%s</text>\n", at,
            height - BOTTOM + LINE + 2, figure_format(x->figure, value).text);
  }
  fprintf(out, "<text class='tick' x='%.0f' y='%.0f' text-anchor='middle'>%s</text>\n",
          (x->from + x->to) / 2, height - 5, title);
}

static void draw_y_axis(FILE *out, const Axis *y) {
  for (long i = 0; i < tick_count(y); i++) {
    double value = y->low + (double)i * y->step, at = place(y, value);
    fprintf(out, "<path class='grid' d='M%d %.1fH%d'/>", LEFT, at, WIDTH - RIGHT);
    fprintf(out, "<text class='tick' x='%d' y='%.1f' text-anchor='end'>%s</text>\n", LEFT - 6,
            at + 4, figure_format(y->figure, value).text);
  }
}

static bool overlaps(const Box *box, const Box *taken, size_t count) {
  for (const Box *other = taken; other < taken + count; other++) {
    if (fabs(box->y - other->y) < LINE - 1 && box->x < other->x + other->width &&
        other->x < box->x + box->width) {
      return true;
    }
  }
  return false;
}

/* Beside its point: to the right or left, level or ever further up or down, wherever there is room.
 */
static Box find_room(double x, double y, double width, const Box *taken, size_t count) {
  enum { CLEARANCE = 9, TRIES = 4 * HEIGHT / LINE };
  for (int try = 2; try < TRIES; try++) {
    int lines = try / 4 * (try & 2 ? -1 : 1);
    Box box = {try & 1 ? x - CLEARANCE - width : x + CLEARANCE, y + lines * LINE, width};
    if (box.x >= LEFT && box.x + width <= WIDTH && box.y >= TOP && box.y <= HEIGHT - BOTTOM - 4 &&
        !overlaps(&box, taken, count)) {
      return box;
    }
  }
  return (Box){x + CLEARANCE, y, width};
}

static int by_x(const void *a, const void *b) {
  double first = ((const Box *)a)->x, second = ((const Box *)b)->x;
  return (first > second) - (first < second);
}

static void draw_frontier(FILE *out, const ResultTable *table, const Box *points, double radius) {
  Box *steps = must_allocate(table->row_count, sizeof *steps);
  size_t count = 0;
  for (size_t i = 0; i < table->row_count; i++) {
    if (row_is_on_frontier(table, &table->rows[i])) {
      steps[count++] = points[i];
    }
  }
  qsort(steps, count, sizeof *steps, by_x);
  fputs("<path class='frontier' d='", out);
  for (size_t i = 0; i < count; i++) {
    if (i == 0) {
      fprintf(out, "M%.1f %d", steps[i].x + radius, TOP);
    }
    fprintf(out, "H%.1fV%.1f", steps[i].x + radius, steps[i].y);
  }
  if (count > 0) {
    fprintf(out, "H%d", WIDTH - RIGHT);
  }
  fputs("'/>\n", out);
  free(steps);
}

static void draw_point(FILE *out, const ResultTable *table, const Row *row, double x, double y,
                       Box label) {
  bool best = row_is_on_frontier(table, row);
  fprintf(out, "<g class='c%u'>", chart_colour(table, row));
  bool left = label.x < x;
  if (fabs(label.y - y) > 1) {
    fprintf(out, "<path class='leader' d='M%.1f %.1fL%.1f %.1f'/>", x, y,
            left ? label.x + label.width : label.x, label.y);
  }
  fprintf(out, "<circle class='%s' cx='%.1f' cy='%.1f' r='5'/>", best ? "best" : "beaten", x, y);
  fprintf(out, "<text x='%.1f' y='%.1f' text-anchor='%s'>", left ? label.x + label.width : label.x,
          label.y + 4, left ? "end" : "start");
  html_put_text(out, row->contender);
  fputs("</text></g>\n", out);
}

void chart_time_against_memory(FILE *out, const ResultTable *table) {
  enum { RADIUS = 6 };
  Axis x = fit_axis(table, PEAK_MEMORY, true, LEFT, WIDTH - RIGHT);
  Axis y = fit_axis(table, WALL_TIME, true, HEIGHT - BOTTOM, TOP);
  open_chart(out, "Time against memory", "lower left is better; filled points form the frontier",
             HEIGHT);
  draw_x_axis(out, &x, "peak memory", HEIGHT);
  draw_y_axis(out, &y);

  /* A box for each row's point, which is NAN if it failed, and then the labels. */
  Box *taken = must_allocate(2 * table->row_count, sizeof *taken);
  size_t count = 0;
  for (const Row *row = table->rows; row < table->rows + table->row_count; row++) {
    taken[count++] = (Box){place(&x, summarize(row, PEAK_MEMORY).median) - RADIUS,
                           place(&y, summarize(row, WALL_TIME).median), 2 * RADIUS};
  }
  draw_frontier(out, table, taken, RADIUS);
  for (size_t i = 0; i < table->row_count; i++) {
    const Row *row = &table->rows[i];
    if (row->sample_count > 0) {
      double width = CHARACTER * (double)text_length(row->contender);
      Box label = find_room(taken[i].x + RADIUS, taken[i].y, width, taken, count);
      taken[count++] = label;
      draw_point(out, table, row, taken[i].x + RADIUS, taken[i].y, label);
    }
  }
  free(taken);
  close_chart(out);
}

static void draw_runs(FILE *out, const Row *row, const Axis *x, double y) {
  fprintf(out, "<text x='%.0f' y='%.1f' text-anchor='end'>", x->from - 8, y + 4);
  html_put_text(out, row->contender);
  fputs("</text>", out);
  for (size_t i = 0; i < row->sample_count; i++) {
    double value = sample_get(&row->samples[i], x->figure);
    if (!isnan(value)) {
      double scatter = (double)(i * 2 % 5) * 2 - 4; /* so that equal runs do not hide each other */
      fprintf(out, "<circle class='run' cx='%.1f' cy='%.1f' r='3'/>", place(x, value), y + scatter);
    }
  }
  fprintf(out, "<path class='median' d='M%.1f %.1fv18'/>",
          place(x, summarize(row, x->figure).median), y - 9);
}

void chart_each_run(FILE *out, const ResultTable *table, const char *figure) {
  double rows = 0, left = LEFT;
  for (const Row *row = table->rows; row < table->rows + table->row_count; row++) {
    if (summarize(row, figure).count > 0) {
      rows++;
      left = fmax(left, fmin(12 + CHARACTER * (double)text_length(row->contender), WIDTH / 2.0));
    }
  }
  double height = TOP + rows * ROW_PITCH + BOTTOM, y = TOP + ROW_PITCH / 2.0;
  Axis x = fit_axis(table, figure, false, left, WIDTH - RIGHT);
  open_chart(out, figure_label(figure).text, "each run, and the median", height);
  draw_x_axis(out, &x, "", height);
  for (const Row *row = table->rows; row < table->rows + table->row_count; row++) {
    if (summarize(row, figure).count > 0) {
      fprintf(out, "<g class='c%u'>", chart_colour(table, row));
      draw_runs(out, row, &x, y);
      fputs("</g>\n", out);
      y += ROW_PITCH;
    }
  }
  close_chart(out);
}

void chart_memory_over_time(FILE *out, const ResultTable *table) {
  MemoryPoint last = {0};
  for (const Row *row = table->rows; row < table->rows + table->row_count; row++) {
    for (size_t i = 0; i < row->point_count; i++) {
      last.seconds = fmax(last.seconds, row->points[i].seconds);
      last.resident_bytes = fmax(last.resident_bytes, row->points[i].resident_bytes);
    }
  }
  Axis x = make_axis(WALL_TIME, 0, last.seconds, LEFT, WIDTH - RIGHT);
  Axis y = make_axis(PEAK_MEMORY, 0, last.resident_bytes, HEIGHT - BOTTOM, TOP);
  open_chart(out, "Memory over time",
             last.seconds > 0 ? "in a typical run" : "the runs were too short to follow", HEIGHT);
  draw_x_axis(out, &x, "time since the start", HEIGHT);
  draw_y_axis(out, &y);
  for (const Row *row = table->rows; row < table->rows + table->row_count; row++) {
    if (row->point_count == 0) {
      continue;
    }
    fprintf(out, "<polyline class='c%u' points='%d,%d", chart_colour(table, row), LEFT,
            HEIGHT - BOTTOM);
    for (const MemoryPoint *point = row->points; point < row->points + row->point_count; point++) {
      fprintf(out, " %.1f,%.1f", place(&x, point->seconds), place(&y, point->resident_bytes));
    }
    fputs("'><title>", out);
    html_put_text(out, row->contender);
    fputs("</title></polyline>\n", out);
  }
  close_chart(out);
}
