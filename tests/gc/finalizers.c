/* Finalizers, weak links and toggle references. */
#include "harness.h"

#include <gc/javaxfc.h>
#include <setjmp.h>

typedef void Register(void *, GC_finalization_proc, void *, GC_finalization_proc *, void **);

typedef struct Item {
  struct Item *next;
  size_t rank;
} Item;

static size_t finalized[3]; /* by rank */
static Item *revived[GROUP * 2];
static size_t revived_count;

static void count(void *object, void *data) {
  (void)data;
  finalized[((Item *)object)->rank]++;
}

static void revive(void *object, void *data) {
  count(object, data);
  revived[revived_count++] = object;
}

static Item *new_item(size_t rank, Item *next, Register *how, GC_finalization_proc finalizer) {
  Item *item = GC_NEW(Item);
  *item = (Item){next, rank};
  if (how) {
    how(item, finalizer, NULL, NULL, NULL);
  }
  return item;
}

/* Each chain is an item of rank 0 that points to one of rank 1. */
static NOINLINE void drop_chains(Register *first, Register *second, bool cyclic) {
  for (size_t i = 0; i < GROUP; i++) {
    Item *head = new_item(0, new_item(1, NULL, second, count), first, count);
    head->next->next = cyclic ? head : NULL;
  }
}

static void collect_and_finalize(void) {
  collect();
  GC_invoke_finalizers();
}

#define assert_nearly_all(value) assert_in_range(value, GROUP - STRAYS, GROUP)

GC_TEST(ordered_finalizers_run_from_the_head_of_a_chain, USUAL) {
  drop_chains(GC_register_finalizer, GC_register_finalizer, false);
  collect_and_finalize();
  assert_nearly_all(finalized[0]);
  assert_int_equal(finalized[1], 0);
  collect_and_finalize();
  assert_nearly_all(finalized[1]);
}

GC_TEST(an_ordered_cycle_is_never_finalized, USUAL) {
  drop_chains(GC_register_finalizer, GC_register_finalizer, true);
  collect_and_finalize();
  collect_and_finalize();
  assert_int_equal(finalized[0] + finalized[1], 0);
}

GC_TEST(no_order_finalizers_run_together_even_in_a_cycle, USUAL) {
  drop_chains(GC_register_finalizer_no_order, GC_register_finalizer_no_order, true);
  collect_and_finalize();
  assert_nearly_all(finalized[0]);
  assert_nearly_all(finalized[1]);
}

static NOINLINE void drop_self_loops(size_t rank, Register *how) {
  for (size_t i = 0; i < GROUP; i++) {
    Item *item = new_item(rank, NULL, how, count);
    item->next = item;
  }
}

GC_TEST(ignore_self_forgives_only_pointers_to_the_object_itself, USUAL) {
  drop_self_loops(2, GC_register_finalizer_ignore_self);
  drop_self_loops(1, GC_register_finalizer);
  drop_chains(GC_register_finalizer_ignore_self, GC_register_finalizer_ignore_self, false);
  collect_and_finalize();
  assert_nearly_all(finalized[2]);
  assert_nearly_all(finalized[0]);
  assert_int_equal(finalized[1], 0);
}

GC_TEST(an_unreachable_finalizer_waits_for_no_order_referrers, USUAL) {
  GC_set_java_finalization(1);
  drop_chains(GC_register_finalizer_no_order, GC_register_finalizer_unreachable, false);
  collect_and_finalize();
  assert_nearly_all(finalized[0]);
  assert_int_equal(finalized[1], 0);
  collect_and_finalize();
  assert_nearly_all(finalized[1]);
}

static void check_referents(void *object, void *data) {
  assert_int_equal(((Item *)object)->next->rank, 1);
  assert_int_equal(((Item *)data)->rank, 2);
  count(object, data);
}

static NOINLINE void drop_items_with_referents(void) {
  for (size_t i = 0; i < GROUP; i++) {
    GC_register_finalizer_no_order(new_item(0, new_item(1, NULL, NULL, NULL), NULL, NULL),
                                   check_referents, new_item(2, NULL, NULL, NULL), NULL, NULL);
  }
}

static size_t notices;

static void *do_nothing(void *argument) {
  return argument;
}

static void notify_with_a_thread(void) {
  notices++;
  join_thread(start_thread(do_nothing, GC_malloc(8)));
}

GC_TEST(finalizers_on_demand_wait_with_their_referents_and_data_intact, USUAL | STRESS) {
  GC_java_finalization = 1;
  GC_set_finalize_on_demand(1);
  GC_init();
  GC_set_finalizer_notifier(notify_with_a_thread);
  drop_items_with_referents();
  for (int round = 0; round < 3; round++) {
    collect();
    for (size_t i = 0; i < 500; i++) {
      memset(GC_NEW(Item), 0xff, sizeof(Item));
    }
  }
  assert_true(notices > 0);
  assert_true(GC_should_invoke_finalizers());
  assert_int_equal(finalized[0], 0);
  size_t ran = (size_t)GC_invoke_finalizers();
  assert_nearly_all(ran);
  assert_int_equal(finalized[0], ran);
  assert_false(GC_should_invoke_finalizers());
}

static void allocate_and_count(void *object, void *data) {
  make_ballast(100 * KIB);
  count(object, data);
}

GC_TEST(finalizers_run_from_allocation_calls_and_may_allocate, USUAL | SLICED) {
  for (size_t i = 0; i < GROUP; i++) {
    new_item(0, NULL, GC_register_finalizer_no_order, allocate_and_count);
  }
  for (int round = 0; round < 60 && finalized[0] < GROUP - STRAYS; round++) {
    collect_by_allocating();
  }
  assert_nearly_all(finalized[0]);
}

GC_TEST(registering_again_replaces_or_removes_the_finalizer, USUAL) {
  for (size_t i = 0; i < GROUP; i++) {
    Item *item = new_item(i % 2, NULL, NULL, NULL);
    GC_finalization_proc old = count;
    void *old_data = item;
    GC_register_finalizer(item, revive, finalized, &old, &old_data);
    assert_true(old == NULL && old_data == NULL);
    GC_register_finalizer_no_order(item, i % 2 ? NULL : count, NULL, &old, &old_data);
    assert_true(old == revive && old_data == finalized);
  }
  collect_and_finalize();
  assert_in_range(finalized[0], GROUP / 2 - STRAYS, GROUP / 2);
  assert_int_equal(finalized[1] + revived_count, 0);
}

typedef struct Links {
  void *brief[GROUP], *lasting[GROUP];
} Links;

static NOINLINE Links *drop_revivable_items(void) {
  Links *links = malloc(sizeof *links);
  for (size_t i = 0; i < GROUP; i++) {
    Item *item = new_item(0, new_item(1, NULL, NULL, NULL), GC_register_finalizer_no_order, revive);
    links->brief[i] = links->lasting[i] = item;
    assert_int_equal(GC_general_register_disappearing_link(&links->brief[i], item), GC_SUCCESS);
    assert_int_equal(GC_register_long_link(&links->lasting[i], item), GC_SUCCESS);
  }
  return links;
}

static size_t count_cleared(void *const links[GROUP]) {
  size_t cleared = 0;
  for (size_t i = 0; i < GROUP; i++) {
    cleared += links[i] == NULL;
  }
  return cleared;
}

static NOINLINE void guard_again(void) {
  while (revived_count > 0) {
    Item *item = revived[--revived_count];
    assert_int_equal(item->next->rank, 1);
    GC_register_finalizer_no_order(item, count, NULL, NULL, NULL);
    revived[revived_count] = NULL;
  }
}

GC_TEST(revival_clears_short_links_spares_long_ones_and_allows_a_new_finalizer, USUAL) {
  Links *links = drop_revivable_items();
  collect_and_finalize();
  assert_nearly_all(count_cleared(links->brief));
  collect_by_allocating();
  collect_and_finalize();
  assert_int_equal(count_cleared(links->lasting), 0);
  guard_again();
  collect_and_finalize();
  collect_and_finalize();
  assert_in_range(finalized[0], 2 * (GROUP - STRAYS), 2 * GROUP);
  assert_nearly_all(count_cleared(links->lasting));
}

GC_TEST(links_can_be_moved_and_unregistered, USUAL) {
  static void *holders[GROUP];
  Group *group = make_group(holders, 48, 0), *moved = calloc(1, sizeof *moved);
  void **first = &group->members[0], **second = &group->members[1];
  assert_int_equal(GC_general_register_disappearing_link(first, *first), GC_DUPLICATE);
  assert_int_equal(GC_move_disappearing_link(first, second), GC_DUPLICATE);
  assert_int_equal(GC_move_disappearing_link(first, first), GC_SUCCESS);
  assert_int_equal(GC_move_long_link(first, moved->members), GC_NOT_FOUND);
  collect_by_allocating();
  for (size_t i = 0; i < GROUP; i++) {
    moved->members[i] = group->members[i];
    assert_int_equal(GC_move_disappearing_link(&group->members[i], &moved->members[i]), GC_SUCCESS);
  }
  assert_int_equal(GC_unregister_disappearing_link(first), 0);
  assert_int_equal(GC_unregister_disappearing_link(&moved->members[5]), 1);
  memset(holders, 0, sizeof holders);
  assert_true(is_freed(moved));
  assert_non_null(moved->members[5]);
  assert_int_equal(survivors(group), GROUP);
}

static NOINLINE void drop_weak_boxes(void *target) {
  for (size_t i = 0; i < 2000; i++) {
    void **box = GC_malloc_atomic(8);
    GC_general_register_disappearing_link(box, *box = target);
  }
}

/* ECL's weak pointers are such boxes. Were the link kept, its clearing would hit the next owner. */
GC_TEST(a_link_inside_a_dead_object_is_dropped, USUAL) {
  static void *holders[GROUP];
  static size_t *successors[8000];
  Group *targets = make_group(holders, 48, 0);
  for (size_t i = 0; i < GROUP; i += 8) {
    drop_weak_boxes(holders[i]);
  }
  collect();
  for (size_t i = 0; i < 8000; i++) {
    *(successors[i] = GC_malloc_atomic(8)) = 7;
  }
  memset(holders, 0, sizeof holders);
  assert_true(is_freed(targets));
  for (size_t i = 0; i < 8000; i++) {
    assert_int_equal(*successors[i], 7);
  }
}

static Group *watched;
static size_t alive_at_restart;

static void look_before_the_restart(GC_EventType event) {
  if (event == GC_EVENT_PRE_START_WORLD) {
    alive_at_restart = survivors(watched);
  }
}

/* Crystal reads its links without the lock. */
GC_TEST(links_are_cleared_before_the_world_restarts, USUAL) {
  GC_init();
  GC_allow_register_threads();
  watched = make_group(malloc(sizeof(void *[GROUP])), 48, 0);
  GC_set_on_collection_event(look_before_the_restart);
  collect();
  assert_in_range(alive_at_restart, 0, STRAYS);
}

GC_TEST(registering_links_and_finalizers_never_forces_a_collection, PLAIN) {
  enum { COUNT = 100000 };
  void **objects = GC_malloc(COUNT * sizeof(void *)), **links = malloc(COUNT * sizeof(void *));
  for (size_t i = 0; i < COUNT; i++) {
    objects[i] = new_item(0, NULL, NULL, NULL);
  }
  GC_word before = GC_get_gc_no();
  for (size_t i = 0; i < COUNT; i++) {
    GC_general_register_disappearing_link(&links[i], objects[i]);
    GC_register_finalizer(objects[i], count, NULL, NULL, NULL);
  }
  assert_int_equal(GC_get_gc_no(), before);
  GC_finalize_all();
  assert_int_equal(finalized[0], COUNT);
}

static size_t awaited;

static void note_awaiting(void *object) {
  awaited += ((Item *)object)->rank == 0;
}

GC_TEST(an_observer_hears_of_each_finalizer_that_becomes_due, PLAIN) {
  GC_set_await_finalize_proc(note_awaiting);
  drop_chains(GC_register_finalizer, NULL, false);
  collect_and_finalize();
  assert_nearly_all(awaited);
  assert_int_equal(awaited, finalized[0]);
}

static GC_ToggleRefStatus toggle_status = GC_TOGGLE_REF_STRONG;

static GC_ToggleRefStatus toggle(void *object) {
  assert_int_equal(*(unsigned char *)object, 0xa5);
  return toggle_status;
}

GC_TEST(a_toggle_reference_is_as_strong_as_its_callback_says, USUAL) {
  static void *holders[GROUP];
  GC_set_toggleref_func(toggle);
  Group *group = make_group(holders, 48, 0);
  for (size_t i = 0; i < GROUP; i++) {
    assert_int_equal(GC_toggleref_add(holders[i], 1), GC_SUCCESS);
    holders[i] = NULL;
  }
  assert_true(is_kept(group));
  toggle_status = GC_TOGGLE_REF_WEAK;
  assert_true(is_freed(group));
  collect();
}

/* ---- Finalizers that stand for something scarce ---- */

static size_t handles_open, most_handles_open;

static void close_handle(void *handle, void *unused) {
  (void)handle, (void)unused;
  handles_open--;
}

static void *open_handle(size_t size) {
  void *handle = GC_malloc(size);
  GC_register_finalizer(handle, close_handle, NULL, NULL, NULL);
  handles_open++;
  most_handles_open = handles_open > most_handles_open ? handles_open : most_handles_open;
  return handle;
}

GC_TEST(a_small_program_that_leaves_its_files_to_finalizers_keeps_few_open, PLAIN | GENERATIONAL) {
  for (size_t size = 100; size <= 2500; size *= 5) {
    for (size_t i = 0; i < 5000; i++) {
      open_handle(size);
    }
  }
  assert_in_range(most_handles_open, 1, 1000);
}

GC_TEST(files_that_outlive_a_collection_are_closed_soon_after_they_are_dropped,
        PLAIN | GENERATIONAL) {
  static void *volatile recent[200];
  void *ballast = make_ballast(16 * MIB);
  for (size_t i = 0; i < 2000; i++) {
    recent[i % 200] = open_handle(8);
    for (size_t made = 0; made < 64; made++) {
      assert_non_null(GC_malloc_atomic(1000));
    }
  }
  assert_in_range(most_handles_open, 200, 1000);
  assert_non_null(recent[0]);
  GC_reachable_here(ballast);
}

GC_TEST(what_only_finalizers_hold_earns_the_heap_no_room, PLAIN | GENERATIONAL) {
  for (size_t i = 0; i < 500; i++) {
    void **head = open_handle(8), **middle = open_handle(8), **tail = open_handle(8);
    *head = middle;
    *middle = tail;
    *tail = make_ballast(128 * KIB);
    assert_in_range(GC_get_heap_size(), 0, 16 * MIB);
  }
}

GC_TEST(starting_a_thread_runs_no_finalizer, PLAIN) {
  GC_set_finalize_on_demand(1);
  drop_chains(GC_register_finalizer, NULL, false);
  collect();
  GC_set_finalize_on_demand(0);
  join_thread(start_thread(do_nothing, NULL));
  assert_int_equal(finalized[0], 0);
  assert_nearly_all(GC_invoke_finalizers());
}

/* ---- Finalizers that never return, or allocate a lot ---- */

static jmp_buf top_level;

static void jump_out(void *object, void *unused) {
  (void)object, (void)unused;
  longjmp(top_level, 1);
}

/* Each error leaves from a shallower frame than the work that follows it. */
static NOINLINE void drop_handles_at(size_t depth, GC_finalization_proc finalizer) {
  if (depth != 0) {
    char *volatile padding[64] = {0};
    drop_handles_at(depth - 1, finalizer);
    GC_reachable_here(padding[0]);
    return;
  }
  GC_register_finalizer(GC_malloc(8), finalizer, NULL, NULL, NULL);
  for (size_t i = 0; i < 10000; i++) {
    open_handle(1000);
  }
}

GC_TEST(finalizers_go_on_being_run_after_some_have_left_by_longjmp, PLAIN) {
  static volatile size_t errors;
  if (setjmp(top_level) != 0) {
    errors++;
  }
  while (errors < 12) {
    drop_handles_at(errors % 3 * 2 + 1, NULL);
    drop_handles_at(errors % 3 * 2, jump_out);
  }
  assert_in_range(most_handles_open, 1, 2000);
}

static size_t nested, most_nested;

static void allocate_a_lot(void *object, void *data) {
  most_nested = ++nested > most_nested ? nested : most_nested;
  collect_by_allocating();
  nested--;
  count(object, data);
}

GC_TEST(finalizers_that_each_cause_a_collection_do_not_nest_deeply, PLAIN) {
  GC_disable();
  for (size_t i = 0; i < 200; i++) {
    new_item(0, NULL, GC_register_finalizer, allocate_a_lot);
  }
  GC_enable();
  collect();
  assert_in_range(finalized[0], 200 - STRAYS, 200);
  assert_in_range(most_nested, 1, 10);
}
