/* Blocks that change threads, and threads that come and go. */
#include "workloads/allocator/blocks.h"
#include "workloads/allocator/jobs.h"
#include "workloads/child/channel.h"
#include "workloads/child/sizes.h"

#include <stdatomic.h>

/* Chains of threads. Each has a channel to the next; a chain's last thread leaves its own unused.
 */
typedef struct Chains {
  size_t length, messages;
  Sizes sizes;
  Channel **channels;
} Chains;

/* The first thread allocates, the last frees, and those between replace each message. */
static uint64_t work_in_chain(size_t index, void *shared) {
  Chains chains = *(Chains *)shared;
  Channel *out = chains.channels[index];
  Random random = {index};
  uint64_t sum = 0;
  if (index % chains.length == 0) {
    for (size_t i = 0; i < chains.messages; i++) {
      channel_send(out, block_new(sizes_draw(chains.sizes, &random)));
    }
  } else {
    bool last = (index + 1) % chains.length == 0;
    for (void *message; (message = channel_receive(chains.channels[index - 1])) != NULL;) {
      if (!last) {
        channel_send(out, block_new(sizes_draw(chains.sizes, &random)));
      }
      sum += block_drop(message);
    }
  }
  channel_send(out, NULL);
  return sum;
}

static uint64_t run_chains(size_t count, size_t length) {
  Chains chains = {length, setting_count("messages"), sizes_from_settings(),
                   channels_open(count * length)};
  return run_threads(count * length, work_in_chain, &chains);
}

uint64_t run_cross_thread(void) {
  return run_chains(setting_count("pairs"), 2);
}

uint64_t run_pipeline(void) {
  return run_chains(1, setting_count("stages"));
}

typedef struct Tables {
  size_t slots, steps, round;
  Sizes sizes;
  void **blocks; /* `slots` for each thread */
} Tables;

static uint64_t churn_own_table(size_t index, void *shared) {
  Tables tables = *(Tables *)shared;
  void **own = tables.blocks + index * tables.slots;
  Random random = {tables.round << 32 | index};
  uint64_t sum = 0;
  for (size_t step = 0; step < tables.steps; step++) {
    void **slot = &own[random_below(&random, tables.slots)];
    sum += block_drop(*slot);
    *slot = block_new(sizes_draw(tables.sizes, &random));
  }
  return sum;
}

/* Each round's threads take over the tables of the last round's, which have exited. */
uint64_t run_thread_turnover(void) {
  size_t threads = setting_count("threads");
  size_t slots = setting_count("slots");
  Tables tables = {slots, setting_count("steps"), setting_count("rounds"), sizes_from_settings(),
                   scratch(threads * slots, sizeof(void *))};
  uint64_t sum = 0;
  for (; tables.round > 0; tables.round--) {
    sum += run_threads(threads, churn_own_table, &tables);
  }
  return sum;
}

typedef struct SharedTable {
  size_t count, steps;
  Sizes sizes;
  _Atomic(void *) *slots;
} SharedTable;

static uint64_t churn_shared_table(size_t index, void *shared) {
  SharedTable table = *(SharedTable *)shared;
  Random random = {index};
  uint64_t sum = 0;
  for (size_t step = 0; step < table.steps; step++) {
    void *block = block_new(sizes_draw(table.sizes, &random));
    sum += block_drop(atomic_exchange(&table.slots[random_below(&random, table.count)], block));
  }
  return sum;
}

/* Every thread frees every other's blocks, one at a time and in no order. */
uint64_t run_shared_table(void) {
  size_t count = setting_count("slots");
  SharedTable table = {count, setting_count("steps"), sizes_from_settings(),
                       scratch(count, sizeof *table.slots)};
  uint64_t sum = run_threads(setting_count("threads"), churn_shared_table, &table);
  for (size_t i = 0; i < count; i++) {
    sum += block_drop(table.slots[i]);
  }
  return sum;
}

typedef struct Counters {
  size_t rounds, writes;
  void **gifts; /* a block for each thread to free first, or NULLs */
} Counters;

static uint64_t count_in_own_blocks(size_t index, void *shared) {
  Counters counters = *(Counters *)shared;
  free(counters.gifts[index]);
  uint64_t sum = 0;
  for (size_t round = 0; round < counters.rounds; round++) {
    volatile uint64_t *counter = required(malloc(sizeof *counter));
    *counter = 0;
    for (size_t i = 0; i < counters.writes; i++) {
      *counter += 1;
    }
    sum += *counter;
    free((void *)counter);
  }
  return sum;
}

/* No thread shares any data. They slow each other only if given blocks on one cache line: by the
 * allocator itself (active), or by its reusing neighbours that they were handed (passive). */
uint64_t run_false_sharing(void) {
  size_t threads = setting_count("threads");
  Counters counters = {setting_count("rounds"), setting_count("writes"),
                       scratch(threads, sizeof(void *))};
  for (size_t i = 0; i < threads && setting_is("sharing", "passive"); i++) {
    counters.gifts[i] = block_new(sizeof(uint64_t));
  }
  return run_threads(threads, count_in_own_blocks, &counters);
}
