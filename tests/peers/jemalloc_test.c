/* jemalloc's calls. */
#include "common.h"

#include <errno.h>
#include <jemalloc/jemalloc.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#define READER(name, type)                                                                         \
  __attribute__((format(printf, 1, 2))) static type name(const char *format, ...) {                \
    char key[100];                                                                                 \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    vsnprintf(key, sizeof key, format, arguments);                                                 \
    va_end(arguments);                                                                             \
    type value = 0;                                                                                \
    assert_int_equal(mallctl(key, &value, &(size_t){sizeof value}, NULL, 0), 0);                   \
    return value;                                                                                  \
  }
READER(read_size, size_t)
READER(read_unsigned, unsigned)
READER(read_bool, bool)

static void refresh(void) {
  assert_int_equal(mallctl("thread.tcache.flush", NULL, NULL, NULL, 0), 0);
  assert_int_equal(mallctl("epoch", NULL, NULL, &(uint64_t){1}, sizeof(uint64_t)), 0);
}

static int act_on_arena(unsigned arena, const char *action) {
  char key[100];
  snprintf(key, sizeof key, "arena.%u.%s", arena, action);
  return mallctl(key, NULL, NULL, NULL, 0);
}

TEST(nallocx_foretells_the_size_of_every_aligned_and_zeroed_block) {
  for (int log = 0; log <= 21; log++) {
    for (size_t size = 1; size < 3 * MIB; size += size / 3 + 1) {
      int flags = MALLOCX_LG_ALIGN(log);
      size_t promised = nallocx(size, flags);
      assert_true(promised >= size);
      sdallocx(memset(mallocx(size, flags), 0xff, promised), size, flags);
      unsigned char *block = mallocx(size, flags | MALLOCX_ZERO);
      assert_int_equal((uintptr_t)block % ((size_t)1 << log), 0);
      assert_int_equal(sallocx(block, 0), promised);
      assert_filled(block, 0, promised, 0);
      dallocx(block, MALLOCX_TCACHE_NONE);
    }
  }
}

TEST(nallocx_foretells_mallocs_sizes_too_and_the_families_mix) {
  for (size_t size = 1; size < 3 * MIB; size += size / 7 + 1) {
    void *block = malloc(size);
    assert_int_equal(malloc_usable_size(block), nallocx(size, 0));
    sdallocx(block, size, 0);
    free(mallocx(size, 0));
  }
}

TEST(rallocx_keeps_contents_and_alignment_and_zeroes_what_it_adds) {
  for (int log = 0; log <= 13; log++) {
    int flags = MALLOCX_LG_ALIGN(log) | MALLOCX_ZERO;
    unsigned char *block = mallocx(1, flags);
    for (size_t size = 10; size < 3 * MIB; size *= 3) {
      size_t before = sallocx(block, 0);
      memset(block, 0x5a, before);
      free(memset(malloc(size), 0xff, size));
      block = rallocx(block, size, flags);
      assert_int_equal((uintptr_t)block % ((size_t)1 << log), 0);
      assert_filled(block, 0, before, 0x5a);
      assert_filled(block, before, sallocx(block, 0), 0);
    }
    block = rallocx(block, 5, flags);
    assert_filled(block, 0, 5, 0x5a);
    free(block);
  }
}

TEST(xallocx_returns_the_size_that_the_block_then_has) {
  for (size_t size = 1; size < 3 * MIB; size *= 5) {
    void *block = mallocx(size, 0);
    size_t usable = sallocx(block, 0);
    assert_int_equal(xallocx(block, usable, 0, 0), usable);
    size_t grown = xallocx(block, usable + 1, usable, 0);
    assert_true(grown >= usable);
    assert_int_equal(grown, sallocx(block, 0));
    free(block);
  }
}

TEST(an_aligned_buffer_that_grows_in_small_steps_moves_a_linear_total) {
  size_t moved = 0;
  char *buffer = mallocx(4096, MALLOCX_ALIGN(64));
  for (size_t size = 8192; size <= 4 * MIB; size += 4096) {
    char *grown = rallocx(buffer, size, MALLOCX_ALIGN(64));
    moved += grown != buffer ? size : 0;
    buffer = grown;
  }
  assert_true(moved < 80 * MIB);
  assert_int_equal(sallocx(buffer = rallocx(buffer, 3000, 0), 0), nallocx(3000, 0));
  free(buffer);
}

TEST(xallocx_shrinks_a_large_block_and_grows_it_back_where_it_is) {
  unsigned char *block = memset(mallocx(2 * MIB, 0), 1, 2 * MIB);
  assert_int_equal(xallocx(block, MIB, 0, 0), MIB);
  assert_int_equal(xallocx(block, MIB + 1, MIB - 1, MALLOCX_ZERO), 2 * MIB);
  assert_filled(block, 0, MIB, 1);
  assert_filled(block, MIB, 2 * MIB, 0);
  free(block);
}

static long peak_kib(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

TEST(large_zeroed_blocks_are_not_touched) {
  long before = peak_kib();
  int flags = MALLOCX_ALIGN(64) | MALLOCX_ZERO;
  free(mallocx(200 * MIB, flags));
  free(rallocx(mallocx(100, flags), 200 * MIB, flags));
  assert_true(peak_kib() - before < 16 << 10);
}

TEST(a_threads_arena_serves_calls_that_name_none) {
  unsigned arena = read_unsigned("arenas.create"), before = 0, found = 0;
  assert_int_equal(mallctl("thread.arena", &before, &(size_t){4}, &arena, 4), 0);
  void *block = mallocx(100, MALLOCX_TCACHE_NONE);
  assert_int_equal(mallctl("thread.arena", NULL, NULL, &before, 4), 0);
  assert_int_equal(mallctl("arenas.lookup", &found, &(size_t){4}, &block, sizeof block), 0);
  assert_int_equal(found, arena);
  dallocx(block, MALLOCX_TCACHE_NONE);
}

TEST(the_large_sizes_rise_from_the_last_bin_to_the_most_that_can_be_asked_for) {
  size_t size = read_size("arenas.bin.%u.size", read_unsigned("arenas.nbins") - 1);
  for (unsigned i = 0; i < read_unsigned("arenas.nlextents"); i++) {
    size_t next = read_size("arenas.lextent.%u.size", i);
    assert_true(next > size);
    assert_int_equal(nallocx(next, 0), next);
    size = next;
  }
  assert_null(mallocx(size + 1, 0));
}

TEST(an_impossible_size_fails_and_leaves_the_block_whole) {
  volatile size_t impossible = SIZE_MAX - 5;
  char *block = mallocx(4, 0);
  memcpy(block, "abc", 4);
  assert_int_equal(nallocx(impossible, 0), 0);
  assert_int_equal(nallocx(1, MALLOCX_LG_ALIGN(63)), 0);
  assert_null(mallocx(impossible, MALLOCX_ZERO));
  assert_null(rallocx(block, impossible, 0));
  assert_string_equal(block, "abc");
  free(block);
}

TEST(the_figures_follow_the_heap_from_one_epoch_to_the_next) {
  static void *blocks[32 * 1024];
  refresh();
  size_t before = read_size("stats.allocated");
  for (size_t i = 0; i < 32 * 1024; i++) {
    blocks[i] = memset(malloc(1024), 1, 1024);
  }
  assert_int_equal(read_size("stats.allocated"), before);
  refresh();
  size_t allocated = read_size("stats.allocated"), active = read_size("stats.active");
  size_t resident = read_size("stats.resident");
  assert_in_range(allocated - before, 32 * MIB - 4096, 33 * MIB);
  assert_in_range(active, allocated, allocated + 2 * MIB);
  assert_true(resident >= active);
  assert_int_equal(read_size("stats.arenas.4096.pactive") * read_size("arenas.page"), active);
  assert_int_equal(read_size("stats.arenas.4096.small.allocated") +
                       read_size("stats.arenas.4096.large.allocated"),
                   allocated);
  for (size_t i = 0; i < 32 * 1024; i++) {
    free(blocks[i]);
  }
  assert_int_equal(act_on_arena(read_unsigned("arenas.narenas"), "purge"), 0);
  refresh();
  assert_true(read_size("stats.allocated") < before + MIB);
  assert_true(read_size("stats.resident") < resident - 28 * MIB);
}

/* The sum that Redis reports as allocator_frag_bytes since 7.4. */
static size_t free_bytes_in_slabs(void) {
  size_t bytes = 0;
  refresh();
  for (unsigned bin = 0; bin < read_unsigned("arenas.nbins"); bin++) {
    size_t room = read_size("stats.arenas.4096.bins.%u.curslabs", bin) *
                  read_unsigned("arenas.bin.%u.nregs", bin);
    size_t blocks = read_size("stats.arenas.4096.bins.%u.curregs", bin);
    assert_true(blocks <= room);
    bytes += (room - blocks) * read_size("arenas.bin.%u.size", bin);
  }
  return bytes;
}

TEST(the_bins_show_the_holes_between_small_blocks) {
  static void *blocks[64 * 1024];
  for (size_t i = 0; i < 64 * 1024; i++) {
    blocks[i] = malloc(128);
  }
  size_t before = free_bytes_in_slabs();
  for (size_t i = 0; i < 64 * 1024; i += 2) {
    free(blocks[i]);
  }
  assert_in_range(free_bytes_in_slabs() - before, 4 * MIB - 65536, 4 * MIB + 65536);
  for (size_t i = 1; i < 64 * 1024; i += 2) {
    free(blocks[i]);
  }
  assert_true(free_bytes_in_slabs() < before + MIB);
}

TEST(a_created_arena_counts_its_own_blocks_until_it_is_reset) {
  unsigned arena = read_unsigned("arenas.create");
  int flags = MALLOCX_ARENA(arena) | MALLOCX_TCACHE_NONE;
  for (int i = 0; i < 1000; i++) {
    assert_non_null(rallocx(mallocx(16, flags), 1024, flags));
  }
  refresh();
  assert_int_equal(read_size("stats.arenas.%u.small.allocated", arena), 1000 * 1024);
  assert_int_equal(act_on_arena(arena, "reset"), 0);
  refresh();
  assert_int_equal(read_size("stats.arenas.%u.small.allocated", arena), 0);
  assert_int_equal(act_on_arena(arena, "destroy"), 0);
  assert_int_equal(act_on_arena(0, "destroy"), EFAULT);
}

TEST(an_explicit_thread_cache_can_be_used_and_destroyed) {
  unsigned cache = read_unsigned("tcache.create");
  dallocx(memset(mallocx(100, MALLOCX_TCACHE(cache)), 1, 100), MALLOCX_TCACHE(cache));
  assert_int_equal(mallctl("tcache.destroy", NULL, NULL, &cache, sizeof cache), 0);
}

TEST(a_mib_can_be_given_another_arena) {
  size_t mib[8], length = 8, pages = 0;
  assert_int_equal(mallctlnametomib("stats.arenas.0.pactive", mib, &length), 0);
  assert_int_equal(length, 4);
  mib[2] = MALLCTL_ARENAS_ALL;
  assert_int_equal(mallctlbymib(mib, length, &pages, &(size_t){sizeof pages}, NULL, 0), 0);
  assert_int_equal(pages, read_size("stats.arenas.4096.pactive"));
  assert_int_equal(mallctlbymib(mib, 3, &pages, &(size_t){sizeof pages}, NULL, 0), ENOENT);
  mib[2] = 4000;
  assert_int_equal(mallctlbymib(mib, length, &pages, &(size_t){sizeof pages}, NULL, 0), ENOENT);
}

TEST(wrong_names_and_sizes_get_their_own_errors) {
  static const char *const unknown[] = {"",
                                        "nonsense",
                                        "stats",
                                        "stats.allocate",
                                        "stats.allocatedx",
                                        "arena..purge",
                                        "arena.x.purge",
                                        "arena.#.purge",
                                        "arena.4000.purge",
                                        "arena.99999999999999999999999.purge"};
  for (size_t i = 0; i < sizeof unknown / sizeof *unknown; i++) {
    assert_int_equal(mallctl(unknown[i], NULL, NULL, NULL, 0), ENOENT);
  }
  size_t value = 0;
  assert_int_equal(mallctlnametomib("stats.nonsense", &value, &(size_t){2}), ENOENT);
  assert_int_equal(mallctl("stats.allocated", NULL, NULL, &value, sizeof value), EPERM);
  assert_int_equal(mallctl("epoch", NULL, NULL, &value, 1), EINVAL);
  unsigned char bytes[8] = {0};
  assert_int_equal(mallctl("arenas.page", bytes, &(size_t){1}, NULL, 0), EINVAL);
  assert_filled(bytes, 1, 8, 0);
}

TEST(the_background_thread_can_be_switched) {
  for (int wanted = 1; wanted >= 0; wanted--) {
    assert_int_equal(mallctl("background_thread", NULL, NULL, &(bool){wanted}, sizeof(bool)), 0);
    assert_int_equal(read_bool("background_thread"), wanted);
  }
}

static void append(void *text, const char *piece) {
  strncat(text, piece, MIB - strlen(text) - 1);
}

TEST(the_printed_statistics_have_the_figure_that_mallctl_gives) {
  static char text[MIB], expected[100];
  malloc_stats_print(append, text, "gmdablxe");
  snprintf(expected, sizeof expected, "Allocated: %zu, active:", read_size("stats.allocated"));
  assert_non_null(strstr(text, expected));
  text[0] = '\0';
  malloc_stats_print(append, text, "Jgmdablxe");
  snprintf(expected, sizeof expected, "\"stats\":{\"allocated\":%zu,",
           read_size("stats.allocated"));
  assert_non_null(strstr(text, expected));
}

static size_t logged;

static void count_text(void *context, const char *text) {
  (void)context;
  logged += strlen(text);
}

const char *malloc_conf = "narenas:2";

TEST(without_a_writer_the_statistics_go_to_malloc_message) {
  malloc_message = count_text;
  malloc_stats_print(NULL, NULL, "gmdablxe");
  assert_true(logged > 100);
}

TEST(the_version_names_croft) {
  assert_non_null(strstr((const char *)read_size("version"), "croft"));
}

/* folly reads through this pointer to learn whether malloc is jemalloc's. */
TEST(counters_that_croft_does_not_keep_are_absent) {
  assert_int_equal(mallctl("thread.allocatedp", NULL, NULL, NULL, 0), ENOENT);
}

int main(int argc, char **argv) {
  const struct CMUnitTest common[] = {
      cmocka_unit_test(nallocx_foretells_the_size_of_every_aligned_and_zeroed_block),
      cmocka_unit_test(nallocx_foretells_mallocs_sizes_too_and_the_families_mix),
      cmocka_unit_test(rallocx_keeps_contents_and_alignment_and_zeroes_what_it_adds),
      cmocka_unit_test(xallocx_returns_the_size_that_the_block_then_has),
      cmocka_unit_test(an_aligned_buffer_that_grows_in_small_steps_moves_a_linear_total),
      cmocka_unit_test(xallocx_shrinks_a_large_block_and_grows_it_back_where_it_is),
      cmocka_unit_test(large_zeroed_blocks_are_not_touched),
      cmocka_unit_test(a_threads_arena_serves_calls_that_name_none),
      cmocka_unit_test(the_large_sizes_rise_from_the_last_bin_to_the_most_that_can_be_asked_for),
      cmocka_unit_test(without_a_writer_the_statistics_go_to_malloc_message),
      cmocka_unit_test(an_impossible_size_fails_and_leaves_the_block_whole),
      cmocka_unit_test(the_figures_follow_the_heap_from_one_epoch_to_the_next),
      cmocka_unit_test(the_bins_show_the_holes_between_small_blocks),
      cmocka_unit_test(a_created_arena_counts_its_own_blocks_until_it_is_reset),
      cmocka_unit_test(an_explicit_thread_cache_can_be_used_and_destroyed),
      cmocka_unit_test(a_mib_can_be_given_another_arena),
      cmocka_unit_test(wrong_names_and_sizes_get_their_own_errors),
      cmocka_unit_test(the_background_thread_can_be_switched),
      cmocka_unit_test(the_printed_statistics_have_the_figure_that_mallctl_gives),
  };
  const struct CMUnitTest croft_only[] = {
      cmocka_unit_test(the_version_names_croft),
      cmocka_unit_test(counters_that_croft_does_not_keep_are_absent),
  };
  int failures = cmocka_run_group_tests(common, NULL, NULL);
  return failures +
         (runs_on(argc, argv, "croft") ? cmocka_run_group_tests(croft_only, NULL, NULL) : 0);
}
