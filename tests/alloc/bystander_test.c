/* A thread that is in a slow system call holds up no other. Each call that the main thread makes is
   stopped here until a bystander has done a round of work. Two waits are meant, and are left out:
   for address space that is being added, and for one's own cache during the barrier of a drain. */
#include "wrap.h"

#include <semaphore.h>

static sem_t go, finished;
static _Thread_local bool is_stopped_in_calls;
static void (*round_of_work)(void);
static size_t stops;

static void stop_in(const char *call) {
  if (is_stopped_in_calls) {
    stops++;
    sem_post(&go);
    if (sem_timedwait(&finished, &(struct timespec){time(NULL) + 200, 0}) != 0) {
      dprintf(2, "the bystander is waiting for %s\n", call);
      _exit(1);
    }
  }
}

WRAP(void *, mmap, void *hint, size_t size, int protection, int flags, int file, off_t offset) {
  stop_in("mmap");
  return __real_mmap(hint, size, protection, flags, file, offset);
}

WRAP(void *, mremap, void *address, size_t size, size_t new_size, int flags) {
  stop_in("mremap");
  return __real_mremap(address, size, new_size, flags);
}

WRAP(int, munmap, void *address, size_t size) {
  stop_in("munmap");
  return __real_munmap(address, size);
}

WRAP(int, madvise, void *address, size_t size, int advice) {
  stop_in("madvise");
  return __real_madvise(address, size, advice);
}

WRAP(long, syscall, long number, long a, long b, long c, long d) {
  if (number == SYS_openat) {
    stop_in((const char *)b);
  }
  return __real_syscall(number, a, b, c, d);
}

static void *stand_by(void *unused) {
  for (;;) {
    sem_wait(&go);
    round_of_work();
    sem_post(&finished);
  }
  return unused;
}

static void start_bystander(void (*work)(void)) {
  round_of_work = work;
  start_thread(stand_by, NULL);
  is_stopped_in_calls = true;
  stop_in("nothing");
  stops = 0;
}

static void allocate_all_sizes(void) {
  for (size_t size = 16; size < MIB; size *= 3) {
    for (int i = 0; i < 4; i++) {
      REQUIRE(croft_malloc(size) != NULL);
    }
  }
  croft_heap_destroy(croft_heap_create());
  croft_free(croft_calloc(1, 64 * MIB));
  stats();
}

ISOLATED_TEST(giving_pages_back_holds_up_nobody) {
  void *small = build_chain(24 * MIB, 1000);
  void *large = build_chain(48 * MIB, 50000);
  start_bystander(allocate_all_sizes);
  free_chain(small);
  free_chain(large);
  croft_trim(0);
  REQUIRE(stops > 4);
}

ISOLATED_TEST(nor_does_purging_between_live_blocks) {
  enum { BLOCKS = 1200 };
  REQUIRE(croft_set_option("retain", "1M")); /* so that the bystander leaves the purging to trim */
  void **blocks = scratch(BLOCKS);
  for (size_t i = 0; i < BLOCKS; i++) {
    blocks[i] = filled(3500);
  }
  for (size_t i = 0; i < BLOCKS; i++) {
    croft_free(i % 8 != 0 ? blocks[i] : NULL);
  }
  start_bystander(allocate_all_sizes);
  croft_trim(0);
  REQUIRE(stops > 4);
}

ISOLATED_TEST(nor_does_a_block_with_its_own_mapping) {
  croft_free(filled(100));
  start_bystander(allocate_all_sizes);
  croft_free(croft_realloc(croft_calloc(1, 64 * MIB), 2 * GIB));
  REQUIRE(stops >= 3);
}

static void *reserve;

static void free_and_map(void) {
  for (int i = 0; i < 100 && reserve != NULL; i++) {
    void *next = *(void **)reserve;
    croft_free(reserve);
    reserve = next;
  }
  croft_free(croft_calloc(1, 64 * MIB));
  stats();
}

ISOLATED_TEST(a_growing_heap_holds_up_nobody_who_needs_no_new_pages) {
  reserve = build_chain(8 * MIB, 1000);
  start_bystander(free_and_map);
  build_chain(24 * MIB, 1000);
  build_chain(24 * MIB, 50000);
  REQUIRE(stops > 4);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(giving_pages_back_holds_up_nobody),
      cmocka_unit_test(nor_does_purging_between_live_blocks),
      cmocka_unit_test(nor_does_a_block_with_its_own_mapping),
      cmocka_unit_test(a_growing_heap_holds_up_nobody_who_needs_no_new_pages),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
