#include "process/refusal.h"

#include "support/memory.h"

enum { YAMA_NOBODY = 3 };

char *refusal_explain(const AccessContext *circumstances) {
  if (circumstances->yama_scope >= YAMA_NOBODY) {
    return must_copy("Yama forbids it even to root (kernel.yama.ptrace_scope is 3); only a reboot "
                     "with a lower setting changes that");
  }
  if (circumstances->is_root && !circumstances->may_trace) {
    return must_copy("this command lacks the capability CAP_SYS_PTRACE; in a container, add it "
                     "with --cap-add SYS_PTRACE, or run the command from the host");
  }
  if (circumstances->other_user != NULL && !circumstances->is_root) {
    return must_format(
        "it belongs to another user, %s; run this command with sudo, or as that user",
        circumstances->other_user);
  }
  if (!circumstances->may_trace && circumstances->other_group) {
    return must_copy("it runs in another group; run this command with sudo, or in that group");
  }
  if (circumstances->privileged && !circumstances->is_root) {
    return must_copy("it has changed its user, holds capabilities or is not dumpable, so the "
                     "capability CAP_SYS_PTRACE is needed; run this command with sudo");
  }
  if (!circumstances->may_trace && circumstances->yama_scope != 0) {
    return must_format("Yama forbids it (kernel.yama.ptrace_scope is %d); run this command with "
                       "sudo, or allow it with 'sudo sysctl kernel.yama.ptrace_scope=0'",
                       circumstances->yama_scope);
  }
  return must_copy("a security module such as AppArmor or SELinux forbids it, or the process is "
                   "outside this user namespace; run this command as root on the host");
}
