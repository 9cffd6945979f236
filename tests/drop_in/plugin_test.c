/* A host does not notice that a plug-in holds Croft: it can unload it, and fork beside it. */
#include "support/process.h"
#include "support/shell.h"

#include <croft/croft.h>

#include <dlfcn.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>

enum { MIB = 1 << 20 };

static void *plugin;

#define FROM_PLUGIN(name) ((__typeof__(name) *)dlsym(plugin, #name))

void work(size_t bytes);
const char *keep(const char *text);

static void load(void) {
  REQUIRE((plugin = dlopen(PLUGIN, RTLD_NOW)) != NULL);
}

static void unload(void) {
  REQUIRE(dlclose(plugin) == 0 && dlopen(PLUGIN, RTLD_NOW | RTLD_NOLOAD) == NULL);
}

static sem_t asked, answered;
static void (*job)(void);

/* It also takes a robust mutex, which would write to any that an unloaded plug-in had left. */
static void *serve(void *unused) {
  pthread_mutexattr_t robust;
  pthread_mutex_t mutex;
  pthread_mutexattr_init(&robust);
  pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&mutex, &robust);
  while (sem_wait(&asked) == 0) {
    pthread_mutex_lock(&mutex);
    job();
    pthread_mutex_unlock(&mutex);
    sem_post(&answered);
  }
  return unused;
}

static void start_server(void (*work_to_do)(void)) {
  job = work_to_do;
  REQUIRE(pthread_create(&(pthread_t){0}, NULL, serve, NULL) == 0);
}

static void have_job_done(void) {
  sem_post(&asked);
  sem_wait(&answered);
}

static void work_a_little(void) {
  FROM_PLUGIN(work)(100000);
}

static size_t descriptors(void) {
  size_t count = 0;
  for (int number = 0; number < 1024; number++) {
    count += fcntl(number, F_GETFD) >= 0;
  }
  return count;
}

static void reload(size_t times, size_t bytes) {
  while (times-- != 0) {
    load();
    FROM_PLUGIN(work)(bytes);
    have_job_done();
    unload();
  }
}

static void require_nothing_left(size_t times, size_t bytes) {
  mallopt(M_ARENA_MAX, 1); /* glibc would map one whenever another thread first allocates */
  start_server(work_a_little);
  reload(2, bytes);
  size_t mappings = process_mappings(), open_files = descriptors();
  size_t address_space = process_status("VmSize:");
  reload(times, bytes);
  REQUIRE_AT_MOST(process_mappings(), mappings);
  REQUIRE_AT_MOST(process_status("VmSize:"), address_space);
  REQUIRE(descriptors() == open_files && process_status("Threads:") == 2);
}

/* More often than a process has keys for threads' data. */
ISOLATED_TEST(it_can_be_unloaded_and_loaded_for_ever) {
  require_nothing_left(PTHREAD_KEYS_MAX + 10, 1000);
}

ISOLATED_TEST(nor_does_a_large_heap_leave_anything) {
  require_nothing_left(2, (size_t)80 * MIB);
}

ISOLATED_TEST(nor_do_the_options) {
  setenv("CROFT_OPTIONS", "background,profile,guard,stats", 1);
  require_nothing_left(20, (size_t)4 * MIB);
}

ISOLATED_TEST(nor_does_the_recorder) {
  char options[] = "recorder=/tmp/croft-test-XXXXXX", *folder = mkdtemp(strchr(options, '/'));
  setenv("CROFT_OPTIONS", options, 1);
  require_nothing_left(4, (size_t)24 * MIB);
  REQUIRE(rmdir(folder) == 0);
}

ISOLATED_TEST(live_blocks_outlive_it_and_keep_only_their_pages) {
  const char *kept[20];
  size_t address_space = process_status("VmSize:");
  for (size_t i = 0; i < 20; i++) {
    load();
    FROM_PLUGIN(work)(MIB);
    kept[i] = FROM_PLUGIN(keep)("alive");
    unload();
  }
  for (size_t i = 0; i < 20; i++) {
    REQUIRE(strcmp(kept[i], "alive") == 0);
  }
  REQUIRE_AT_MOST(process_status("VmSize:"), address_space + (size_t)20 * 128);
}

TEST(its_heap_works_to_the_very_end_of_the_process) {
  Outcome outcome = shell("env LD_PRELOAD=$BUILD/tests/libdrop_in_late_user.so true");
  assert_status(outcome, 0);
  assert_string_equal(outcome.out, "done");
}

static void use_every_kind_of_call(void) {
  croft_stats stats;
  FROM_PLUGIN(work)((size_t)20 * MIB);
  FROM_PLUGIN(croft_trim)(0);
  FROM_PLUGIN(croft_get_stats)(&stats, sizeof stats);
  REQUIRE_AT_MOST(stats.mappings, 64);
}

static void *keep_working(void *unused) {
  void (*plugins_work)(size_t) = FROM_PLUGIN(work);
  for (;; usleep(100)) {
    plugins_work(300000);
  }
  return unused;
}

/* The host's handler is the older, so it runs after Croft's. */
ISOLATED_TEST(a_hosts_fork_handler_may_wait_for_a_thread_that_is_using_it) {
  pthread_atfork(have_job_done, NULL, NULL);
  load();
  start_server(use_every_kind_of_call);
  REQUIRE(pthread_create(&(pthread_t){0}, NULL, keep_working, NULL) == 0);
  for (int i = 0; i < 10; i++) {
    int status = -1;
    if (fork() == 0) {
      FROM_PLUGIN(work)(MIB);
      FROM_PLUGIN(croft_verify)();
      _exit(0);
    }
    REQUIRE(wait(&status) > 0 && status == 0);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(it_can_be_unloaded_and_loaded_for_ever),
      cmocka_unit_test(nor_does_a_large_heap_leave_anything),
      cmocka_unit_test(nor_do_the_options),
      cmocka_unit_test(nor_does_the_recorder),
      cmocka_unit_test(live_blocks_outlive_it_and_keep_only_their_pages),
      cmocka_unit_test(its_heap_works_to_the_very_end_of_the_process),
      cmocka_unit_test(a_hosts_fork_handler_may_wait_for_a_thread_that_is_using_it),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
