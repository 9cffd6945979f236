/* The environment chooses the mode; SOAK_MANUAL asks for the one in which writes are reported. */
#include "subject.h"

#define GC_THREADS
#include <gc/gc.h>

#include <stdlib.h>
#include <sys/mman.h>

void subject_start(void) {
  GC_set_manual_vdb_allowed(getenv("SOAK_MANUAL") != NULL);
  GC_INIT();
  GC_set_warn_proc(GC_ignore_warn_proc);
}

int subject_create_thread(pthread_t *thread, void *(*body)(void *), void *argument) {
  return pthread_create(thread, NULL, body, argument);
}

int subject_join_thread(pthread_t thread) {
  return pthread_join(thread, NULL);
}

static void finalize(void *object, void *data) {
  (void)object, (void)data;
}

void *subject_allocate(size_t size, bool holds_pointers, unsigned choice) {
  if (!holds_pointers) {
    return GC_malloc_atomic(size);
  }
  return choice % 16 ? GC_malloc(size) : GC_memalign((size_t)32 << choice / 16 % 8, size);
}

void *subject_resize(void *block, size_t size) {
  return GC_realloc(block, size);
}

void subject_release(void *block, unsigned choice) {
  if (choice % 4 == 0) {
    GC_free(block);
  } else if (choice % 64 == 1 && block != NULL) {
    GC_register_finalizer_no_order(block, finalize, NULL, NULL, NULL);
  }
}

void subject_wrote(void *place) {
  GC_end_stubborn_change(place);
}

void subject_limit(size_t bytes) {
  GC_set_max_heap_size(bytes);
}

void subject_tidy(void) {
  GC_gcollect_and_unmap();
}
