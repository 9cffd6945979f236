#include "support/terminal.h"

#include "support/text.h"

#include <glib.h>
#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
  USUAL_COLUMNS = 100, /* in a pipe */
  PROGRESS_WIDTH = 24,
};

/* Faster redrawing would keep the terminal busy during runs. */
static const double REDRAW_SECONDS = 0.1;

static bool is_interactive(FILE *out) {
  const char *type = getenv("TERM");
  return isatty(fileno(out)) && (type == NULL || !g_str_equal(type, "dumb"));
}

static bool locale_is_utf8(void) {
  locale_t locale = newlocale(LC_CTYPE_MASK, "", NULL);
  bool utf8 = locale != NULL && g_str_equal(nl_langinfo_l(CODESET, locale), "UTF-8");
  if (locale != NULL) {
    freelocale(locale);
  }
  return utf8;
}

Terminal terminal_of(FILE *out) {
  Terminal terminal = {.out = out, .interactive = is_interactive(out), .columns = USUAL_COLUMNS};
  if (terminal.interactive) {
    const char *no_colour = getenv("NO_COLOR");
    terminal.colour = no_colour == NULL || no_colour[0] == '\0';
    terminal.unicode = locale_is_utf8();
    struct winsize size;
    if (ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
      terminal.columns = size.ws_col;
    }
  }
  return terminal;
}

void terminal_put(const Terminal *terminal, TextStyle style, int width, const char *text) {
  static const char *const codes[] = {
      [STYLE_BOLD] = "1", [STYLE_FAINT] = "2", [STYLE_GOOD] = "32", [STYLE_BAD] = "31"};
  int spare = abs(width) - (int)text_length(text);
  fprintf(terminal->out, "%*s", width > 0 && spare > 0 ? spare : 0, "");
  if (terminal->colour && style != STYLE_PLAIN) {
    fprintf(terminal->out, "\033[%sm%s\033[0m", codes[style], text);
  } else {
    fputs(text, terminal->out);
  }
  fprintf(terminal->out, "%*s", width < 0 && spare > 0 ? spare : 0, "");
}

void terminal_bar(const Terminal *terminal, TextStyle style, int width, double fraction, bool pad) {
  static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
  char bar[PROGRESS_WIDTH * sizeof "█"] = "";
  char *end = bar;
  width = width < PROGRESS_WIDTH ? width : PROGRESS_WIDTH;
  long length = lround(ceil(fmin(fmax(fraction, 0), 1) * width * 8));
  for (long left = length; left > 0; left -= 8) {
    const char *plain = left >= 4 || left == length ? "#" : "";
    end = stpcpy(end, terminal->unicode ? eighths[left < 8 ? left : 8] : plain);
  }
  terminal_put(terminal, style, pad ? -width : 0, bar);
}

void terminal_paragraph(const Terminal *terminal, TextStyle style, const char *text) {
  g_autofree char *copy = g_strdup(text);
  for (char *line = copy; terminal->interactive && (int)text_length(line) > terminal->columns;) {
    char *space = memrchr(line, ' ', text_prefix_size(line, (size_t)terminal->columns + 1));
    if (space == NULL) {
      break;
    }
    *space = '\n';
    line = space + 1;
  }
  terminal_put(terminal, style, 0, copy);
  fputc('\n', terminal->out);
}

static void draw_progress(const char *activity, double spent, double left) {
  Terminal terminal = terminal_of(stderr);
  int width = terminal.columns / 3 < PROGRESS_WIDTH ? terminal.columns / 3 : PROGRESS_WIDTH;
  fputs("\r[", stderr);
  terminal_bar(&terminal, STYLE_GOOD, width, isnan(left) ? 0 : spent / (spent + left), true);
  long seconds = lround(ceil(isnan(left) ? spent : left));
  int used = 1 + width +
             fprintf(stderr, "] %ld:%02ld %s  ", seconds / 60, seconds % 60,
                     isnan(left) ? "so far" : "left");
  size_t room = terminal.columns > used ? (size_t)(terminal.columns - used - 1) : 0;
  fprintf(stderr, "%.*s\033[K", (int)text_prefix_size(activity, room), activity);
}

void terminal_progress(const char *activity, double seconds_spent, double seconds_left) {
  static bool shown;
  static double shown_at;
  if (activity == NULL && shown) {
    fputs("\r\033[K", stderr);
    shown = false;
  } else if (activity != NULL && (!shown || seconds_spent >= shown_at + REDRAW_SECONDS) &&
             is_interactive(stderr)) {
    draw_progress(activity, seconds_spent, seconds_left);
    shown = true;
    shown_at = seconds_spent;
  }
}
