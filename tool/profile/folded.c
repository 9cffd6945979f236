#include "profile/formats.h"

#include "support/memory.h"
#include "support/parse.h"
#include "support/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The frame after the program's name, in the stacks of a collected heap. */
static const char collected_mark[] = "[collected heap]";

static void write_name(FILE *out, const char *name) {
  for (; *name != '\0'; name++) {
    fputc(*name == ';' ? ':' : *name, out);
  }
}

static void write_stack(FILE *out, const ProcessProfile *process, const Stack *stack) {
  write_name(out, process->process.program);
  if (process->heap == HEAP_COLLECTED) {
    fprintf(out, ";%s", collected_mark);
  }
  for (size_t depth = stack->depth; depth-- > 0;) {
    const Location *location = stack->locations[depth];
    for (size_t frame = location->frame_count; frame-- > 0;) {
      fputc(';', out);
      write_name(out, frame_label(location, &location->frames[frame]));
    }
  }
}

void folded_write(FILE *out, const Profile *profile, Measure measure) {
  for (size_t i = 0; i < profile->process_count; i++) {
    const ProcessProfile *process = &profile->processes[i];
    for (const Site *site = process->sites; site < process->sites + process->site_count; site++) {
      if (site->amounts[measure].bytes == 0 && site->base[measure].bytes == 0) {
        continue;
      }
      write_stack(out, process, &site->stack);
      if (profile->base_name != NULL) {
        fprintf(out, " %" PRIu64, site->base[measure].bytes);
      }
      fprintf(out, " %" PRIu64 "\n", site->amounts[measure].bytes);
    }
  }
}

static char *trim_end(char *text) {
  for (size_t length = strlen(text); length != 0 && strchr(" \t", text[length - 1]) != NULL;) {
    text[--length] = '\0';
  }
  return text;
}

/* Cuts a number off the line's end. */
static bool take_number(char *line, uint64_t *number) {
  char *start = line + strlen(trim_end(line));
  while (start != line && start[-1] != ' ' && start[-1] != '\t') {
    start--;
  }
  if (start == line || !parse_count(start, number)) {
    return false;
  }
  *start = '\0';
  trim_end(line);
  return true;
}

/* All of a stack's functions go into one location, as if they were inlined. */
static void add_site(ProcessProfile *heaps, const char *stack, Measure measure, uint64_t bytes) {
  Words names = words_split(stack, ";");
  bool is_collected = names.count > 1 && strcmp(names.items[1], collected_mark) == 0;
  Location *location = must_allocate(1, sizeof *location);
  for (size_t i = names.count; i > 1U + is_collected; i--) {
    APPEND(location->frames, location->frame_count)->function = text_line(names.items[i - 1]);
  }
  words_free(&names);
  ProcessProfile *heap = &heaps[is_collected ? HEAP_COLLECTED : HEAP_MALLOC];
  Site *site = APPEND(heap->sites, heap->site_count);
  *APPEND(site->stack.locations, site->stack.depth) = location;
  site->amounts[measure].bytes = bytes;
}

const char *folded_read(char *text, Measure measure, ProcessProfile *heaps) {
  size_t number = 1;
  for (char *line = text, *next; *line != '\0'; line = next, number++) {
    char *end = line + strcspn(line, "\r\n");
    next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
    *end = '\0';
    if (*trim_end(line) == '\0') {
      continue;
    }
    uint64_t bytes, second;
    if (!take_number(line, &bytes)) {
      return must_format("line %zu is not a stack and a whole number of bytes; give a file that "
                         "croft profile wrote with -o or --folded",
                         number);
    }
    if (take_number(line, &second)) {
      return must_format("line %zu ends in two numbers, as a comparison does", number);
    }
    add_site(heaps, line, measure, bytes);
  }
  return NULL;
}
