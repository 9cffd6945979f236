/* A table of slots, in which each step replaces the block of a random one. */
#include "workloads/allocator/blocks.h"
#include "workloads/allocator/jobs.h"
#include "workloads/child/laps.h"
#include "workloads/child/sizes.h"

#include <err.h>

typedef struct Churn {
  void **slots;
  size_t count;
  Sizes sizes;
  Random random;
} Churn;

static Churn churn_from_settings(void) {
  size_t count = setting_count("slots");
  return (Churn){scratch(count, sizeof(void *)), count, sizes_from_settings(), {1}};
}

/* `make` returns a block whose first word is its size. Inlining turns it into a direct call. */
__attribute__((always_inline)) static inline uint64_t
churn_steps(Churn *churn, size_t steps, void *(*make)(size_t size, Random *random)) {
  Churn own = *churn; /* in registers, whatever the calls might do to memory */
  uint64_t sum = 0;
  for (size_t step = 0; step < steps; step++) {
    void **slot = &own.slots[random_below(&own.random, own.count)];
    sum += block_drop(*slot);
    *slot = make(sizes_draw(own.sizes, &own.random), &own.random);
  }
  churn->random = own.random;
  return sum;
}

static void *make_plain(size_t size, Random *random) {
  (void)random;
  return block_new(size);
}

uint64_t run_churn(void) {
  Churn churn = churn_from_settings();
  return churn_steps(&churn, setting_count("steps"), make_plain);
}

/* As in 2003, the blocks are never touched. The collector's disciplines are in its own program. */
uint64_t run_large_churn(void) {
  Churn churn = churn_from_settings();
  size_t steps = setting_count("steps");
  bool cleared = setting_is("discipline", "calloc");
  uint64_t requested = 0;
  uint64_t start = nanoseconds();
  for (size_t step = 0; step < steps; step++) {
    void **slot = &churn.slots[random_below(&churn.random, churn.count)];
    size_t size = sizes_draw(churn.sizes, &churn.random);
    free(*slot);
    *slot = required(cleared ? calloc(1, size) : malloc(size));
    requested += size;
  }
  report_real("step_s", seconds_since(start) / (double)steps);
  return requested;
}

/* The table starts empty, so the laps include the heap's growth. */
uint64_t run_tail_latency(void) {
  enum { STEPS_A_LAP = 16 }; /* enough to outweigh reading the clock */
  Churn churn = churn_from_settings();
  size_t count = (setting_count("steps") + STEPS_A_LAP - 1) / STEPS_A_LAP;
  Laps laps = laps_start(count);
  uint64_t sum = 0;
  for (size_t lap = 0; lap < count; lap++) {
    sum += churn_steps(&churn, STEPS_A_LAP, make_plain);
    laps_end_one(&laps);
  }
  laps_report(&laps);
  return sum;
}

/* Mostly for vectors and cache lines; one in sixteen for a page. */
static void *make_aligned(size_t size, Random *random) {
  size_t choice = random_below(random, 16);
  size_t alignment = choice == 0 ? 4096 : (size_t)32 << choice % 3;
  void *block = NULL;
  if (posix_memalign(&block, alignment, size) == 0 && (uintptr_t)block % alignment != 0) {
    errx(EXIT_FAILURE, "a block is not aligned to %zu bytes", alignment);
  }
  return block_stamp(block, size);
}

uint64_t run_aligned(void) {
  Churn churn = churn_from_settings();
  return churn_steps(&churn, setting_count("steps"), make_aligned);
}

/* Like a new hash table: a few entries are looked at, found empty, and filled. */
static void *make_zeroed(size_t size, Random *random) {
  char *block = required(calloc(1, size));
  for (size_t end = size; end > sizeof size; end /= 2) {
    char *entry = &block[random_between(random, end / 2, end - 1)];
    if (*entry != 0) {
      errx(EXIT_FAILURE, "calloc returned memory that is not zero");
    }
    *entry = 1;
  }
  *(size_t *)block = size;
  return block;
}

uint64_t run_zeroed(void) {
  Churn churn = churn_from_settings();
  return churn_steps(&churn, setting_count("steps"), make_zeroed);
}

/* Like a buffer sized for the worst case: only its start is used. */
static void *make_sparse(size_t size, Random *random) {
  size_t used = random_scale_free(random, 1 << 10, 64 << 10);
  size_t *block = memset(required(malloc(size)), 1, used < size ? used : size);
  *block = size;
  return block;
}

uint64_t run_sparse(void) {
  Churn churn = churn_from_settings();
  return churn_steps(&churn, setting_count("steps"), make_sparse);
}
