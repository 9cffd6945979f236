#include "profile/snapshot.h"

#include "process/maps.h"
#include "process/pace.h"
#include "support/memory.h"

#include <fnmatch.h>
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

/* How the command reaches the files that a process has loaded. */
typedef struct Files {
  pid_t thread;
  ProcPath root; /* what goes before its paths: nothing, unless it sees other files */
  Maps maps;
} Files;

static Files files_of(const Target *target) {
  Files files = {.thread = target_thread(target)};
  ProcPath root = proc_path(files.thread, "root");
  if (access(root.text, F_OK) == 0 &&
      !(is_same_file(root.text, "/") &&
        is_same_file(proc_path(files.thread, "ns/mnt").text, "/proc/self/ns/mnt"))) {
    files.root = root;
  }
  maps_read(files.thread, &files.maps);
  return files;
}

/* If an upgrade has replaced the file that is mapped at `address`, returns the kernel's name for
 * the old one. Without privileges only the program's own can be opened. Otherwise NULL. */
static char *find_replaced(const Files *files, uintptr_t address) {
  const VmArea *mapping = maps_find(&files->maps, address);
  if (mapping == NULL || mapping->path == NULL || fnmatch("* (deleted)", mapping->path, 0) != 0) {
    return NULL;
  }
  ProcPath executable = proc_path(files->thread, "exe");
  struct stat program;
  return stat(executable.text, &program) == 0 && program.st_ino == mapping->inode
             ? must_copy(executable.text)
             : must_format("/proc/%d/map_files/%" PRIxPTR "-%" PRIxPTR, files->thread,
                           mapping->start, mapping->end);
}

/* The path from which an object's names should be read; the caller frees it. The process could name
 * a pipe or a device, which must not be opened. */
static char *checked_path(const Files *files, const ObjectEntry *object) {
  char *path = find_replaced(files, object->start);
  if (path == NULL) {
    path = must_format("%.*s", (int)(object->entry.size - sizeof *object), object->path);
  }
  char *whole = must_format("%s%s", files->root.text, path);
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
static StackLog *checked_log(const Target *target, const Files *files, const Snapshot *snapshot) {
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
      char *path = checked_path(files, (const ObjectEntry *)entry);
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
  Files files = files_of(target);
  StackLog *log = checked_log(target, &files, snapshot);
  Process process = {.pid = target->pid,
                     .executable = realpath(proc_path(files.thread, "exe").text, NULL)};
  snprintf(process.program, sizeof process.program, "%s", target->name);
  profile_add_process(profile, &process, log, log->used, files.root.text);
  maps_free(&files.maps);
}
