#include "os/interpose/credentials.h"

#include "os/background_thread.h"
#include "os/redirect.h"

#include <grp.h>
#include <sched.h>
#include <unistd.h>

#define CALLS(X)                                                                                   \
  X(setns, (int file, int type), (file, type))                                                     \
  X(unshare, (int flags), (flags))                                                                 \
  X(setuid, (uid_t user), (user))                                                                  \
  X(setgid, (gid_t group), (group))                                                                \
  X(seteuid, (uid_t user), (user))                                                                 \
  X(setegid, (gid_t group), (group))                                                               \
  X(setreuid, (uid_t real, uid_t effective), (real, effective))                                    \
  X(setregid, (gid_t real, gid_t effective), (real, effective))                                    \
  X(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved))               \
  X(setresgid, (gid_t real, gid_t effective, gid_t saved), (real, effective, saved))               \
  X(setgroups, (size_t count, const gid_t *groups), (count, groups))                               \
  X(initgroups, (const char *user, gid_t group), (user, group))

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WRAP(name, parameters, arguments)                                                          \
  static void *known_##name; /* anyone, atomically */                                              \
  EXPORT int name parameters {                                                                     \
    __typeof__(name) *original = redirect_original(&known_##name, #name);                          \
    bool is_aside = background_thread_step_aside();                                                \
    int result = original arguments;                                                               \
    if (is_aside) {                                                                                \
      background_thread_come_back();                                                               \
    }                                                                                              \
    return result;                                                                                 \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

CALLS(WRAP)

#define SAVE(name, parameters, arguments) redirect_original(&known_##name, #name);

void credentials_save_originals(void) {
  CALLS(SAVE)
}
