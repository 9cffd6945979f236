#include "support/output.h"

#include "support/message.h"

#include <errno.h>
#include <fcntl.h>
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

void output_check(const char *path) {
  int error = strcmp(path, "-") == 0 ? 0 : write_error(path);
  if (error != 0) {
    fail(EXIT_USAGE, "cannot write '%s': %s", path, strerror(error));
  }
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
