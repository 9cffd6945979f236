/* Plays a story; see story.h. */
#include "workloads/draws/story.h"
#include "workloads/allocator/blocks.h"
#include "workloads/allocator/jobs.h"
#include "workloads/child/random.h"

#include <pthread.h>

/* The start of every block here, so that whatever a phase leaves behind is a list. */
typedef struct StoryBlock {
  struct StoryBlock *next;
  size_t size;
} StoryBlock;

/* One thread's share of a phase. */
typedef struct PhaseShare {
  const StoryPhase *phase;
  size_t bytes;
  size_t count; /* of blocks of the phase's size that make up those bytes */
  Random random;
  StoryBlock *kept;
  uint64_t sum;
} PhaseShare;

typedef struct StoryRun {
  Story story;
  pthread_barrier_t phase_end;
} StoryRun;

static StoryBlock *link_block(StoryBlock **list, void *memory, size_t size) {
  StoryBlock *block = required(memory);
  *block = (StoryBlock){*list, size};
  return *list = block;
}

static uint64_t drop_first(StoryBlock **list) {
  StoryBlock *block = *list;
  size_t size = block->size;
  *list = block->next;
  free(block);
  return size;
}

static uint64_t drop_list(StoryBlock **list) {
  uint64_t sum = 0;
  while (*list != NULL) {
    sum += drop_first(list);
  }
  return sum;
}

/* Its data doubles to fill the new room, or for the last step stops somewhere within it. */
static StoryBlock *grow_array(StoryBlock *array, size_t final_size, bool by_copying) {
  size_t used = array->size, capacity = by_copying ? 2 * used : used + used / 2;
  StoryBlock *larger = by_copying ? memcpy(required(malloc(capacity)), array, used)
                                  : required(realloc(array, capacity));
  if (by_copying) {
    free(array);
  }
  larger->size = capacity < final_size ? capacity : final_size;
  memset((char *)larger + used, 1, larger->size - used);
  return larger;
}

static void play_arrays(PhaseShare *share) {
  enum { FIRST_SIZE = 64 };
  for (size_t i = 0; i < share->count; i++) {
    link_block(&share->kept, block_filled(FIRST_SIZE), FIRST_SIZE);
  }
  while (share->kept->size < share->phase->size) {
    for (StoryBlock **array = &share->kept; *array != NULL; array = &(*array)->next) {
      *array = grow_array(*array, share->phase->size, share->phase->kind == PHASE_COPIED_ARRAYS);
    }
  }
}

static void play_records(PhaseShare *share) {
  size_t least = share->phase->size;
  for (size_t held = 0; held < share->bytes;) {
    size_t size = random_scale_free(&share->random, least, 4 * least);
    held += link_block(&share->kept, block_filled(size), size)->size;
  }
  for (StoryBlock **record = &share->kept; *record != NULL;) {
    if (random_below(&share->random, share->phase->part) == 0) {
      record = &(*record)->next;
    } else {
      share->sum += drop_first(record);
    }
  }
}

/* Each pass evicts most values at random, and puts in as many bytes of larger ones. */
static void play_cache(PhaseShare *share) {
  enum { PASSES = 3, GROWTH = 3, ONE_STAYS_IN = 8 };
  size_t room = share->bytes;
  for (size_t pass = 0, least = share->phase->size; pass < PASSES; pass++, least *= GROWTH) {
    for (StoryBlock **value = &share->kept; *value != NULL || room >= 2 * least;) {
      if (room >= 2 * least) {
        size_t size = random_between(&share->random, least, 2 * least);
        room -= size;
        value = &link_block(value, block_filled(size), size)->next;
      } else if (random_below(&share->random, ONE_STAYS_IN) == 0) {
        value = &(*value)->next;
      } else {
        room += drop_first(value);
      }
    }
  }
  share->sum += room;
}

static void play_images(PhaseShare *share) {
  enum { FILTERS = 2, CACHE_LINE_BYTES = 64 };
  size_t size = share->phase->size;
  for (size_t i = 0; i < share->count; i++) {
    unsigned char *image = block_filled(size);
    for (int filter = 0; filter < FILTERS; filter++) {
      unsigned char *result = required(filter == 0 ? calloc(1, size) : malloc(size));
      for (size_t at = 0; at < size; at += CACHE_LINE_BYTES) {
        result[at] = (unsigned char)(image[at] + at);
      }
      free(image);
      image = result;
    }
    share->sum += image[(size - 1) / CACHE_LINE_BYTES * CACHE_LINE_BYTES];
    link_block(&share->kept, image, size);
  }
}

static void play_reserves(PhaseShare *share) {
  size_t size = share->phase->size;
  for (size_t i = 0; i < share->count; i++) {
    void *reserve = required(i % 2 == 0 ? calloc(1, size) : malloc(size));
    link_block(&share->kept, memset(reserve, 1, size / share->phase->part), size);
  }
}

static uint64_t play_share(size_t index, void *shared) {
  static void (*const plays[])(PhaseShare *) = {[PHASE_REALLOCATED_ARRAYS] = play_arrays,
                                                [PHASE_COPIED_ARRAYS] = play_arrays,
                                                [PHASE_RECORDS] = play_records,
                                                [PHASE_CACHE] = play_cache,
                                                [PHASE_IMAGES] = play_images,
                                                [PHASE_RESERVES] = play_reserves};
  StoryRun *run = shared;
  const Story *story = &run->story;
  PhaseShare shares[MOST_PHASES];
  uint64_t sum = 0;
  for (size_t now = 0; now < story->phase_count; now++) {
    const StoryPhase *phase = &story->phases[now];
    size_t bytes = phase->bytes / story->threads;
    shares[now] = (PhaseShare){phase, bytes, (bytes + phase->size - 1) / phase->size,
                               .random = random_from_seed(index * MOST_PHASES + now)};
    plays[phase->kind](&shares[now]);
    sum += shares[now].sum;
    pthread_barrier_wait(&run->phase_end);
    for (size_t i = 0; i <= now; i++) {
      if (i + story->phases[i].lasts == now || now + 1 == story->phase_count) {
        sum += drop_list(&shares[i].kept);
      }
    }
  }
  return sum;
}

uint64_t run_story(void) {
  StoryRun run = {.story = story_from_seed(setting_count("seed"), setting_count("bytes"))};
  if (setting_is("prepare", "1")) {
    story_print(&run.story);
    return 0;
  }
  size_t threads = run.story.threads;
  pthread_barrier_init(&run.phase_end, NULL, (unsigned)threads);
  return threads > 1 ? run_threads(threads, play_share, &run) : play_share(0, &run);
}
