/* The initializer of the library's SurveyRoots. */
#pragma once

#include "alloc/arena/mapping.h"
#include "alloc/thread/registry.h"

#define SURVEY_LAYOUT                                                                              \
  (sizeof(Arena) ^ sizeof(SharedArena) << 12 ^ sizeof(Pages) << 24 ^ sizeof(Cache) << 36 ^         \
   sizeof(Registry) << 48)

#define SURVEY_ROOTS                                                                               \
  {                                                                                                \
    SURVEY_LAYOUT, arenas, &alloc_pages, &mapping_totals, &mapping_tree, &registry, class_info,    \
        &key_secret, &gate_visitors                                                                \
  }
