/* Stacks of many shapes, on which the unwinder must agree with the C++ runtime's. */
#include "scenario.h"

#include <alloca.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <ucontext.h>
#include <unistd.h>

size_t take_stack(uintptr_t *frames, size_t capacity);

static volatile int comparisons;

/* The second time the rules come from the cache. An interrupted instruction's address is given one
 * higher, as if it were a call. */
static FRAME void compare(void) {
  for (int pass = 0; pass < 2; pass++) {
    void *expected[100];
    uintptr_t actual[100];
    size_t depth = (size_t)backtrace(expected, 100);
    REQUIRE(depth >= 3);
    REQUIRE(take_stack(actual, 100) == depth);
    for (size_t i = 1; i < depth; i++) {
      REQUIRE(actual[i] - (uintptr_t)expected[i] <= 1);
    }
    REQUIRE(take_stack(actual, 2) == 2);
  }
  comparisons++;
}

static FRAME void recurse(int depth) {
  depth == 0 ? compare() : recurse(depth - 1);
  STAY();
}

static void deep(void) {
  recurse(40);
}

static int order(const void *a, const void *b) {
  compare();
  return *(const int *)a - *(const int *)b;
}

static void callback(void) {
  int numbers[] = {3, 1, 4, 1, 5, 9, 2, 6};
  qsort(numbers, 8, sizeof *numbers, order);
}

static FRAME void sized_at_run_time(size_t size) {
  volatile char *room = alloca(size);
  room[0] = 1;
  size > 100 ? sized_at_run_time(size / 3) : recurse(2);
  room[0] = 2;
}

static void variable(void) {
  sized_at_run_time(100000);
}

static FRAME void overaligned(size_t size) {
  _Alignas(256) volatile char block[256];
  volatile char *room = alloca(size);
  block[0] = room[0] = 1;
  compare();
  block[0] = room[0];
}

static void realigned(void) {
  overaligned(77);
}

static FRAME void huge(void) {
  volatile char room[3 << 20];
  room[0] = 1;
  compare();
  room[0] = 2;
}

static void handle(int number) {
  recurse(number % 3);
}

static FRAME void spin_in_a_leaf(int before) {
  while (comparisons == before) {
  }
}

static void interrupt(int flags) {
  compare(); /* loads the runtime's unwinder, which a handler should not */
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = handle, .sa_flags = flags}, NULL);
  int before = comparisons;
  ualarm(2000, 0);
  spin_in_a_leaf(before);
  raise(SIGALRM);
}

static void signalled(void) {
  interrupt(0);
}

static void other_stack(void) {
  sigaltstack(&(stack_t){.ss_sp = malloc(1 << 17), .ss_size = 1 << 17}, NULL);
  interrupt(SA_ONSTACK);
}

static void *run_thread(void *result) {
  deep();
  return result;
}

static void thread(void) {
  pthread_t id;
  pthread_create(&id, NULL, run_thread, NULL);
  pthread_join(id, NULL);
}

static void coroutine(void) {
  static ucontext_t home, away;
  getcontext(&away);
  away.uc_stack = (stack_t){.ss_sp = malloc(1 << 17), .ss_size = 1 << 17};
  away.uc_link = &home;
  makecontext(&away, deep, 0);
  swapcontext(&home, &away);
  deep();
}

/* The table claims a frame that reaches far beyond the stack. */
static FRAME void wrong_table(void) {
  uintptr_t frames[10];
  __asm__ volatile(".cfi_remember_state\n .cfi_def_cfa_offset 0x7000000" ::: "memory");
  size_t depth = take_stack(frames, 10);
  __asm__ volatile(".cfi_restore_state" : "+r"(depth)::"memory");
  REQUIRE(depth >= 1);
}

SCENARIOS(SCENARIO(deep), SCENARIO(callback), SCENARIO(variable), SCENARIO(realigned),
          SCENARIO(huge), SCENARIO(signalled), SCENARIO(other_stack), SCENARIO(thread),
          SCENARIO(coroutine), SCENARIO(wrong_table))
