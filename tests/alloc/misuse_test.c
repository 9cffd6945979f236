/* A program's mistakes stop it with a message, before they corrupt the heap. */
#include "common.h"

static const size_t sizes[] = {1, 48, 256, 300, 5000, 50000, 2 * MIB, 40 * MIB};

/* Set before each child starts, so that the parent knows the address in the message. */
static char *volatile block;
static char *volatile bad;
static size_t size, warming;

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

static void assert_aborts_at_every_size_below(void (*mistake)(void), const char *what, size_t end) {
  for (size_t i = 0; i < COUNT_OF(sizes) && sizes[i] < end; i++) {
    block = filled(size = sizes[i]);
    assert_aborts(mistake, what, block);
    free(block);
  }
}

static void assert_aborts_at_every_size(void (*mistake)(void), const char *what) {
  assert_aborts_at_every_size_below(mistake, what, SIZE_MAX);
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
  for (size_t i = 0; i < warming && size < MIB; i++) {
    free(croft_heap_malloc(heap, size));
  }
  block = croft_heap_malloc(heap, size);
  free_twice();
}

TEST(a_double_free_in_a_first_class_heap_aborts) {
  for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
    size = sizes[i / 2];
    warming = i % 2 * 1000;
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
  bad = block - (uintptr_t)block % 4096 + 4096 / size * size;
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
  for (size = 48; size < 4096; size *= 4) { /* A process's first larger ones are in mixed pages. */
    block = filled(size);
    assert_aborts(redirect_a_link, "heap corrupted", NULL);
  }
}

static void scribble_and_go_on(void) {
  char *blocks[200];
  for (size_t i = 0; i < COUNT_OF(blocks); i++) {
    blocks[i] = filled(size);
  }
  for (size_t i = 0; i < COUNT_OF(blocks); i += 2) {
    free(blocks[i]);
  }
  croft_trim(SIZE_MAX);
  for (size_t i = 0; i < COUNT_OF(blocks); i += 2) {
    memset(blocks[i], 'x', size);
  }
  croft_verify();
  for (size_t i = 0; i < COUNT_OF(blocks); i += 2) {
    blocks[i] = memset(malloc(size), 'y', size);
  }
  for (size_t i = 0; i < COUNT_OF(blocks); i++) {
    REQUIRE(all_bytes_are(blocks[i], size, i % 2 ? 0x5a : 'y'));
    free(blocks[i]);
  }
  croft_verify();
}

TEST(writing_over_blocks_that_left_the_cache_cannot_mislead_the_allocator) {
  for (size_t i = 0; sizes[i] < MIB; i++) {
    size = sizes[i];
    assert_int_equal(run_in_child(scribble_and_go_on).status, 0);
  }
}

static void free_twice_with_the_key_wiped(void) {
  free(block);
  memset(block + 8, 0, 8);
  free(block);
  croft_trim(0);
}

TEST(a_double_free_that_hides_its_key_is_caught_when_the_block_goes_back) {
  assert_aborts_at_every_size_below(free_twice_with_the_key_wiped, "double free", MIB);
}

static void free_twice_with_a_purge_between(void) {
  char *blocks[400];
  for (size_t i = 0; i < COUNT_OF(blocks); i++) {
    blocks[i] = filled(4096);
  }
  for (size_t i = 0; i < COUNT_OF(blocks); i++) {
    free(i % 4 != 0 ? blocks[i] : NULL);
  }
  croft_trim(0);
  free(blocks[301]);
}

TEST(a_double_free_is_caught_after_the_blocks_page_was_purged) {
  assert_aborts(free_twice_with_a_purge_between, "double free", NULL);
}

/* A size that is in steady use takes the fast paths, which have checks of their own. */
static int use_every_size(void **state) {
  (void)state;
  for (int i = 0; i < 20000; i++) {
    for (size_t j = 0; sizes[j] < MIB; j++) {
      void *first = malloc(sizes[j]);
      free(malloc(sizes[j]));
      free(first);
    }
    free(malloc(4096));
  }
  return 0;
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
      cmocka_unit_test(writing_over_blocks_that_left_the_cache_cannot_mislead_the_allocator),
      cmocka_unit_test(a_double_free_that_hides_its_key_is_caught_when_the_block_goes_back),
      cmocka_unit_test(a_double_free_is_caught_after_the_blocks_page_was_purged),
  };
  return cmocka_run_group_tests(tests, NULL, NULL) +
         cmocka_run_group_tests(tests, use_every_size, NULL);
}
