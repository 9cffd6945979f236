/* System calls are made directly where the C library's wrapper is a cancellation point. */
#include "recorder/folder.h"

#include "os/memory.h"
#include "os/message.h"
#include "os/system.h"
#include "recorder/format.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* A record has no length until it is locked. One that stays so this long has lost its process. */
enum { UNFINISHED_SECONDS = 60 };

bool folder_record_fits(void) {
  struct rlimit limit;
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= sizeof(RecordLayout);
}

int folder_add_record(const char *folder, const char *program, char *path) {
  if (!folder_record_fits()) {
    errno = EFBIG;
    return -1;
  }
  if (text_format(path, PATH_MAX, "%s/%s.%d.%08x" RECORD_SUFFIX, folder, program, (int)getpid(),
                  (unsigned)os_random()) == PATH_MAX - 1) {
    errno = ENAMETOOLONG;
    return -1;
  }
  /* O_EXCL follows no link. */
  int file = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file >= 0 &&
      (flock(file, LOCK_EX | LOCK_NB) != 0 || ftruncate(file, sizeof(RecordLayout)) != 0)) {
    int error = errno;
    unlink(path);
    syscall(SYS_close, file);
    errno = error;
    return -1;
  }
  return file;
}

typedef struct DeadRecord {
  uint64_t updated; /* milliseconds since 1970, or zero for a free place */
  char name[NAME_MAX + 1];
} DeadRecord;

/* It is mapped, since the stack may be a small thread's that has forked. */
typedef struct Pruning {
  int folder;
  DeadRecord kept[RECORDS_KEPT];
  _Alignas(struct dirent) char entries[16 << 10];
} Pruning;

/* Whether the name ends as folder_add_record's do. A copy that a user has named is not pruned. */
static bool is_record_name(const char *name) {
  enum { TAG_DIGITS = 8, TAIL = 1 + TAG_DIGITS + sizeof RECORD_SUFFIX - 1 };
  size_t length = strlen(name);
  const char *tail = name + excess_of(length, TAIL);
  return length > TAIL && tail[0] == '.' && strspn(tail + 1, "0123456789abcdef") == TAG_DIGITS &&
         strcmp(tail + 1 + TAG_DIGITS, RECORD_SUFFIX) == 0;
}

static void keep_if_newer(Pruning *pruning, const char *name, uint64_t updated) {
  DeadRecord *oldest = pruning->kept;
  for (DeadRecord *record = oldest; record < pruning->kept + RECORDS_KEPT; record++) {
    oldest = record->updated < oldest->updated ? record : oldest;
  }
  if (updated <= oldest->updated) {
    unlinkat(pruning->folder, name, 0);
    return;
  }
  if (oldest->updated != 0) {
    unlinkat(pruning->folder, oldest->name, 0);
  }
  oldest->updated = updated;
  text_format(oldest->name, sizeof oldest->name, "%s", name);
}

/* False if the file must stay. `updated` is zero for a record that has nothing to tell. */
static bool is_dead(int file, uint64_t *updated) {
  struct stat status;
  RecordHead head = {0};
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid()) {
    return false;
  }
  if (status.st_size == 0) {
    return time(NULL) - status.st_mtime > UNFINISHED_SECONDS;
  }
  if (flock(file, LOCK_SH | LOCK_NB) != 0 ||
      syscall(SYS_pread64, file, &head, sizeof head, 0) != sizeof head) {
    return false;
  }
  if (memcmp(head.magic, RECORD_MAGIC, sizeof head.magic) != 0) {
    return head.magic[0] == '\0';
  }
  *updated = record_last_change(&head, status.st_mtime);
  /* A process that exited with zero may have lost the right to remove its record. */
  if (head.version == RECORD_VERSION && head.exit == checked_word(1)) {
    uint64_t refusals = 0;
    for (size_t i = 0; i < RECORD_SECTIONS; i++) {
      refusals += checked_value(head.sections[i].refusals);
    }
    *updated = refusals != 0 ? *updated : 0;
  }
  return true;
}

static void consider(Pruning *pruning, const char *name) {
  int file = (int)syscall(SYS_openat, pruning->folder, name,
                          O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  uint64_t updated = 0;
  if (file >= 0) {
    if (is_dead(file, &updated)) {
      keep_if_newer(pruning, name, updated);
    }
    syscall(SYS_close, file);
  }
}

/* opendir would allocate. */
static void consider_all(Pruning *pruning) {
  long size = 0;
  while ((size = syscall(SYS_getdents64, pruning->folder, pruning->entries,
                         sizeof pruning->entries)) > 0) {
    for (long at = 0; at < size;) {
      const struct dirent *entry = (const struct dirent *)(pruning->entries + at);
      if (is_record_name(entry->d_name)) {
        consider(pruning, entry->d_name);
      }
      at += entry->d_reclen;
    }
  }
}

void folder_prune(const char *folder) {
  Pruning *pruning = os_map(sizeof *pruning);
  if (pruning == NULL) {
    return;
  }
  pruning->folder = (int)syscall(SYS_openat, AT_FDCWD, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (pruning->folder >= 0) {
    consider_all(pruning);
    syscall(SYS_close, pruning->folder);
  }
  os_unmap(pruning, sizeof *pruning);
}
