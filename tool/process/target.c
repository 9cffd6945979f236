#include "process/target.h"

#include "process/maps.h"
#include "process/refusal.h"
#include "support/memory.h"
#include "support/parse.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Enough for a status file, unless the process is in thousands of groups. */
typedef struct StatusFile {
  char text[32 << 10];
} StatusFile;

/* Empty if the file cannot be read. */
static const char *read_text(StatusFile *text, int folder, const char *path) {
  int file = openat(folder, path, O_RDONLY | O_CLOEXEC);
  ssize_t length = file < 0 ? 0 : read(file, text->text, sizeof text->text - 1);
  text->text[length < 0 ? 0 : length] = '\0';
  if (file >= 0) {
    close(file);
  }
  return text->text;
}

/* What follows a name in a status file, or nothing. `name` starts with a newline. */
static const char *field(const StatusFile *status, const char *name) {
  const char *found = strstr(status->text, name);
  return found == NULL ? "" : found + strlen(name);
}

static uint64_t number(const StatusFile *status, const char *name, int base) {
  return strtoull(field(status, name), NULL, base);
}

static bool has_memory(const StatusFile *status) {
  return *field(status, "\nVmRSS:") != '\0';
}

/* Once the first thread has ended, the process's own entries are empty, and another thread's must
 * serve. Returns that thread's id and reads its status, or returns zero if none is left. */
static pid_t find_living_thread(const Target *target, StatusFile *status) {
  int folder = openat(target->folder, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  DIR *threads = folder < 0 ? NULL : fdopendir(folder);
  if (threads == NULL) {
    return 0;
  }
  pid_t found = 0;
  for (const struct dirent *entry; found == 0 && (entry = readdir(threads)) != NULL;) {
    char *path = must_format("%s/status", entry->d_name);
    read_text(status, folder, path);
    free(path);
    found = has_memory(status) ? atoi(entry->d_name) : 0;
  }
  closedir(threads);
  return found;
}

pid_t target_thread(const Target *target) {
  StatusFile status;
  pid_t thread = find_living_thread(target, &status);
  return thread == 0 ? target->pid : thread;
}

/* The first of a process's real, effective and saved ids that is not `own`, or else `own`. */
static unsigned other_id(const StatusFile *status, const char *name, unsigned own) {
  char *cursor = (char *)field(status, name);
  for (int i = 0; i < 3 && *cursor != '\0'; i++) {
    unsigned id = (unsigned)strtoul(cursor, &cursor, 10);
    if (id != own) {
      return id;
    }
  }
  return own;
}

static _Noreturn void explain_refusal(const Target *target) {
  static StatusFile own, theirs, yama;
  read_text(&own, AT_FDCWD, "/proc/self/status");
  read_text(&theirs, target->folder, "status");
  uint64_t capabilities = number(&own, "\nCapEff:", 16);
  struct stat file;
  bool dumpable = fstatat(target->folder, "mem", &file, 0) == 0 && file.st_uid == geteuid();
  AccessContext circumstances = {
      .other_group = other_id(&theirs, "\nGid:", getegid()) != getegid(),
      .is_root = geteuid() == 0,
      .may_trace = capabilities >> CAP_SYS_PTRACE & 1,
      .privileged = !dumpable || (number(&theirs, "\nCapPrm:", 16) & ~capabilities) != 0,
      .yama_scope = atoi(read_text(&yama, AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope")),
  };
  uid_t user = other_id(&theirs, "\nUid:", geteuid());
  if (user != geteuid()) {
    const struct passwd *account = getpwuid(user);
    circumstances.other_user = account != NULL ? account->pw_name : must_format("uid %u", user);
  }
  fail(EXIT_FAILURE, "no permission to look into %s: %s", target->label,
       refusal_explain(&circumstances));
}

pid_t target_parse(const char *text) {
  uint64_t pid;
  if (!parse_count(text, &pid) || pid == 0 || pid > INT_MAX) {
    usage_error("'%s' is not a process id; 'pidof NAME' finds one", text);
  }
  return (pid_t)pid;
}

pid_t target_parse_operand(int count, char **operands) {
  if (count == 0) {
    usage_error("no process id");
  } else if (count > 1) {
    usage_error("one process at a time: '%s' follows '%s'", operands[1], operands[0]);
  }
  return target_parse(operands[0]);
}

Target target_open(pid_t pid) {
  ProcPath path = proc_path(pid, "");
  Target target = {.pid = pid, .folder = open(path.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (target.folder < 0 && errno != ENOENT) {
    fail(EXIT_FAILURE, "cannot open %s: %s; try sudo", path.text, strerror(errno));
  } else if (target.folder < 0 && kill(pid, 0) != 0 && errno == EPERM) {
    fail(EXIT_FAILURE, "process %d belongs to another user, and /proc hides it; try sudo", pid);
  } else if (target.folder < 0) {
    fail(EXIT_FAILURE, "there is no process %d", pid);
  }
  StatusFile text;
  read_text(&text, target.folder, "comm");
  text.text[strcspn(text.text, "\n")] = '\0';
  target.name = text_line(text.text);
  target.label = must_format("%s (pid %d)", target.name, pid);
  if (find_living_thread(&target, &text) == 0) {
    fail(EXIT_FAILURE, "%s has no memory: it has ended, or is part of the kernel", target.label);
  }
  path = proc_path(target_thread(&target), "mem");
  target.memory = open(path.text, O_RDWR | O_CLOEXEC);
  if (target.memory < 0 && (errno == EACCES || errno == EPERM)) {
    explain_refusal(&target);
  } else if (target.memory < 0) {
    fail(EXIT_FAILURE, "cannot open %s: %s", path.text, strerror(errno));
  }
  return target;
}

bool target_read(const Target *target, uintptr_t address, void *bytes, size_t size) {
  return pread(target->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

bool target_write(const Target *target, uintptr_t address, const void *bytes, size_t size) {
  return pwrite(target->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

bool target_residency(const Target *target, Residency *residency) {
  StatusFile status;
  if (find_living_thread(target, &status) == 0) {
    return false;
  }
  uint64_t files = (number(&status, "\nRssFile:", 10) + number(&status, "\nRssShmem:", 10)) << 10;
  *residency = (Residency){.anonymous = (number(&status, "\nVmRSS:", 10) << 10) - files,
                           .files = files,
                           .swapped = number(&status, "\nVmSwap:", 10) << 10,
                           .threads = number(&status, "\nThreads:", 10)};
  return true;
}
