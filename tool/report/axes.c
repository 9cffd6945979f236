#include "report/axes.h"

#include "report/figure.h"
#include "support/text.h"

#include <math.h>

Axis axis_make(const char *figure, double low, double high, double from, double to) {
  if (!(high - low > fabs(high) * 1e-6)) {
    high = low + (low != 0 ? fabs(low) / 10 : 1);
  }
  bool bytes = figure_is_size(figure) && high >= 1024;
  double unit = bytes ? pow(1024, floor(log2(high) / 10)) : 1;
  /* Labels have three digits, so finer ticks would all read the same. */
  double rough = fmax(high - low, fabs(high) / 25) / unit / 4, power = pow(10, floor(log10(rough)));
  double step = unit * power *
                (rough <= power       ? 1
                 : rough <= 2 * power ? 2
                 : rough <= 5 * power ? 5
                                      : 10);
  return (Axis){figure, floor(low / step) * step, ceil(high / step) * step, step, from, to};
}

Axis axis_around(const char *figure, double low, double high, double from, double to) {
  if (low > high) {
    low = high = 0;
  }
  double margin = fmax((high - low) / 12, fabs(high) / 40);
  return axis_make(figure, low >= 0 ? fmax(0, low - margin) : low - margin, high + margin, from,
                   to);
}

double axis_place(const Axis *axis, double value) {
  return axis->from + (value - axis->low) / (axis->high - axis->low) * (axis->to - axis->from);
}

static long tick_count(const Axis *axis) {
  return lround((axis->high - axis->low) / axis->step) + 1;
}

void html_printf(FILE *out, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *markup = g_markup_vprintf_escaped(format, arguments);
  va_end(arguments);
  fputs(markup, out);
}

void chart_open(FILE *out, const char *caption, const char *hint, double height) {
  html_printf(out,
              "<figure><figcaption>%s <small>%s</small></figcaption>\n"
              "<svg viewBox='0 0 %d %.0f' role='group' aria-label='%s'>\n",
              caption, hint, CHART_WIDTH, height, caption);
}

void chart_close(FILE *out) {
  fputs("</svg></figure>\n", out);
}

void draw_x_axis(FILE *out, const Axis *x, const char *title, double height) {
  enum { TICK_WIDTH = 62 }; /* of a label such as "10.0 MiB" */
  double spacing = (x->to - x->from) / (double)(tick_count(x) - 1);
  for (long i = 0; i < tick_count(x); i++) {
    double value = x->low + (double)i * x->step, at = axis_place(x, value);
    fprintf(out, "<path class='grid' d='M%.1f %dV%.0f'/>", at, CHART_TOP, height - CHART_FOOT);
    if (spacing >= TICK_WIDTH || i % 2 == 0) {
      fprintf(out, "<text class='tick' x='%.1f' y='%.0f' text-anchor='middle'>%s</text>\n", at,
              height - CHART_FOOT + LABEL_HEIGHT + 2, figure_format(x->figure, value).text);
    }
  }
  fprintf(out, "<text class='tick' x='%.0f' y='%.0f' text-anchor='middle'>%s</text>\n",
          (x->from + x->to) / 2, height - 5, title);
}

void draw_y_axis(FILE *out, const Axis *y, const char *title, double right) {
  for (long i = 0; i < tick_count(y); i++) {
    double value = y->low + (double)i * y->step, at = axis_place(y, value);
    fprintf(out, "<path class='grid' d='M%d %.1fH%.0f'/>", CHART_LEFT, at, right);
    fprintf(out, "<text class='tick' x='%d' y='%.1f' text-anchor='end'>%s</text>\n", CHART_LEFT - 6,
            at + 4, figure_format(y->figure, value).text);
  }
  fprintf(out, "<text class='tick' x='2' y='%d'>%s</text>\n", LABEL_HEIGHT - 2, title);
}

ChartLabel chart_label(const char *contender, const char *mark) {
  enum { LONGEST = 22, START = 11, END = LONGEST - START - 1, CHARACTER_WIDTH = 7 };
  ChartLabel label;
  size_t length = text_length(contender);
  if (length <= LONGEST) {
    snprintf(label.text, sizeof label.text, "%s%s", contender, mark);
  } else {
    snprintf(label.text, sizeof label.text, "%.*s…%s%s", (int)text_prefix_size(contender, START),
             contender, contender + text_prefix_size(contender, length - END), mark);
  }
  label.width = CHARACTER_WIDTH * (double)text_length(label.text);
  return label;
}

void draw_label(FILE *out, const ChartLabel *label, double x, double y, bool ends_at_x) {
  html_printf(out, "<text x='%.1f' y='%.1f' text-anchor='%s'>%s</text>", x, y + 4,
              ends_at_x ? "end" : "start", label->text);
}
