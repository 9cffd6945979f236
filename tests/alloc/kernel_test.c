/* The allocator on kernels that refuse calls, or that differ from this one. The linker sends
   every system call that Croft makes through the wrappers here. */
#include "model.h"
#include "wrap.h"

#include <sys/auxv.h>

typedef enum Call { MMAP, MUNMAP, MREMAP, MPROTECT, MADVISE, OTHER, CALLS } Call;

static struct {
  unsigned one_in[CALLS]; /* how often each call fails, or zero for never */
  size_t only_call;       /* or the number of the one call that fails */
  size_t calls;
  size_t failures[CALLS];
  int page_size;
  uintptr_t ceiling;
  bool ignores_hints;
  bool ignores_new_advice;
  size_t huge_requests;
  bool has_started;
} kernel;

static Model model;

static bool fails(Call call, const void *address) {
  REQUIRE(kernel.page_size == 0 || (uintptr_t)address % (size_t)kernel.page_size == 0);
  uint64_t number = __atomic_add_fetch(&kernel.calls, 1, __ATOMIC_RELAXED);
  bool failing = number == kernel.only_call ||
                 (kernel.one_in[call] != 0 && random_below(&number, kernel.one_in[call]) == 0);
  if (failing) {
    __atomic_add_fetch(&kernel.failures[call], 1, __ATOMIC_RELAXED);
    errno = ENOMEM;
  }
  return failing;
}

WRAP(int, munmap, void *address, size_t size) {
  return fails(MUNMAP, address) ? -1 : __real_munmap(address, size);
}

WRAP(void *, mmap, void *hint, size_t size, int protection, int flags, int file, off_t offset) {
  if (fails(MMAP, hint)) {
    return MAP_FAILED;
  }
  if (kernel.page_size != 0 && hint == NULL) {
    /* Finds a place that is aligned to the pretended page. */
    size_t page = (size_t)kernel.page_size;
    char *place = __real_mmap(NULL, size + 2 * page, PROT_NONE, flags, -1, 0);
    __real_munmap(place, size + 2 * page);
    hint = place + -(uintptr_t)place % page;
  }
  return __real_mmap(kernel.ignores_hints ? NULL : hint, size, protection, flags, file, offset);
}

WRAP(void *, mremap, void *address, size_t size, size_t new_size, int flags) {
  if (fails(MREMAP, address)) {
    return MAP_FAILED;
  }
  /* A move would lose the pretended alignment. */
  return __real_mremap(address, size, new_size, kernel.page_size != 0 ? 0 : flags);
}

WRAP(int, mprotect, void *address, size_t size, int protection) {
  return fails(MPROTECT, address) ? -1 : __real_mprotect(address, size, protection);
}

WRAP(int, madvise, void *address, size_t size, int advice) {
  REQUIRE(kernel.page_size == 0 || size % (size_t)kernel.page_size == 0);
  __atomic_add_fetch(&kernel.huge_requests, advice == MADV_HUGEPAGE, __ATOMIC_RELAXED);
  if (kernel.ignores_new_advice && advice > MADV_NOHUGEPAGE) {
    return 0;
  }
  return fails(MADVISE, address) ? -1 : __real_madvise(address, size, advice);
}

WRAP(long, syscall, long number, long a, long b, long c, long d) {
  /* The settings are read before main. After that, a sandbox may kill whoever opens a file. */
  bool is_on_file =
      number == SYS_openat || number == SYS_read || number == SYS_pread64 || number == SYS_close;
  if (is_on_file && !kernel.has_started) {
    return __real_syscall(number, a, b, c, d);
  }
  REQUIRE(number != SYS_openat);
  bool is_wake = number == SYS_futex && b % 128 == 1; /* which the kernel never refuses */
  return !is_wake && fails(OTHER, NULL) ? -1 : __real_syscall(number, a, b, c, d);
}

WRAP(int, getpagesize, void) {
  return kernel.page_size != 0 ? kernel.page_size : __real_getpagesize();
}

WRAP(unsigned long, getauxval, unsigned long type) {
  return type == AT_RANDOM && kernel.ceiling != 0 ? kernel.ceiling : __real_getauxval(type);
}

static void run(size_t steps, bool threaded) {
  model.steps = steps;
  model.steps_between_checks = 2000;
  model.heap = croft_heap_create();
  pthread_t other = threaded ? start_thread(model_run, &model) : pthread_self();
  model_run(&model);
  if (threaded) {
    pthread_join(other, NULL);
  }
  memset(kernel.one_in, 0, sizeof kernel.one_in);
  kernel.only_call = 0;
  croft_free(filled(100));
  croft_free(filled(40 * MIB));
  model_finish(&model, 0);
}

/* Makes every kind of call at least once. */
static void use_mappings(void) {
  for (int i = 0; i < 12; i++) {
    char *block = croft_aligned_alloc(4 * MIB, 33 * MIB);
    char *larger = block != NULL ? croft_realloc(memset(block, 7, 100), 50 * MIB) : NULL;
    REQUIRE(larger == NULL || all_bytes_are(larger, 100, 7));
    croft_free(larger != NULL ? larger : block);
  }
}

static Call failing_call;
static unsigned failure_rate;

static void run_with_a_failing_call(void) {
  kernel.one_in[failing_call] = failure_rate;
  model.may_fail = failing_call == MMAP || failing_call == MPROTECT;
  use_mappings();
  run(12000, true);
  REQUIRE(kernel.failures[failing_call] != 0 || failure_rate != 1);
}

TEST(any_call_may_fail_sometimes_or_always) {
  for (failing_call = 0; failing_call < CALLS; failing_call++) {
    for (failure_rate = 1; failure_rate <= 3; failure_rate += 2) {
      Ending ending = run_in_child(run_with_a_failing_call);
      if (ending.status != 0) {
        fail_msg("call %d, one in %u: %#x %s", failing_call, failure_rate, ending.status,
                 ending.errors);
      }
    }
  }
}

static void run_briefly(void) {
  model.may_fail = true;
  run(300, false);
}

TEST(each_call_of_the_start_up_may_be_the_one_that_fails) {
  for (kernel.only_call = 1; kernel.only_call <= 20; kernel.only_call++) {
    Ending ending = run_in_child(run_briefly);
    if (ending.status != 0) {
      fail_msg("call %zu: %#x %s", kernel.only_call, ending.status, ending.errors);
    }
  }
  kernel.only_call = 0;
}

ISOLATED_TEST(a_tiny_process_makes_a_handful_of_calls_and_asks_for_no_huge_page) {
  skip_if_emulated();
  for (size_t size = 1; size < 20000; size *= 2) {
    croft_free(filled(size));
  }
  REQUIRE_AT_MOST(kernel.calls, 9);
  REQUIRE(kernel.huge_requests == 0);
}

ISOLATED_TEST(a_heap_that_grows_earns_huge_pages) {
  for (int i = 0; i < 8000; i++) {
    filled(1000);
  }
  REQUIRE((kernel.huge_requests != 0) == (getpagesize() == 4096));
}

ISOLATED_TEST(huge_pages_can_be_turned_off) {
  REQUIRE(croft_set_option("huge", "off"));
  for (int i = 0; i < 8000; i++) {
    filled(1000);
  }
  filled(33 * MIB);
  REQUIRE(kernel.huge_requests == 0);
}

ISOLATED_TEST(pages_of_16_kib_work) {
  kernel.page_size = getpagesize() < 16384 ? 16384 : 0;
  run(30000, false);
}

ISOLATED_TEST(pages_of_64_kib_work) {
  kernel.page_size = 65536;
  run(30000, false);
}

ISOLATED_TEST(a_39_bit_address_space_works) {
  skip_if_emulated();
  kernel.ceiling = ((uintptr_t)1 << 39) - 4096;
  void *block = filled(100);
  REQUIRE((uintptr_t)block < kernel.ceiling);
  croft_free(block);
  run(20000, true);
}

ISOLATED_TEST(a_kernel_that_ignores_hints_works) {
  kernel.ignores_hints = true;
  run(20000, true);
}

ISOLATED_TEST(calloc_gives_zeros_where_locked_pages_are_silently_not_purged) {
  kernel.ignores_new_advice = true;
  char *block = filled(MIB);
  filled(MIB);
  REQUIRE(mlock(block + MIB / 2, 1) == 0);
  croft_free(block);
  croft_trim(0);
  for (int i = 0; i < 4; i++) {
    REQUIRE(all_bytes_are(croft_calloc(1, MIB), MIB, 0));
  }
}

ISOLATED_TEST(blocks_in_a_second_range_work) {
  croft_free(filled(100));
  kernel.ignores_hints = true;
  run(40000, true);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(any_call_may_fail_sometimes_or_always),
      cmocka_unit_test(each_call_of_the_start_up_may_be_the_one_that_fails),
      cmocka_unit_test(a_tiny_process_makes_a_handful_of_calls_and_asks_for_no_huge_page),
      cmocka_unit_test(a_heap_that_grows_earns_huge_pages),
      cmocka_unit_test(huge_pages_can_be_turned_off),
      cmocka_unit_test(pages_of_16_kib_work),
      cmocka_unit_test(pages_of_64_kib_work),
      cmocka_unit_test(a_39_bit_address_space_works),
      cmocka_unit_test(a_kernel_that_ignores_hints_works),
      cmocka_unit_test(calloc_gives_zeros_where_locked_pages_are_silently_not_purged),
      cmocka_unit_test(blocks_in_a_second_range_work),
  };
  kernel.has_started = true;
  return cmocka_run_group_tests(tests, NULL, NULL);
}
