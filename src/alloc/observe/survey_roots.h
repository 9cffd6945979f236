/* The initializer of the library's SurveyRoots. */
#pragma once

#include "alloc/arena/mapping.h"
#include "alloc/thread/registry.h"

#define SURVEY_LAYOUT                                                                              \
  (sizeof(Arena) ^ sizeof(PageHeap) << 12 ^ sizeof(Source) << 24 ^ sizeof(Cache) << 36 ^           \
   sizeof(Registry) << 48)

#define SURVEY_ROOTS                                                                               \
  {                                                                                                \
    SURVEY_LAYOUT, arenas, page_heaps, &page_heap_count, &page_source, &mapping_totals,            \
        &mapping_tree, &registry, class_info                                                       \
  }
