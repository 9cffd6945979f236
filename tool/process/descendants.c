#include "process/descendants.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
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

/* Room for one more after the first `count`, or NULL. */
static Descendant *make_room(size_t count) {
  static Descendant *items;
  static size_t capacity;
  if (count == capacity) {
    Descendant *larger = reallocarray(items, 2 * count + 1, sizeof *items);
    if (larger == NULL) {
      return NULL;
    }
    items = larger;
    capacity = 2 * count + 1;
  }
  return items;
}

/* Moves the children of `parent` from the rest of the `total` to the end of the list. */
static void take_children(Descendants *list, size_t total, pid_t parent) {
  for (size_t i = list->count; i < total; i++) {
    if (list->items[i].parent == parent) {
      Descendant child = list->items[i];
      list->items[i] = list->items[list->count];
      list->items[list->count++] = child;
    }
  }
}

/* Not every kernel lists a process's children, so this reads each process whose id lies between
 * `first` and `last`, wrapping round. */
static Descendants list_between(pid_t ancestor, pid_t first, pid_t last) {
  Descendants list = {0};
  size_t total = 0;
  DIR *processes = first != last ? opendir("/proc") : NULL;
  for (pid_t id = first != last ? next_process(processes) : first; id != 0;
       id = next_process(processes)) {
    bool wanted = first <= last ? id >= first && id <= last : id >= first || id <= last;
    Descendant *items = wanted ? make_room(total) : NULL;
    if (items != NULL) {
      list.items = items;
      total += read_process(id, &items[total]);
    }
  }
  if (processes != NULL) {
    closedir(processes);
  }
  take_children(&list, total, ancestor);
  for (size_t i = 0; i < list.count; i++) {
    take_children(&list, total, list.items[i].id);
  }
  return list;
}

Descendants descendants_of(pid_t ancestor) {
  return list_between(ancestor, 1, INT_MAX);
}

Descendants descendants_list_since(pid_t child) {
  return list_between(getpid(), child, newest_process());
}

uint64_t descendant_proportional_bytes(const Descendant *process) {
  static const char key[] = "\nPss:";
  char path[48], text[1024];
  snprintf(path, sizeof path, "/proc/%d/smaps_rollup", process->id);
  errno = 0;
  const char *line = read_text(path, text, sizeof text) ? strstr(text, key) : NULL;
  if (line != NULL) {
    return strtoull(line + strlen(key), NULL, 10) * 1024;
  }
  return errno == EACCES ? process->resident_bytes : 0; /* or else it has just ended */
}

/* Only unreaped children are signalled, whose ids cannot have been reused. */
static bool kill_children(void) {
  bool killed = false;
  Descendants list = descendants_of(getpid());
  for (size_t i = 0; i < list.count && list.items[i].parent == getpid(); i++) {
    killed |= kill(list.items[i].id, SIGKILL) == 0;
  }
  return killed;
}

void descendants_kill(void) {
  /* As each child dies, its children become this process's. */
  for (pid_t reaped; (reaped = waitpid(-1, NULL, WNOHANG)) >= 0;) {
    if (reaped == 0 && (!kill_children() || wait(NULL) < 0)) {
      return;
    }
  }
}
