#include "process/refusal.h"

#include "process/proc.h"

#include <linux/capability.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { YAMA_NOBODY = 3 };

/* The first of a process's real, effective and saved ids that is not `own`, or else `own`. */
static unsigned other_id(const char *status, const char *name, unsigned own) {
  char *cursor = (char *)proc_field(status, name);
  unsigned id = own;
  for (int i = 0; i < 3 && id == own && *cursor != '\0'; i++) {
    id = (unsigned)strtoul(cursor, &cursor, 10);
  }
  return id;
}

AccessContext refusal_circumstances(pid_t pid) {
  g_autofree char *own = proc_read(getpid(), "status"), *theirs = proc_read(pid, "status");
  g_autofree char *yama = NULL;
  g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &yama, NULL, NULL);
  uint64_t capabilities = proc_number(own, "\nCapEff:", 16);
  struct stat file;
  bool dumpable = stat(proc_path(pid, "mem").text, &file) == 0 && file.st_uid == geteuid();
  AccessContext circumstances = {
      .other_group = other_id(theirs, "\nGid:", getegid()) != getegid(),
      .is_root = geteuid() == 0,
      .may_trace = capabilities >> CAP_SYS_PTRACE & 1,
      .privileged = !dumpable || (proc_number(theirs, "\nCapPrm:", 16) & ~capabilities) != 0,
      .yama_scope = yama == NULL ? 0 : atoi(yama),
  };
  uid_t user = other_id(theirs, "\nUid:", geteuid());
  if (user != geteuid()) {
    const struct passwd *account = getpwuid(user);
    circumstances.other_user = account != NULL ? account->pw_name : g_strdup_printf("uid %u", user);
  }
  return circumstances;
}

char *refusal_explain(const AccessContext *circumstances) {
  if (circumstances->yama_scope >= YAMA_NOBODY) {
    return g_strdup("Yama forbids it even to root (kernel.yama.ptrace_scope is 3); only a reboot "
                    "with a lower setting changes that");
  }
  if (circumstances->is_root && !circumstances->may_trace) {
    return g_strdup("this command lacks the capability CAP_SYS_PTRACE; in a container, add it "
                    "with --cap-add SYS_PTRACE, or run the command from the host");
  }
  if (circumstances->other_user != NULL && !circumstances->is_root) {
    return g_strdup_printf(
        "it belongs to another user, %s; run this command with sudo, or as that user",
        circumstances->other_user);
  }
  if (!circumstances->may_trace && circumstances->other_group) {
    return g_strdup("it runs in another group; run this command with sudo, or in that group");
  }
  if (circumstances->privileged && !circumstances->is_root) {
    return g_strdup("it has changed its user, holds capabilities or is not dumpable, so the "
                    "capability CAP_SYS_PTRACE is needed; run this command with sudo");
  }
  if (!circumstances->may_trace && circumstances->yama_scope != 0) {
    return g_strdup_printf(
        "Yama forbids it (kernel.yama.ptrace_scope is %d); run this command with "
        "sudo, or allow it with 'sudo sysctl kernel.yama.ptrace_scope=0'",
        circumstances->yama_scope);
  }
  return g_strdup("a security module such as AppArmor or SELinux forbids it, or the process is "
                  "outside this user namespace; run this command as root on the host");
}
