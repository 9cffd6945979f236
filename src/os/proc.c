#include "os/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The caller may be a thread with a small stack. */
enum { READ_BYTES = 2048, LINE_BYTES = 512 };

int proc_open(const char *path) {
  return (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

void proc_close(int file) {
  if (file >= 0) {
    syscall(SYS_close, file);
  }
}

bool proc_lines(const char *path, LineVisitor *visit, void *context) {
  int file = proc_open(path);
  char text[READ_BYTES];
  char line[LINE_BYTES];
  size_t length = 0;
  long got = 0;
  while ((got = syscall(SYS_read, file, text, sizeof text)) > 0) {
    for (long i = 0; i < got; i++) {
      if (text[i] == '\n') {
        line[length] = '\0';
        visit(line, context);
        length = 0;
      } else if (length < sizeof line - 1) {
        line[length++] = text[i];
      }
    }
  }
  proc_close(file);
  return got == 0;
}

const char *proc_value(const char *line, const char *field) {
  size_t length = strlen(field);
  if (strncmp(line, field, length) != 0 || line[length] != ':') {
    return NULL;
  }
  return line + length + 1 + strspn(line + length + 1, " \t");
}

/* On 64-bit Linux, the C library's structure is the kernel's. */
bool proc_numbers(const char *path, NumberVisitor *visit, void *context) {
  int folder = proc_open(path);
  _Alignas(struct dirent) char entries[READ_BYTES / 2];
  long got = 0;
  while ((got = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0) {
    for (long at = 0; at < got;) {
      const struct dirent *entry = (const struct dirent *)(entries + at);
      if (entry->d_name[0] != '.') {
        visit((int)strtol(entry->d_name, NULL, 10), context);
      }
      at += entry->d_reclen;
    }
  }
  proc_close(folder);
  return got == 0;
}
