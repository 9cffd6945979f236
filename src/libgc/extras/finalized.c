/* GC_finalized_malloc: a client kind whose cells start with their closure. */
#include "os/base.h"

#include <gc/gc_disclaim.h>
#include <gc/gc_mark.h>
#include <pthread.h>

/* Set in the first word of a cell that has its closure. */
enum { HAS_CLOSURE = 1 };

static int finalized_kind; /* make_kind, once */

static int finalize(void *cell) {
  GC_word *words = cell;
  if (words[0] & HAS_CLOSURE) {
    const struct GC_finalizer_closure *closure = (void *)(words[0] - HAS_CLOSURE);
    closure->proc(words + 1, closure->cd);
  }
  return 0;
}

static void make_kind(void) {
  GC_init();
  GC_register_displacement(sizeof(GC_word));
  GC_register_displacement(HAS_CLOSURE);
  finalized_kind = (int)GC_new_kind(GC_new_free_list(), GC_DS_LENGTH, true, true);
  GC_register_disclaim_proc(finalized_kind, finalize, true);
}

void GC_init_finalized_malloc(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, make_kind);
}

void *GC_finalized_malloc(size_t size, const struct GC_finalizer_closure *closure) {
  GC_init_finalized_malloc();
  size_t padded = size > SIZE_MAX / 2 ? size : max_size(size, 1) + sizeof(GC_word);
  GC_word *words = GC_generic_malloc(padded, finalized_kind);
  if (words == NULL) {
    return NULL;
  }
  GC_ptr_store_and_dirty(words, (const char *)closure + HAS_CLOSURE);
  return words + 1;
}
