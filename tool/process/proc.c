#include "process/proc.h"

#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

ProcPath proc_path(pid_t id, const char *name) {
  ProcPath path;
  g_snprintf(path.text, sizeof path.text, "/proc/%d/%s", id, name);
  return path;
}

char *proc_read(pid_t id, const char *name) {
  char *text;
  return g_file_get_contents(proc_path(id, name).text, &text, NULL, NULL) ? text : g_strdup("");
}

const char *proc_field(const char *text, const char *name) {
  const char *found = strstr(text, name);
  return found == NULL ? "" : found + strlen(name);
}

uint64_t proc_number(const char *text, const char *name, int base) {
  return strtoull(proc_field(text, name), NULL, base);
}

GArray *proc_list(pid_t id, const char *folder) {
  GArray *numbers = g_array_new(false, false, sizeof(int));
  g_autoptr(GDir) entries = g_dir_open(proc_path(id, folder).text, 0, NULL);
  for (const char *name; entries != NULL && (name = g_dir_read_name(entries)) != NULL;) {
    int number = atoi(name);
    g_array_append_val(numbers, number);
  }
  return numbers;
}

char *thread_name(pid_t thread) {
  g_autofree char *name = proc_read(thread, "comm");
  return text_line(g_strchomp(name));
}

/* A thread gives up its memory before it becomes a zombie. */
bool thread_has_ended(pid_t thread) {
  g_autofree char *status = proc_read(thread, "status");
  return *proc_field(status, "\nVmRSS:") == '\0';
}

/* The field lists an id for each namespace, the innermost last. */
pid_t thread_own_id(pid_t thread) {
  g_autofree char *status = proc_read(thread, "status");
  for (char *next = (char *)proc_field(status, "\nNSpid:"); *next == '\t';) {
    thread = (pid_t)strtol(next + 1, &next, 10);
  }
  return thread;
}

pid_t proc_live_thread(pid_t pid) {
  g_autoptr(GArray) threads = thread_has_ended(pid) ? proc_list(pid, "task") : NULL;
  for (guint i = 0; threads != NULL && i < threads->len; i++) {
    if (!thread_has_ended(g_array_index(threads, int, i))) {
      return g_array_index(threads, int, i);
    }
  }
  return pid;
}

bool proc_is_of_own_namespace(void) {
  g_autofree char *self = g_file_read_link("/proc/self", NULL);
  return self != NULL && atoi(self) == getpid();
}

uint64_t proc_allow_descriptors(void) {
  struct rlimit limit;
  getrlimit(RLIMIT_NOFILE, &limit);
  struct rlimit highest = {limit.rlim_max, limit.rlim_max};
  return setrlimit(RLIMIT_NOFILE, &highest) == 0 ? limit.rlim_max : limit.rlim_cur;
}

/* Only openat2 keeps a link with an absolute target inside the root. It came with Linux 5.6. */
int proc_open_in_root(pid_t id, const char *path) {
  int root = open(proc_path(id, "root").text, O_PATH | O_CLOEXEC);
  if (root < 0) {
    return -1;
  }
  struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
  int file = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
  if (file < 0 && errno != ENOENT) {
    file = openat(root, path + strspn(path, "/"), O_PATH | O_CLOEXEC);
  }
  close(root);
  return file;
}
