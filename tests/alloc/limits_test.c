/* Under a control group's limit, ulimit and mlockall. The group is the test's own: Croft's reads of
   its files are answered here, with this process's resident memory as the usage. */
#include "clock.h"

#include "os/quota.h"

static struct {
  const char *membership, *limit_file, *usage_file;
  size_t limit;
  size_t others; /* bytes that the group's other processes use */
} group;

static size_t returning_calls;
static bool purges_locked_pages = true; /* as Linux does from 5.18 */

long __real_syscall(long number, long a, long b, long c, long d);

static long file_with(const char *text) {
  int file = memfd_create("group", 0);
  REQUIRE(write(file, text, strlen(text)) == (ssize_t)strlen(text) &&
          lseek(file, 0, SEEK_SET) == 0);
  return file;
}

/* The usage is made up afresh whenever its file is read. */
static bool is_usage(int file) {
  char first = 0;
  return __real_syscall(SYS_pread64, file, (long)&first, 1, 0) == 1 && first == '?';
}

WRAP(long, syscall, long number, long a, long b, long c, long d) {
  char *path = (char *)b;
  if (number == SYS_pread64 && is_usage((int)a)) {
    return snprintf((char *)b, (size_t)c, "%zu\n", resident() + group.others);
  }
  if (number != SYS_openat || strstr(path, "cgroup") == NULL) {
    return __real_syscall(number, a, b, c, d);
  }
  char limit[32];
  snprintf(limit, sizeof limit, "%zu\n", group.limit);
  return group.limit == 0                         ? -1
         : strcmp(path, "/proc/self/cgroup") == 0 ? file_with(group.membership)
         : strstr(path, group.limit_file) != NULL ? file_with(limit)
         : strstr(path, group.usage_file) != NULL ? file_with("?")
                                                  : -1;
}

WRAP(int, madvise, void *address, size_t size, int advice) {
  returning_calls++;
  enum { DONTNEED_LOCKED = 24 };
  return advice == DONTNEED_LOCKED && !purges_locked_pages ? -1
                                                           : __real_madvise(address, size, advice);
}

WRAP(int, munmap, void *address, size_t size) {
  returning_calls++;
  return __real_munmap(address, size);
}

static void join_v1(size_t limit) {
  group = (__typeof__(group)){"3:memory:/app\n", "/memory/app/memory.limit_in_bytes",
                              "/memory/app/memory.usage_in_bytes", limit};
  quota_open("/proc/self/cgroup", "/sys/fs/cgroup");
}

static void join_v2(size_t limit) {
  group = (__typeof__(group)){"0::/app\n", "/app/memory.max", "/app/memory.current", limit};
  quota_open("/proc/self/cgroup", "/sys/fs/cgroup");
}

static size_t kept_after_bursts(void) {
  build_chain(64 * MIB, 1024);
  for (int i = 0; i < 3; i++) {
    free_chain(build_chain(24 * MIB, 2048));
  }
  return stats().idle + stats().cached;
}

ISOLATED_TEST(far_from_a_limit_bursts_are_kept) {
  join_v2(4 * GIB);
  REQUIRE(kept_after_bursts() >= 20 * MIB);
}

ISOLATED_TEST(near_a_v1_limit_they_are_not) {
  join_v1(96 * MIB);
  REQUIRE_AT_MOST(kept_after_bursts(), 3 * MIB);
}

ISOLATED_TEST(nor_near_a_v2_limit) {
  join_v2(96 * MIB);
  REQUIRE_AT_MOST(kept_after_bursts(), 3 * MIB);
}

ISOLATED_TEST(free_memory_makes_way_for_a_block_that_needs_the_room) {
  join_v2(256 * MIB);
  free_chain(build_chain(64 * MIB, 4096));
  free_chain(build_chain(12 * MIB, 4096));
  filled(250 * MIB);
  REQUIRE_AT_MOST(resident(), group.limit);
}

ISOLATED_TEST(a_neighbour_that_takes_the_room_is_noticed) {
  join_v2(4 * GIB);
  REQUIRE(croft_set_option("retain", "1G") && kept_after_bursts() >= 20 * MIB);
  group.others = group.limit - resident();
  for (int request = 0; request < 2; request++) {
    now += SECOND;
    croft_free(filled(MIB));
  }
  REQUIRE_AT_MOST(stats().idle, 3 * MIB);
}

static void require_few_faults_in_churn(void) {
  enum { REPLACEMENTS = 20000 };
  void *buffers[200] = {0};
  uint64_t seed = 1;
  size_t before = faults();
  for (size_t i = 0; i < REPLACEMENTS; i++) {
    void **place = &buffers[random_below(&seed, COUNT_OF(buffers))];
    croft_free(*place);
    *place = filled(16 + random_below(&seed, 100000));
  }
  REQUIRE_AT_MOST(faults() - before, REPLACEMENTS / 2);
}

ISOLATED_TEST(a_steady_heap_is_no_slower_in_a_group_that_is_nearly_full) {
  join_v2(4 * GIB);
  group.others = group.limit - resident() - 16 * MIB;
  require_few_faults_in_churn();
}

ISOLATED_TEST(nor_with_little_retained) {
  REQUIRE(croft_set_option("retain", "128K"));
  require_few_faults_in_churn();
}

static void map_after_a_peak(int resource, const char *field, size_t size) {
  size_t limit = process_status(field) * KIB + 160 * MIB;
  REQUIRE(setrlimit(resource, &(struct rlimit){limit, limit}) == 0);
  void *chain = build_chain(112 * MIB, size);
  void *survivor = filled(size);
  free_chain(chain);
  void *own = mmap(NULL, 112 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(own != MAP_FAILED && all_bytes_are(survivor, size, 0x5a));
  munmap(own, 112 * MIB);
  free_chain(build_chain(112 * MIB, size));
  croft_verify();
}

ISOLATED_TEST(under_ulimit_v_address_space_goes_back_from_below_a_survivor) {
  map_after_a_peak(RLIMIT_AS, "VmSize:", 500);
}

ISOLATED_TEST(under_ulimit_d_it_does_too) {
  map_after_a_peak(RLIMIT_DATA, "VmData:", 70000);
}

/* The second call fails unless the process may lock as much as the test needs. */
static void lock_all_memory(void) {
  size_t size = 256 * MIB;
  void *trial = MAP_FAILED;
  if (mlockall(MCL_CURRENT | MCL_FUTURE) == 0) {
    trial = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  }
  if (trial == MAP_FAILED) {
    _exit(SKIPPED);
  }
  munmap(trial, size);
}

static void free_locked_memory(void) {
  enum { BLOCKS = 1200, SIZE = 80000 };
  void **blocks = scratch(BLOCKS);
  lock_all_memory();
  croft_free(filled(100));
  size_t before = resident();
  for (size_t i = 0; i < BLOCKS; i++) {
    blocks[i] = filled(SIZE);
  }
  returning_calls = 0;
  for (size_t i = 0; i < BLOCKS; i++) {
    croft_free(blocks[i * 7 % BLOCKS]);
  }
  croft_trim(0);
  REQUIRE_AT_MOST(returning_calls, 3 * BLOCKS);
  REQUIRE_AT_MOST(resident(), before + 8 * MIB);
  for (size_t i = 0; i < BLOCKS / 4; i++) {
    REQUIRE(all_bytes_are(croft_calloc(1, SIZE), SIZE, 0));
  }
}

ISOLATED_TEST(locked_memory_goes_back_in_few_calls_and_returns_as_zeros) {
  free_locked_memory();
}

ISOLATED_TEST(it_does_on_a_kernel_that_cannot_purge_it_too) {
  purges_locked_pages = false;
  free_locked_memory();
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(far_from_a_limit_bursts_are_kept),
      cmocka_unit_test(near_a_v1_limit_they_are_not),
      cmocka_unit_test(nor_near_a_v2_limit),
      cmocka_unit_test(free_memory_makes_way_for_a_block_that_needs_the_room),
      cmocka_unit_test(a_neighbour_that_takes_the_room_is_noticed),
      cmocka_unit_test(a_steady_heap_is_no_slower_in_a_group_that_is_nearly_full),
      cmocka_unit_test(nor_with_little_retained),
      cmocka_unit_test(under_ulimit_v_address_space_goes_back_from_below_a_survivor),
      cmocka_unit_test(under_ulimit_d_it_does_too),
      cmocka_unit_test(locked_memory_goes_back_in_few_calls_and_returns_as_zeros),
      cmocka_unit_test(it_does_on_a_kernel_that_cannot_purge_it_too),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
