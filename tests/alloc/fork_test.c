/* A fork that, after Croft's handler has run, waits for a thread that is using Croft. glibc and
   musl both take locks of their own then, under which other threads allocate. */
#include "common.h"

#include <semaphore.h>

static void (*while_forking)(void);
static sem_t forking, finished;

static void prepare(void) {
  if (while_forking != NULL) {
    while_forking();
  }
}

/* Registered before Croft's own, so it runs after. */
__attribute__((constructor(100))) static void register_handler(void) {
  pthread_atfork(prepare, NULL, NULL);
}

static const size_t sizes[] = {8, 700, 5000, 200000, 3 * MIB, 40 * MIB};
static void *older[2 * COUNT_OF(sizes)];
static void *newer[2 * COUNT_OF(sizes)];

static void use_every_call(void) {
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    REQUIRE(croft_usable_size(older[2 * i]) >= sizes[i]);
    croft_free(older[2 * i]);
    newer[2 * i] = croft_realloc(older[2 * i + 1], 2 * sizes[i]);
    newer[2 * i + 1] = croft_realloc(filled(sizes[i]), 3 * sizes[i]);
    void *zeros = croft_calloc(1, sizes[i]);
    void *aligned = croft_aligned_alloc(64 * KIB, sizes[i]);
    REQUIRE(all_bytes_are(zeros, sizes[i], 0) && (uintptr_t)aligned % (64 * KIB) == 0);
    REQUIRE(croft_usable_size(aligned) >= sizes[i]);
    croft_free(zeros);
    croft_free(aligned);
  }
}

static void check_and_free(size_t may_stay) {
  for (size_t i = 0; i < COUNT_OF(newer); i++) {
    REQUIRE(all_bytes_are(newer[i], sizes[i / 2], 0x5a));
    croft_free(newer[i]);
  }
  croft_verify();
  REQUIRE_AT_MOST(stats().in_use, may_stay);
}

static pthread_t other;

static void fork_beside(void *(*thread)(void *), void (*handler)(void)) {
  for (size_t i = 0; i < COUNT_OF(older); i++) {
    older[i] = filled(sizes[i / 2]);
  }
  other = start_thread(thread, NULL);
  sem_wait(&finished);
  while_forking = handler;
  int status = 0;
  if (fork() == 0) {
    check_and_free(2 * MIB); /* what the other thread had cached */
    _exit(0);
  }
  REQUIRE(wait(&status) > 0 && status == 0);
  check_and_free(0);
}

static void let_it_go(void) {
  sem_post(&forking);
}

static void wait_for_it(void) {
  let_it_go();
  sem_wait(&finished);
}

static void join_it(void) {
  let_it_go();
  pthread_join(other, NULL);
}

static void *work_during_the_fork(void *unused) {
  sem_post(&finished);
  sem_wait(&forking);
  use_every_call();
  sem_post(&finished);
  return unused;
}

static void *work_before_and_during(void *unused) {
  churn_sizes(1, 2000, 16);
  return work_during_the_fork(unused);
}

ISOLATED_TEST(a_handler_may_wait_for_a_thread_that_allocates) {
  fork_beside(work_before_and_during, wait_for_it);
}

ISOLATED_TEST(that_may_be_the_threads_first_allocation) {
  fork_beside(work_during_the_fork, wait_for_it);
}

static void *work_before_and_end_during(void *unused) {
  churn_sizes(1, 2000, 16);
  use_every_call();
  sem_post(&finished);
  sem_wait(&forking);
  return unused;
}

/* Libraries with a pool of threads shut it down before a fork. */
ISOLATED_TEST(a_handler_may_wait_for_a_thread_to_end) {
  fork_beside(work_before_and_end_during, join_it);
}

static ssize_t write_by_allocating(void *cookie, const char *text, size_t size) {
  (void)text;
  work_before_and_during(cookie);
  return (ssize_t)size;
}

static void *flush_all_streams(void *unused) {
  fputc('x', fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_by_allocating}));
  fflush(NULL);
  return unused;
}

ISOLATED_TEST(a_thread_may_allocate_under_the_lock_on_all_streams) {
  fork_beside(flush_all_streams, let_it_go);
}

static void *free_during_the_fork(void *block) {
  sem_wait(&forking);
  croft_free(block);
  return NULL;
}

static void let_it_go_and_linger(void) {
  let_it_go();
  usleep(200 * 1000);
}

ISOLATED_TEST(a_child_may_destroy_a_heap_whose_block_was_being_freed) {
  croft_heap *heap = croft_heap_create();
  other = start_thread(free_during_the_fork, croft_heap_malloc(heap, 100));
  while_forking = let_it_go_and_linger;
  int status = 0;
  if (fork() == 0) {
    croft_heap_destroy(heap);
    croft_free(filled(MIB));
    croft_verify();
    _exit(0);
  }
  REQUIRE(wait(&status) > 0 && status == 0);
  pthread_join(other, NULL);
  REQUIRE(croft_heap_used(heap) == 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_handler_may_wait_for_a_thread_that_allocates),
      cmocka_unit_test(that_may_be_the_threads_first_allocation),
      cmocka_unit_test(a_handler_may_wait_for_a_thread_to_end),
      cmocka_unit_test(a_thread_may_allocate_under_the_lock_on_all_streams),
      cmocka_unit_test(a_child_may_destroy_a_heap_whose_block_was_being_freed),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
