#include "support/output.h"

#include "support/message.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Zero, or why `path` cannot be written. */
static int write_error(const char *path) {
  struct stat status;
  if (stat(path, &status) == 0) {
    if (S_ISDIR(status.st_mode)) {
      return EISDIR;
    }
    return access(path, W_OK) == 0 ? 0 : errno;
  }
  int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) {
    return errno == EEXIST ? 0 : errno; /* EEXIST: a link to a file that is yet to be made */
  }
  close(file);
  unlink(path);
  return 0;
}

static GSList *claimed; /* the paths that output_check has passed */

static bool is_same_file(const char *one, const char *other) {
  struct stat first, second;
  return stat(one, &first) == 0 && stat(other, &second) == 0 && S_ISREG(first.st_mode) &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

void output_check(const char *path) {
  g_autofree char *whole = g_canonicalize_filename(path, NULL);
  for (const GSList *each = claimed; each != NULL; each = each->next) {
    g_autofree char *other = g_canonicalize_filename(each->data, NULL);
    if ((g_str_equal(whole, other) && !g_str_equal(path, "/dev/null")) ||
        is_same_file(path, each->data)) {
      usage_error("two reports cannot both go to '%s'", path);
    }
  }
  int error = strcmp(path, "-") == 0 ? 0 : write_error(path);
  if (error != 0) {
    fail(EXIT_USAGE, "cannot write '%s': %s", path, strerror(error));
  }
  claimed = g_slist_prepend(claimed, g_strdup(path));
}

void output_protect(const char *input) {
  for (const GSList *each = claimed; each != NULL; each = each->next) {
    if (is_same_file(input, each->data)) {
      usage_error("writing '%s' would destroy '%s', which is an input", (char *)each->data, input);
    }
  }
}

bool output_is_standard(const char *path) {
  return path != NULL && (g_str_equal(path, "-") || g_str_equal(path, "/dev/stdout"));
}

FILE *input_open(const char *path) {
  FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
  if (file == NULL || (ungetc(getc(file), file) == EOF && ferror(file))) {
    fail(EXIT_USAGE, "cannot read '%s': %s", path, strerror(errno));
  }
  return file;
}

FILE *output_open(const char *path) {
  FILE *file = strcmp(path, "-") == 0 ? stdout : fopen(path, "we");
  if (file == NULL) {
    complain("cannot write '%s': %s", path, strerror(errno));
  }
  return file;
}

bool output_close(FILE *file, const char *path) {
  bool written = fflush(file) == 0 && !ferror(file);
  written = (file == stdout || fclose(file) == 0) && written;
  if (!written) {
    complain("cannot write '%s': %s", path, strerror(errno));
  }
  return written;
}
