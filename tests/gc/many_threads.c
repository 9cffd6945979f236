/* What a thread costs does not depend on how many others there are. Work is counted in
   instructions, by single-stepping. */
#include "harness.h"

#include <gc/javaxfc.h>

#include <semaphore.h>
#include <signal.h>

enum { FEW = 32, MANY = 1024, SAMPLES = 8 };

static volatile size_t steps;
static sem_t never;

static void count_step(int signal) {
  (void)signal;
  steps++;
}

static NOINLINE void set_stepping(bool on) {
#ifdef __x86_64__
  const uint64_t trap_flag = 0x100;
  uint64_t flags = __builtin_ia32_readeflags_u64();
  __builtin_ia32_writeeflags_u64(on ? flags | trap_flag : flags & ~trap_flag);
#else
  (void)on;
  skip_because("only x86-64 lets a program single-step itself");
#endif
}

static void *wait_for_ever(void *unused) {
  while (sem_wait(&never) != 0) {
  }
  return unused;
}

static void *come_and_go(void *unused) {
  struct GC_stack_base base;
  assert_int_equal(GC_get_stack_base(&base), GC_SUCCESS);
  set_stepping(true);
  int registered = GC_register_my_thread(&base);
  GC_unregister_my_thread();
  set_stepping(false);
  assert_int_equal(registered, GC_SUCCESS);
  return unused;
}

/* Adds `count` threads. Then counts the steps that it takes to register and unregister a few more,
   and to look up and forget some from all over the lot. */
static size_t steps_among(size_t count) {
  pthread_t threads[MANY] = {0};
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 256 * KIB);
  for (size_t i = 0; i < count; i++) {
    assert_int_equal(GC_pthread_create(&threads[i], &small, wait_for_ever, NULL), 0);
  }
  /* A table brings its index up to date at the first search after it has grown. */
  assert_false(GC_is_thread_suspended(threads[0]));
  steps = 0;
  for (size_t i = 0; i < count; i += count / SAMPLES) {
    pthread_t visitor;
    assert_int_equal(pthread_create(&visitor, &small, come_and_go, NULL), 0);
    assert_int_equal(pthread_join(visitor, NULL), 0);
    set_stepping(true);
    int suspended = GC_is_thread_suspended(threads[i]);
    int error = GC_pthread_detach(threads[i]);
    set_stepping(false);
    assert_true(!suspended && error == 0);
  }
  return steps;
}

GC_TEST(a_thread_costs_no_more_among_a_thousand_than_among_a_few, PLAIN | GENERATIONAL) {
  GC_init();
  GC_allow_register_threads();
  sem_init(&never, 0, 0);
  signal(SIGTRAP, count_step);
  steps_among(FEW); /* which binds the symbols */
  size_t among_few = steps_among(FEW);
  size_t among_many = steps_among(MANY);
  assert_in_range(among_many, 1, among_few * 5 / 4);
}
