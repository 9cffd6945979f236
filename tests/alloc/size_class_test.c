/* The tables of size classes, for every size and every offset. */
#include "alloc/base/size_class.h"
#include "support/test.h"

TEST(every_size_gets_the_smallest_class_that_holds_it) {
  assert_int_equal(class_of(0), 1);
  assert_int_equal(class_of(CLASS_MAX), CLASSES_END - 1);
  for (size_t size = 1; size <= CLASS_MAX; size++) {
    SizeClass size_class = class_of(size);
    assert_in_range(size, class_size(size_class - 1) + 1, class_size(size_class));
    assert_true(class_size(size_class) - size < max_size(ALIGNMENT, size / 16 + 1));
    assert_int_equal(class_has_slabs(size_class), size <= SLAB_MAX);
  }
}

TEST(a_multiple_of_a_power_of_two_gets_a_class_that_is_one_too) {
  for (size_t alignment = ALIGNMENT; alignment <= CLASS_MAX; alignment *= 2) {
    for (size_t size = alignment; size <= CLASS_MAX; size += alignment) {
      assert_int_equal(rounded_size(size) % alignment, 0);
    }
  }
}

TEST(a_slab_fits_its_bitmap_and_wastes_at_most_a_32nd) {
  for (SizeClass size_class = 1; size_class < SLAB_CLASSES_END; size_class++) {
    ClassInfo info = class_info[size_class];
    size_t bytes = (size_t)info.pages * PAGE;
    assert_in_range(info.blocks, 2, SLAB_BLOCKS_MAX);
    assert_in_range((size_t)info.blocks * info.size, bytes - bytes / 32, bytes);
  }
}

TEST(an_extent_is_one_block_of_whole_units) {
  for (SizeClass size_class = SLAB_CLASSES_END; size_class < CLASSES_END; size_class++) {
    assert_int_equal(class_info[size_class].blocks, 1);
    assert_int_equal(class_size(size_class) % EXTENT_UNIT, 0);
  }
}

/* An address in an extent's first page may lie before it, which gives an offset that has wrapped.
 */
TEST(only_the_start_of_a_block_passes_and_its_number_is_exact) {
  for (SizeClass size_class = 1; size_class < CLASSES_END; size_class++) {
    ClassInfo info = class_info[size_class];
    uint32_t end = info.blocks * info.size;
    for (uint32_t offset = -(uint32_t)PAGE; offset != end + PAGE; offset++) {
      bool is_start = offset < end && offset % info.size == 0;
      if (class_starts_block(size_class, offset) != is_start ||
          (offset < end && class_block_index(size_class, offset) != offset / info.size)) {
        fail_msg("offset %u with blocks of %u bytes", offset, info.size);
      }
    }
  }
}

TEST(no_offset_passes_in_a_page_without_a_class) {
  for (uint32_t offset = 0; offset < CLASS_MAX; offset++) {
    assert_false(class_starts_block(CLASS_NONE, offset));
    for (SizeClass mark = CLASSES_END; mark < CLASS_VALUES; mark++) {
      assert_false(class_starts_block(mark, offset));
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_size_gets_the_smallest_class_that_holds_it),
      cmocka_unit_test(a_multiple_of_a_power_of_two_gets_a_class_that_is_one_too),
      cmocka_unit_test(a_slab_fits_its_bitmap_and_wastes_at_most_a_32nd),
      cmocka_unit_test(an_extent_is_one_block_of_whole_units),
      cmocka_unit_test(only_the_start_of_a_block_passes_and_its_number_is_exact),
      cmocka_unit_test(no_offset_passes_in_a_page_without_a_class),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
