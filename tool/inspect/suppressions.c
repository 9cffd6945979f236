#include "inspect/suppressions.h"

#include "inspect/text.h"
#include "support/memory.h"

#include <errno.h>
#include <fnmatch.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FILE_SIZE MIB

/* Windows editors may save as UTF-16, which starts with one of two marks. */
static char *from_utf16(const char *path, char *bytes, size_t *size) {
  size_t capacity = 2 * *size, room = capacity;
  char *text = must_allocate(capacity + 1, 1), *in = bytes, *out = text;
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (converter == (iconv_t)-1 || iconv(converter, &in, size, &out, &room) == (size_t)-1) {
    fail(EXIT_USAGE, "%s: cannot read it as UTF-16; save it as UTF-8", path);
  }
  iconv_close(converter);
  free(bytes);
  *size = capacity - room;
  return text;
}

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
  if (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0) {
    text = from_utf16(path, text, &size);
  }
  if (strlen(text) != size) {
    fail(EXIT_USAGE, "%s: not a text file (a zero byte at offset %zu)", path, strlen(text));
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
         number, make_printable(line));
  }
  words_add(patterns, make_printable(rest));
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

static bool matches(const char *glob, const char *name) {
  return name != NULL && fnmatch(glob, name, 0) == 0;
}

static bool matches_location(const char *glob, const Location *location) {
  bool found = location->binary != NULL && matches(glob, location->binary->path);
  for (size_t i = 0; !found && i < location->frame_count; i++) {
    const Frame *frame = &location->frames[i];
    found = matches(glob, frame_label(location, frame)) || matches(glob, frame->file);
  }
  return found;
}

const char *suppressions_match(const Words *patterns, const Stack *stack) {
  for (size_t i = 0; i < patterns->count; i++) {
    char *glob = to_glob(patterns->items[i]);
    bool found = false;
    for (size_t j = 0; !found && j < stack->depth; j++) {
      found = matches_location(glob, stack->locations[j]);
    }
    free(glob);
    if (found) {
      return patterns->items[i];
    }
  }
  return NULL;
}
