/* Which words keep an object alive. */
#include "harness.h"

#include <link.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

static void *statics[GROUP], *more_statics[GROUP];
static __thread void *thread_locals[GROUP];

GC_TEST(stacks_static_data_and_scanned_objects_are_searched_and_nothing_else, USUAL | STRESS) {
  void *on_stack[GROUP];
  void *scanned = GC_malloc(sizeof statics), *atomic = GC_malloc_atomic(sizeof statics);
  Group *held[] = {make_group(on_stack, 40, 0), make_group(statics, 5000, 0),
                   make_group(scanned, 40, 0)};
  assert_true(is_freed(make_group(atomic, 40, 0)));
  assert_true(is_freed(make_group(malloc(sizeof statics), 40, 0)));
  for (size_t i = 0; i < 3; i++) {
    assert_true(is_kept(held[i]));
  }
  GC_reachable_here(on_stack);
  GC_reachable_here(scanned);
  GC_reachable_here(atomic);
}

GC_TEST(by_default_any_pointer_inside_or_just_past_an_object_keeps_it, USUAL) {
  void *scanned = GC_malloc(sizeof statics);
  for (size_t size = 16; size < 200000; size *= 8) {
    assert_true(is_kept(make_group(statics, size, size / 2 + 3)));
    assert_true(is_kept(make_group(scanned, size, size - 1)));
    assert_true(is_kept(make_group(scanned, size, size)));
  }
  GC_reachable_here(scanned);
}

GC_TEST(with_interior_pointers_off_only_stacks_and_registered_offsets_count, USUAL) {
  GC_all_interior_pointers = 0;
  void *on_stack[GROUP], *scanned = GC_malloc(sizeof statics);
  GC_register_displacement(3);
  assert_int_equal(GC_size(GC_malloc(32)), 32);
  for (size_t size = 64; size < 200000; size *= 40) {
    assert_true(is_kept(make_group(on_stack, size, size - 8)));
    assert_true(is_kept(make_group(statics, size, 3)));
    assert_true(is_kept(make_group(scanned, size, 3)));
    assert_true(is_freed(make_group(statics, size, 16)));
    assert_true(is_freed(make_group(scanned, size, 5)));
  }
  GC_reachable_here(on_stack);
  GC_reachable_here(scanned);
}

static void *load_module(void) {
  void *module = dlopen(MODULE_PATH, RTLD_NOW);
  assert_non_null(module);
  return module;
}

static void **places_in(void *module, const char *function) {
  return ((void **(*)(void))dlsym(module, function))();
}

typedef struct Holder {
  void *module;
  Group *groups[2];
  int ready, done;
} Holder;

static void hold_in_thread_locals(Holder *holder) {
  holder->groups[0] = make_group(thread_locals, 48, 0);
  holder->groups[1] = make_group(places_in(holder->module, "module_thread_locals"), 48, 0);
  scrub_stack();
}

static void *hold_and_wait(void *argument) {
  Holder *holder = argument;
  hold_in_thread_locals(holder);
  raise_flag(&holder->ready);
  await_flag(&holder->done);
  return NULL;
}

static void *check_from_another_thread(void *argument) {
  Holder *holder = argument;
  assert_true(is_kept(holder->groups[0]) && is_kept(holder->groups[1]));
  return NULL;
}

GC_TEST(thread_local_variables_are_roots_in_every_thread_and_module, USUAL) {
  GC_init();
  Holder mine = {.module = load_module()}, theirs = mine;
  hold_in_thread_locals(&mine);
  pthread_t thread = start_thread(hold_and_wait, &theirs);
  await_flag(&theirs.ready);
  for (size_t i = 0; i < 2; i++) {
    assert_true(is_kept(mine.groups[i]));
    assert_true(is_kept(theirs.groups[i]));
  }
  join_thread(start_thread(check_from_another_thread, &mine));
  raise_flag(&theirs.done);
  join_thread(thread);
  assert_true(is_freed(theirs.groups[0]));
}

GC_TEST(a_librarys_data_is_a_root_while_it_is_loaded, USUAL) {
  GC_init();
  for (int round = 0; round < 2; round++) {
    void *module = round ? GC_dlopen(MODULE_PATH, RTLD_NOW) : load_module();
    Group *group = make_group(places_in(module, "module_statics"), 48, 0);
    assert_true(is_kept(group));
    assert_int_equal(dlclose(module), 0);
    assert_true(is_freed(group));
  }
}

static int all_but_the_module(const char *library, void *start, size_t size) {
  (void)start, (void)size;
  return strstr(library, "gc_module") == NULL;
}

GC_TEST(a_callback_may_leave_a_library_out, PLAIN) {
  GC_init();
  GC_register_has_static_roots_callback(all_but_the_module);
  assert_true(is_freed(make_group(places_in(load_module(), "module_statics"), 48, 0)));
  assert_true(is_kept(make_group(statics, 48, 0)));
}

GC_TEST(static_data_can_be_switched_off_even_after_starting, USUAL) {
  GC_init();
  GC_no_dls = 1;
  assert_true(is_freed(make_group(places_in(load_module(), "module_statics"), 48, 0)));
  GC_clear_roots();
  assert_true(is_freed(make_group(statics, 48, 0)));
  GC_add_roots(statics, statics + GROUP);
  assert_true(is_kept(make_group(statics, 48, 0)));
}

GC_TEST(relocated_constants_are_not_searched, PLAIN) {
  static void *const constants[GROUP] = {statics};
  void *volatile table = (void *)constants;
  size_t page = (size_t)getpagesize();
  char *first = (char *)((uintptr_t)table & -page);
  assert_int_equal(
      mprotect(first, (char *)table + sizeof constants - first, PROT_READ | PROT_WRITE), 0);
  assert_true(is_freed(make_group(table, 48, 0)));
}

GC_TEST(an_exclusion_hides_its_range_and_no_more, USUAL) {
  static void *rows[3][GROUP];
  GC_init();
  GC_exclude_static_roots(rows[1], rows[2]);
  Group *before = make_group(rows[0], 48, 0), *after = make_group(rows[2], 48, 0);
  assert_true(is_freed(make_group(rows[1], 48, 0)));
  assert_true(is_kept(before) && is_kept(after));
  GC_clear_exclusion_table();
  assert_true(is_kept(make_group(rows[1], 48, 0)));
}

GC_TEST(a_hundred_thousand_ranges_can_be_added_excluded_and_removed, FULL | GENERATIONAL) {
  enum { RANGES = 100000, STRIDE = 2 * GROUP };
  GC_init();
  void **places = calloc(2 * RANGES, sizeof(void *)), **links = calloc(RANGES, sizeof(void *));
  for (size_t n = 0; n < RANGES; n++) {
    size_t i = n * 7919 % RANGES;
    GC_add_roots(&places[2 * i], &places[2 * i + 1]);
    links[i] = places[2 * i] = GC_malloc(8);
    GC_general_register_disappearing_link(&links[i], links[i]);
  }
  collect();
  for (size_t i = 0; i < RANGES; i++) {
    assert_non_null(links[i]);
    if (i % 4 == 1) {
      GC_remove_roots(&places[2 * i], &places[2 * i + 1]);
    } else if (i % 4 == 3) {
      GC_exclude_static_roots(&places[2 * i], &places[2 * i + 1]);
    }
  }
  collect();
  size_t strays = 0;
  for (size_t i = 0; i < RANGES; i += 2) {
    assert_non_null(links[i]);
    strays += links[i + 1] != NULL;
  }
  assert_in_range(strays, 0, 20);
}

GC_TEST(overlapping_ranges_are_all_searched_and_removal_spares_their_neighbours, PLAIN) {
  GC_init();
  void **places = calloc(3 * GROUP, sizeof(void *));
  GC_add_roots(places, places + GROUP / 2);
  GC_add_roots(places, places + GROUP - 4);
  GC_add_roots(places + 8, places + GROUP);
  GC_add_roots(places + GROUP, places + 2 * GROUP);
  GC_add_roots(places + 2 * GROUP, places + 3 * GROUP);
  Group *groups[3];
  for (size_t i = 0; i < 3; i++) {
    groups[i] = make_group(places + i * GROUP, 48, 0);
  }
  GC_remove_roots(places + GROUP, places + 2 * GROUP);
  assert_true(is_freed(groups[1]));
  assert_true(is_kept(groups[0]) && is_kept(groups[2]));
}

GC_TEST(a_range_is_rounded_inwards_so_that_removing_its_words_removes_it, PLAIN) {
  GC_init();
  char *places = calloc(GROUP + 2, sizeof(void *)), *first = places + sizeof(void *);
  GC_add_roots(first - 1, first + sizeof statics + 1);
  Group *group = make_group(first, 48, 0);
  assert_true(is_kept(group));
  GC_remove_roots(first, first + sizeof statics);
  assert_true(is_freed(group));
}

/* ---- The other-roots hook ---- */

extern GC_push_other_roots_proc GC_push_other_roots;
static GC_push_other_roots_proc earlier_hook;
static void **pushed;

/* As ECL's does. */
static void push_in_every_way(void) {
  GC_push_all(pushed, pushed + GROUP);
  GC_push_conditional(pushed + GROUP, pushed + 2 * GROUP, 1);
  GC_push_conditional(pushed + 2 * GROUP, pushed + 3 * GROUP, 0);
  GC_push_all_eager(pushed + 3 * GROUP, pushed + 4 * GROUP);
  if (earlier_hook) {
    earlier_hook();
  }
}

GC_TEST(a_hook_set_through_the_variable_pushes_ranges_and_chains, USUAL | SLICED) {
  GC_set_no_dls(1);
  GC_set_all_interior_pointers(0);
  GC_init();
  GC_clear_roots();
  pushed = calloc(4 * GROUP, sizeof(void *));
  earlier_hook = GC_push_other_roots;
  GC_push_other_roots = push_in_every_way;
  assert_ptr_equal(GC_get_push_other_roots(), push_in_every_way);
  void *on_stack[GROUP];
  Group *stack_group = make_group(on_stack, 48, 0);
  for (size_t way = 0; way < 4; way++) {
    assert_true(is_kept(make_group(pushed + way * GROUP, 48, way == 3 ? 24 : 0)));
  }
  assert_true(is_intact(stack_group));
  GC_reachable_here(on_stack);
}

static void mark_without_scanning(void) {
  GC_set_mark_bit(pushed);
  assert_true(GC_is_marked(pushed));
  if (earlier_hook) {
    earlier_hook();
  }
}

GC_TEST(setting_a_mark_keeps_an_object_without_searching_it, USUAL) {
  GC_init();
  GC_exclude_static_roots(&pushed, &pushed + 1);
  void **link = malloc(sizeof *link);
  *link = pushed = GC_malloc(sizeof statics);
  GC_general_register_disappearing_link(link, pushed);
  earlier_hook = GC_get_push_other_roots();
  GC_set_push_other_roots(mark_without_scanning);
  assert_true(is_freed(make_group(pushed, 48, 0)));
  assert_non_null(*link);
}

/* ---- Other stacks ---- */

enum { FIBER_STACK = 256 * KIB };
static ucontext_t *main_context;
static char *main_bottom, *fiber_stack;
static Group *on_main_stack;

static void run_fiber(void (*body)(void)) {
  void *holders[GROUP];
  on_main_stack = make_group(holders, 48, 0);
  ucontext_t here, fiber;
  main_context = &here;
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = fiber_stack, .ss_size = FIBER_STACK};
  fiber.uc_link = &here;
  makecontext(&fiber, body, 0);
  swapcontext(&here, &fiber);
  main_context = NULL;
  GC_reachable_here(holders);
}

static void check_both_stacks(void) {
  void *holders[GROUP];
  assert_true(is_kept(make_group(holders, 48, 0)));
  assert_true(is_intact(on_main_stack));
  GC_reachable_here(holders);
}

static char *map_stack(void) {
  char *guarded = mmap(NULL, 3 * FIBER_STACK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_int_equal(mprotect(guarded + FIBER_STACK, FIBER_STACK, PROT_READ | PROT_WRITE), 0);
  return guarded + FIBER_STACK;
}

/* As Nix does: the collector is told of the memory, but not of the switch. */
static void *run_a_coroutine(void *unused) {
  fiber_stack = map_stack();
  GC_add_roots(fiber_stack, fiber_stack + FIBER_STACK);
  run_fiber(check_both_stacks);
  GC_remove_roots(fiber_stack, fiber_stack + FIBER_STACK);
  munmap(fiber_stack, FIBER_STACK);
  collect();
  return unused;
}

GC_TEST(collecting_on_a_coroutines_stack_loses_neither_stack, USUAL) {
  GC_init();
  run_a_coroutine(NULL);
  join_thread(start_thread(run_a_coroutine, NULL));
}

static void hold_enough_to_move_the_mark_stack(void) {
  void *volatile held[3000];
  for (size_t i = 0; i < sizeof held / sizeof *held; i++) {
    held[i] = GC_malloc(32);
  }
  check_both_stacks();
}

GC_TEST(the_collectors_own_mappings_may_lie_just_above_that_stack, FULL | PARALLEL) {
  enum { GAPS = 256 };
  assert_non_null(GC_malloc(32));
  for (int i = 0; i <= GAPS; i++) {
    fiber_stack = mmap(NULL, i < GAPS ? 4 * KIB : FIBER_STACK, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  }
  run_fiber(hold_enough_to_move_the_mark_stack);
}

GC_TEST(neither_stack_is_lost_after_the_stack_limit_has_been_raised, FULL) {
  struct rlimit limit;
  getrlimit(RLIMIT_STACK, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_STACK, &limit);
  GC_init();
  run_a_coroutine(NULL);
}

static void push_the_sleeping_stack(void) {
  GC_push_all_eager((char *)main_context - 4 * KIB, main_bottom);
  if (earlier_hook) {
    earlier_hook();
  }
}

/* As Crystal does. */
static void be_a_fiber(void) {
  earlier_hook = GC_get_push_other_roots();
  GC_set_push_other_roots(push_the_sleeping_stack);
  GC_stackbottom = fiber_stack + FIBER_STACK;
  check_both_stacks();
  GC_stackbottom = main_bottom;
  GC_set_push_other_roots(earlier_hook);
}

GC_TEST(the_stack_bottom_variable_is_read_at_each_collection, USUAL) {
  GC_init();
  main_bottom = GC_stackbottom;
  fiber_stack = map_stack();
  run_fiber(be_a_fiber);
  collect();
}

static Holder in_handler;

static void hold_in_handler(int signal) {
  (void)signal;
  void *holders[GROUP];
  memcpy(holders, more_statics, sizeof holders);
  memset(more_statics, 0, sizeof holders);
  raise_flag(&in_handler.ready);
  await_flag(&in_handler.done);
  GC_reachable_here(holders);
}

static void *wait_on_a_signal_stack(void *unused) {
  void *holders[GROUP];
  in_handler.groups[0] = make_group(holders, 48, 0);
  in_handler.groups[1] = make_group(more_statics, 48, 0);
  stack_t stack = {.ss_sp = map_stack(), .ss_size = FIBER_STACK};
  sigaltstack(&stack, NULL);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = hold_in_handler, .sa_flags = SA_ONSTACK},
            NULL);
  raise(SIGUSR1);
  GC_reachable_here(holders);
  return unused;
}

GC_TEST(a_thread_stopped_on_a_signal_stack_loses_neither_stack, USUAL) {
  GC_init();
  pthread_t thread = start_thread(wait_on_a_signal_stack, NULL);
  await_flag(&in_handler.ready);
  assert_true(is_kept(in_handler.groups[0]));
  assert_true(is_kept(in_handler.groups[1]));
  raise_flag(&in_handler.done);
  join_thread(thread);
}

/* As the calls that last worked on an object would. The top few words are spared, since no function
   can wipe its own frame. */
static NOINLINE void litter_the_stack_with(void *const *link) {
  enum { WORDS = 1024, SPARED = 4 };
  void *volatile words[WORDS];
  for (size_t i = 0; i < WORDS; i++) {
    words[i] = i < WORDS - SPARED ? *link : NULL;
  }
  GC_reachable_here(words);
}

static NOINLINE bool is_linked(void *const *link) {
  return *link != NULL;
}

static void *collect_for_another(void *unused) {
  GC_gcollect();
  return unused;
}

static void *await_a_collection(void *unused) {
  return join_thread(start_thread(collect_for_another, unused));
}

GC_TEST(what_returned_calls_left_on_the_stack_keeps_nothing, FULL) {
  Group *group = make_group(statics, 48, 0);
  size_t kept = 0;
  for (size_t i = 0; i < GROUP; i++) {
    statics[i] = NULL;
    litter_the_stack_with(&group->members[i]);
    if (i % 2 == 0) {
      GC_gcollect();
    } else {
      GC_do_blocking(await_a_collection, NULL);
    }
    kept += is_linked(&group->members[i]);
  }
  assert_in_range(kept, 0, STRAYS);
}
