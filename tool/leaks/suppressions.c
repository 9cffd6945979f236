#include "leaks/suppressions.h"

#include "support/message.h"
#include "support/text.h"

#include <errno.h>
#include <fnmatch.h>

struct Suppressions {
  GPtrArray *globs;
  GHashTable *verdicts; /* from a Location or a Routine, to whether it matches */
};

/* Drops blanks at both ends, among them no-break spaces, byte-order marks and DOS's end of file. */
static char *trim(char *text) {
  static const char *const blanks[] = {" ", "\t", "\f", "\x1a", "\xc2\xa0", "\xef\xbb\xbf"};
  for (size_t i = 0; i < G_N_ELEMENTS(blanks);) {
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
  GString *glob = g_string_new(*pattern == '^' ? "" : "*");
  for (pattern += *pattern == '^'; *pattern != '\0' && strcmp(pattern, "$") != 0; pattern++) {
    g_string_append_printf(glob, "%s%c", strchr("\\?[", *pattern) != NULL ? "\\" : "", *pattern);
  }
  return g_string_free(g_string_append(glob, *pattern == '$' ? "" : "*"), false);
}

/* Returns NULL, or what is wrong with the line. */
static char *add_line(Suppressions *suppressions, char *line) {
  for (char *mark = line; (mark = strchr(mark, '#')) != NULL; mark++) {
    if (mark == line || mark[-1] == ' ' || mark[-1] == '\t') { /* unlike in "{lambda()#1}" */
      *mark = '\0';
      break;
    }
  }
  line = trim(line);
  if (*line == '\0') {
    return NULL;
  }
  if (*line == '{') {
    return g_strdup("this looks like Valgrind's format; write leak:FUNCTION instead");
  }
  char *rest = g_ascii_strncasecmp(line, "leak", 4) == 0 ? trim(line + 4) : NULL;
  if (rest == NULL || *rest != ':' || *(rest = trim(rest + 1)) == '\0') {
    return g_strdup_printf("expected leak:PATTERN or a # comment, but found '%.60s'", line);
  }
  g_autofree char *printable = text_line(rest);
  g_ptr_array_add(suppressions->globs, to_glob(printable));
  return NULL;
}

Suppressions *suppressions_new(const Suppressions *base) {
  Suppressions *suppressions = g_new(Suppressions, 1);
  *suppressions =
      (Suppressions){g_ptr_array_new_with_free_func(g_free), g_hash_table_new(NULL, NULL)};
  for (guint i = 0; base != NULL && i < base->globs->len; i++) {
    g_ptr_array_add(suppressions->globs, g_strdup(base->globs->pdata[i]));
  }
  return suppressions;
}

void suppressions_free(Suppressions *suppressions) {
  g_ptr_array_unref(suppressions->globs);
  g_hash_table_unref(suppressions->verdicts);
  g_free(suppressions);
}

char *suppressions_add(Suppressions *suppressions, const char *source, char *text) {
  char *line;
  for (size_t number = 1; (line = text_cut_line(&text)) != NULL; number++) {
    g_autofree char *mistake = add_line(suppressions, trim(line));
    if (mistake != NULL) {
      return g_strdup_printf("%s:%zu: %s", source, number, mistake);
    }
  }
  return NULL;
}

void suppressions_read(Suppressions *suppressions, const char *path) {
  FILE *file = fopen(path, "re");
  g_autofree char *text = g_malloc0(MAX_SUPPRESSIONS_SIZE + 2);
  size_t size = file == NULL ? 0 : fread(text, 1, MAX_SUPPRESSIONS_SIZE + 1, file);
  if (file == NULL || ferror(file)) {
    fail(EXIT_USAGE, "cannot read %s: %s", path, strerror(errno));
  }
  fclose(file);
  if (size > MAX_SUPPRESSIONS_SIZE) {
    fail(EXIT_USAGE, "%s: a suppressions file may have at most 1 MiB", path);
  }
  if (strlen(text) != size) {
    fail(EXIT_USAGE, "%s: not UTF-8 text (a zero byte at offset %zu); save it as UTF-8", path,
         strlen(text));
  }
  char *mistake = suppressions_add(suppressions, path, text);
  if (mistake != NULL) {
    fail(EXIT_USAGE, "%s", mistake);
  }
}

bool suppressions_are_empty(const Suppressions *suppressions) {
  return suppressions->globs->len == 0;
}

static bool matches(const Suppressions *suppressions, const char *name) {
  bool found = false;
  for (guint i = 0; name != NULL && !found && i < suppressions->globs->len; i++) {
    found = fnmatch(suppressions->globs->pdata[i], name, 0) == 0;
  }
  return found;
}

static bool matches_location(const Suppressions *suppressions, const Location *location) {
  const Binary *binary = location->binary;
  bool found = binary != NULL &&
               (matches(suppressions, binary->path) || matches(suppressions, binary->real_path));
  for (size_t i = 0; !found && i < location->frame_count; i++) {
    const Frame *frame = &location->frames[i];
    found =
        matches(suppressions, frame_label(location, frame)) || matches(suppressions, frame->file);
  }
  return found;
}

/* LeakSanitizer's first frame, which its older versions name with a prefix. */
static bool matches_routine(const Suppressions *suppressions, Routine routine) {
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
  return matches(suppressions, name) ||
         (name[0] == '_' && matches(suppressions, name + strlen("__interceptor_")));
}

bool suppressions_match(Suppressions *suppressions, Routine routine, const Stack *stack) {
  /* A routine's number is the address of no Location. */
  void *found = NULL;
  for (size_t i = 0; found == NULL && i <= stack->depth; i++) {
    void *key = i == 0 ? GUINT_TO_POINTER(routine) : (void *)stack->locations[i - 1];
    if (!g_hash_table_lookup_extended(suppressions->verdicts, key, NULL, &found)) {
      found = GINT_TO_POINTER(i == 0 ? matches_routine(suppressions, routine)
                                     : matches_location(suppressions, key));
      g_hash_table_insert(suppressions->verdicts, key, found);
    }
  }
  return found != NULL;
}
