/* The client's callbacks around a pause: their order, and the pointers that they push and store. */
#include "graph.h"

static int ready, done;
static Group *group;

static void *wait_until_done(void *unused) {
  raise_flag(&ready);
  await_flag(&done);
  return unused;
}

static char story[64];

static void tell(char letter) {
  size_t length = strlen(story);
  story[length] = length + 1 < sizeof story ? letter : '\0';
}

static void tell_event(GC_EventType event) {
  tell("SMmRrEWwGg"[event]);
}

static void tell_thread_event(GC_EventType event, void *thread) {
  (void)thread;
  tell(event == GC_EVENT_THREAD_SUSPENDED ? '-' : '+');
}

static void tell_start(void) {
  tell('c');
}

static GC_push_other_roots_proc earlier_hook;

static void tell_roots(void) {
  tell('o');
  if (earlier_hook) {
    earlier_hook();
  }
}

GC_TEST(events_and_hooks_come_in_libgcs_order, FULL | GENERATIONAL) {
  pthread_t thread = start_thread(wait_until_done, NULL);
  await_flag(&ready);
  earlier_hook = GC_get_push_other_roots();
  GC_set_push_other_roots(tell_roots);
  GC_set_start_callback(tell_start);
  GC_set_on_collection_event(tell_event);
  GC_set_on_thread_event(tell_thread_event);
  collect();
  collect_by_allocating();
  assert_string_equal(story, "ScW-wMomG+gRrEScW-wMomG+gRrE");
  raise_flag(&done);
  join_thread(thread);
}

typedef struct Worker {
  void *handle;
  struct GC_stack_base base;
  int ready;
} Worker;

static Worker worker;
static pthread_t clients[2], leader;
static bool fibers_locked;
static size_t pauses;

/* These two are Crystal's. */
static void lock_the_fibers(void) {
  leader = pthread_self();
  assert_true(leader == clients[0] || leader == clients[1]);
  assert_false(fibers_locked);
  fibers_locked = true;
}

static void fix_the_stacks_and_unlock(void) {
  assert_true(fibers_locked && leader == pthread_self());
  GC_set_stackbottom(worker.handle, &worker.base);
  fibers_locked = false;
  pauses++;
  if (earlier_hook) {
    earlier_hook();
  }
}

static void *shorten_the_stack(void *bottom) {
  GC_set_stackbottom(NULL, &(struct GC_stack_base){bottom});
  return NULL;
}

static NOINLINE void work_on_a_short_stack(void) {
  GC_call_with_alloc_lock(shorten_the_stack, __builtin_frame_address(0));
  raise_flag(&worker.ready);
  await_flag(&ready);
  while (!is_raised(&done)) {
    make_ballast(20 * KIB);
  }
}

static void *be_a_worker(void *unused) {
  void *holders[GROUP];
  group = make_group(holders, 48, 0);
  worker.handle = GC_get_my_stackbottom(&worker.base);
  work_on_a_short_stack();
  GC_reachable_here(holders);
  return unused;
}

GC_TEST(each_pause_pairs_the_two_hooks_on_a_clients_thread_before_stacks_are_read,
        USUAL | SLICED | PARALLEL) {
  void *ballast = make_ballast(4 * MIB);
  collect();
  clients[0] = pthread_self();
  clients[1] = start_thread(be_a_worker, NULL);
  await_flag(&worker.ready);
  earlier_hook = GC_get_push_other_roots();
  GC_set_push_other_roots(fix_the_stacks_and_unlock);
  GC_set_start_callback(lock_the_fibers);
  raise_flag(&ready);
  for (int i = 0; i < 3; i++) {
    assert_true(is_kept(group));
  }
  raise_flag(&done);
  join_thread(clients[1]);
  assert_true(pauses >= 6 && !fibers_locked);
  GC_reachable_here(ballast);
}

/* ---- Pushing and storing ---- */

/* The other-roots hook, as if it were one more event. */
enum { OTHER_ROOTS = 100 };

static const int moments[] = {GC_EVENT_PRE_STOP_WORLD, GC_EVENT_POST_STOP_WORLD,
                              GC_EVENT_MARK_START, OTHER_ROOTS};
enum { MOMENTS = sizeof moments / sizeof *moments };

static int chosen_moment;
static void (*action)(void);
static void **outside; /* the only pointers to a group, where no collection looks */
static void **table;

static void act_on_event(GC_EventType event) {
  if ((int)event == chosen_moment) {
    action();
  }
}

static void act_on_other_roots(void) {
  if (chosen_moment == OTHER_ROOTS) {
    action();
  }
}

static void check_kept_by(void (*what)(void), int moment) {
  GC_disable();
  outside = malloc(sizeof(void *[GROUP]));
  Group *hidden = make_group(outside, 48, 0);
  action = what;
  chosen_moment = moment;
  GC_set_on_collection_event(act_on_event);
  GC_set_push_other_roots(act_on_other_roots);
  GC_enable();
  assert_true(is_kept(hidden));
}

static void push_a_copy_that_vanishes(void) {
  void *copy[GROUP];
  memcpy(copy, outside, sizeof copy);
  GC_push_all_eager(copy, copy + GROUP);
  explicit_bzero(copy, sizeof copy);
}

static void push_a_range_and_then_fill_it(void) {
  static void **range;
  range = range != NULL ? range : malloc(sizeof(void *[GROUP]));
  memset(range, 0, sizeof(void *[GROUP]));
  GC_push_all(range, range + GROUP);
  memcpy(range, outside, sizeof(void *[GROUP]));
}

static void set_mark_bits(void) {
  for (size_t i = 0; i < GROUP; i++) {
    GC_set_mark_bit(outside[i]);
  }
}

GC_TEST(what_any_callback_pushes_or_marks_is_kept, USUAL) {
  make_graph();
  for (size_t i = 0; i < MOMENTS; i++) {
    check_kept_by(push_a_copy_that_vanishes, moments[i]);
    check_kept_by(push_a_range_and_then_fill_it, moments[i]);
    check_kept_by(set_mark_bits, moments[i]);
  }
  check_kept_by(set_mark_bits, GC_EVENT_MARK_END);
}

/* The first push is large enough to tempt the marker into scanning the table at once. */
static void push_much_and_then_store(void) {
  if (outside[0] != NULL) {
    GC_push_all_eager(holders, holders + HOLDERS / 2);
    GC_push_all_eager(&table, &table + 1);
    GC_push_all_eager(holders + HOLDERS / 2, holders + HOLDERS);
    memcpy(table, outside, sizeof(void *[GROUP]));
    memset(outside, 0, sizeof(void *[GROUP]));
  }
}

GC_TEST(what_any_callback_stores_into_an_old_object_is_kept, USUAL | BARE_GENERATIONAL) {
  make_graph();
  for (size_t i = 0; i < MOMENTS; i++) {
    table = GC_malloc(64 * KIB);
    collect_by_allocating();
    collect_by_allocating();
    check_kept_by(push_much_and_then_store, moments[i]);
  }
}

static void clear_marks_in_the_table(void) {
  for (size_t i = 0; i < GROUP; i++) {
    GC_clear_mark_bit(table[i]);
  }
}

GC_TEST(a_hook_that_clears_an_old_objects_mark_does_not_lose_it, FULL | BARE_GENERATIONAL) {
  make_graph();
  table = GC_malloc(64 * KIB);
  Group *old = make_group(table, 48, 0);
  collect();
  collect_by_allocating();
  action = clear_marks_in_the_table;
  chosen_moment = OTHER_ROOTS;
  GC_set_push_other_roots(act_on_other_roots);
  assert_true(is_kept(old));
}

static size_t marking_ends;

static void insist_that_all_is_marked(void) {
  marking_ends++;
  for (size_t i = 0; i < HOLDERS; i++) {
    assert_true(GC_is_marked(holders[i]->box));
  }
}

GC_TEST(the_end_of_marking_is_announced_once_when_all_is_marked, USUAL | SLICED) {
  make_graph();
  collect();
  action = insist_that_all_is_marked;
  chosen_moment = GC_EVENT_MARK_END;
  GC_set_on_collection_event(act_on_event);
  GC_word before = GC_get_gc_no();
  begin_a_cycle();
  collect_by_allocating();
  assert_int_equal(marking_ends, GC_get_gc_no() - before);
}
