#include "os/memory.h"

#include "os/file.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Advice from Linux 5.4, 5.14 and 5.18, which older headers lack. */
enum { MARK_COLD = 20, POPULATE_READ = 22, POPULATE_WRITE = 23, DONTNEED_LOCKED = 24 };

/* Present, and mapped by this process alone: a page that was only read is the shared zero page. */
#define PAGEMAP_OWN ((uint64_t)1 << 63 | (uint64_t)1 << 56)

size_t os_page_size(void) {
  return (size_t)getpagesize();
}

static void *map(void *hint, size_t size, int protection) {
  void *start = KEEPING_ERRNO(mmap(hint, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  return start == MAP_FAILED ? NULL : start;
}

static bool advise(void *address, size_t size, int advice) {
  return KEEPING_ERRNO(madvise(address, size, advice)) == 0;
}

void *os_map(size_t size) {
  return map(NULL, size, PROT_READ | PROT_WRITE);
}

/* A plain hint, checked afterwards, works on every kernel and under emulators and sanitizers. */
bool os_map_at(void *address, size_t size) {
  void *start = map(address, size, PROT_READ | PROT_WRITE);
  if (start != NULL && start != address) {
    os_unmap(start, size);
  }
  return start == address;
}

/* A kernel that fails may have unmapped the old pages already. */
bool os_renew(void *address, size_t size) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
  return KEEPING_ERRNO(mmap(address, size, PROT_READ | PROT_WRITE, flags, -1, 0)) == address ||
         os_map_at(address, size);
}

void *os_reserve(size_t size) {
  return map(NULL, size, PROT_NONE);
}

bool os_commit(void *address, size_t size) {
  return KEEPING_ERRNO(mprotect(address, size, PROT_READ | PROT_WRITE)) == 0;
}

void *os_remap(void *address, size_t size, size_t new_size, bool may_move) {
  void *start = KEEPING_ERRNO(mremap(address, size, new_size, may_move ? MREMAP_MAYMOVE : 0));
  return start == MAP_FAILED ? NULL : start;
}

bool os_unmap(void *address, size_t size) {
  return KEEPING_ERRNO(munmap(address, size)) == 0;
}

/* qemu-user accepts advice that it does not know, and ignores it. */
static bool purges_locked_pages(void) {
  static bool is_proven; /* anyone, atomically */
  char *witness = load_relaxed(&is_proven) ? NULL : os_map(os_page_size());
  if (witness != NULL) {
    store_relaxed(witness, 1);
    if (advise(witness, os_page_size(), DONTNEED_LOCKED) && load_relaxed(witness) == 0) {
      store_relaxed(&is_proven, true);
    }
    os_unmap(witness, os_page_size());
  }
  return load_relaxed(&is_proven);
}

bool os_purge(void *address, size_t size) {
  return advise(address, size, MADV_DONTNEED) ||
         (advise(address, size, DONTNEED_LOCKED) && purges_locked_pages());
}

bool os_purge_works(void *page) {
  static unsigned turn; /* anyone, atomically; it gives each caller a byte of its own */
  char *witness = (char *)page + __atomic_fetch_add(&turn, 1, __ATOMIC_RELAXED) % (4 * KIB);
  store_relaxed(witness, 1);
  return os_purge(page, os_page_size()) && load_relaxed(witness) == 0;
}

void os_advise_huge(void *address, size_t size, bool wanted) {
  advise(address, size, wanted ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

/* The kernel must split a huge page to age a part of it. */
void os_split_huge(void *page) {
  advise(page, os_page_size(), MARK_COLD);
}

void os_populate(const void *address, size_t size, bool for_writing) {
  advise((void *)address, size, for_writing ? POPULATE_WRITE : POPULATE_READ);
}

HugeMode os_huge_mode(void) {
  char text[64];
  FileLines lines = {.file = file_open("/sys/kernel/mm/transparent_hugepage/enabled"),
                     .buffer = text,
                     .capacity = sizeof text};
  const char *modes = file_next_line(&lines);
  file_close(lines.file);
  return modes == NULL                       ? HUGE_IF_ADVISED
         : strstr(modes, "[never]") != NULL  ? HUGE_NEVER
         : strstr(modes, "[always]") != NULL ? HUGE_ALWAYS
                                             : HUGE_IF_ADVISED;
}

bool os_is_unmapped(const void *address) {
  return KEEPING_ERRNO(syscall(SYS_msync, address, 1, MS_ASYNC) != 0 && errno == ENOMEM);
}

/* mincore would be simpler, but systemd's usual filter kills its caller. */
size_t os_resident_pages(const void *address, size_t size) {
  uint64_t entries[RESIDENCY_PAGES / 4]; /* The caller's stack may be small. */
  size_t page = (uintptr_t)address / os_page_size();
  size_t end = page + min_size(size / os_page_size(), RESIDENCY_PAGES);
  size_t resident = 0;
  int saved = errno;
  int file = file_open("/proc/self/pagemap");
  for (; file >= 0 && page < end; page += COUNT_OF(entries)) {
    size_t wanted = min_size(end - page, COUNT_OF(entries)) * sizeof *entries;
    long got = syscall(SYS_pread64, file, entries, wanted, page * sizeof *entries);
    for (long i = 0; i < got / (long)sizeof *entries; i++) {
      resident += (entries[i] & PAGEMAP_OWN) == PAGEMAP_OWN;
    }
  }
  file_close(file);
  errno = saved;
  return resident;
}

bool os_address_space_is_limited(void) {
  struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY};
  struct rlimit data = space;
  KEEPING_ERRNO(getrlimit(RLIMIT_AS, &space) | getrlimit(RLIMIT_DATA, &data));
  return space.rlim_cur != RLIM_INFINITY || data.rlim_cur != RLIM_INFINITY;
}
