#include "os/bare_thread.h"

#include "os/memory.h"
#include "os/segments.h"
#include "os/system.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
  /* Those of pthread_create, which are all that some filters and emulators accept. */
  THREAD_FLAGS = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
                 CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID,
  /* The kernel wakes the joiner as if the word were shared between processes. */
  WAIT_SHARED = 0,
};

bool bare_thread_is_possible(void) {
  return os_single_threaded() && segments_static_tls_size() != 0;
}

/* Unlike pthread_sigmask, it also blocks the C library's own signals. */
static uint64_t set_mask(uint64_t mask) {
  uint64_t before = 0;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &before, sizeof mask);
  return before;
}

bool bare_thread_start(BareThread *thread, size_t stack_size, int (*run)(void *), void *argument) {
  if (thread->memory == NULL) {
    thread->memory = os_map(stack_size + segments_static_tls_size() + os_page_size());
  }
  if (thread->memory == NULL) {
    return false;
  }
  int saved = errno;
  char *top = thread->memory + stack_size;
  uint64_t mask = set_mask(UINT64_MAX);
  int id =
      clone(run, top, THREAD_FLAGS, argument, &thread->id, segments_imitate_tls(top), &thread->id);
  set_mask(mask);
  errno = saved;
  return id > 0;
}

void bare_thread_join(BareThread *thread) {
  int saved = errno;
  for (uint32_t id; (id = load_acquire(&thread->id)) != 0;) {
    syscall(SYS_futex, &thread->id, WAIT_SHARED, id, NULL);
  }
  errno = saved;
}
