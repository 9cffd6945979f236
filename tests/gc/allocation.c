/* What the allocation calls return, and what happens when they cannot. */
#include "harness.h"

#include <errno.h>
#include <sys/resource.h>

static bool is_all(const void *bytes, int value, size_t size) {
  const unsigned char *first = bytes;
  return size == 0 || (*first == value && memcmp(first, first + 1, size - 1) == 0);
}

GC_TEST(the_first_allocation_starts_the_collector, PLAIN) {
  assert_false(GC_is_init_called());
  assert_non_null(GC_malloc(1));
  assert_true(GC_is_init_called());
  assert_int_equal(GC_get_version() >> 8, 0x0802);
}

GC_TEST(objects_of_every_size_are_aligned_zeroed_and_found, USUAL) {
  for (int round = 0; round < 3; round++) {
    for (size_t size = 0; size < 2 * MIB; size += size < 2100 ? 1 : size / 7) {
      char *object = GC_malloc(size);
      assert_int_equal((uintptr_t)object % 16, 0);
      assert_true(GC_size(object) > size);
      assert_true(is_all(object, 0, size));
      assert_ptr_equal(GC_base(object + size / 2), object);
      assert_ptr_equal(GC_base(object + size), object);
      assert_true(GC_is_heap_ptr(object));
      assert_in_range((uintptr_t)object, (uintptr_t)GC_least_plausible_heap_addr,
                      (uintptr_t)GC_greatest_plausible_heap_addr);
      memset(object, 0xff, size);
      memset(GC_malloc_atomic(size), 0xff, size);
    }
    collect();
  }
}

GC_TEST(addresses_outside_the_heap_have_no_base, PLAIN) {
  static int in_data;
  int on_stack;
  void *outside[] = {NULL,       &in_data,    &on_stack,      malloc(8),
                     (void *)16, (void *)-16, (void *)collect};
  GC_init();
  for (size_t i = 0; i < sizeof outside / sizeof *outside; i++) {
    assert_null(GC_base(outside[i]));
    assert_false(GC_is_heap_ptr(outside[i]));
  }
  assert_non_null(GC_is_visible(outside + 1));
  assert_true(GC_is_tmp_root(&in_data));
  assert_false(GC_is_tmp_root(&on_stack));
}

GC_TEST(the_size_map_gives_the_cell_of_a_small_request, PLAIN) {
  GC_init();
  for (int size = 1; size < 300; size++) {
    size_t cell = GC_size(GC_malloc((size_t)size));
    assert_int_equal(GC_get_size_map_at(size), cell);
  }
}

GC_TEST(aligned_objects_are_aligned_kept_and_freeable, USUAL) {
  for (size_t alignment = 8; alignment <= MIB; alignment *= 2) {
    for (size_t size = 1; size < 100000; size *= 17) {
      char *object = GC_memalign(alignment, size);
      assert_non_null(object);
      assert_int_equal((uintptr_t)object % alignment, 0);
      assert_true(is_all(object, 0, size));
      memset(object, 7, size);
      collect();
      memset(GC_memalign(alignment, size), 9, size);
      assert_true(is_all(object, 7, size));
      GC_free(object);
    }
  }
  void *object;
  assert_int_equal(GC_posix_memalign(&object, 24, 8), EINVAL);
  assert_int_equal(GC_posix_memalign(&object, 64, 8), 0);
  assert_int_equal((uintptr_t)object % 64, 0);
}

GC_TEST(strings_are_copied_into_pointer_free_objects, PLAIN) {
  assert_string_equal(GC_strdup("croft"), "croft");
  assert_string_equal(GC_strndup("croft", 3), "cro");
  assert_string_equal(GC_strndup("croft", 99), "croft");
  assert_null(GC_strdup(NULL));
  assert_int_equal(GC_get_kind_and_size(GC_strdup(""), NULL), GC_I_PTRFREE);
}

GC_TEST(realloc_keeps_contents_and_kind_and_zeroes_the_rest, USUAL) {
  void *(*const allocators[])(size_t) = {GC_malloc, GC_malloc_uncollectable, GC_malloc_atomic,
                                         GC_malloc_atomic_uncollectable};
  for (size_t i = 0; i < 4; i++) {
    size_t size = 10;
    char *object = memset(allocators[i](size), 3, size);
    int kind = GC_get_kind_and_size(object, NULL);
    for (; size < 4 * MIB; size *= 3) {
      object = GC_realloc(object, size * 3);
      assert_true(is_all(object, 3, size));
      assert_true(i >= 2 || is_all(object + size, 0, size * 2));
      assert_int_equal(GC_get_kind_and_size(object, NULL), kind);
      memset(object, 3, size * 3);
    }
    object = GC_realloc(object, 100);
    assert_true(is_all(object, 3, 100));
    assert_null(GC_realloc(object, 0));
  }
  assert_true(is_all(GC_realloc(NULL, 50), 0, 50));
}

GC_TEST(shrinking_an_object_drops_the_pointers_beyond_its_end, PLAIN) {
  void **object = GC_malloc(sizeof(void *) * GROUP * 8);
  Group *group = make_group(object + 7 * GROUP, 32, 0);
  object = GC_realloc(object, sizeof(void *) * GROUP * 6);
  assert_true(is_freed(group));
  GC_reachable_here(object);
}

GC_TEST(free_and_realloc_make_memory_reusable_without_a_collection, FULL | GENERATIONAL) {
  GC_init();
  GC_disable();
  for (size_t size = 24; size < MIB; size *= 5) {
    for (size_t total = 0; total < 24 * MIB; total += 100 * size) {
      void *objects[50];
      for (size_t i = 0; i < 50; i++) {
        objects[i] = GC_realloc(i % 2 ? GC_malloc(size / 2) : GC_malloc_uncollectable(8), size);
      }
      for (size_t i = 0; i < 50; i++) {
        GC_free(objects[i]);
      }
    }
    assert_in_range(GC_get_heap_size(), 0, 8 * MIB + 200 * size);
  }
  GC_free(NULL);
}

GC_TEST(freeing_a_non_object_is_reported, PLAIN) {
  static char outside[64];
  char *object = GC_strdup("an object that must come to no harm");
  void *freed = GC_malloc(8);
  GC_free(freed);
  GC_free(freed);
  GC_free(outside);
  GC_free(object + 16);
  assert_int_equal(count_in_errors("GC_free("), 3);
  assert_ptr_not_equal(GC_malloc(8), GC_malloc(8));
  assert_string_equal(object, "an object that must come to no harm");
}

GC_TEST(uncollectable_objects_last_and_only_the_scanned_kind_is_a_root, USUAL) {
  void **outside = malloc(2 * sizeof(void *));
  outside[0] = GC_malloc_uncollectable(sizeof(void *[GROUP]));
  outside[1] = GC_malloc_atomic_uncollectable(sizeof(void * [GROUP + 1]));
  ((size_t *)outside[1])[GROUP] = 42;
  Group *held = make_group(outside[0], 48, 0);
  Group *loose = make_group(outside[1], 48, 0);
  assert_true(is_kept(held));
  assert_true(is_freed(loose));
  memset(GC_malloc_atomic_uncollectable(sizeof(void * [GROUP + 1])), 0, sizeof(void * [GROUP + 1]));
  assert_int_equal(((size_t *)outside[1])[GROUP], 42);
  GC_free(outside[0]);
  assert_true(is_freed(held));
}

/* ---- Running out ---- */

static size_t refusals, refused_size;

static void *count_refusal(size_t size) {
  refusals++;
  refused_size = size;
  assert_non_null(GC_get_oom_fn()); /* takes the lock */
  return NULL;
}

GC_TEST(an_impossible_size_reaches_the_out_of_memory_function, USUAL) {
  GC_init();
  GC_set_warn_proc(GC_ignore_warn_proc);
  GC_set_oom_fn(count_refusal);
  GC_word bitmap = 1;
  GC_descr layout = GC_make_descriptor(&bitmap, 1);
  char *small = GC_strdup("still here");
  const volatile size_t sizes[] = {SIZE_MAX, SIZE_MAX - 16, SIZE_MAX - 5000, SIZE_MAX / 2,
                                   MIB << 40};
  for (size_t i = 0; i < 5; i++) {
    refusals = 0;
    assert_null(GC_malloc(sizes[i]));
    assert_int_equal(refused_size, sizes[i]);
    assert_null(GC_malloc_atomic(sizes[i]));
    assert_null(GC_malloc_uncollectable(sizes[i]));
    assert_null(GC_malloc_ignore_off_page(sizes[i]));
    assert_null(GC_memalign(4096, sizes[i]));
    assert_null(GC_realloc(small, sizes[i]));
    assert_null(GC_debug_malloc(sizes[i], GC_EXTRAS));
    assert_null(GC_malloc_explicitly_typed(sizes[i], layout));
    assert_null(GC_calloc_explicitly_typed(sizes[i], 16, layout));
    assert_int_equal(refusals, 9);
  }
  assert_string_equal(small, "still here");
  assert_non_null(GC_malloc(100));
}

static void **hoard;

static NOINLINE size_t hoard_until_refused(size_t size) {
  size_t count = 0;
  while ((hoard[count] = GC_malloc(size)) != NULL) {
    count++;
  }
  memset(hoard, 0, count * sizeof(void *));
  return count * size;
}

GC_TEST(a_full_heap_refuses_and_then_recovers, USUAL | SLICED) {
  GC_init();
  GC_set_warn_proc(GC_ignore_warn_proc);
  GC_set_oom_fn(count_refusal);
  GC_set_max_heap_size(16 * MIB);
  hoard = GC_malloc(MIB);
  for (size_t size = 200; size < MIB; size *= 10) {
    refusals = 0;
    assert_in_range(hoard_until_refused(size), 8 * MIB, 16 * MIB);
    assert_int_equal(refusals, 1);
    assert_in_range(GC_get_heap_size(), 0, 16 * MIB);
  }
}

GC_TEST(an_address_space_limit_refuses_and_then_recovers, FULL | GENERATIONAL) {
  struct rlimit limit;
  limit.rlim_cur = limit.rlim_max = process_status("VmSize:") * KIB + 96 * MIB;
  assert_int_equal(setrlimit(RLIMIT_AS, &limit), 0);
  GC_init();
  GC_set_warn_proc(GC_ignore_warn_proc);
  hoard = GC_malloc(MIB);
  assert_in_range(hoard_until_refused(100000), 48 * MIB, 96 * MIB);
  assert_in_range(hoard_until_refused(3000), 40 * MIB, 96 * MIB);
}

static jmp_buf escape;

/* As ECL's does. */
static void *raise_the_limit_and_jump(size_t size) {
  GC_gcollect();
  GC_set_max_heap_size(32 * MIB);
  assert_non_null(GC_malloc(size));
  longjmp(escape, 1);
}

GC_TEST(the_out_of_memory_function_may_collect_allocate_and_never_return, USUAL) {
  GC_init();
  GC_set_warn_proc(GC_ignore_warn_proc);
  GC_set_oom_fn(raise_the_limit_and_jump);
  GC_set_max_heap_size(8 * MIB);
  hoard = GC_malloc(MIB);
  if (setjmp(escape) == 0) {
    hoard_until_refused(1000);
    fail();
  }
  GC_set_oom_fn(count_refusal);
  assert_in_range(hoard_until_refused(1000), 16 * MIB, 32 * MIB);
}

static char *last_format;

static void warn_and_allocate(char *format, GC_word argument) {
  last_format = format;
  assert_in_range(snprintf(GC_malloc_atomic(400), 400, format, argument), 1, 399);
}

GC_TEST(a_warning_procedure_may_allocate_and_keep_its_format, PLAIN) {
  GC_init();
  GC_warn_proc usual = GC_get_warn_proc();
  GC_set_warn_proc(warn_and_allocate);
  GC_set_max_heap_size(8 * MIB);
  assert_null(GC_malloc(64 * MIB));
  assert_non_null(last_format);
  char *copy = strdup(last_format);
  collect();
  assert_string_equal(last_format, copy);
  assert_string_equal(errors(), "");
  usual("the usual procedure got %lu\n", 5);
  assert_int_equal(count_in_errors("the usual procedure got 5"), 1);
}

static void say_last_words(const char *message) {
  (void)message;
  fputs("last words\n", stderr);
}

static void fail_a_check(void) {
  GC_set_abort_func(say_last_words);
  GC_same_obj(GC_malloc(8), GC_malloc(8));
}

GC_TEST(fatal_errors_reach_the_abort_function, PLAIN) {
  Ending ending = run_in_child(fail_a_check);
  assert_true(WIFSIGNALED(ending.status));
  assert_non_null(strstr(ending.errors, "last words"));
  assert_int_not_equal(run_in_child(GC_abort_on_oom).status, 0);
}
