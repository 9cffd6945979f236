#include "measure/run_stats.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

FileId identify_file(const char *path) {
  FileId file = {0};
  struct stat status;
  if (stat(path, &status) == 0) {
    char target[PATH_MAX] = "";
    const char *name = basename(readlink(path, target, sizeof target - 1) > 0 ? target : path);
    memcpy(file.name, name, strnlen(name, sizeof file.name - 1));
    file.device = status.st_dev;
    file.inode = status.st_ino;
  }
  return file;
}

/* A server that has changed its user cannot look into the command's /proc/PID/fd, but it has
 * inherited a descriptor of the same number. */
static int open_inherited(const char *path) {
  static const char expected[] = "/memfd:" RUN_STATS_FILE;
  char own[64], target[sizeof expected] = "";
  snprintf(own, sizeof own, "/proc/self/fd/%s", basename(path));
  bool same = readlink(own, target, sizeof target - 1) > 0 && strcmp(target, expected) == 0;
  return same ? open(own, O_RDWR | O_CLOEXEC) : -1;
}

RunStats *run_stats_open(const char *path) {
  if (path == NULL) {
    return NULL;
  }
  int file = open(path, O_RDWR | O_CLOEXEC);
  file = file >= 0 ? file : open_inherited(path);
  if (file < 0) {
    return NULL;
  }
  struct stat status;
  void *memory = MAP_FAILED;
  if (fstat(file, &status) == 0 && status.st_size == sizeof(RunStats)) {
    memory = mmap(NULL, sizeof(RunStats), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  }
  close(file);
  return memory != MAP_FAILED ? memory : NULL;
}
