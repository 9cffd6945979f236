/* tcmalloc's calls that handle blocks. */
#include "libc/peers/common.h"

#include "os/memory.h"

typedef const struct NothrowTag *Nothrow;

/* Whether tc_malloc runs C++'s new-handler when it fails. Anyone, atomically. */
static int new_mode;

static void *allocate(size_t size) {
  return likely(load_relaxed(&new_mode) == 0) ? backend_malloc(size)
                                              : peers_new_or_null(size, NATURAL_ALIGNMENT);
}

STAND_IN(void *tc_realloc(void *block, size_t size)) {
  if (block != NULL && size == 0) {
    backend_free(block);
    return NULL;
  }
  return block != NULL ? backend_resize(block, size, NATURAL_ALIGNMENT) : allocate(size);
}

/* clang-format off */
RETURNS(void *tc_malloc(size_t size), allocate(size))
RETURNS(void *tc_malloc_skip_new_handler(size_t size), backend_malloc(size))
RETURNS(void *tc_calloc(size_t count, size_t size),
        backend_allocate(NULL, peers_product(count, size), NATURAL_ALIGNMENT, true))
RETURNS(void *tc_memalign(size_t alignment, size_t size), peers_memalign(NULL, alignment, size))
RETURNS(int tc_posix_memalign(void **result, size_t alignment, size_t size),
        peers_posix_memalign(NULL, result, alignment, size))
RETURNS(void *tc_valloc(size_t size), peers_memalign(NULL, os_page_size(), size))
RETURNS(void *tc_pvalloc(size_t size), peers_pvalloc(NULL, size))
RETURNS(size_t tc_malloc_size(void *block), backend_usable_size(block))
RETURNS(int tc_set_new_mode(int mode), __atomic_exchange_n(&new_mode, mode, __ATOMIC_RELAXED))
RETURNS(int tc_query_new_mode(void), load_relaxed(&new_mode))

#define FREES(name, ...) DOES(void name(void *block, ##__VA_ARGS__), backend_free(block))

FREES(tc_free)
FREES(tc_cfree)
FREES(tc_free_sized, UNUSED size_t size)
FREES(tc_free_aligned_sized, UNUSED size_t alignment, UNUSED size_t size)

#define OPERATORS(form)                                                                            \
  RETURNS(void *tc_new##form(size_t size), peers_new_plain(size))                                  \
  RETURNS(void *tc_new##form##_nothrow(size_t size, UNUSED Nothrow tag),                           \
          peers_new_or_null(size, NATURAL_ALIGNMENT))                                              \
  RETURNS(void *tc_new##form##_aligned(size_t size, size_t alignment),                             \
          peers_new(NULL, size, alignment))                                                        \
  RETURNS(void *tc_new##form##_aligned_nothrow(size_t size, size_t alignment, UNUSED Nothrow tag), \
          peers_new_or_null(size, alignment))                                                      \
  FREES(tc_delete##form)                                                                           \
  FREES(tc_delete##form##_sized, UNUSED size_t size)                                               \
  FREES(tc_delete##form##_nothrow, UNUSED Nothrow tag)                                             \
  FREES(tc_delete##form##_aligned, UNUSED size_t alignment)                                        \
  FREES(tc_delete##form##_sized_aligned, UNUSED size_t size, UNUSED size_t alignment)              \
  FREES(tc_delete##form##_aligned_nothrow, UNUSED size_t alignment, UNUSED Nothrow tag)

OPERATORS()
OPERATORS(array)
/* clang-format on */
