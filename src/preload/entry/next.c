#include "preload/entry/next.h"

#include "os/redirect.h"

/* Threads that race here store the same words. */
static COLD NextAllocator *look_up(void) {
  static void *known[6];
  next_allocator = (NextAllocator){
      .malloc = redirect_original(&known[0], "malloc"),
      .calloc = redirect_original(&known[1], "calloc"),
      .realloc = redirect_original(&known[2], "realloc"),
      .memalign = redirect_original(&known[3], "memalign"),
      .free = redirect_original(&known[4], "free"),
      .usable_size = redirect_original(&known[5], "malloc_usable_size"),
  };
  return &next_allocator;
}

/* The next allocator may itself be a wrapper that looks up each function on first use, and after
 * the redirection it would find this library's. So each is called before, in vain. */
void redirect_save_originals(void) {
  const NextAllocator *next = look_up();
  next->free(next->malloc(SIZE_MAX));
  next->free(next->calloc(1, SIZE_MAX));
  next->free(next->realloc(NULL, SIZE_MAX));
  next->free(next->memalign(sizeof(void *), SIZE_MAX));
  next->usable_size(NULL);
}

static void *first_malloc(size_t size) {
  return look_up()->malloc(size);
}

static void *first_calloc(size_t count, size_t size) {
  return look_up()->calloc(count, size);
}

static void *first_realloc(void *block, size_t size) {
  return look_up()->realloc(block, size);
}

static void *first_memalign(size_t alignment, size_t size) {
  return look_up()->memalign(alignment, size);
}

static void first_free(void *block) {
  look_up()->free(block);
}

static size_t first_usable_size(void *block) {
  return look_up()->usable_size(block);
}

NextAllocator next_allocator = {first_malloc,   first_calloc, first_realloc,
                                first_memalign, first_free,   first_usable_size};
