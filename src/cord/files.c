/* Cords from files, and into them. */
#include "cord/node.h"

#include <errno.h>
#include <gc/gc.h>
#include <stdlib.h>
#include <string.h>

enum {
  WINDOW = 4000,         /* characters read at a time, which with their header fit a page */
  EAGER_LIMIT = 1 << 17, /* a shorter file is not worth the descriptor that it would hold */
};

/* Under the file's own lock. */
typedef struct LazyFile {
  FILE *file;
  size_t start, length; /* of the window */
  char window[WINDOW];
} LazyFile;

/* The interface has no way to report it, and a short cord would pass for the file. */
static __attribute__((noreturn)) void fail_to_read(const char *why) {
  fprintf(stderr, "croft: cannot read a cord's file: %s\n", why);
  abort();
}

CORD CORD_from_file_eager(FILE *file) {
  Piece whole = {0};
  char window[WINDOW];
  for (size_t length = WINDOW; length == WINDOW;) {
    length = fread(window, 1, WINDOW, file);
    if (ferror(file)) {
      fail_to_read(strerror(errno));
    }
    whole = cord_concatenate(whole, cord_from_bytes(window, length));
  }
  fclose(file);
  return whole.cord;
}

static char read_lazily(size_t index, void *data) {
  LazyFile *lazy = data;
  flockfile(lazy->file);
  if (index - lazy->start >= lazy->length) {
    lazy->start = index - index % WINDOW;
    bool there = fseeko(lazy->file, (off_t)lazy->start, SEEK_SET) == 0;
    lazy->length = there ? fread(lazy->window, 1, WINDOW, lazy->file) : 0;
    if (index - lazy->start >= lazy->length) {
      fail_to_read(feof(lazy->file) ? "it has become shorter" : strerror(errno));
    }
  }
  char character = lazy->window[index - lazy->start];
  funlockfile(lazy->file);
  GC_reachable_here(lazy);
  return character;
}

static void close_file(void *lazy, void *unused) {
  (void)unused;
  fclose(((LazyFile *)lazy)->file);
}

/* A stream that cannot seek can only be read at once. */
static CORD from_file(FILE *file, off_t least_lazy) {
  off_t length = fseeko(file, 0, SEEK_END) == 0 ? ftello(file) : -1;
  if (length < least_lazy) {
    if (length >= 0) {
      rewind(file);
    }
    return CORD_from_file_eager(file);
  }
  LazyFile *lazy = GC_malloc_atomic(sizeof *lazy);
  if (lazy == NULL) {
    cord_out_of_memory();
  }
  *lazy = (LazyFile){.file = file};
  GC_register_finalizer(lazy, close_file, NULL, NULL, NULL);
  return CORD_from_fn(read_lazily, lazy, (size_t)length);
}

CORD CORD_from_file_lazy(FILE *file) {
  return from_file(file, 1);
}

CORD CORD_from_file(FILE *file) {
  return from_file(file, EAGER_LIMIT);
}

int CORD_put(CORD cord, FILE *file) {
  Piece piece = piece_of(cord);
  char buffer[CHUNK_BUFFER];
  for (size_t at = 0; at < piece.length;) {
    Chunk chunk = cord_chunk(piece, at, false, buffer, sizeof buffer);
    if (fwrite(chunk.text, 1, chunk.length, file) != chunk.length) {
      return EOF;
    }
    at += chunk.length;
  }
  return 1;
}

static void dump(Piece piece, int depth) {
  printf("%*s%zu characters", 2 * depth, "", piece.length);
  if (piece.length != 0 && is_branch(piece.cord)) {
    puts(", joined from");
    dump(left_of(piece), depth + 1);
    dump(right_of(piece), depth + 1);
    return;
  }
  char start[40];
  size_t shown = min_size(piece.length, sizeof start);
  cord_copy(piece, 0, shown, start);
  printf(": %.*s%s\n", (int)shown, start, shown < piece.length ? "..." : "");
}

void CORD_dump(CORD cord) {
  dump(piece_of(cord), 0);
  fflush(stdout);
}
