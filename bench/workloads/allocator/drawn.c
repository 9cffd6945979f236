/* Runs a draw; see draw.h. */
#include "workloads/allocator/blocks.h"
#include "workloads/allocator/jobs.h"
#include "workloads/child/random.h"
#include "workloads/draws/draw.h"

#include <err.h>

/* The blocks that one thread keeps from one call site. */
typedef struct LiveBlocks {
  void **slots;
  size_t cursor; /* the next to replace in a queue; how many there are in a stack or a batch */
} LiveBlocks;

typedef struct DrawnRun {
  Draw draw;
  uint8_t site_of[DRAW_WEIGHT]; /* as many entries for each site as its weight */
  void **slots[MOST_CALL_SITES];
  size_t stride[MOST_CALL_SITES]; /* between the slots of two threads; zero if they share */
} DrawnRun;

/* As a buffer that is appended to: it doubles twice on the way to its size. */
static void *grow_to(size_t size) {
  char *block = NULL;
  for (size_t part = size / 4; part < size; part *= 2) {
    block = required(realloc(block, part));
    block[part - 1] = 1;
  }
  return realloc(block, size);
}

static void *allocate_at(const CallSite *site, Random *random) {
  size_t size = site->largest > site->smallest
                    ? random_scale_free(random, site->smallest, site->largest)
                    : site->smallest;
  void *block = NULL;
  switch (site->call) {
  case CALL_MALLOC:
    block = malloc(size);
    break;
  case CALL_CALLOC:
    block = calloc(1, size);
    break;
  case CALL_REALLOC:
    block = grow_to(size);
    break;
  case CALL_ALIGNED:
    if (posix_memalign(&block, site->alignment, size) == 0 &&
        ((uintptr_t)block & (site->alignment - 1)) != 0) {
      errx(EXIT_FAILURE, "a block is not aligned to %zu bytes", site->alignment);
    }
    break;
  }
  return block_stamp(site->filled ? memset(required(block), 1, size) : block, size);
}

static uint64_t drop_slots(void **slots, size_t count) {
  uint64_t sum = 0;
  for (size_t i = 0; i < count; i++) {
    sum += block_drop(slots[i]);
    slots[i] = NULL;
  }
  return sum;
}

/* Returns the sizes that it read back from the blocks that it freed. */
static uint64_t step_at(const CallSite *site, LiveBlocks *live, Random *random) {
  uint64_t sum = 0;
  void **slot;
  switch (site->lifetime) {
  case LIFETIME_STACK:
    for (size_t depth = live->cursor == site->slots ? random_below(random, site->slots) : SIZE_MAX;
         live->cursor > depth;) {
      sum += drop_slots(&live->slots[--live->cursor], 1);
    }
    slot = &live->slots[live->cursor++];
    break;
  case LIFETIME_BATCH:
    if (live->cursor == site->slots) {
      sum = drop_slots(live->slots, site->slots);
      live->cursor = 0;
    }
    slot = &live->slots[live->cursor++];
    break;
  case LIFETIME_QUEUE:
    live->cursor = live->cursor + 1 < site->slots ? live->cursor + 1 : 0;
    slot = &live->slots[live->cursor];
    break;
  default:
    slot = &live->slots[random_below(random, site->slots)];
  }
  if (site->lifetime == LIFETIME_SHARED) {
    return block_drop(__atomic_exchange_n(slot, allocate_at(site, random), __ATOMIC_ACQ_REL));
  }
  if (*slot != NULL) {
    sum += block_drop(*slot);
  }
  *slot = allocate_at(site, random);
  return sum;
}

static uint64_t run_steps(size_t index, void *shared) {
  const DrawnRun *run = shared;
  const Draw *draw = &run->draw;
  LiveBlocks live[MOST_CALL_SITES] = {0};
  for (size_t i = 0; i < draw->site_count; i++) {
    live[i].slots = run->slots[i] + index * run->stride[i];
  }
  /* A site is used a few times running, as in a loop. Picking one afresh at every step would
   * mostly measure the mispredicted branches here. */
  enum { LONGEST_LOOP = 16 };
  Random random = {index + 1};
  uint64_t sum = 0;
  for (size_t step = 0; step < draw->steps;) {
    size_t site = run->site_of[random_below(&random, DRAW_WEIGHT)];
    for (size_t end = step + random_between(&random, 1, LONGEST_LOOP); step < end; step++) {
      sum += step_at(&draw->sites[site], &live[site], &random);
    }
  }
  for (size_t i = 0; i < draw->site_count; i++) {
    sum += run->stride[i] != 0 ? drop_slots(live[i].slots, draw->sites[i].slots) : 0;
  }
  return sum;
}

uint64_t run_drawn(void) {
  enum { SLOTS_APART = 16 }; /* so that two threads' slots share no cache line */
  DrawnRun run = {.draw = draw_from_seed(setting_count("seed"))};
  Draw *draw = &run.draw;
  if (setting_is("prepare", "1")) {
    draw_print(draw);
    return 0;
  }
  draw->steps = setting_count("steps") != 0 ? setting_count("steps") : draw->steps;
  uint8_t *next = run.site_of;
  for (size_t i = 0; i < draw->site_count; i++) {
    const CallSite *site = &draw->sites[i];
    next = (uint8_t *)memset(next, (int)i, site->weight) + site->weight;
    run.stride[i] = site->lifetime == LIFETIME_SHARED ? 0 : site->slots + SLOTS_APART;
    run.slots[i] = scratch(site->slots + (draw->threads - 1) * run.stride[i], sizeof(void *));
  }
  uint64_t sum =
      draw->threads > 1 ? run_threads(draw->threads, run_steps, &run) : run_steps(0, &run);
  for (size_t i = 0; i < draw->site_count; i++) {
    sum += run.stride[i] == 0 ? drop_slots(run.slots[i], draw->sites[i].slots) : 0;
  }
  return sum;
}
