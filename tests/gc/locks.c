/* The collector among other people's locks: the loader's, and those of fork handlers. A test that
   deadlocks is ended by the harness's alarm. */
#include "harness.h"

#include <link.h>

/* Long enough for another thread to have got stuck, if it is going to. */
enum { SETTLE_MICROSECONDS = 100 * 1000 };

static int holding;
static void (*while_holding)(void);

static void *collect_once_held(void *unused) {
  await_flag(&holding);
  GC_gcollect();
  return unused;
}

static void *load_once_held(void *unused) {
  (void)unused;
  await_flag(&holding);
  return dlopen(MODULE_PATH, RTLD_NOW);
}

static void *hold_and_act(void *unused) {
  raise_flag(&holding);
  usleep(SETTLE_MICROSECONDS);
  while_holding();
  return unused;
}

static int hold_the_loaders_lock(struct dl_phdr_info *library, size_t size, void *unused) {
  (void)library, (void)size;
  hold_and_act(unused);
  return 1;
}

static void under_the_loaders_lock(void (*action)(void), void *(*rival)(void *)) {
  pthread_t thread = start_thread(rival, NULL);
  while_holding = action;
  assert_int_equal(dl_iterate_phdr(hold_the_loaders_lock, NULL), 1);
  join_thread(thread);
}

static void under_the_allocation_lock(void (*action)(void)) {
  pthread_t thread = start_thread(collect_once_held, NULL);
  GC_word before = GC_get_gc_no();
  while_holding = action;
  GC_call_with_alloc_lock(hold_and_act, NULL);
  join_thread(thread);
  assert_int_equal(GC_get_gc_no(), before + 1);
}

static void collect_enough_for_helpers(void) {
  void *ballast = make_ballast(8 * MIB);
  GC_word before = GC_get_gc_no();
  collect();
  collect();
  assert_true(GC_get_gc_no() >= before + 2);
  GC_reachable_here(ballast);
}

static int see_library(struct dl_phdr_info *library, size_t size, void *unused) {
  (void)library, (void)size, (void)unused;
  return 1;
}

static void list_libraries(void) {
  assert_int_equal(dl_iterate_phdr(see_library, NULL), 1);
}

static void do_nothing(void) {}

static void fork_a_child(void) {
  assert_int_equal(run_in_child(do_nothing).status, 0);
}

GC_TEST(a_callback_of_the_loader_may_collect_while_a_library_is_being_loaded,
        PARALLEL | CONCURRENT) {
  under_the_loaders_lock(collect_enough_for_helpers, load_once_held);
}

GC_TEST(or_while_another_thread_waits_to_collect, PARALLEL) {
  under_the_loaders_lock(collect_enough_for_helpers, collect_once_held);
}

GC_TEST(and_it_may_fork_then, FULL) {
  under_the_loaders_lock(fork_a_child, collect_once_held);
}

GC_TEST(the_holder_of_the_allocation_lock_may_list_libraries_while_a_collection_waits, FULL) {
  under_the_allocation_lock(list_libraries);
}

GC_TEST(and_it_may_fork_too, FULL) {
  under_the_allocation_lock(fork_a_child);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int forking;

static void lock_for_fork(void) {
  raise_flag(&forking);
  pthread_mutex_lock(&mutex);
}

static void unlock_after_fork(void) {
  pthread_mutex_unlock(&mutex);
}

static void *allocate_under_the_mutex(void *unused) {
  pthread_mutex_lock(&mutex);
  raise_flag(&holding);
  await_flag(&forking);
  make_ballast(MIB);
  pthread_mutex_unlock(&mutex);
  return unused;
}

GC_TEST(a_client_that_declines_fork_handlers_gets_none, PLAIN) {
  pthread_atfork(lock_for_fork, unlock_after_fork, unlock_after_fork);
  GC_set_handle_fork(0);
  pthread_t thread = start_thread(allocate_under_the_mutex, NULL);
  await_flag(&holding);
  fork_a_child();
  join_thread(thread);
}

static void after_fork_and_collect(void) {
  GC_atfork_child();
  collect_enough_for_helpers();
}

GC_TEST(and_may_call_them_itself, PLAIN) {
  GC_set_handle_fork(-1);
  pthread_t thread = start_thread(collect_once_held, NULL);
  GC_atfork_prepare();
  raise_flag(&holding);
  Ending ending = run_in_child(after_fork_and_collect);
  GC_atfork_parent();
  assert_int_equal(ending.status, 0);
  join_thread(thread);
}

/* ---- Hooks that wait for a thread that uses the loader ---- */

enum { AT_START_CALLBACK = 100, AT_OTHER_ROOTS };

static int moment, asked, answered;

static void wait_for_the_other_thread(int now) {
  if (now == moment && !is_raised(&asked)) {
    raise_flag(&asked);
    await_flag(&answered);
    assert_true(dladdr(&moment, &(Dl_info){0}));
  }
}

static void at_event(GC_EventType event) {
  wait_for_the_other_thread((int)event);
}

static void at_start(void) {
  wait_for_the_other_thread(AT_START_CALLBACK);
}

static void at_other_roots(void) {
  wait_for_the_other_thread(AT_OTHER_ROOTS);
}

/* It is not registered, so it runs in pauses too. */
static void *swap_libraries(void *module) {
  await_flag(&asked);
  assert_int_equal(dlclose(module), 0);
  list_libraries();
  module = dlopen(MODULE_PATH, RTLD_NOW);
  assert_int_equal(dlclose(module), 0);
  raise_flag(&answered);
  return NULL;
}

GC_TEST(any_hook_may_wait_for_a_thread_that_loads_and_unloads_libraries, FULL | PARALLEL) {
  static void *holders[GROUP];
  const int moments[] = {GC_EVENT_START,
                         AT_START_CALLBACK,
                         GC_EVENT_PRE_STOP_WORLD,
                         GC_EVENT_POST_STOP_WORLD,
                         GC_EVENT_MARK_START,
                         AT_OTHER_ROOTS,
                         GC_EVENT_MARK_END,
                         GC_EVENT_PRE_START_WORLD,
                         GC_EVENT_POST_START_WORLD,
                         GC_EVENT_RECLAIM_END,
                         GC_EVENT_END};
  Group *group = make_group(holders, 48, 0);
  GC_set_on_collection_event(at_event);
  GC_set_start_callback(at_start);
  GC_set_push_other_roots(at_other_roots);
  for (size_t i = 0; i < sizeof moments / sizeof *moments; i++) {
    pthread_t thread;
    moment = moments[i];
    asked = answered = 0;
    assert_int_equal(pthread_create(&thread, NULL, swap_libraries, dlopen(MODULE_PATH, RTLD_NOW)),
                     0);
    assert_true(GC_try_to_collect(GC_get_stop_func()));
    assert_int_equal(pthread_join(thread, NULL), 0);
  }
  assert_true(is_kept(group));
}

static int starts, other_roots;

/* The first time, it lets another thread take the loader's lock and then wait for the mutex. */
static void take_the_mutex(void) {
  pthread_mutex_lock(&mutex);
  starts++;
  raise_flag(&asked);
  await_flag(&holding);
}

static void release_the_mutex(void) {
  other_roots++;
  pthread_mutex_unlock(&mutex);
}

static void allocate_after_the_mutex(void) {
  pthread_mutex_lock(&mutex);
  pthread_mutex_unlock(&mutex);
  assert_non_null(GC_malloc(MIB));
}

static void *hold_once_asked(void *unused) {
  await_flag(&asked);
  dl_iterate_phdr(hold_the_loaders_lock, NULL);
  return unused;
}

GC_TEST(a_collection_gives_way_to_a_callback_of_the_loader_that_waits_for_it, FULL) {
  static void *holders[GROUP];
  Group *group = make_group(holders, 48, 0);
  while_holding = allocate_after_the_mutex;
  pthread_t thread = start_thread(hold_once_asked, NULL);
  GC_set_start_callback(take_the_mutex);
  GC_set_push_other_roots(release_the_mutex);
  GC_word before = GC_get_gc_no();
  GC_gcollect();
  assert_int_equal(GC_get_gc_no(), before + 1);
  assert_true(starts > 1);
  assert_int_equal(other_roots, starts);
  join_thread(thread);
  assert_true(is_kept(group));
}

static void collect_alone(void) {
  GC_word before = GC_get_gc_no();
  GC_gcollect();
  assert_int_equal(GC_get_gc_no(), before + 1);
}

static void *fork_once_held(void *unused) {
  await_flag(&holding);
  assert_int_equal(run_in_child(collect_alone).status, 0);
  return unused;
}

GC_TEST(a_child_can_collect_although_another_thread_had_the_loaders_lock, FULL) {
  under_the_loaders_lock(do_nothing, fork_once_held);
}
