/* The heap's pages: where it uses huge ones, and which it never hands out. */
#include "harness.h"

#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static size_t resident(void) {
  return process_status("VmRSS:") * KIB;
}

static void read_file(const char *path, char *text, size_t capacity) {
  int file = open(path, O_RDONLY);
  ssize_t length = read(file, text, capacity - 1);
  text[length > 0 ? length : 0] = '\0';
  close(file);
}

static size_t in_huge_pages(void) {
  char text[2048];
  read_file("/proc/self/smaps_rollup", text, sizeof text);
  const char *line = strstr(text, "AnonHugePages:");
  return line != NULL ? strtoul(line + strlen("AnonHugePages:"), NULL, 10) * KIB : 0;
}

/* Tries for some, since the kernel may offer them and yet have none to give. */
static void require_huge_pages(void) {
  char *trial = mmap(NULL, 32 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(trial, 32 * MIB, MADV_HUGEPAGE);
  memset(trial, 1, 32 * MIB);
  bool given = getpagesize() == 4 * KIB && in_huge_pages() >= 28 * MIB;
  munmap(trial, 32 * MIB);
  if (!given) {
    skip_because("this kernel gives no transparent huge pages");
  }
}

GC_TEST(small_objects_get_huge_pages_and_the_heap_keeps_few_mappings, FULL | GENERATIONAL) {
  require_huge_pages();
  void *small = make_ballast(2 * MIB);
  assert_int_equal(in_huge_pages(), 0);
  size_t mappings = process_mappings();
  GC_disable();
  void *ballast = make_ballast(64 * MIB);
  assert_true(in_huge_pages() >= 32 * MIB);
  assert_in_range(process_mappings(), 0, mappings + 8);
  GC_reachable_here(small);
  GC_reachable_here(ballast);
}

GC_TEST(sparse_large_objects_are_not_swollen_by_dense_neighbours, PLAIN) {
  enum { BUFFERS = 300 };
  static char *buffers[BUFFERS];
  require_huge_pages();
  void *ballast = make_ballast(16 * MIB);
  for (size_t size = 256 * KIB; size <= 4 * MIB; size *= 4) {
    size_t before = resident();
    for (size_t i = 0; i < BUFFERS; i++) {
      buffers[i] = i % 2 ? GC_malloc(size) : GC_malloc_atomic(size);
      buffers[i][size / 2] = 1;
      make_ballast(8 * KIB);
    }
    assert_in_range(resident(), 0, before + BUFFERS * size / 32 + 12 * MIB);
  }
  GC_reachable_here(ballast);
}

static void **volatile head, **volatile tail;

static NOINLINE void pass_through_the_queue(size_t count) {
  for (size_t i = 0; i < count; i++) {
    void **node = GC_malloc(16);
    if (tail != NULL) {
      *tail = node;
    }
    head = head != NULL && i >= 100 ? *head : head != NULL ? head : node;
    tail = node;
  }
}

/* Each dead node points to the next, so one stale word would keep them all. */
GC_TEST(the_collector_leaves_no_word_behind_that_keeps_a_queue, PLAIN | GENERATIONAL) {
  pass_through_the_queue(1);
  scrub_stack();
  pass_through_the_queue(3000000);
  assert_in_range(GC_get_heap_size(), 0, 24 * MIB);
}

GC_TEST(pages_that_a_sandbox_only_pretends_to_purge_are_cleared_by_hand, PLAIN) {
  filter_call(SYS_madvise, SECCOMP_RET_ERRNO | 0);
  GC_free(memset(GC_malloc(8 * MIB), 1, 8 * MIB));
  GC_gcollect_and_unmap();
  const char *again = GC_malloc(8 * MIB);
  assert_true(again[0] == 0 && memcmp(again, again + 1, 8 * MIB - 1) == 0);
}
