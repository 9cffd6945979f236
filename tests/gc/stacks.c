/* Threads that switch stacks, and tell the collector a little about it. */
#include "harness.h"

#include <sys/mman.h>
#include <ucontext.h>

enum { SMALL_STACK = 256 * KIB, DEEP_STACK = 24 * MIB, FRAME = 512 * KIB };

static char *map_stack(size_t size) {
  char *guarded = mmap(NULL, size + 128 * KIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_int_equal(mprotect(guarded + 64 * KIB, size, PROT_READ | PROT_WRITE), 0);
  return guarded + 64 * KIB;
}

static void prepare(ucontext_t *fiber, ucontext_t *back, stack_t stack, void (*body)(void)) {
  getcontext(fiber);
  fiber->uc_stack = stack;
  fiber->uc_link = back;
  makecontext(fiber, body, 0);
}

static void run_on(char *stack, size_t size, void (*body)(void)) {
  ucontext_t here, there;
  prepare(&there, &here, (stack_t){.ss_sp = stack, .ss_size = size}, body);
  swapcontext(&here, &there);
}

static NOINLINE void descend(size_t frames) {
  void *held[FRAME / sizeof(void *)];
  Group *group = make_group(held, 48, 0);
  if (frames == 0) {
    assert_true(is_kept(group));
  } else {
    descend(frames - 1);
  }
  assert_true(is_intact(group));
  GC_reachable_here(held);
}

static void go_deep(void) {
  descend(DEEP_STACK / FRAME - 4);
}

static void *go_deep_on_a_named_stack(void *unused) {
  char *stack = map_stack(DEEP_STACK);
  GC_register_altstack(NULL, 0, stack, DEEP_STACK);
  run_on(stack, DEEP_STACK, go_deep);
  return unused;
}

GC_TEST(a_stack_that_has_been_named_is_searched_however_deep, FULL | SLICED) {
  go_deep_on_a_named_stack(NULL); /* before the collector has started */
  join_thread(start_thread(go_deep_on_a_named_stack, NULL));
}

GC_TEST(so_is_one_that_is_an_object, FULL) {
  run_on(GC_malloc_atomic(DEEP_STACK), DEEP_STACK, go_deep);
}

static void stay_shallow(void) {
  void *held[GROUP];
  assert_true(is_kept(make_group(held, 48, 0)));
  GC_reachable_here(held);
}

static NOINLINE void hold_below(char *stack) {
  void *held[GROUP];
  Group *group = make_group(held, 48, 0);
  run_on(stack, SMALL_STACK, stay_shallow);
  assert_true(is_intact(group));
  GC_reachable_here(held);
}

GC_TEST(a_named_stack_may_lie_inside_the_threads_own, FULL) {
  char stack[SMALL_STACK];
  GC_init();
  GC_register_altstack(NULL, 0, stack, sizeof stack);
  hold_below(stack);
}

/* ---- Switching under GC_do_blocking ---- */

static __thread GC_fn_type next_body;
static __thread size_t depth;

static void enter(void) {
  GC_call_with_gc_active(next_body, NULL);
}

static void *switch_stacks(void *size) {
  run_on(map_stack((size_t)size), (size_t)size, enter);
  return NULL;
}

static void *collect_for_another(void *group) {
  assert_true(is_kept(group));
  return NULL;
}

static void *wait_for_a_collection(void *group) {
  return join_thread(start_thread(collect_for_another, group));
}

static void *nest(void *unused) {
  void *held[GROUP];
  Group *group = make_group(held, 48, 0);
  if (++depth < 4) {
    next_body = nest;
    GC_do_blocking(switch_stacks, (void *)SMALL_STACK);
  } else {
    assert_true(is_kept(group));
    GC_do_blocking(wait_for_a_collection, group);
  }
  assert_true(is_intact(group));
  GC_reachable_here(held);
  return unused;
}

GC_TEST(nested_coroutines_keep_the_frames_of_each, USUAL) {
  GC_init();
  nest(NULL);
  join_thread(start_thread(nest, NULL));
}

static void *go_deep_actively(void *unused) {
  go_deep();
  return unused;
}

GC_TEST(an_active_call_is_searched_to_its_first_frame_however_deep, FULL) {
  GC_init();
  next_body = go_deep_actively;
  GC_do_blocking(switch_stacks, (void *)DEEP_STACK);
}

enum { GENERATORS = 5 };
static ucontext_t *host, *generators, *current; /* not in memory that is searched */
static Group *generated[GENERATORS];

static void *yield(void *unused) {
  swapcontext(current, host);
  return unused;
}

static void *resume(void *generator) {
  swapcontext(host, current = generator);
  return NULL;
}

static void *generate(void *unused) {
  void *held[GROUP];
  generated[current - generators] = make_group(held, 48, 0);
  GC_do_blocking(yield, NULL);
  GC_reachable_here(held);
  return unused;
}

GC_TEST(a_suspended_generator_keeps_its_frames_until_it_ends, USUAL) {
  GC_init();
  host = malloc(sizeof *host);
  generators = calloc(GENERATORS, sizeof *generators);
  next_body = generate;
  for (size_t i = 0; i < GENERATORS; i++) {
    stack_t stack = {.ss_sp = map_stack(SMALL_STACK), .ss_size = SMALL_STACK};
    prepare(&generators[i], host, stack, enter);
    GC_do_blocking(resume, &generators[i]);
  }
  for (size_t i = 0; i < GENERATORS; i++) {
    assert_true(is_kept(generated[i]));
    GC_do_blocking(resume, &generators[i]);
    assert_true(is_freed(generated[i]));
  }
}
