/* The debug calls, the pointer checks and leak finding. */
#include "harness.h"

static size_t finalized;

static void count(void *object, void *data) {
  finalized += *(void **)object == data;
}

GC_TEST(debug_objects_behave_as_plain_ones, USUAL) {
  GC_set_all_interior_pointers(0);
  void *holder = GC_debug_malloc(sizeof(void *[GROUP]), GC_EXTRAS);
  assert_ptr_equal(GC_USR_PTR_FROM_BASE(GC_base(holder)), holder);
  Group *group = make_group(holder, 48, 0);
  holder = GC_debug_realloc(holder, 50000, GC_EXTRAS);
  assert_true(is_kept(group));
  GC_debug_free(holder);
  assert_true(is_freed(group));
  for (size_t i = 0; i < GROUP; i++) {
    void **object = GC_debug_malloc_atomic(8, GC_EXTRAS);
    GC_debug_register_finalizer_ignore_self(object, count, *object = &finalized, NULL, NULL);
  }
  collect();
  GC_invoke_finalizers();
  assert_in_range(finalized, GROUP - STRAYS, GROUP);
  assert_int_equal(count_in_errors("object at"), 0);
}

GC_TEST(a_write_past_a_debug_object_is_reported_with_its_origin, PLAIN) {
  for (size_t size = 0; size < 100; size++) {
    GC_debug_free(memset(GC_debug_malloc(size, GC_EXTRAS), 1, size));
  }
  assert_string_equal(errors(), "");
  char *volatile text = GC_debug_strdup("four", "parser.c", 12);
  text[5] = '!';
  text = GC_debug_realloc(text, 40, "parser.c", 13);
  assert_int_equal(count_in_errors("(5 bytes from parser.c:12) was written past its end"), 1);
  assert_string_equal(text, "four");
  memset(text, 0, GC_size(text));
  GC_debug_free(text);
  assert_int_equal(count_in_errors("has no debug record"), 1);
}

static void name_the_type(void *object, char *name) {
  sprintf(name, "Token%d", *(char *)object);
}

static NOINLINE void leak_some_and_free_some(void) {
  for (size_t i = 0; i < GROUP; i++) {
    *(char *)GC_debug_malloc_atomic(21, "lost.c", 7) = 5;
    GC_debug_free(GC_debug_malloc(21, "freed.c", 8));
  }
}

GC_TEST(leak_finding_names_lost_objects_once_and_no_others, USUAL) {
  static void *volatile held;
  setenv("GC_FIND_LEAK", "1", 1);
  held = GC_debug_malloc(21, "held.c", 9);
  GC_register_describe_type_fn(GC_I_PTRFREE, name_the_type);
  leak_some_and_free_some();
  collect();
  collect();
  assert_in_range(count_in_errors("21 bytes from lost.c:7, of type Token5"), GROUP - STRAYS, GROUP);
  assert_int_equal(count_in_errors("freed.c") + count_in_errors("held.c"), 0);
  assert_in_range(count_in_errors(" bytes"), GROUP - STRAYS, GROUP + 2);
  assert_non_null(held);
}

static size_t complaints;

static void complain(void *address) {
  (void)address;
  complaints++;
}

static void complain_of_two(void *first, void *second) {
  (void)second;
  complain(first);
}

GC_TEST(pointer_checks_complain_only_of_bad_pointers, PLAIN) {
  GC_set_all_interior_pointers(0);
  GC_same_obj_print_proc = complain_of_two;
  GC_is_valid_displacement_print_proc = GC_is_visible_print_proc = complain;
  char *object = GC_malloc(64);
  void *cursor = object;
  GC_register_displacement(8);
  assert_ptr_equal(GC_post_incr(&cursor, 8), object);
  assert_ptr_equal(GC_pre_incr(&cursor, -8), object);
  assert_ptr_equal(GC_same_obj(&cursor, &object), &cursor);
  assert_ptr_equal(GC_is_visible(&complaints), &complaints);
  assert_int_equal(complaints, 0);
  GC_same_obj(object + 64, object);
  GC_same_obj(&cursor, object);
  GC_is_valid_displacement(object + 16);
  GC_is_visible(object + 1);
  assert_int_equal(complaints, 4);
}

GC_TEST(a_dump_logs_the_heaps_figures, PLAIN) {
  GC_init();
  GC_dump_named("my heap");
  assert_int_equal(count_in_errors("my heap after"), 1);
}
