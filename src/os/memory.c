#include "os/memory.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#define KEEPING_ERRNO(call)                                                                        \
  ({                                                                                               \
    int saved = errno;                                                                             \
    __typeof__(call) result = call;                                                                \
    errno = saved;                                                                                 \
    result;                                                                                        \
  })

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

void *os_reserve(size_t size) {
  return map(NULL, size, PROT_NONE);
}

bool os_commit(void *address, size_t size) {
  return KEEPING_ERRNO(mprotect(address, size, PROT_READ | PROT_WRITE)) == 0;
}

void *os_remap(void *address, size_t size, size_t new_size) {
  void *start = KEEPING_ERRNO(mremap(address, size, new_size, MREMAP_MAYMOVE));
  return start == MAP_FAILED ? NULL : start;
}

bool os_unmap(void *address, size_t size) {
  return KEEPING_ERRNO(munmap(address, size)) == 0;
}

bool os_purge(void *address, size_t size) {
  return advise(address, size, MADV_DONTNEED);
}

void os_advise_huge(void *address, size_t size, bool wanted) {
  advise(address, size, wanted ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

bool os_residency(void *address, size_t size, unsigned char *pages) {
  return KEEPING_ERRNO(mincore(address, size, pages)) == 0;
}

bool os_is_unmapped(const void *address) {
  unsigned char resident = 0;
  return KEEPING_ERRNO(mincore((void *)address, 1, &resident) != 0 && errno == ENOMEM);
}
