#include "workloads/draws/story.h"

#include "support/format.h"
#include "workloads/child/random.h"

#include <stdio.h>

static size_t draw_size(PhaseKind kind, size_t share, Random *random) {
  switch (kind) {
  case PHASE_RECORDS:
    return random_scale_free(random, 16, 512);
  case PHASE_CACHE:
    return random_scale_free(random, 32, 2048);
  default: /* from one block to a few hundred */
    return share / random_scale_free(random, kind == PHASE_IMAGES ? 2 : 1, 256) + 64;
  }
}

Story story_from_seed(uint64_t seed, size_t bytes) {
  Random random = random_from_seed(seed);
  Story story = {.threads = RANDOM_PICK(&random, 1, 1, 1, 2, 2, 4)};
  story.phase_count = random_between(&random, MOST_PHASES / 2, MOST_PHASES);
  for (StoryPhase *phase = story.phases; phase < story.phases + story.phase_count; phase++) {
    phase->kind = (PhaseKind)random_below(&random, PHASE_KIND_COUNT);
    phase->bytes = random_scale_free(&random, bytes / 8, bytes);
    phase->size = draw_size(phase->kind, phase->bytes / story.threads, &random);
    phase->part = random_scale_free(&random, phase->kind == PHASE_RESERVES ? 16 : 2, 128);
    phase->lasts = RANDOM_PICK(&random, 0, 0, 1, 1, 2, MOST_PHASES);
  }
  return story;
}

static void describe_phase(const StoryPhase *phase, size_t later_phases) {
  static const char *const kinds[] = {[PHASE_REALLOCATED_ARRAYS] = "arrays that realloc grows to",
                                      [PHASE_COPIED_ARRAYS] = "arrays that are copied up to",
                                      [PHASE_RECORDS] = "records from",
                                      [PHASE_CACHE] = "cached values from",
                                      [PHASE_IMAGES] = "images of",
                                      [PHASE_RESERVES] = "reserves of"};
  printf("; %s of %s %s", format_bytes((double)phase->bytes).text, kinds[phase->kind],
         format_bytes((double)phase->size).text);
  if (phase->kind == PHASE_RECORDS || phase->kind == PHASE_RESERVES) {
    printf(", 1/%zu %s", phase->part, phase->kind == PHASE_RECORDS ? "surviving" : "used");
  }
  if (phase->lasts >= later_phases) {
    printf(", kept to the end");
  } else if (phase->lasts > 0) {
    printf(", kept for %zu more", phase->lasts);
  }
}

void story_print(const Story *story) {
  printf("%zu thread%s", story->threads, plural(story->threads));
  for (size_t i = 0; i < story->phase_count; i++) {
    describe_phase(&story->phases[i], story->phase_count - 1 - i);
  }
}
