/* A program's mistakes stop it with a message, before they corrupt the heap. */
#include "common.h"

static const size_t sizes[] = {1, 48, 256, 300, 5000, 50000, 2 * MIB, 40 * MIB};

/* Set before each child starts, so that the parent knows the address in the message. */
static char *volatile block;
static char *volatile bad;
static size_t size;

static void assert_aborts(void (*mistake)(void), const char *what, const void *address) {
  Ending ending = run_in_child(mistake);
  char text[32] = "0x";
  if (address != NULL) {
    snprintf(text, sizeof text, "%p", address);
  }
  if (!WIFSIGNALED(ending.status) || WTERMSIG(ending.status) != SIGABRT ||
      strstr(ending.errors, what) == NULL || strstr(ending.errors, text) == NULL) {
    fail_msg("size %zu: wait status %#x, wanted '%s' at %s, got: %s", size, ending.status, what,
             text, ending.errors);
  }
}

static void assert_aborts_at_every_size(void (*mistake)(void), const char *what) {
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    block = filled(size = sizes[i]);
    assert_aborts(mistake, what, block);
    free(block);
  }
}

static void free_twice(void) {
  free(block);
  free(block);
}

static void free_twice_with_another_between(void) {
  void *other = filled(size);
  free(block);
  free(other);
  free(block);
}

static void *free_block(void *unused) {
  free(block);
  return unused;
}

static void free_in_two_threads(void) {
  run_thread(free_block, NULL);
  free(block);
}

static void free_twice_around_a_trim(void) {
  free(block);
  croft_trim(SIZE_MAX);
  free(block);
}

static void realloc_after_free(void) {
  free(block);
  block = realloc(block, size + 1);
}

TEST(a_double_free_aborts) {
  assert_aborts_at_every_size(free_twice, "double free");
  assert_aborts_at_every_size(free_twice_with_another_between, "double free");
  assert_aborts_at_every_size(free_in_two_threads, "double free");
  assert_aborts_at_every_size(free_twice_around_a_trim, "free(");
}

TEST(realloc_of_a_freed_block_aborts) {
  assert_aborts_at_every_size(realloc_after_free, "use after free");
}

static void free_twice_in_a_heap(void) {
  croft_heap *heap = croft_heap_create();
  REQUIRE(croft_heap_malloc(heap, size) != NULL);
  block = croft_heap_malloc(heap, size);
  free_twice();
}

TEST(a_double_free_in_a_first_class_heap_aborts) {
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    size = sizes[i];
    assert_aborts(free_twice_in_a_heap, "double free", NULL);
  }
}

static void free_bad(void) {
  free(bad);
}

TEST(a_pointer_into_a_block_aborts) {
  const size_t offsets[] = {1, 8, 16, 32, 4096};
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    block = filled(size = sizes[i]);
    for (size_t j = 0; j < COUNT_OF(offsets) && offsets[j] <= size; j++) {
      bad = block + offsets[j];
      assert_aborts(free_bad, "invalid pointer", bad);
    }
    free(block);
  }
}

TEST(the_unused_tail_of_a_slab_is_no_block) {
  block = filled(size = 48);
  bad = block - (uintptr_t)block % 2048 + 2048 / size * size;
  assert_aborts(free_bad, "invalid pointer", bad);
}

TEST(a_live_block_that_looks_free_is_freed_without_complaint) {
  block = filled(48);
  free(block);
  uintptr_t key = ((uintptr_t *)block)[1];
  assert_ptr_equal(malloc(48), block);
  ((uintptr_t *)block)[1] = key;
  free(block);
  croft_verify();
}

TEST(a_free_block_does_not_show_its_link) {
  void *first = filled(48);
  block = filled(48);
  free(first);
  free(block);
  assert_ptr_not_equal(*(void **)block, first);
}

static void redirect_a_link(void) {
  static _Alignas(16) char target[64];
  free(filled(size));
  free(block);
  *(void **)block = target;
  for (int i = 0; i < 3; i++) {
    REQUIRE(malloc(size) != target);
  }
}

TEST(an_overwritten_link_aborts_instead_of_being_followed) {
  block = filled(size = 48);
  assert_aborts(redirect_a_link, "heap corrupted", NULL);
}

static void overflow_into_the_next_header(void) {
  memset(block, 'x', croft_usable_size(block) + 8);
  free(block);
}

static void overflow_and_verify(void) {
  memset(block, 'x', croft_usable_size(block) + 8);
  croft_verify();
}

TEST(an_overwritten_header_is_noticed) {
  block = filled(size = 50000);
  assert_aborts(overflow_into_the_next_header, "heap corrupted", block + croft_usable_size(block));
  assert_aborts(overflow_and_verify, "heap corrupted", block + croft_usable_size(block));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_double_free_aborts),
      cmocka_unit_test(realloc_of_a_freed_block_aborts),
      cmocka_unit_test(a_double_free_in_a_first_class_heap_aborts),
      cmocka_unit_test(a_pointer_into_a_block_aborts),
      cmocka_unit_test(the_unused_tail_of_a_slab_is_no_block),
      cmocka_unit_test(a_live_block_that_looks_free_is_freed_without_complaint),
      cmocka_unit_test(a_free_block_does_not_show_its_link),
      cmocka_unit_test(an_overwritten_link_aborts_instead_of_being_followed),
      cmocka_unit_test(an_overwritten_header_is_noticed),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
