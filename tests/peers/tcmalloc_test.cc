// tcmalloc's calls, from C and from C++.
#include "common.h"

#include <gperftools/malloc_extension.h>
#include <gperftools/malloc_extension_c.h>
#include <gperftools/nallocx.h>
#include <gperftools/tcmalloc.h>
#include <malloc.h>
#include <new>

static size_t property(const char *name) {
  size_t value = 0;
  assert_true(MallocExtension::instance()->GetNumericProperty(name, &value));
  return value;
}

TEST(its_blocks_and_mallocs_are_the_same_thing) {
  for (size_t size = 1; size < 3 * MIB; size *= 7) {
    void *block = memset(tc_malloc(size), 1, size);
    assert_true(malloc_usable_size(block) >= size);
    assert_int_equal(tc_malloc_size(block), MallocExtension_GetAllocatedSize(block));
    assert_int_equal(tc_malloc_size(block), MallocExtension::instance()->GetAllocatedSize(block));
    assert_true(tc_malloc_size(block) >= tc_nallocx(size, 0));
    block = tc_realloc(realloc(block, 2 * size), 3 * size);
    assert_filled(block, 0, size, 1);
    free(block);
    block = tc_calloc(size, 1);
    assert_filled(block, 0, size, 0);
    free(block);
    tc_free_sized(malloc(size), size);
    tc_free(strdup("text"));
    assert_int_equal(tc_posix_memalign(&block, 256, size), 0);
    assert_int_equal((uintptr_t)block % 256, 0);
    free(block);
    block = tc_newarray_aligned(size, std::align_val_t{128});
    assert_int_equal((uintptr_t)block % 128, 0);
    tc_deletearray_sized_aligned(block, size, std::align_val_t{128});
  }
}

static int handled;

static void give_up(void) {
  handled++;
  std::set_new_handler(nullptr);
}

TEST(failure_follows_the_rules_of_c_and_cxx) {
  volatile size_t impossible = SIZE_MAX - 9;
  assert_null(tc_malloc(impossible));
  assert_null(tc_calloc(impossible, 2));
  std::set_new_handler(give_up);
  assert_null(tc_new_nothrow(impossible, std::nothrow));
  std::set_new_handler(give_up);
  assert_int_equal(tc_set_new_mode(1), 0);
  assert_null(tc_malloc(impossible));
  assert_int_equal(tc_set_new_mode(0), 1);
  try {
    tc_new(impossible);
  } catch (const std::bad_alloc &) {
    handled++;
  }
  assert_int_equal(handled, 3);
}

TEST(the_figures_follow_the_heap_and_free_pages_can_be_released) {
  static void *blocks[100];
  MallocExtension *extension = MallocExtension::instance();
  size_t before = property("generic.current_allocated_bytes"), from_c = 0;
  for (void *&block : blocks) {
    block = memset(malloc(100 << 10), 1, 100 << 10);
  }
  assert_true(MallocExtension_GetNumericProperty("generic.current_allocated_bytes", &from_c));
  assert_in_range(from_c - before, 9 * MIB, 11 * MIB);
  assert_true(property("generic.heap_size") >= from_c);
  for (void *block : blocks) {
    free(block);
  }
  extension->MarkThreadIdle();
  extension->MarkThreadBusy();
  assert_true(extension->GetThreadCacheSize() < 100 << 10);
  size_t free_pages = property("tcmalloc.pageheap_free_bytes");
  extension->ReleaseToSystem(MIB);
  assert_true(property("tcmalloc.pageheap_free_bytes") + MIB <= free_pages || free_pages < MIB);
  extension->ReleaseFreeMemory();
  assert_int_equal(property("tcmalloc.pageheap_free_bytes"), 0);
  assert_true(property("tcmalloc.pageheap_unmapped_bytes") >= 9 * MIB);
  assert_false(extension->GetNumericProperty("nonsense", &from_c));
}

TEST(every_method_is_in_its_place) {
  MallocExtension *extension = MallocExtension::instance();
  char text[2000] = "";
  void *block = malloc(100);
  assert_int_equal(extension->GetOwnership(block), MallocExtension::kOwned);
  assert_int_equal(extension->GetOwnership(text), MallocExtension::kNotOwned);
  assert_true(extension->VerifyMallocMemory(block));
  assert_int_equal(extension->GetEstimatedAllocatedSize(100), malloc_usable_size(block));
  extension->SetMemoryReleaseRate(5);
  assert_true(extension->GetMemoryReleaseRate() == 5);
  extension->GetStats(text, sizeof text);
  assert_non_null(strstr(text, "in use by"));
  assert_false(extension->SetNumericProperty("nonsense", 1));
  extension->MarkThreadTemporarilyIdle();
  free(block);
}

int main(int argc, char **argv) {
  const struct CMUnitTest blocks[] = {
      cmocka_unit_test(its_blocks_and_mallocs_are_the_same_thing),
      cmocka_unit_test(failure_follows_the_rules_of_c_and_cxx),
  };
  const struct CMUnitTest figures[] = {
      cmocka_unit_test(the_figures_follow_the_heap_and_free_pages_can_be_released),
      cmocka_unit_test(every_method_is_in_its_place),
  };
  return cmocka_run_group_tests(blocks, NULL, NULL) +
         (runs_on(argc, argv, "inspector") ? 0 : cmocka_run_group_tests(figures, NULL, NULL));
}
