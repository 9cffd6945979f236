#include "leaks/suppressions.h"

#include "support/memory.h"
#include "support/text.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FILE_SIZE MIB

static char *read_text(const char *path) {
  FILE *file = fopen(path, "re");
  char *text = must_allocate(MAX_FILE_SIZE + 2, 1);
  size_t size = file == NULL ? 0 : fread(text, 1, MAX_FILE_SIZE + 1, file);
  if (file == NULL || ferror(file)) {
    fail(EXIT_USAGE, "cannot read %s: %s", path, strerror(errno));
  }
  fclose(file);
  if (size > MAX_FILE_SIZE) {
    fail(EXIT_USAGE, "%s: a suppressions file may have at most 1 MiB", path);
  }
  if (strlen(text) != size) {
    fail(EXIT_USAGE, "%s: not UTF-8 text (a zero byte at offset %zu); save it as UTF-8", path,
         strlen(text));
  }
  return text;
}

/* Drops blanks at both ends, among them no-break spaces, byte-order marks and DOS's end of file. */
static char *trim(char *text) {
  static const char *const blanks[] = {" ", "\t", "\f", "\x1a", "\xc2\xa0", "\xef\xbb\xbf"};
  for (size_t i = 0; i < COUNT_OF(blanks);) {
    size_t length = strlen(text), width = strlen(blanks[i]);
    if (strncmp(text, blanks[i], width) == 0) {
      text += width, i = 0;
    } else if (length >= width && strcmp(text + length - width, blanks[i]) == 0) {
      text[length - width] = '\0', i = 0;
    } else {
      i++;
    }
  }
  return text;
}

/* As fnmatch takes it: only '*' keeps a meaning, and an end without an anchor gets one. */
static char *to_glob(const char *pattern) {
  char *glob = must_allocate(2 * strlen(pattern) + 3, 1), *out = glob;
  if (*pattern == '^') {
    pattern++;
  } else {
    *out++ = '*';
  }
  for (; *pattern != '\0' && strcmp(pattern, "$") != 0; pattern++) {
    if (strchr("\\?[", *pattern) != NULL) {
      *out++ = '\\';
    }
    *out++ = *pattern;
  }
  *out = *pattern == '$' ? '\0' : '*';
  return glob;
}

static void read_line(Words *patterns, char *line, const char *path, size_t number) {
  for (char *mark = line; (mark = strchr(mark, '#')) != NULL; mark++) {
    if (mark == line || mark[-1] == ' ' || mark[-1] == '\t') { /* unlike in "{lambda()#1}" */
      *mark = '\0';
      break;
    }
  }
  line = trim(line);
  if (*line == '\0') {
    return;
  }
  if (*line == '{') {
    fail(EXIT_USAGE, "%s:%zu: this looks like Valgrind's format; write leak:FUNCTION instead", path,
         number);
  }
  char *rest = strncasecmp(line, "leak", 4) == 0 ? trim(line + 4) : NULL;
  if (rest == NULL || *rest != ':' || *(rest = trim(rest + 1)) == '\0') {
    fail(EXIT_USAGE, "%s:%zu: expected leak:PATTERN or a # comment, but found '%.60s'", path,
         number, text_line(line));
  }
  char *printable = text_line(rest), *glob = to_glob(printable);
  words_add(patterns, glob);
  free(glob);
  free(printable);
}

void suppressions_read(Words *patterns, const char *path) {
  char *text = read_text(path);
  size_t number = 1;
  for (char *line = text, *next; *line != '\0'; line = next, number++) {
    char *end = line + strcspn(line, "\r\n");
    next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
    *end = '\0';
    read_line(patterns, trim(line), path, number);
  }
  free(text);
}

static bool matches(const char *glob, const char *name) {
  return name != NULL && fnmatch(glob, name, 0) == 0;
}

static bool matches_location(const char *glob, const Location *location) {
  const Binary *binary = location->binary;
  bool found = binary != NULL && (matches(glob, binary->path) || matches(glob, binary->real_path));
  for (size_t i = 0; !found && i < location->frame_count; i++) {
    const Frame *frame = &location->frames[i];
    found = matches(glob, frame_label(location, frame)) || matches(glob, frame->file);
  }
  return found;
}

/* LeakSanitizer's first frame, which its older versions name with a prefix. */
static bool matches_routine(const char *glob, Routine routine) {
  static const char *const names[ROUTINE_COUNT] = {
      [ROUTINE_MALLOC] = "__interceptor_malloc",
      [ROUTINE_NEW] = "operator new(unsigned long)",
      [ROUTINE_NEW_ARRAY] = "operator new[](unsigned long)",
      [ROUTINE_CALLOC] = "__interceptor_calloc",
      [ROUTINE_REALLOC] = "__interceptor_realloc",
      [ROUTINE_MEMALIGN] = "__interceptor_memalign",
      [ROUTINE_ALIGNED_ALLOC] = "__interceptor_aligned_alloc",
      [ROUTINE_POSIX_MEMALIGN] = "__interceptor_posix_memalign",
      [ROUTINE_VALLOC] = "__interceptor_valloc",
      [ROUTINE_PVALLOC] = "__interceptor_pvalloc"};
  const char *name = names[routine];
  return matches(glob, name) || (name[0] == '_' && matches(glob, name + strlen("__interceptor_")));
}

bool suppressions_match(const Words *patterns, Routine routine, const Stack *stack) {
  bool found = false;
  for (size_t i = 0; !found && i < patterns->count; i++) {
    found = matches_routine(patterns->items[i], routine);
    for (size_t j = 0; !found && j < stack->depth; j++) {
      found = matches_location(patterns->items[i], stack->locations[j]);
    }
  }
  return found;
}
