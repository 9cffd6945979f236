#include "preload/lifecycle.h"

#include "preload/channel.h"
#include "stack/depot.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int __cxa_atexit(void (*function)(void *), void *argument, void *object);

/* Written at the start and in the child of a fork, when there is one thread. */
static pid_t process;
static ExitHandler *exit_handler;

static uint64_t announced_loads; /* any thread, atomically */

EXPORT void __gmon_start__(void);

/* The start-up code of every library calls this hook of gprof's, if it exists. That lets the
 * command open the library's file before the program can remove it. A wrapper of dlopen would not
 * do, since dlopen takes its search path from its caller's address. A new library
 * lies below nearly all the others, so the command need not go through those again. */
void __gmon_start__(void) {
  if (process != 0) {
    void *library = __builtin_return_address(0);
    channel_ask(TOPIC_OPENED, &(struct iovec){&library, sizeof library}, 1, -1);
  }
}

static int read_load_count(struct dl_phdr_info *object, size_t size, void *count) {
  (void)size;
  *(uint64_t *)count = object->dlpi_adds;
  return 1;
}

/* There is new code to look at only if some has been loaded since the last time. */
static void announce_unloading(void) {
  uint64_t loads = 0;
  dl_iterate_phdr(read_load_count, &loads);
  uintptr_t last = loads != load_relaxed(&announced_loads) ? UINTPTR_MAX : 0;
  channel_ask(TOPIC_UNLOADING, &(struct iovec){&last, sizeof last}, 1, -1);
  store_relaxed(&announced_loads, loads);
}

EXPORT int dlclose(void *handle) {
  announce_unloading();
  int (*next)(void *) = dlsym(RTLD_NEXT, "dlclose");
  int result = next(handle);
  stack_depot_forget_code();
  return result;
}

/* The child of a vfork has only borrowed this memory, and says nothing. */
static void announce_exit(void *exit_function) {
  if (getpid() == process) {
    channel_ask(TOPIC_EXITING, NULL, 0, -1);
    if (exit_handler != NULL) {
      exit_handler((uintptr_t)exit_function);
    }
  }
}

static NOINLINE _Noreturn void exit_at_once(int status) {
  announce_exit(exit_at_once);
  for (;;) {
    syscall(SYS_exit_group, status);
  }
}

EXPORT __attribute__((alias("exit_at_once"), cold)) void _exit(int status);
EXPORT __attribute__((alias("exit_at_once"), cold)) void _Exit(int status);

static void note_process(void) {
  process = getpid();
  announced_loads = 0;
}

/* The exit handler is registered before the loader's, so it runs after every destructor. */
bool lifecycle_start(bool serves_malloc, ExitHandler *at_exit) {
  note_process();
  pthread_atfork(NULL, NULL, note_process);
  __cxa_atexit(announce_exit, dlsym(RTLD_NEXT, "exit"), NULL);
  if (serves_malloc) {
    exit_handler = at_exit;
  } else {
    channel_report_blind_spot(BLIND_OWN_MALLOC);
  }
  channel_ask(TOPIC_LOADED, NULL, 0, -1);
  return serves_malloc;
}
