/* malloc_trim empties other threads' caches, whether they sleep or run. */
#include "common.h"

#include <malloc.h>
#include <semaphore.h>
#include <stdatomic.h>

static sem_t done, again;

static void *work_twice(void *seed) {
  churn_sizes((uintptr_t)seed, 4000, 16);
  sem_post(&done);
  sem_wait(&again);
  churn_sizes((uintptr_t)seed, 4000, 16);
  sem_post(&done);
  return NULL;
}

ISOLATED_TEST(sleeping_threads_caches_are_emptied_and_still_work) {
  enum { THREADS = 24 };
  size_t before = resident();
  for (uintptr_t i = 0; i < THREADS; i++) {
    start_thread(work_twice, (void *)i);
    sem_wait(&done);
  }
  REQUIRE(stats().cached > 100 * KIB);
  malloc_trim(0);
  REQUIRE(stats().cached == 0);
  REQUIRE_AT_MOST(resident(), before + THREADS * 64 * KIB);
  for (int i = 0; i < THREADS; i++) {
    sem_post(&again);
    sem_wait(&done);
  }
  croft_verify();
}

ISOLATED_TEST(trimming_again_gives_nothing_back) {
  free_chain(build_chain(8 * MIB, 700));
  REQUIRE(malloc_trim(0) == 1);
  REQUIRE(malloc_trim(0) == 0);
}

static _Atomic bool stopping;
static _Atomic size_t rounds;

/* A block that two threads got at once, or that was purged while in use, loses its stamp. */
static void *run_flat_out(void *heap) {
  uint64_t seed = (uintptr_t)&seed;
  while (!stopping) {
    uint64_t *blocks[24];
    size_t count = 1 + random_below(&seed, COUNT_OF(blocks));
    size_t size = (size_t)16 << 3 * random_below(&seed, 4);
    for (size_t i = 0; i < count; i++) {
      blocks[i] = croft_heap_malloc(heap, size);
      blocks[i][0] = blocks[i][1] = seed + i;
    }
    for (size_t i = 0; i < count; i++) {
      REQUIRE(blocks[i][0] == seed + i && blocks[i][1] == seed + i);
      croft_free(blocks[i]);
    }
    rounds++;
  }
  return NULL;
}

static void trim_for_rounds(size_t least, const pthread_t *threads, size_t count) {
  for (int trims = 0; trims < 100 || rounds < least; trims++) {
    usleep(20);
    croft_trim(0);
  }
  stopping = true;
  for (size_t i = 0; i < count; i++) {
    pthread_join(threads[i], NULL);
  }
  croft_verify();
}

static void trim_under_running_threads(croft_heap *heap) {
  pthread_t threads[3];
  for (size_t i = 0; i < COUNT_OF(threads); i++) {
    threads[i] = start_thread(run_flat_out, heap);
  }
  trim_for_rounds(1000000, threads, COUNT_OF(threads));
}

ISOLATED_TEST(running_threads_lose_no_block_and_share_none) {
  size_t before = stats().in_use;
  trim_under_running_threads(NULL);
  REQUIRE_AT_MOST(stats().in_use, before + 4 * KIB); /* the C library keeps its threads' tables */
}

ISOLATED_TEST(nor_do_those_that_use_a_first_class_heap) {
  croft_heap *heap = croft_heap_create();
  trim_under_running_threads(heap);
  REQUIRE(croft_heap_used(heap) == 0);
}

static void *use_large_blocks(void *start) {
  uint64_t seed = (uintptr_t)start;
  for (; !stopping; rounds++) {
    size_t size = random_size(&seed, 20, 23);
    char *block = malloc(size);
    for (size_t offset = 0; offset < size; offset += 512 * KIB) {
      block[offset] = 1;
    }
    block[size - 1] = 1;
    free(block);
  }
  return NULL;
}

/* Under any limit on address space, trimming unmaps what it can. */
ISOLATED_TEST(no_thread_gets_pages_that_a_trim_has_just_unmapped) {
  setrlimit(RLIMIT_AS, &(struct rlimit){64 * GIB, 64 * GIB});
  REQUIRE(croft_set_option("huge", "off"));
  pthread_t threads[6];
  for (uintptr_t i = 0; i < COUNT_OF(threads); i++) {
    threads[i] = start_thread(use_large_blocks, (void *)i);
  }
  trim_for_rounds(100000, threads, COUNT_OF(threads));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(sleeping_threads_caches_are_emptied_and_still_work),
      cmocka_unit_test(trimming_again_gives_nothing_back),
      cmocka_unit_test(running_threads_lose_no_block_and_share_none),
      cmocka_unit_test(nor_do_those_that_use_a_first_class_heap),
      cmocka_unit_test(no_thread_gets_pages_that_a_trim_has_just_unmapped),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
