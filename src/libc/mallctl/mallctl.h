/* jemalloc's calls for statistics and control. docs/moving.md says how far each goes. */
#pragma once

#include "croft/croft.h"

#include "os/base.h"

/* Weak, because some libraries carry fallbacks of the same names into a static link. */
#define JEMALLOC_CALL EXPORT __attribute__((weak))

/* A program may set these, or define them itself. The second has no effect. */
JEMALLOC_CALL extern void (*malloc_message)(void *context, const char *text);
JEMALLOC_CALL extern const char *malloc_conf;

JEMALLOC_CALL int mallctl(const char *name, void *old, size_t *old_size, void *new,
                          size_t new_size);
JEMALLOC_CALL int mallctlnametomib(const char *name, size_t *mib, size_t *length);
JEMALLOC_CALL int mallctlbymib(const size_t *mib, size_t length, void *old, size_t *old_size,
                               void *new, size_t new_size);
JEMALLOC_CALL void malloc_stats_print(void (*write)(void *, const char *), void *context,
                                      const char *letters);

/* The release of jemalloc whose interface this is, and then what really answers. */
#define JEMALLOC_VERSION "5.3.0-croft-" CROFT_VERSION

/* Arena 0 is all of the default heap. Each arena that the program creates is a croft_heap. The two
   limits are jemalloc's. */
enum { JEMALLOC_ARENAS_MAX = 4095, JEMALLOC_ALL_ARENAS = 4096 };

/* One more than the highest index that has been in use. */
size_t jemalloc_arena_count(void);

/* NULL for arena 0, and for one that does not exist. */
croft_heap *jemalloc_arena_heap(size_t arena);

/* Returns the new arena's index, or zero on failure. */
size_t jemalloc_arena_create(void);

/* Both free all blocks of an arena that the program created, and return false for any other. */
bool jemalloc_arena_reset(size_t arena);
bool jemalloc_arena_destroy(size_t arena);

/* Croft's figures under jemalloc's definitions, in bytes. */
typedef enum JemallocFigure {
  JEMALLOC_ALLOCATED, /* live blocks */
  JEMALLOC_SMALL,     /* the part of those that is in slabs */
  JEMALLOC_LARGE,     /* and the rest */
  JEMALLOC_ACTIVE,    /* the pages that hold blocks */
  JEMALLOC_DIRTY,     /* free pages that are resident */
  JEMALLOC_METADATA,
  JEMALLOC_RESIDENT, /* the last three together */
  JEMALLOC_RETAINED, /* address space that has been given back */
  JEMALLOC_FIGURE_COUNT
} JemallocFigure;

/* Takes a new reading, which is what a write to "epoch" asks for. */
void jemalloc_refresh(void);

/* How many readings there have been. */
uint64_t jemalloc_epoch(void);

/* From the latest reading. `arena` may be JEMALLOC_ALL_ARENAS. */
size_t jemalloc_figure(size_t arena, JemallocFigure figure);

/* jemalloc's bins are Croft's classes that have slabs, counted from zero. */
typedef struct JemallocBin {
  size_t blocks; /* live, or in a thread cache */
  size_t slabs;
} JemallocBin;

JemallocBin jemalloc_bin(size_t arena, size_t bin);
