/* What all charts share: their size, their axes and their labels. */
#pragma once

#include "support/message.h"

#include <stdbool.h>
#include <stdio.h>

/* In the SVG's own units. A phone shows them at a little under a pixel, and a desktop a little
 * over. */
enum {
  CHART_WIDTH = 420,
  CHART_HEIGHT = 280,
  CHART_LEFT = 66,
  CHART_RIGHT = CHART_WIDTH - 26,
  CHART_TOP = 26,
  CHART_FOOT = 40, /* below the plot */
  CHART_BOTTOM = CHART_HEIGHT - CHART_FOOT,
  LABEL_HEIGHT = 14,
};

/* Maps a figure from `low`..`high` to the coordinates `from`..`to`. */
typedef struct Axis {
  const char *figure;
  double low, high, step;
  double from, to;
} Axis;

/* With about four ticks, at round numbers in the unit that they will be written in. */
Axis axis_make(const char *figure, double low, double high, double from, double to);

/* The same, with a margin round the values. */
Axis axis_around(const char *figure, double low, double high, double from, double to);

double axis_place(const Axis *axis, double value);

/* fprintf, but every argument is escaped. */
void html_printf(FILE *out, const char *format, ...) PRINTF_LIKE(2);

void chart_open(FILE *out, const char *caption, const char *hint, double height);
void chart_close(FILE *out);
void draw_x_axis(FILE *out, const Axis *x, const char *title, double height);
void draw_y_axis(FILE *out, const Axis *y, const char *title, double right);

/* A contender's name in a chart. A long one loses its middle. */
typedef struct ChartLabel {
  char text[128];
  double width;
} ChartLabel;

ChartLabel chart_label(const char *contender, const char *mark);
void draw_label(FILE *out, const ChartLabel *label, double x, double y, bool ends_at_x);
