#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int file_open(const char *path) {
  return (int)KEEPING_ERRNO(syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC));
}

void file_close(int file) {
  if (file >= 0) {
    KEEPING_ERRNO(syscall(SYS_close, file));
  }
}

/* Moves what is left to the front of the buffer, and adds to it. False if nothing came. */
static bool read_more(FileLines *lines) {
  lines->end -= lines->next;
  memmove(lines->buffer, lines->buffer + lines->next, lines->end);
  lines->next = 0;
  size_t room = lines->capacity - 1 - lines->end;
  long got = lines->file < 0 || room == 0
                 ? 0
                 : KEEPING_ERRNO(syscall(SYS_pread64, lines->file, lines->buffer + lines->end, room,
                                         lines->offset));
  if (got > 0) {
    lines->offset += (size_t)got;
    lines->end += (size_t)got;
  }
  return got > 0;
}

static char *next_piece(FileLines *lines) {
  char *end = NULL;
  do {
    end = memchr(lines->buffer + lines->next, '\n', lines->end - lines->next);
  } while (end == NULL && read_more(lines));
  if (lines->next == lines->end) {
    return NULL;
  }
  char *piece = lines->buffer + lines->next;
  lines->is_cut = end == NULL;
  lines->next = lines->is_cut ? lines->end : (size_t)(end + 1 - lines->buffer);
  *(lines->is_cut ? lines->buffer + lines->end : end) = '\0';
  return piece;
}

char *file_next_line(FileLines *lines) {
  while (lines->is_cut && next_piece(lines) != NULL) {
  }
  return next_piece(lines);
}
