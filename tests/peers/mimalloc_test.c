/* mimalloc's calls. */
#include "common.h"

#include <errno.h>
#include <malloc.h>
#include <mimalloc.h>
#include <stdio.h>
#include <unistd.h>

TEST(its_blocks_and_mallocs_are_the_same_thing) {
  for (size_t size = 1; size < 3 * MIB; size *= 7) {
    void *block = memset(mi_malloc(size), 1, size);
    assert_int_equal(malloc_usable_size(block), mi_usable_size(block));
    assert_ptr_equal(mi_expand(block, mi_usable_size(block)), block);
    block = mi_reallocn(reallocarray(block, 2, size), 3, size);
    assert_filled(block, 0, size, 1);
    free(block);
    mi_free_size(malloc(size), size);
    block = mi_realloc_aligned(mi_malloc_aligned(size, 512), 5 * size, 512);
    assert_int_equal((uintptr_t)block % 512, 0);
    free(block);
  }
  char *texts[] = {mi_strdup("/"), mi_strndup("/usr", 1), mi_realpath("/.", NULL), strdup("/")};
  for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
    assert_string_equal(texts[i], "/");
    mi_free(texts[i]);
  }
}

/* mimalloc promises this, and its version 2.0 fails to keep it. */
TEST(a_zeroed_block_stays_zeroed_as_it_grows) {
  unsigned char *block = mi_zalloc(16);
  for (size_t before = 16, size = 32; size < MIB; before = size, size += size / 48 * 16 + 16) {
    memset(block, 7, before);
    block = mi_rezalloc(block, size);
    assert_filled(block, 0, before, 7);
    assert_filled(block, before, size, 0);
  }
  mi_free(block);
}

TEST(a_zeroed_block_can_be_small_and_far_aligned) {
  for (size_t alignment = 1; alignment <= MIB; alignment *= 2) {
    char *block = mi_zalloc_aligned(8, alignment);
    assert_int_equal((uintptr_t)block % alignment, 0);
    assert_filled(block, 0, 8, 0);
    mi_free(block);
  }
}

TEST(a_block_can_be_aligned_at_an_offset) {
  for (size_t alignment = 16; alignment <= 16384; alignment *= 4) {
    for (size_t offset = 8; offset < 100; offset += 24) {
      char *block = mi_zalloc_aligned_at(200, alignment, offset);
      assert_int_equal(((uintptr_t)block + offset) % alignment, 0);
      assert_true(malloc_usable_size(block) >= 200);
      assert_filled(block, 0, 200, 0);
      memset(block, 3, mi_usable_size(block));
      block = mi_realloc_aligned_at(block, 50000, alignment, offset);
      assert_int_equal(((uintptr_t)block + offset) % alignment, 0);
      block = realloc(block, 90000);
      assert_filled(block, 0, 200, 3);
      free(block);
      free(mi_malloc_aligned_at(100, alignment, offset));
    }
  }
}

TEST(failure_leaves_the_block_whole) {
  volatile size_t impossible = SIZE_MAX / 2 + 9;
  char *block = mi_strdup("abc");
  assert_null(mi_calloc(impossible, 2));
  assert_null(mi_malloc_aligned(8, 24));
  assert_null(mi_realloc(block, impossible));
  assert_null(mi_expand(block, impossible));
  assert_int_equal(mi_reallocarr(&block, impossible, 2), ENOMEM);
  assert_string_equal(block, "abc");
  assert_null(mi_reallocf(block, impossible));
}

static bool count_block(const mi_heap_t *heap, const mi_heap_area_t *area, void *block, size_t size,
                        void *count) {
  (void)heap, (void)area, (void)size;
  *(size_t *)count += block != NULL;
  return true;
}

static size_t blocks_in(mi_heap_t *heap) {
  size_t count = 0;
  mi_heap_visit_blocks(heap, true, count_block, &count);
  return count;
}

TEST(a_heap_holds_its_blocks_and_a_moved_block_leaves_it) {
  mi_heap_t *heap = mi_heap_new();
  for (int i = 0; i < 1000; i++) {
    assert_true(mi_heap_contains_block(heap, mi_heap_realloc(heap, mi_malloc(8), 300)));
  }
  char *moved = mi_realloc(mi_heap_strdup(heap, "kept"), 5000);
  assert_false(mi_heap_contains_block(heap, moved));
  assert_ptr_equal(mi_heap_set_default(heap), mi_heap_get_backing());
  assert_true(mi_heap_contains_block(heap, mi_zalloc_aligned_at(100, 64, 8)));
  assert_ptr_equal(mi_heap_set_default(mi_heap_get_backing()), heap);
  assert_int_equal(blocks_in(heap), 1001);
  mi_heap_destroy(heap);
  assert_string_equal(moved, "kept");
  free(moved);
}

TEST(a_deleted_heaps_blocks_live_on_however_many_heaps_there_are) {
  char *kept[100] = {0};
  for (int i = 0; i < 10000; i++) {
    if (kept[i % 100] != NULL) {
      assert_string_equal(kept[i % 100], "alive");
      mi_free(kept[i % 100]);
    }
    mi_heap_t *heap = mi_heap_new();
    assert_non_null(heap);
    kept[i % 100] = mi_heap_strdup(heap, "alive");
    mi_heap_delete(heap);
  }
  for (int i = 0; i < 100; i++) {
    free(realloc(kept[i], 1000));
  }
}

static size_t heaps_memory(void) {
  size_t resident = 0;
  mi_collect(true);
  FILE *figures = fopen("/proc/self/statm", "r");
  assert_int_equal(fscanf(figures, "%*u %zu", &resident), 1);
  fclose(figures);
  return resident * (size_t)getpagesize();
}

/* There are more than can exist at once. */
TEST(a_deleted_heap_goes_when_its_blocks_have) {
  void *kept[8] = {0};
  size_t before = heaps_memory();
  for (size_t i = 0; i < 70000; i++) {
    mi_heap_t *heap = mi_heap_new();
    assert_non_null(heap);
    mi_free(kept[i % 8]);
    kept[i % 8] = mi_heap_malloc(heap, i % 100 == 0 ? 20000 : 100);
    mi_heap_delete(heap);
  }
  assert_true(heaps_memory() < before + 4 * MIB);
}

static void keep_text(const char *text, void *kept) {
  strncat(kept, text, 999 - strlen(kept));
}

TEST(the_figures_are_crofts) {
  char text[1000] = "";
  size_t before = 0, with_block = 0, after = 0;
  mi_collect(true);
  mi_process_info(NULL, NULL, NULL, NULL, NULL, &before, NULL, NULL);
  void *block = mi_malloc(8 * MIB);
  mi_process_info(NULL, NULL, NULL, NULL, NULL, &with_block, NULL, NULL);
  assert_true(mi_is_in_heap_region(block) && !mi_is_in_heap_region(text));
  mi_cfree(text);
  mi_cfree(block);
  mi_collect(true);
  mi_process_info(NULL, NULL, NULL, NULL, NULL, &after, NULL, NULL);
  assert_true(with_block >= before + 7 * MIB && after <= before + MIB);
  mi_stats_print_out(keep_text, text);
  assert_non_null(strstr(text, "Croft"));
}

int main(int argc, char **argv) {
  const struct CMUnitTest blocks[] = {
      cmocka_unit_test(its_blocks_and_mallocs_are_the_same_thing),
      cmocka_unit_test(a_zeroed_block_can_be_small_and_far_aligned),
      cmocka_unit_test(a_block_can_be_aligned_at_an_offset),
      cmocka_unit_test(failure_leaves_the_block_whole),
      cmocka_unit_test(a_heap_holds_its_blocks_and_a_moved_block_leaves_it),
      cmocka_unit_test(a_deleted_heaps_blocks_live_on_however_many_heaps_there_are),
  };
  const struct CMUnitTest croft_only[] = {
      cmocka_unit_test(a_zeroed_block_stays_zeroed_as_it_grows),
      cmocka_unit_test(the_figures_are_crofts),
      cmocka_unit_test(a_deleted_heap_goes_when_its_blocks_have),
  };
  mi_option_disable(mi_option_show_errors);
  return cmocka_run_group_tests(blocks, NULL, NULL) +
         (runs_on(argc, argv, "croft") ? cmocka_run_group_tests(croft_only, NULL, NULL) : 0);
}
