#include "measure/helpers/descendants.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum { FIELD_STATE = 3, FIELD_PARENT = 4, FIELD_USER = 14, FIELD_SYSTEM = 15, FIELD_RESIDENT = 24 };

static bool read_text(const char *path, char *text, size_t size) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) {
    return false;
  }
  ssize_t length = read(file, text, size - 1);
  close(file);
  text[length > 0 ? length : 0] = '\0';
  return length > 0;
}

static bool read_process(pid_t id, Descendant *process) {
  char path[32], text[1024];
  snprintf(path, sizeof path, "/proc/%d/stat", id);
  const char *space = read_text(path, text, sizeof text) ? strrchr(text, ')') : NULL;
  uint64_t fields[FIELD_RESIDENT + 1];
  for (int i = FIELD_STATE; i <= FIELD_RESIDENT; i++) {
    if (space == NULL || (space = strchr(space + 1, ' ')) == NULL) {
      return false;
    }
    fields[i] = strtoull(space, NULL, 10);
  }
  *process = (Descendant){.id = id,
                          .parent = (pid_t)fields[FIELD_PARENT],
                          .cpu_ticks = fields[FIELD_USER] + fields[FIELD_SYSTEM],
                          .resident_bytes = fields[FIELD_RESIDENT] * (uint64_t)getpagesize()};
  return true;
}

/* Zero after the last. */
static pid_t next_process(DIR *processes) {
  for (struct dirent *entry; processes != NULL && (entry = readdir(processes)) != NULL;) {
    pid_t id = atoi(entry->d_name);
    if (id > 0) {
      return id;
    }
  }
  return 0;
}

static pid_t newest_process(void) {
  char text[128];
  const char *last = read_text("/proc/loadavg", text, sizeof text) ? strrchr(text, ' ') : NULL;
  return last != NULL ? atoi(last) : 0;
}

static bool is_descendant(const Descendant *process, const Descendant *known, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (known[i].id == process->parent) {
      return true;
    }
  }
  return process->parent == getpid();
}

/* Not every kernel lists a process's children. But ids are given out in order, wrapping round, so
 * only those from the child's to the newest need a look; for most programs that is none. */
size_t descendants_list(pid_t child, Descendant *found, size_t capacity) {
  size_t count = read_process(child, &found[0]);
  pid_t newest = newest_process();
  DIR *processes = newest != child ? opendir("/proc") : NULL;
  for (pid_t id; count < capacity && (id = next_process(processes)) != 0;) {
    bool later = newest > child ? id > child && id <= newest : id > child || id <= newest;
    if (later && read_process(id, &found[count])) {
      count += is_descendant(&found[count], found, count);
    }
  }
  if (processes != NULL) {
    closedir(processes);
  }
  return count;
}

/* Only unreaped children are signalled, whose ids cannot have been reused. */
static bool kill_children(void) {
  bool killed = false;
  DIR *processes = opendir("/proc");
  Descendant process;
  for (pid_t id; (id = next_process(processes)) != 0;) {
    if (read_process(id, &process) && process.parent == getpid()) {
      killed |= kill(id, SIGKILL) == 0;
    }
  }
  if (processes != NULL) {
    closedir(processes);
  }
  return killed;
}

void descendants_end(void) {
  /* As each child dies, its children become this process's. */
  for (pid_t reaped; (reaped = waitpid(-1, NULL, WNOHANG)) >= 0;) {
    if (reaped == 0 && (!kill_children() || wait(NULL) < 0)) {
      return;
    }
  }
}
