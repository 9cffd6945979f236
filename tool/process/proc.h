/* The small text files in which /proc describes a process or a thread. */
#pragma once

#include "support/lists.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct ProcPath {
  char text[80];
} ProcPath;

/* Such as "/proc/123/maps". */
ProcPath proc_path(pid_t id, const char *name);

/* The whole file, or an empty string if it cannot be read. The caller frees it. */
char *proc_read(pid_t id, const char *name);

/* What follows `name`, such as "\nVmRSS:", in a file's text; empty or zero if it is not there. */
const char *proc_field(const char *text, const char *name);
uint64_t proc_number(const char *text, const char *name, int base);

/* The numbered entries of a folder such as "task" or "fd", as ints. The caller frees them. */
GArray *proc_list(pid_t id, const char *folder);

/* Printable, and empty if unknown. The caller frees it. */
char *thread_name(pid_t thread);
bool thread_has_ended(pid_t thread);
/* The id by which the thread knows itself, which is another if it is in a namespace of its own. */
pid_t thread_own_id(pid_t thread);

/* Once a process's first thread has ended, the process's own files are empty, and another thread's
 * must serve. Returns the first that lives, or else `pid`. */
pid_t proc_live_thread(pid_t pid);

/* Whether /proc numbers processes as the command's system calls do. */
bool proc_is_of_own_namespace(void);

/* Raises the command's limit on open files as far as it may go, and returns it. A child that has
 * been started by then keeps the user's own. */
uint64_t proc_allow_descriptors(void);

/* Opens a path as the process would find it, with O_PATH. Returns -1 if it cannot. */
int proc_open_in_root(pid_t id, const char *path);
