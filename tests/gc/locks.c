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
