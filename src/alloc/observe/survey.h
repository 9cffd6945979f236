/* The heap's sums, from the allocator's own structures. The library takes them of itself, and the
   command, which is built with this file too, of another process. */
#pragma once

#include "os/base.h"

/* Where those structures are, in the process. */
typedef struct SurveyRoots {
  uint64_t layout; /* made of their sizes, to catch one that changed unannounced */
  const void *arenas, *pages, *mapping_totals, *mapping_tree, *registry, *classes, *key_secret,
      *gate_visitors;
} SurveyRoots;

/* The `size` bytes at an address in the process, or NULL. They last until the survey is over. */
typedef const void *SurveyView(void *context, const void *address, size_t size);

/* The live blocks of one size, or of all the sizes that have no class. */
typedef struct SizeSum {
  uint64_t size; /* zero for the latter */
  uint64_t bytes;
} SizeSum;

enum { SIZE_SUMS = 256 };

/* More caches than a process has threads: it ends a loop. */
enum { SURVEY_CACHES_MAX = 1 << 18 };

/* In bytes. */
typedef struct HeapSums {
  size_t live, cached, holes, idle; /* together they are `held` */
  size_t held, peak_held, purged, address_space;
  size_t mapped;   /* the part of `live` in blocks with mappings of their own */
  size_t metadata; /* not a part of `held` */
  size_t mapping_count, thread_count, arena_count, arena_visits, global_visits; /* not bytes */
} HeapSums;

/* Starts with nothing but its first four members set. */
typedef struct Survey {
  const SurveyRoots *roots;
  SurveyView *view; /* NULL for the calling process */
  void *context;
  SizeSum *sizes; /* NULL, or SIZE_SUMS zeroed ones; a size has the same place in every survey */
  HeapSums sums;
  const struct ClassInfo *classes;
  size_t out, records, record_extents; /* blocks that are live or cached; the allocator's own */
} Survey;

/* No lock is taken, so a list may change while it is followed. Each of these is false if what it
   read made no sense, and may do better when the survey is begun again. */

/* Fills in `sums` and `sizes`. */
bool survey_heap(Survey *survey);

/* The same in steps, for the library, which holds a lock for each of the first two. The first
   looks at the ids below `end`. Without the second, cached blocks count as live. */
bool survey_arenas(Survey *survey, size_t end);
bool survey_caches(Survey *survey);
bool survey_finish(Survey *survey);

typedef void SurveyRangeVisitor(void *context, uintptr_t start, uintptr_t end);

/* Visits each range of addresses that the allocator has mapped, with the survey's context. */
bool survey_ranges(const Survey *survey, SurveyRangeVisitor *visit);

/* The same for the blocks with mappings of their own, each with the page before it. */
bool survey_mappings(const Survey *survey, SurveyRangeVisitor *visit);

/* The same for one Space of pages/space.h, such as the collector's. It needs no `roots`. */
bool survey_space(const Survey *survey, const void *space, SurveyRangeVisitor *visit);
