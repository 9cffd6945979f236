/* A wrapper of prctl, which tells the background thread of a sandbox that the program enters. A
   filter may also come by a bare system call, but only after PR_SET_NO_NEW_PRIVS or from root. */
#include "os/background_thread.h"
#include "os/redirect.h"
#include "os/seccomp.h"

#include <sched.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* SECCOMP_MODE_FILTER, and a call that older headers lack. */
enum { MODE_FILTER = 2, CALL_CLONE3 = 435 };

enum {
  THREAD_FLAGS = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SYSVSEM | CLONE_SIGHAND | CLONE_THREAD |
                 CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID
};

static bool spares_threads(const SeccompProgram *program) {
  return seccomp_spares(program, SYS_clone, THREAD_FLAGS) &&
         seccomp_spares(program, CALL_CLONE3, 0) && seccomp_spares(program, SYS_set_robust_list, 0);
}

static struct { void *prctl; } known; /* anyone, atomically */

EXPORT int prctl(int option, ...) {
  unsigned long words[4];
  va_list list;
  va_start(list, option);
  for (size_t i = 0; i < COUNT_OF(words); i++) {
    words[i] = va_arg(list, unsigned long);
  }
  va_end(list);
  int result = ORIGINAL(known, prctl)(option, words[0], words[1], words[2], words[3]);
  if (result == 0 && option == PR_SET_NO_NEW_PRIVS) {
    background_thread_note_sandbox(SANDBOX_UNSEEN);
  } else if (result == 0 && option == PR_SET_SECCOMP) {
    bool is_spared = words[0] == MODE_FILTER && spares_threads((const SeccompProgram *)words[1]);
    background_thread_note_sandbox(is_spared ? SANDBOX_WITH_THREADS : SANDBOX_WITHOUT_THREADS);
  }
  return result;
}
