/* Threads: registering, stopping, blocking, forking, and the hooks around a pause. */
#include "harness.h"

#include <gc/javaxfc.h>

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/resource.h>

static int ready, done;
static Group *group;

static void *hold_until_done(void *unused) {
  void *holders[GROUP];
  group = make_group(holders, 48, 0);
  raise_flag(&ready);
  await_flag(&done);
  GC_reachable_here(holders);
  return unused;
}

static void *allocate_until_done(void *unused) {
  while (!is_raised(&done)) {
    make_ballast(20 * KIB);
  }
  return unused;
}

GC_TEST(a_threads_stack_is_a_root_until_it_ends, USUAL) {
  pthread_t thread = start_thread(hold_until_done, NULL);
  await_flag(&ready);
  assert_true(is_kept(group));
  raise_flag(&done);
  join_thread(thread);
  assert_true(is_freed(group));
}

static void *pass_on(void *holders) {
  void *copy = memcpy(GC_malloc(sizeof(void *[GROUP])), holders, sizeof(void *[GROUP]));
  memset(holders, 0, sizeof(void *[GROUP]));
  raise_flag(&ready);
  GC_pthread_exit(copy);
}

static NOINLINE pthread_t start_with_a_group(void) {
  void *holders = GC_malloc(sizeof(void *[GROUP]));
  group = make_group(holders, 48, 0);
  return start_thread(pass_on, holders);
}

GC_TEST(a_threads_argument_and_its_result_are_kept_until_it_is_joined, USUAL) {
  pthread_t thread = start_with_a_group();
  collect();
  await_flag(&ready);
  usleep(20000);
  assert_true(is_kept(group));
  assert_non_null(join_thread(thread));
}

static void *sleep_for_ever(void *unused) {
  raise_flag(&ready);
  for (;;) {
    pause();
  }
  return unused;
}

static void *allocate_a_little(void *finished) {
  make_ballast(10 * KIB);
  sem_post(finished);
  return NULL;
}

GC_TEST(threads_may_come_and_go_during_collections, USUAL) {
  static sem_t finished;
  sem_init(&finished, 0, 0);
  pthread_t sleeper = start_thread(sleep_for_ever, NULL);
  for (int i = 0; i < 100; i++) {
    assert_int_equal(GC_pthread_detach(start_thread(allocate_a_little, &finished)), 0);
    if (i % 5 == 0) {
      collect();
    }
  }
  for (int left = 100; left > 0;) {
    left -= sem_wait(&finished) == 0;
  }
  assert_int_equal(GC_pthread_cancel(sleeper), 0);
  collect();
  assert_ptr_equal(join_thread(sleeper), PTHREAD_CANCELED);
  collect();
}

static void unregister(void *unused) {
  (void)unused;
  assert_non_null(GC_malloc(8));
  assert_int_equal(GC_unregister_my_thread(), GC_SUCCESS);
  assert_false(GC_thread_is_registered());
}

/* As Guile's do. */
static void *register_by_hand(void *unused) {
  sigset_t others;
  sigfillset(&others);
  sigdelset(&others, GC_get_suspend_signal());
  pthread_sigmask(SIG_SETMASK, &others, NULL);
  struct GC_stack_base base;
  assert_false(GC_thread_is_registered());
  assert_int_equal(GC_get_stack_base(&base), GC_SUCCESS);
  assert_int_equal(GC_register_my_thread(&base), GC_SUCCESS);
  assert_int_equal(GC_register_my_thread(&base), GC_DUPLICATE);
  pthread_key_t key;
  pthread_key_create(&key, unregister);
  pthread_setspecific(key, &ready);
  return hold_until_done(unused);
}

GC_TEST(a_plain_thread_registers_blocks_other_signals_and_leaves_from_a_destructor, USUAL) {
  GC_init();
  GC_allow_register_threads();
  assert_int_equal(GC_get_suspend_signal(), SIGPWR);
  assert_int_equal(GC_get_thr_restart_signal(), SIGXCPU);
  pthread_t thread;
  pthread_create(&thread, NULL, register_by_hand, NULL);
  await_flag(&ready);
  assert_true(is_kept(group));
  raise_flag(&done);
  pthread_join(thread, NULL);
  assert_true(is_freed(group));
}

static void *block_all_through_the_collector(void *unused) {
  sigset_t all;
  sigfillset(&all);
  GC_pthread_sigmask(SIG_BLOCK, &all, NULL);
  return hold_until_done(unused);
}

GC_TEST(the_suspend_signal_can_be_chosen_and_stays_unblocked, PLAIN) {
  GC_set_suspend_signal(SIGUSR2);
  GC_init();
  assert_int_equal(GC_get_suspend_signal(), SIGUSR2);
  pthread_t thread = start_thread(block_all_through_the_collector, NULL);
  await_flag(&ready);
  assert_true(is_kept(group));
  raise_flag(&done);
  join_thread(thread);
}

static void *mask_until_named(void *unused) {
  sigset_t suspend;
  sigemptyset(&suspend);
  sigaddset(&suspend, GC_get_suspend_signal());
  pthread_sigmask(SIG_BLOCK, &suspend, NULL);
  raise_flag(&ready);
  char thread[32], signal[32];
  snprintf(thread, sizeof thread, "thread %d ", gettid());
  snprintf(signal, sizeof signal, "signal %d", SIGPWR);
  while (count_in_errors(signal) == 0 || count_in_errors(thread) == 0) {
    usleep(10000);
  }
  pthread_sigmask(SIG_UNBLOCK, &suspend, NULL);
  return unused;
}

GC_TEST(a_thread_that_masks_the_suspend_signal_is_named_and_waited_for, PLAIN) {
  pthread_t thread = start_thread(mask_until_named, NULL);
  await_flag(&ready);
  GC_word before = GC_get_gc_no();
  collect();
  assert_int_equal(GC_get_gc_no(), before + 1);
  join_thread(thread);
}

static void *sleep_undisturbed(void *unused) {
  raise_flag(&ready);
  while (!is_raised(&done)) {
    assert_int_equal(usleep(20000), 0);
  }
  return unused;
}

static Group *inner_group;

static void *hold_and_block_again(void *unused) {
  void *holders[GROUP];
  inner_group = make_group(holders, 48, 0);
  GC_do_blocking(sleep_undisturbed, NULL);
  GC_reachable_here(holders);
  return unused;
}

static void *become_active(void *argument) {
  return GC_call_with_gc_active(hold_and_block_again, argument);
}

static void *hold_and_block(void *unused) {
  void *holders[GROUP];
  group = make_group(holders, 48, 0);
  assert_ptr_equal(GC_do_blocking(become_active, &ready), &ready);
  GC_reachable_here(holders);
  return unused;
}

GC_TEST(a_blocking_thread_is_never_signalled_and_keeps_its_nested_frames, USUAL) {
  pthread_t thread = start_thread(hold_and_block, NULL);
  await_flag(&ready);
  assert_true(is_kept(group));
  assert_true(is_kept(inner_group));
  raise_flag(&done);
  join_thread(thread);
}

static void *echo(void *argument) {
  return argument;
}

static void *block_over_and_over(void *unused) {
  while (!is_raised(&done)) {
    size_t *object = GC_malloc(8);
    *object = 42;
    GC_do_blocking(echo, NULL);
    assert_ptr_not_equal(GC_malloc(8), object);
    assert_int_equal(*object, 42);
  }
  return unused;
}

GC_TEST(entering_and_leaving_a_blocking_call_is_safe_during_collections, USUAL) {
  pthread_t threads[] = {start_thread(block_over_and_over, NULL),
                         start_thread(block_over_and_over, NULL)};
  for (int i = 0; i < 40; i++) {
    usleep(100);
    collect();
  }
  raise_flag(&done);
  join_thread(threads[0]);
  join_thread(threads[1]);
}

static void *see_no_collection(void *unused) {
  GC_word before = GC_gc_no;
  usleep(2000);
  assert_int_equal(GC_gc_no, before);
  return unused;
}

GC_TEST(the_allocation_lock_excludes_collection, USUAL) {
  pthread_t thread = start_thread(allocate_until_done, NULL);
  for (GC_word goal = GC_get_gc_no() + 5; GC_get_gc_no() < goal; usleep(500)) {
    assert_ptr_equal(GC_call_with_alloc_lock(see_no_collection, &ready), &ready);
  }
  raise_flag(&done);
  join_thread(thread);
}

static volatile size_t progress;

static bool first_thread_sleeps(void) {
  char state = 0;
  FILE *file = fopen("/proc/self/stat", "r");
  assert_int_equal(fscanf(file, "%*d %*s %c", &state), 1);
  fclose(file);
  return state == 'S';
}

static void *count_until_it_sleeps(void *count) {
  raise_flag(&ready);
  do {
    usleep(200);
  } while (!first_thread_sleeps());
  *(size_t *)count += progress;
  raise_flag(&done);
  return NULL;
}

static void *hold_the_lock(void *count) {
  return GC_call_with_alloc_lock(count_until_it_sleeps, count);
}

GC_TEST(most_objects_of_up_to_16_kilobytes_come_without_the_lock, FULL) {
  enum { TRIALS = 10 };
  GC_init();
  GC_disable();
  for (size_t size = 16000; size >= 400; size /= 3) {
    size_t unhindered = 0;
    for (size_t trial = 0; trial < TRIALS; trial++) {
      pthread_t thread;
      progress = ready = done = 0;
      pthread_create(&thread, NULL, hold_the_lock, &unhindered);
      while (!is_raised(&ready)) {
        sched_yield();
      }
      for (; !is_raised(&done); progress++) {
        assert_non_null(GC_malloc(size));
      }
      pthread_join(thread, NULL);
    }
    assert_true(unhindered >= 2 * TRIALS);
  }
}

static void *count_until_done(void *unused) {
  void *holders[GROUP];
  group = make_group(holders, 48, 0);
  raise_flag(&ready);
  while (!is_raised(&done)) {
    progress++;
  }
  GC_reachable_here(holders);
  return unused;
}

static bool makes_progress(void) {
  size_t before = progress;
  usleep(5000);
  return progress != before;
}

GC_TEST(clients_can_stop_the_world_or_one_thread, USUAL) {
  pthread_t thread = start_thread(count_until_done, NULL);
  await_flag(&ready);
  GC_stop_world_external();
  assert_false(makes_progress());
  GC_start_world_external();
  GC_suspend_thread(thread);
  assert_true(GC_is_thread_suspended(thread));
  assert_true(is_kept(group));
  assert_false(makes_progress());
  GC_resume_thread(thread);
  assert_false(GC_is_thread_suspended(thread));
  while (!makes_progress()) {
  }
  raise_flag(&done);
  join_thread(thread);
}

GC_TEST(a_thread_that_may_have_ended_can_be_suspended_until_it_is_joined, PLAIN) {
  for (int i = 0; i < 20; i++) {
    pthread_t thread = start_thread(echo, NULL);
    usleep(i * 100);
    assert_false(GC_is_thread_suspended(thread));
    GC_suspend_thread(thread);
    assert_true(GC_is_thread_suspended(thread));
    GC_resume_thread(thread);
    assert_false(GC_is_thread_suspended(thread));
    join_thread(thread);
  }
}

static void *collect_until_done(void *unused) {
  while (!is_raised(&done)) {
    GC_gcollect();
    usleep(10);
  }
  return unused;
}

GC_TEST(a_thread_that_was_about_to_collect_can_be_suspended, FULL) {
  pthread_t thread = start_thread(collect_until_done, NULL);
  for (int i = 0; i < 200; i++) {
    usleep(50);
    GC_suspend_thread(thread);
    GC_gcollect();
    GC_resume_thread(thread);
  }
  raise_flag(&done);
  join_thread(thread);
}

GC_TEST(and_a_fork_does_not_wait_for_it, FULL) {
  pthread_t thread = start_thread(collect_until_done, NULL);
  for (int i = 0; i < 100; i++) {
    usleep(50);
    GC_suspend_thread(thread);
    assert_int_equal(run_in_child(collect).status, 0);
    GC_resume_thread(thread);
  }
  raise_flag(&done);
  join_thread(thread);
}

/* At the lowest priority, so that it does not run as soon as it is woken. */
static void *take_the_lock(void *flag) {
  sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
  await_flag(flag);
  GC_alloc_lock();
  GC_alloc_unlock();
  return NULL;
}

GC_TEST(suspending_a_thread_that_awaits_the_lock_strands_no_other, FULL) {
  cpu_set_t one = {0};
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  pthread_t first = start_thread(take_the_lock, &ready);
  pthread_t second = start_thread(take_the_lock, &done);
  GC_alloc_lock();
  raise_flag(&ready);
  usleep(50000);
  raise_flag(&done);
  usleep(50000);
  GC_alloc_unlock();
  GC_suspend_thread(first);
  assert_int_equal(pthread_join(second, NULL), 0);
  GC_resume_thread(first);
  join_thread(first);
}

static void collect_in_the_child(void) {
  void *holders[GROUP];
  assert_true(is_kept(make_group(holders, 48, 0)));
  assert_true(is_intact(group));
  GC_reachable_here(holders);
  ready = done = 0;
  pthread_t thread = start_thread(hold_until_done, NULL);
  await_flag(&ready);
  assert_true(is_kept(group));
  raise_flag(&done);
  join_thread(thread);
}

GC_TEST(the_child_of_a_threaded_fork_can_collect, USUAL | PARALLEL) {
  static void *holders[GROUP];
  group = make_group(holders, 48, 0);
  void *ballast = make_ballast(4 * MIB);
  pthread_t threads[] = {start_thread(allocate_until_done, NULL),
                         start_thread(allocate_until_done, NULL)};
  for (int i = 0; i < 4; i++) {
    Ending ending = run_in_child(collect_in_the_child);
    if (ending.status != 0) {
      fail_msg("%s", ending.errors);
    }
  }
  raise_flag(&done);
  join_thread(threads[0]);
  join_thread(threads[1]);
  GC_reachable_here(ballast);
}

static void *load_and_unload_until_done(void *unused) {
  while (!is_raised(&done)) {
    void *module = dlopen(MODULE_PATH, RTLD_NOW);
    void **places = ((void **(*)(void))dlsym(module, "module_thread_locals"))();
    places[0] = GC_malloc(8);
    dlclose(module);
  }
  return unused;
}

GC_TEST(libraries_may_come_and_go_during_collections, USUAL) {
  pthread_t thread = start_thread(load_and_unload_until_done, NULL);
  void *ballast = make_ballast(2 * MIB);
  for (int i = 0; i < 20; i++) {
    collect_by_allocating();
  }
  raise_flag(&done);
  join_thread(thread);
  GC_reachable_here(ballast);
}

GC_TEST(a_program_that_starts_with_every_signal_blocked_can_be_stopped, PLAIN) {
  sigset_t all;
  sigfillset(&all);
  sigdelset(&all, SIGALRM);
  sigprocmask(SIG_SETMASK, &all, NULL);
  GC_init();
  sigprocmask(SIG_BLOCK, NULL, &all);
  assert_false(sigismember(&all, GC_get_suspend_signal()));
  sigaddset(&all, GC_get_suspend_signal());
  sigprocmask(SIG_SETMASK, &all, NULL);
  pthread_t thread = start_thread(hold_until_done, NULL); /* which inherits the mask */
  await_flag(&ready);
  assert_true(is_kept(group));
  raise_flag(&done);
  join_thread(thread);
}

static void *swallow_the_signal_twice(void *unused) {
  sigset_t suspend;
  sigemptyset(&suspend);
  sigaddset(&suspend, GC_get_suspend_signal());
  pthread_sigmask(SIG_BLOCK, &suspend, NULL);
  raise_flag(&ready);
  sigwait(&suspend, &(int){0});
  sigwait(&suspend, &(int){0});
  pthread_sigmask(SIG_UNBLOCK, &suspend, NULL);
  await_flag(&done);
  return unused;
}

GC_TEST(a_thread_that_swallows_the_suspend_signal_is_sent_it_again, PLAIN) {
  pthread_t thread = start_thread(swallow_the_signal_twice, NULL);
  await_flag(&ready);
  GC_word before = GC_get_gc_no();
  collect();
  assert_int_equal(GC_get_gc_no(), before + 1);
  raise_flag(&done);
  join_thread(thread);
}

static void *box_number(void *number) {
  return memcpy(GC_malloc_atomic(sizeof number), &number, sizeof number);
}

GC_TEST(thousands_of_ended_threads_each_keep_their_own_result, PLAIN) {
  enum { THREADS = 2000 };
  pthread_t *threads = calloc(THREADS, sizeof *threads);
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 256 * KIB);
  for (size_t i = 0; i < THREADS; i++) {
    assert_int_equal(GC_pthread_create(&threads[i], &small, box_number, (void *)i), 0);
  }
  collect();
  for (size_t i = 0; i < 8 * THREADS; i++) {
    *(size_t *)GC_malloc_atomic(sizeof i) = SIZE_MAX;
  }
  for (size_t n = 0; n < THREADS; n++) {
    size_t i = n * 7 % THREADS;
    assert_int_equal(*(size_t *)join_thread(threads[i]), i);
  }
}

static void *register_for_each_call(void *unused) {
  struct GC_stack_base base;
  GC_get_stack_base(&base);
  struct rusage before, after;
  getrusage(RUSAGE_THREAD, &before);
  for (size_t i = 0; i < 5000; i++) {
    assert_int_equal(GC_register_my_thread(&base), GC_SUCCESS);
    assert_non_null(GC_malloc(16));
    GC_unregister_my_thread();
  }
  getrusage(RUSAGE_THREAD, &after);
  assert_in_range(after.ru_minflt - before.ru_minflt, 0, 500);
  assert_in_range(GC_get_total_bytes(), 0, 400 * KIB);
  return unused;
}

GC_TEST(a_thread_that_registers_for_each_call_keeps_its_cache, PLAIN) {
  pthread_t thread;
  GC_init();
  assert_int_equal(pthread_create(&thread, NULL, register_for_each_call, NULL), 0);
  assert_int_equal(pthread_join(thread, NULL), 0);
}
