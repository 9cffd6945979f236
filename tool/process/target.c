#include "process/target.h"

#include "process/proc.h"
#include "process/refusal.h"
#include "support/message.h"
#include "support/parse.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

pid_t target_parse(const char *text) {
  uint64_t pid;
  if (!parse_count(text, &pid) || pid == 0 || pid > INT_MAX) {
    usage_error("'%s' is not a process id; 'pidof NAME' finds one", text);
  }
  return (pid_t)pid;
}

pid_t target_parse_operand(char **operands) {
  if (operands[0] == NULL) {
    usage_error("no process id");
  } else if (operands[1] != NULL) {
    usage_error("one process at a time: '%s' follows '%s'", operands[1], operands[0]);
  }
  return target_parse(operands[0]);
}

int target_try_open(pid_t pid, Target *target) {
  int folder = open(proc_path(pid, "").text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  int error = folder >= 0 ? 0 : errno == ENOENT ? ESRCH : errno;
  *target = (Target){.pid = pid, .folder = folder, .memory = -1, .pagemap = -1};
  g_autofree char *name = thread_name(pid);
  g_strlcpy(target->name, name, sizeof target->name);
  g_snprintf(target->label, sizeof target->label, "%s (pid %d)", target->name, pid);
  if (error != 0) {
    return error;
  }
  pid_t thread = proc_live_thread(pid);
  target->pagemap = open(proc_path(thread, "pagemap").text, O_RDONLY | O_CLOEXEC);
  target->memory = open(proc_path(thread, "mem").text, O_RDWR | O_CLOEXEC);
  error = target->memory < 0 ? errno : 0;
  return thread_has_ended(thread) ? ESRCH : error;
}

Target target_open(pid_t pid) {
  Target target;
  int error = target_try_open(pid, &target);
  if (error == 0) {
    return target;
  }
  if (error == ESRCH && target.folder >= 0) {
    fail(EXIT_FAILURE, "%s has no memory: it has ended, or is part of the kernel", target.label);
  } else if (error == ESRCH && kill(pid, 0) != 0 && errno == EPERM) {
    fail(EXIT_FAILURE, "process %d belongs to another user, and /proc hides it; try sudo", pid);
  } else if (error == ESRCH) {
    fail(EXIT_FAILURE, "there is no process %d", pid);
  } else if (target.folder >= 0 && (error == EACCES || error == EPERM)) {
    AccessContext circumstances = refusal_circumstances(pid);
    fail(EXIT_FAILURE, "no permission to look into %s: %s", target.label,
         refusal_explain(&circumstances));
  }
  fail(EXIT_FAILURE, "cannot look into process %d: %s; try sudo", pid, strerror(error));
}

void target_close(Target *target) {
  close(target->folder);
  close(target->memory);
  close(target->pagemap);
  target->folder = target->memory = target->pagemap = -1;
}

bool target_read(const Target *target, uintptr_t address, void *bytes, size_t size) {
  return pread(target->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

bool target_write(const Target *target, uintptr_t address, const void *bytes, size_t size) {
  return pwrite(target->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

bool target_residency(const Target *target, Residency *residency) {
  g_autofree char *status = proc_read(proc_live_thread(target->pid), "status");
  /* The folder goes empty with its process, even if the id has passed to another. */
  if (*proc_field(status, "\nVmRSS:") == '\0' || faccessat(target->folder, "stat", F_OK, 0) != 0) {
    return false;
  }
  uint64_t files = proc_number(status, "\nRssFile:", 10) + proc_number(status, "\nRssShmem:", 10);
  *residency = (Residency){.anonymous = (proc_number(status, "\nVmRSS:", 10) - files) << 10,
                           .files = files << 10,
                           .swapped = proc_number(status, "\nVmSwap:", 10) << 10,
                           .threads = proc_number(status, "\nThreads:", 10)};
  return true;
}
