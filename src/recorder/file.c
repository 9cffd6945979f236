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
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <time.h>
#include <unistd.h>

/* To be raised whenever RecordFile changes. */
enum { RECORD_FILE_LAYOUT = 2 };

/* A server that forks for each request would otherwise look at every other child's record. */
enum { FORKS_A_PRUNING = 16 };

/* MADV_WIPEONFORK, from Linux 4.14. */
enum { WIPE_ON_FORK = 18 };

typedef enum FileState { FILE_CLOSED, FILE_BLANK, FILE_BEGINNING, FILE_BEGUN } FileState;

/* Written at the start, or in the child of a fork, except where noted. */
struct RecordFile {
  uint64_t layout;
  uint32_t *state;   /* anyone, atomically: a FileState, in a page that any fork wipes */
  uint32_t sections; /* anyone, atomically: a bit for each that is claimed */
  uint32_t users;    /* anyone, atomically: copies of Croft */
  bool has_failed;   /* anyone, atomically */
  bool is_kept;      /* anyone, atomically */
  bool sees_exit, rewrites_in_place;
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

/* Whether a page that has its room on the disk keeps it. Btrfs and ZFS, for two, find new room each
   time that it is written. */
static bool rewrites_in_place(int descriptor) {
  enum { EXT = 0xef53, XFS = 0x58465342, TMPFS = 0x01021994 };
  struct statfs system = {0};
  fstatfs(descriptor, &system);
  return system.f_type == EXT || system.f_type == XFS || system.f_type == TMPFS;
}

static void create(RecordFile *file) {
  describe_process(file);
  file->sections = 0;
  file->mapping = NULL;
  file->is_kept = false;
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
    file->mapping = NULL;
  } else {
    madvise(file->mapping, sizeof *file->mapping, MADV_DONTFORK);
    madvise(file->mapping, sizeof *file->mapping, MADV_RANDOM); /* or a fault reads far ahead */
    file->rewrites_in_place = rewrites_in_place(descriptor);
    file->locked = descriptor_keep(descriptor);
    file->figures = descriptor_open("/proc/self/statm");
    store_release(file->state, FILE_BLANK);
  }
  syscall(SYS_close, descriptor);
}

static void at_exit(int status, void *context) {
  RecordFile *file = context;
  if (!is_own(file) || file->path[0] == '\0') {
    return;
  }
  RecordAccess access;
  if (load_acquire(file->state) == FILE_BEGUN && record_file_begin(file, &access)) {
    record_file_put_checked(&access, &access.layout->head.exit, 1 + ((unsigned)status & UINT8_MAX));
  }
  if (load_relaxed(file->state) == FILE_BLANK ||
      ((status & UINT8_MAX) == 0 && !load_relaxed(&file->is_kept))) {
    unlink(file->path);
  }
}

void record_file_keep(RecordFile *file) {
  store_relaxed(&file->is_kept, true);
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

static RecordFile **own_place; /* where this copy has published it */

RecordFile *record_file_open(const char *folder) {
  RecordFile *file = NULL;
  code_visit(look_for_record, &file);
  file = file != NULL ? file : make(folder);
  CodeObject self;
  if (file != NULL && code_find((uintptr_t)make, &self)) {
    RecordFile **place = published_place(&self); /* a program may have several copies linked in */
    own_place = place != NULL ? place : &published_record;
    *own_place = file;
    __atomic_add_fetch(&file->users, 1, __ATOMIC_RELAXED);
    if (!file->sees_exit && on_exit != NULL && code_stays_loaded(&self)) {
      file->sees_exit = on_exit(at_exit, file) == 0;
    }
  }
  return file != NULL && record_file_is_open(file) ? file : NULL;
}

bool record_file_is_shared(const RecordFile *file) {
  return load_relaxed(&file->users) > 1;
}

void record_file_close(void) {
  RecordFile *file =
      own_place != NULL ? __atomic_exchange_n(own_place, NULL, __ATOMIC_RELAXED) : NULL;
  if (file == NULL || __atomic_sub_fetch(&file->users, 1, __ATOMIC_ACQ_REL) != 0) {
    return;
  }
  at_exit(0, file);
  if (is_own(file) && file->mapping != NULL) {
    os_unmap(file->mapping, sizeof *file->mapping);
  }
  descriptor_close(&file->locked);
  descriptor_close(&file->figures);
  os_unmap(file->state, sizeof *file->state);
  os_unmap(file, sizeof *file);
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
  size_t index = 0;
  while (index < RECORD_SECTIONS &&
         (__atomic_fetch_or(&file->sections, 1U << index, __ATOMIC_ACQUIRE) >> index & 1) != 0) {
    index++;
  }
  return index;
}

void record_file_release_section(RecordFile *file, size_t index) {
  __atomic_fetch_and(&file->sections, ~(1U << index), __ATOMIC_RELEASE);
}

/* A store would raise SIGBUS where the disk has no room for its page, or the file has been cut. So
   the kernel is first asked to write each page, which it can refuse. */
static bool store(RecordAccess *access, uint64_t *place, const char *words, size_t size) {
  for (const char *end = words + size; words < end; words += sizeof *place, place++) {
    uintptr_t page = align_down((uintptr_t)place, 4 * KIB); /* no kernel's pages are smaller */
    if (page != access->prepared && !os_writable(place)) {
      return false;
    }
    access->prepared = page;
    uint64_t word;
    memcpy(&word, words, sizeof word);
    store_release(place, word);
  }
  return true;
}

static bool put(RecordAccess *access, void *place, const void *words, size_t size) {
  ASSERT(size % sizeof(uint64_t) == 0);
  off_t offset = (char *)place - (char *)access->layout;
  return access->descriptor != 0 && size != 0
             ? syscall(SYS_pwrite64, access->descriptor, words, size, offset) == (long)size
             : store(access, place, words, size);
}

bool record_file_put(RecordAccess *access, void *place, const void *words, size_t size) {
  RecordFile *file = access->file;
  if (!record_file_is_open(file)) {
    return false;
  }
  if (put(access, place, words, size)) {
    return true;
  }
  if (load_acquire(file->state) == FILE_BEGUN) {
    put(access, &access->layout->head.is_cut_short, &(CheckedWord){checked_word(true)},
        sizeof(CheckedWord));
  }
  close_for_good(file, file->path, "the disk is full, or the file was cut");
  return false;
}

bool record_file_put_checked(RecordAccess *access, CheckedWord *place, uint64_t value) {
  return record_file_put(access, place, &(CheckedWord){checked_word(value)}, sizeof *place);
}

static bool write_head(RecordAccess *access) {
  CheckedWord zero = checked_word(0);
  RecordHead head = {.version = RECORD_VERSION,
                     .process = access->file->process,
                     .updated = zero,
                     .exit = zero,
                     .is_cut_short = zero};
  for (size_t i = 0; i < RECORD_SECTIONS; i++) {
    head.sections[i] = (SectionHead){zero, zero, zero, zero};
  }
  RecordHead *place = &access->layout->head;
  return record_file_put(access, place, &head, sizeof head) &&
         record_file_put(access, place->magic, RECORD_MAGIC, sizeof head.magic);
}

/* Where a page may need new room between that question and the store, pwrite is safer, for as long
   as the program leaves the descriptor open and the limit on a file's size high enough. */
static int descriptor_for_writing(const RecordFile *file) {
  return !file->rewrites_in_place && descriptor_is_intact(&file->locked) && folder_record_fits()
             ? file->locked.number
             : 0;
}

bool record_file_begin(RecordFile *file, RecordAccess *access) {
  if (!record_file_is_open(file) || !is_own(file)) {
    return false;
  }
  *access = (RecordAccess){file, file->mapping, descriptor_for_writing(file), 0};
  uint32_t state = FILE_BLANK;
  if (__atomic_compare_exchange_n(file->state, &state, FILE_BEGINNING, false, __ATOMIC_ACQUIRE,
                                  __ATOMIC_ACQUIRE) &&
      write_head(access)) {
    store_release(file->state, state = FILE_BEGUN);
  }
  return state == FILE_BEGUN;
}

uint64_t record_file_time(const RecordFile *file, uint64_t now) {
  return excess_of(now, file->start) / 1000000;
}

/* A program may close every descriptor, and may then forbid opening any. The kernel still tells
   the most that has been resident, which serves while the process grows. */
void record_file_measure(const RecordFile *file, RecordReading *reading) {
  char text[128];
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
