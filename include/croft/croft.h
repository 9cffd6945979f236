/* Croft's own interface. docs/api.md is the guide.

   Every call is thread-safe. One that fails returns NULL and sets errno to ENOMEM, unless it says
   otherwise. Blocks are aligned to 16 bytes at least. With libcroft, these blocks and malloc's are
   the same thing; libcroft-prefixed leaves malloc alone, and there the two must not be mixed. */
#ifndef CROFT_CROFT_H
#define CROFT_CROFT_H

#include <stdbool.h>
#include <stddef.h>

#define CROFT_API __attribute__((visibility("default")))
#define CROFT_ALLOCATES(...) __attribute__((malloc, alloc_size(__VA_ARGS__), warn_unused_result))

#ifdef __cplusplus
extern "C" {
#endif

/* Such as "0.3.0". */
CROFT_API const char *croft_version(void);

/* As their namesakes in C. */
CROFT_API CROFT_ALLOCATES(1) void *croft_malloc(size_t size);
CROFT_API CROFT_ALLOCATES(1, 2) void *croft_calloc(size_t count, size_t size);
CROFT_API void croft_free(void *block);

/* A size of zero keeps a smallest block, so NULL always means failure, with `block` intact. */
CROFT_API __attribute__((warn_unused_result)) void *croft_realloc(void *block, size_t size);

/* `alignment` must be a power of two, or errno is EINVAL. `size` need not be a multiple of it. */
CROFT_API CROFT_ALLOCATES(2) void *croft_aligned_alloc(size_t alignment, size_t size);

/* calloc and croft_realloc with an alignment, under the same rules. The block need not have had it
 * before. */
CROFT_API CROFT_ALLOCATES(2, 3) void *croft_aligned_calloc(size_t alignment, size_t count,
                                                           size_t size);
CROFT_API __attribute__((warn_unused_result)) void *
croft_aligned_realloc(void *block, size_t alignment, size_t size);

/* The size and alignment are those that were asked for. */
CROFT_API void croft_free_sized(void *block, size_t size);
CROFT_API void croft_free_aligned_sized(void *block, size_t alignment, size_t size);

/* How many bytes of the block the program may use; zero for NULL. */
CROFT_API size_t croft_usable_size(const void *block);

/* The largest size that costs no more than `size`: what a growing buffer should ask for. */
CROFT_API size_t croft_good_size(size_t size);

/* Gives all free pages but `keep` bytes back to the system. Returns how many bytes went. It empties
   every thread's cache first. */
CROFT_API size_t croft_trim(size_t keep);

/* Checks the whole heap. On damage it prints the address and aborts. */
CROFT_API void croft_verify(void);

/* Names and values are those of CROFT_OPTIONS. Both return false for an unknown name; the first
   also for a bad value, and the second if the value does not fit. */
CROFT_API bool croft_set_option(const char *name, const char *value);
CROFT_API bool croft_get_option(const char *name, char *value, size_t capacity);

/* Sizes are in bytes. Later versions add fields only at the end. */
typedef struct croft_stats {
  size_t in_use;        /* in live blocks, with their rounding */
  size_t cached;        /* in free blocks that threads keep at hand */
  size_t holes;         /* free, between live blocks */
  size_t idle;          /* in free pages that are still resident */
  size_t held;          /* the sum of those four */
  size_t peak_held;     /* the most that has been held at once */
  size_t purged;        /* given back to the system so far */
  size_t mapped;        /* the part of in_use that is in blocks with mappings of their own */
  size_t mappings;      /* how many such blocks there are */
  size_t address_space; /* mapped for blocks, resident or not */
  size_t threads;       /* threads that have a cache */
  size_t arenas;
  size_t arena_locks;  /* times that an arena's lock has been taken */
  size_t global_locks; /* times that the process-wide lock on pages has been taken */
} croft_stats;

/* Fills the first `size` bytes: pass sizeof *stats. */
CROFT_API void croft_get_stats(croft_stats *stats, size_t size);

/* Writes the figures as text. */
CROFT_API void croft_print_stats(int descriptor);

/* A heap of one's own. Any thread may allocate from it. Its blocks go to croft_free,
   croft_realloc and croft_usable_size like any others, and stay in the heap when they move. */
typedef struct croft_heap croft_heap;

CROFT_API croft_heap *croft_heap_create(void);

/* Frees all of the heap's blocks at once. No other thread may be using it. Ignores NULL. */
CROFT_API void croft_heap_destroy(croft_heap *heap);

/* In these three, a NULL heap is the default one. */
CROFT_API CROFT_ALLOCATES(2) void *croft_heap_malloc(croft_heap *heap, size_t size);
CROFT_API CROFT_ALLOCATES(2, 3) void *croft_heap_calloc(croft_heap *heap, size_t count,
                                                        size_t size);
CROFT_API CROFT_ALLOCATES(3) void *croft_heap_aligned_alloc(croft_heap *heap, size_t alignment,
                                                            size_t size);

/* The usable bytes of the heap's live blocks. */
CROFT_API size_t croft_heap_used(const croft_heap *heap);

/* An allocation that would take croft_heap_used above `limit` fails. Zero removes the limit. */
CROFT_API void croft_heap_set_limit(croft_heap *heap, size_t limit);

/* Calls `visit` for each live block until it returns false, and returns whether it never did.
   The heap is locked meanwhile: the visitor may use malloc, but not this or another croft_heap,
   the statistics, croft_verify or fork. */
typedef bool croft_visitor(void *block, size_t usable_size, void *context);
CROFT_API bool croft_heap_walk(croft_heap *heap, croft_visitor *visit, void *context);

#ifdef __cplusplus
}
#endif

#endif
