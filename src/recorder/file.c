#include "recorder/file.h"

#include "os/code.h"
#include "os/descriptor.h"
#include "os/memory.h"
#include "os/message.h"
#include "os/published.h"
#include "os/quota.h"
#include "os/system.h"
#include "recorder/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <time.h>
#include <unistd.h>

/* To be raised whenever RecordFile changes. */
enum { RECORD_FILE_LAYOUT = 1 };

/* A server that forks for each request would otherwise look at every other child's record. */
enum { FORKS_A_PRUNING = 16 };

/* MADV_WIPEONFORK, from Linux 4.14. */
enum { WIPE_ON_FORK = 18 };

typedef enum FileState { FILE_CLOSED, FILE_BLANK, FILE_BEGINNING, FILE_BEGUN } FileState;

/* Written at the start, or in the child of a fork, except where noted. */
struct RecordFile {
  uint64_t layout;
  uint32_t *state;   /* anyone, atomically: a FileState, in a page that any fork wipes */
  uint32_t sections; /* anyone, atomically: how many have been claimed */
  bool has_failed;   /* anyone, atomically */
  bool sees_exit;
  RecordLayout *mapping;
  /* The mapping holds the lock too, if the program closes the first; but not on overlayfs. */
  KeptDescriptor locked, figures;
  uint64_t start; /* by os_now */
  RecordedProcess process;
  char folder[PATH_MAX], path[PATH_MAX];
};

/* Where the other copies of Croft look for it. */
__attribute__((used)) HIDDEN RecordFile *published_record;
PUBLISH(PUBLISHED_RECORD, published_record);

static RecordFile **published_place(const CodeObject *object) {
  size_t size = 0;
  const char *note = code_note(object, PUBLISHED_NOTE_NAME, PUBLISHED_RECORD, &size);
  int64_t distance = 0;
  if (note == NULL || size != sizeof distance) {
    return NULL;
  }
  memcpy(&distance, note, sizeof distance);
  return (RecordFile **)(note + distance);
}

static void look_for_record(const CodeObject *object, void *found) {
  RecordFile **place = published_place(object);
  if (place != NULL && *place != NULL && (*place)->layout == RECORD_FILE_LAYOUT) {
    *(RecordFile **)found = *place;
  }
}

/* The child of a vfork shares its parent's memory, and some emulators wipe nothing. */
static bool is_own(const RecordFile *file) {
  return (uint64_t)getpid() == file->process.pid;
}

bool record_file_is_open(const RecordFile *file) {
  return load_relaxed(file->state) != FILE_CLOSED;
}

static void close_for_good(RecordFile *file, const char *place, const char *cause) {
  store_relaxed(file->state, FILE_CLOSED);
  if (!__atomic_exchange_n(&file->has_failed, true, __ATOMIC_RELAXED)) {
    message("the recorder cannot write to %s: %s; the program runs on without it", place, cause);
  }
}

/* strerror may allocate, and may not be called yet. */
static const char *cause_of(int error) {
  switch (error) {
  case ENOENT:
    return "there is no such folder";
  case ENOTDIR:
    return "that is not a folder";
  case EACCES:
  case EPERM:
    return "permission is denied";
  case EROFS:
    return "the file system is read-only";
  case ENOSPC:
  case EDQUOT:
    return "the disk is full";
  case EFBIG:
    return "the limit on a file's size (ulimit -f) is under 16 MiB";
  case EMFILE:
  case ENFILE:
    return "too many files are open";
  case ENAMETOOLONG:
    return "the name is too long";
  case ENOMEM:
    return "there is no address space for the file";
  default:
    return "the file system will not make, lock or map a file";
  }
}

static void describe_process(RecordFile *file) {
  struct timespec now;
  struct sysinfo machine = {0};
  struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY};
  clock_gettime(CLOCK_REALTIME, &now);
  sysinfo(&machine);
  getrlimit(RLIMIT_AS, &space);
  file->start = os_now();
  RecordedProcess *process = &file->process;
  process->pid = (uint64_t)getpid();
  process->started = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
  process->machine_bytes = (uint64_t)machine.totalram * machine.mem_unit;
  process->address_limit = space.rlim_cur != RLIM_INFINITY ? space.rlim_cur : 0;
  process->checksum = record_checksum(process, sizeof *process);
}

static void create(RecordFile *file) {
  describe_process(file);
  file->sections = 0;
  int descriptor = folder_add_record(file->folder, file->process.program, file->path);
  if (descriptor < 0) {
    close_for_good(file, file->folder, cause_of(errno));
    return;
  }
  file->mapping =
      mmap(NULL, sizeof *file->mapping, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (file->mapping == MAP_FAILED) {
    close_for_good(file, file->folder, cause_of(errno));
    unlink(file->path);
  } else {
    madvise(file->mapping, sizeof *file->mapping, MADV_DONTFORK);
    madvise(file->mapping, sizeof *file->mapping, MADV_RANDOM); /* or a fault reads far ahead */
    file->locked = descriptor_keep(descriptor);
    file->figures = descriptor_open("/proc/self/statm");
    store_release(file->state, FILE_BLANK);
  }
  syscall(SYS_close, descriptor);
}

static bool was_refused(const RecordHead *head) {
  bool found = false;
  for (size_t i = 0; i < RECORD_SECTIONS; i++) {
    found |= checked_value(load_relaxed(&head->sections[i].refusals)) != 0;
  }
  return found;
}

static void at_exit(int status, void *context) {
  RecordFile *file = context;
  if (!is_own(file) || file->path[0] == '\0') {
    return;
  }
  RecordHead *head = &file->mapping->head;
  bool has_head = load_acquire(file->state) == FILE_BEGUN && os_writable(head);
  if (has_head) {
    store_relaxed(&head->exit, checked_word(1 + ((unsigned)status & UINT8_MAX)));
  }
  if (load_relaxed(file->state) == FILE_BLANK ||
      ((status & UINT8_MAX) == 0 && !(has_head && was_refused(head)))) {
    unlink(file->path);
  }
}

/* The arguments are the program's data, and the C library may not know its name yet. */
static void name_program(RecordedProcess *process) {
  const char *path = (const char *)getauxval(AT_EXECFN);
  path = path != NULL ? path : "program";
  const char *name = strrchr(path, '/') != NULL ? strrchr(path, '/') + 1 : path;
  for (size_t i = 0; i < sizeof process->program - 1 && name[i] != '\0'; i++) {
    process->program[i] = (unsigned char)name[i] > ' ' && name[i] != '\x7f' ? name[i] : '_';
  }
  text_format(process->version, sizeof process->version, "%s", CROFT_VERSION);
}

static RecordFile *make(const char *folder) {
  RecordFile *file = os_map(sizeof *file);
  uint32_t *state = os_map(sizeof *state);
  if (file == NULL || state == NULL) {
    message("the recorder has no memory; the program runs on without it");
    return NULL;
  }
  madvise(state, sizeof *state, WIPE_ON_FORK);
  file->layout = RECORD_FILE_LAYOUT;
  file->state = state;
  long current = folder[0] != '/' ? syscall(SYS_getcwd, file->path, sizeof file->path) : 0;
  text_format(file->folder, sizeof file->folder, "%s%s%s", current > 0 ? file->path : "",
              current > 0 ? "/" : "", folder);
  name_program(&file->process);
  folder_prune(file->folder);
  create(file);
  quota_memory_limit(); /* which opens its files now */
  return file;
}

/* Only glibc has it, and nothing else tells the status. */
extern int on_exit(void (*function)(int, void *), void *context) __attribute__((weak));

RecordFile *record_file_open(const char *folder) {
  RecordFile *file = NULL;
  code_visit(look_for_record, &file);
  file = file != NULL ? file : make(folder);
  CodeObject self;
  if (file != NULL && code_find((uintptr_t)make, &self)) {
    RecordFile **place = published_place(&self); /* a program may have several copies linked in */
    *(place != NULL ? place : &published_record) = file;
    if (!file->sees_exit && on_exit != NULL && code_stays_loaded(&self)) {
      file->sees_exit = on_exit(at_exit, file) == 0;
    }
  }
  return file != NULL && record_file_is_open(file) ? file : NULL;
}

void record_file_renew(RecordFile *file) {
  if (record_file_is_open(file) && is_own(file)) { /* another copy of Croft has done it */
    return;
  }
  *file->state = FILE_CLOSED;
  descriptor_close(&file->locked);
  descriptor_close(&file->figures);
  if (!file->has_failed) {
    if (os_random() % FORKS_A_PRUNING == 0) {
      folder_prune(file->folder);
    }
    create(file);
  }
}

size_t record_file_claim_section(RecordFile *file) {
  return min_size(__atomic_fetch_add(&file->sections, 1, __ATOMIC_RELAXED), RECORD_SECTIONS);
}

/* A store would raise SIGBUS where the disk has no room for its page, or the file has been cut. A
   page that has been written to disk may need new room, so this is asked before every store. */
bool record_file_prepare(RecordFile *file, void *start, size_t size) {
  size_t page = os_page_size();
  for (uintptr_t at = align_down((uintptr_t)start, page); at < (uintptr_t)start + size;
       at += page) {
    if (!os_writable((void *)at)) {
      if (load_acquire(file->state) == FILE_BEGUN && os_writable(file->mapping)) {
        store_relaxed(&file->mapping->head.is_cut_short, checked_word(true));
      }
      close_for_good(file, file->path, "the disk is full, or the file was cut");
      return false;
    }
  }
  return true;
}

static void write_head(RecordHead *head, const RecordedProcess *process) {
  CheckedWord zero = checked_word(0);
  *head = (RecordHead){.version = RECORD_VERSION,
                       .process = *process,
                       .updated = zero,
                       .exit = zero,
                       .is_cut_short = zero};
  for (size_t i = 0; i < RECORD_SECTIONS; i++) {
    head->sections[i] = (SectionHead){zero, zero, zero, zero};
  }
  uint64_t magic;
  memcpy(&magic, RECORD_MAGIC, sizeof magic);
  store_release((uint64_t *)head->magic, magic);
}

RecordLayout *record_file_begin(RecordFile *file) {
  if (!record_file_is_open(file) || !is_own(file) ||
      !record_file_prepare(file, file->mapping, sizeof(RecordHead))) {
    return NULL;
  }
  uint32_t state = FILE_BLANK;
  if (__atomic_compare_exchange_n(file->state, &state, FILE_BEGINNING, false, __ATOMIC_ACQUIRE,
                                  __ATOMIC_ACQUIRE)) {
    write_head(&file->mapping->head, &file->process);
    store_release(file->state, state = FILE_BEGUN);
  }
  return state == FILE_BEGUN ? file->mapping : NULL;
}

uint64_t record_file_time(const RecordFile *file, uint64_t now) {
  return excess_of(now, file->start) / 1000000;
}

/* A program may close every descriptor, and may then forbid opening any. The kernel still tells
   the most that has been resident, which serves while the process grows. */
void record_file_measure(const RecordFile *file, RecordReading *reading) {
  char text[128];
  size_t limit = quota_memory_limit();
  reading->group_limit = limit != SIZE_MAX ? limit : 0;
  if (descriptor_read(&file->figures, text, sizeof text)) {
    char *rest = text;
    reading->address_space = strtoull(rest, &rest, 10) * os_page_size();
    reading->resident = strtoull(rest, &rest, 10) * os_page_size();
    reading->anonymous = excess_of(reading->resident, strtoull(rest, &rest, 10) * os_page_size());
  } else {
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    reading->resident = (uint64_t)usage.ru_maxrss * KIB;
  }
}

const char *record_file_path(const RecordFile *file) {
  return file->path;
}
