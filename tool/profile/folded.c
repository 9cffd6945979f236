#include "profile/formats.h"

#include "support/parse.h"
#include "support/text.h"

#include <inttypes.h>

/* The frame after the program's name, in the stacks of a collected heap. */
static const char collected_mark[] = "[collected heap]";

static void write_name(FILE *out, const char *name) {
  g_autofree char *copy = g_strdup(name);
  fputs(g_strdelimit(copy, ";", ':'), out);
}

static void write_stack(FILE *out, const ProcessProfile *heap, const Stack *stack) {
  write_name(out, heap->process.program);
  if (heap->heap == HEAP_COLLECTED) {
    fprintf(out, ";%s", collected_mark);
  }
  size_t count;
  g_autofree FlatFrame *frames = stack_flatten(stack, &count);
  while (count-- > 0) {
    fputc(';', out);
    write_name(out, frame_label(frames[count].location, frames[count].frame));
  }
}

void folded_write(FILE *out, const ProfileReport *report) {
  FOR_EACH(const ProcessProfile, heap, report->profile->heaps) {
    FOR_EACH(const Site, site, heap->sites) {
      uint64_t now = amounts_value(site->amounts, report->measure);
      uint64_t before = amounts_value(site->base, report->measure);
      if (now == 0 && before == 0) {
        continue;
      }
      write_stack(out, heap, &site->stack);
      if (report->profile->base_name != NULL) {
        fprintf(out, " %" PRIu64, before);
      }
      fprintf(out, " %" PRIu64 "\n", now);
    }
  }
}

/* Cuts a number off the end of a line that ends in no space. */
static bool take_number(char *line, uint64_t *number) {
  char *start = line + strlen(line);
  while (start != line && !g_ascii_isspace(start[-1])) {
    start--;
  }
  if (start == line || !parse_count(start, number)) {
    return false;
  }
  *start = '\0';
  g_strchomp(line);
  return true;
}

/* All of a stack's functions go into one location, as if they were inlined. */
static void add_site(GPtrArray **sites, const char *stack, Measure measure, uint64_t value) {
  g_auto(GStrv) names = g_strsplit(stack, ";", 0);
  size_t count = g_strv_length(names);
  bool is_collected = count > 1 && g_str_equal(names[1], collected_mark);
  Location *location = g_new0(Location, 1);
  location->frames = g_new0(Frame, count);
  for (size_t i = count; i > 1U + is_collected; i--) {
    location->frames[location->frame_count++].function = text_line(names[i - 1]);
  }
  Site *site = g_new0(Site, 1);
  site->stack = (Stack){g_new(const Location *, 1), 1};
  site->stack.locations[0] = location;
  if (measure == MEASURE_CALLS) {
    site->amounts[MEASURE_ALLOCATED].blocks = (double)value;
  } else {
    site->amounts[measure].bytes = value;
  }
  g_ptr_array_add(sites[is_collected ? HEAP_COLLECTED : HEAP_MALLOC], site);
}

const char *folded_read(char *text, Measure measure, GPtrArray **sites) {
  char *line;
  for (size_t number = 1; (line = text_cut_line(&text)) != NULL; number++) {
    if (*g_strchomp(line) == '\0') {
      continue;
    }
    uint64_t value, second;
    if (!take_number(line, &value)) {
      return g_strdup_printf("line %zu is not a stack and a whole number; give a file that croft "
                             "profile wrote with -o or --folded",
                             number);
    }
    if (take_number(line, &second)) {
      return g_strdup_printf("line %zu ends in two numbers, as a comparison does", number);
    }
    add_site(sites, line, measure, value);
  }
  return NULL;
}
