/* What the calls of jemalloc, tcmalloc and mimalloc are made of. This folder is linked both into
   libcroft and into the inspectors, and each has a backend.c that defines these.

   A NULL heap is the default one, and an alignment is a power of two. A failure returns NULL and
   sets errno to ENOMEM. */
#pragma once

#include "croft/croft.h"

#include "os/base.h"

/* What every block has anyway. */
enum { NATURAL_ALIGNMENT = 16 };

void *backend_malloc(size_t size);

/* `zeroed` covers all usable bytes. */
void *backend_allocate(croft_heap *heap, size_t size, size_t alignment, bool zeroed);

/* Both accept NULL. */
void backend_free(void *block);
size_t backend_usable_size(const void *block);

/* The usable size of a new block. */
size_t backend_good_size(size_t size);

/* The block is not NULL, has this alignment already, and stays in its heap. */
void *backend_resize(void *block, size_t size, size_t alignment);

/* The same for a size that is a good one, leaving as little to spare as repeated growth allows:
   jemalloc's callers count on the sizes that nallocx gives. */
void *backend_refit(void *block, size_t size, size_t alignment);

/* Tries for a usable size within the bounds, and returns the one that the block then has. */
size_t backend_resize_in_place(void *block, size_t least, size_t most);

/* The first takes any pointer, and the second a block. */
bool backend_owns(const void *pointer);
croft_heap *backend_heap_of(const void *block);

/* As their namesakes in croft.h. An abandoned heap's blocks live on until they are freed. */
croft_heap *backend_heap_create(void);
void backend_heap_destroy(croft_heap *heap);
void backend_heap_abandon(croft_heap *heap);
bool backend_heap_walk(croft_heap *heap, croft_visitor *visit, void *context);

/* Where this thread's mallocx goes if its flags name no arena. */
extern HIDDEN _Thread_local unsigned jemalloc_thread_arena;

/* Finds the heap of the arena in jemalloc's flags: its index plus one, or zero for the thread's. */
bool backend_arena(size_t field, croft_heap **heap);

/* False if a profiler or the program has put a malloc in front of this library's. */
bool backend_is_malloc(void);

croft_stats backend_stats(void);
void backend_trim(size_t keep);
void backend_flush_thread_cache(void);
size_t backend_thread_cache_size(void);
