#include "live/snapshot.h"

#include "live/pace.h"
#include "support/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool snapshot_take(const Target *target, uintptr_t allocator, uint64_t session,
                   Snapshot *snapshot) {
  PublishedAllocator published;
  if (!request_read(target, allocator, &published)) {
    return false;
  }
  Snapshot fresh = {.time = pace_now(), .reply = published.reply};
  if (fresh.reply.log != 0 && (fresh.reply.from_start || fresh.reply.session == session)) {
    StackLog head;
    if (!target_read(target, fresh.reply.log, &head, sizeof head)) {
      return false;
    }
    if (head.used < sizeof head || head.used > REMOTE_LOG_CAPACITY) {
      fail(EXIT_FAILURE, "the samples in %s are damaged", target->label);
    }
    fresh.size = head.used;
    fresh.log = must_allocate(1, fresh.size);
    if (!target_read(target, fresh.reply.log, fresh.log, fresh.size)) {
      free(fresh.log);
      return false;
    }
  }
  free(snapshot->log);
  *snapshot = fresh;
  return true;
}

static bool is_same_file(const char *path, const char *other) {
  struct stat one, two;
  return stat(path, &one) == 0 && stat(other, &two) == 0 && one.st_dev == two.st_dev &&
         one.st_ino == two.st_ino;
}

/* What goes before the process's paths: nothing, unless it sees other files than the command. */
static char *root_of(const Target *target) {
  char *root = target_path(target, "root"), *mounts = target_path(target, "ns/mnt");
  if (access(root, F_OK) != 0 ||
      (is_same_file(root, "/") && is_same_file(mounts, "/proc/self/ns/mnt"))) {
    root[0] = '\0';
  }
  free(mounts);
  return root;
}

/* If an upgrade has replaced the file that is mapped at `address`, returns the kernel's name for
 * the old one. Without privileges only the program's own can be opened. Otherwise NULL. */
static char *find_replaced(const Target *target, uintptr_t address) {
  char *path = target_path(target, "maps"), *line = NULL, *found = NULL;
  FILE *maps = fopen(path, "re");
  for (size_t capacity = 0; maps != NULL && found == NULL && getline(&line, &capacity, maps) > 0;) {
    uint64_t start, end, inode;
    if (strstr(line, " (deleted)\n") != NULL &&
        sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %*s %*s %" SCNu64, &start, &end, &inode) == 3 &&
        address >= start && address < end) {
      struct stat program;
      found = target_path(target, "exe");
      if (stat(found, &program) != 0 || program.st_ino != inode) {
        free(found);
        found = must_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, target->pid, start, end);
      }
    }
  }
  if (maps != NULL) {
    fclose(maps);
  }
  free(line);
  free(path);
  return found;
}

/* The path under `root` from which an object's names should be read; the caller frees it. The
 * process could name a pipe or a device, which must not be opened. */
static char *checked_path(const Target *target, const char *root, const ObjectEntry *object) {
  char *path = find_replaced(target, object->start);
  if (path == NULL) {
    path = must_format("%.*s", (int)(object->entry.size - sizeof *object), object->path);
  }
  char *whole = must_format("%s%s", root, path);
  struct stat file;
  if (stat(whole, &file) == 0 && !S_ISREG(file.st_mode)) {
    path[0] = '\0';
  }
  free(whole);
  return path;
}

static void copy_object(FILE *out, const ObjectEntry *object, const char *path) {
  static const char padding[sizeof(uint64_t)];
  size_t length = sizeof *object + strlen(path);
  ObjectEntry copy = *object;
  copy.entry.size = (uint32_t)align_up(length + 1, sizeof padding);
  fwrite(&copy, sizeof copy, 1, out);
  fputs(path, out);
  fwrite(padding, copy.entry.size - length, 1, out);
}

/* A copy of the log, with its paths checked. */
static StackLog *checked_log(const Target *target, const char *root, const Snapshot *snapshot) {
  char *copy = NULL;
  size_t size = 0;
  FILE *out = open_memstream(&copy, &size);
  if (out == NULL) {
    fail(EXIT_FAILURE, "out of memory");
  }
  fwrite(snapshot->log, sizeof(StackLog), 1, out);
  for (size_t at = sizeof(StackLog); snapshot->size - at >= sizeof(LogEntry);) {
    const LogEntry *entry = (const LogEntry *)((const char *)snapshot->log + at);
    if (entry->size < (entry->kind == ENTRY_OBJECT ? sizeof(ObjectEntry) : sizeof(LogEntry)) ||
        entry->size % sizeof(uint64_t) != 0 || entry->size > snapshot->size - at) {
      fail(EXIT_FAILURE, "the samples in %s are damaged", target->label);
    }
    if (entry->kind == ENTRY_OBJECT) {
      char *path = checked_path(target, root, (const ObjectEntry *)entry);
      copy_object(out, (const ObjectEntry *)entry, path);
      free(path);
    } else {
      fwrite(entry, entry->size, 1, out);
    }
    at += entry->size;
  }
  if (fclose(out) != 0) {
    fail(EXIT_FAILURE, "out of memory");
  }
  ((StackLog *)copy)->used = size;
  return (StackLog *)copy;
}

void snapshot_add_to(Profile *profile, const Target *target, const Snapshot *snapshot) {
  if (snapshot->log == NULL) {
    return;
  }
  char *root = root_of(target);
  StackLog *log = checked_log(target, root, snapshot);
  Process process = {.pid = target->pid};
  snprintf(process.program, sizeof process.program, "%s", target->name);
  profile_add_process(profile, &process, log, log->used, root);
  free(root);
}
