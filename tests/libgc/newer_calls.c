/* The calls that libgc has added since 8.2. */
#include "gc/harness.h"

#include <wchar.h>

GC_TEST(page_aligned_and_wide_forms_allocate, FULL) {
  size_t page = (size_t)getpagesize();
  assert_int_equal((uintptr_t)GC_valloc(10) % page, 0);
  assert_true(GC_size(GC_pvalloc(page + 1)) >= 2 * page);
  assert_int_equal(wcscmp(GC_wcsdup(L"wide"), L"wide"), 0);
  assert_int_equal(wcscmp(GC_debug_wcsdup(L"wide", GC_EXTRAS), L"wide"), 0);
  assert_int_equal(GC_debug_usable_size(GC_debug_generic_malloc(13, GC_I_PTRFREE, GC_EXTRAS)), 13);
}

GC_TEST(reallocf_frees_what_it_cannot_resize_and_freezero_wipes, FULL) {
  GC_set_warn_proc(GC_ignore_warn_proc);
  volatile size_t impossible = SIZE_MAX / 2;
  char *text = GC_reallocf(GC_strdup("secret"), 100);
  assert_string_equal(text, "secret");
  assert_null(GC_reallocf(text, impossible));
  assert_true(GC_get_expl_freed_bytes_since_gc() >= 100);

  text = memset(GC_malloc_atomic(100), 'x', 100);
  GC_FREEZEROALL(text);
  assert_null(memchr(text + 16, 'x', 84));
  text = memset(GC_debug_malloc_atomic(100, GC_EXTRAS), 'x', 100);
  GC_debug_freezero(text, SIZE_MAX);
  assert_null(memchr(text + 16, 'x', 84));
  assert_string_equal(errors(), "");
}

GC_TEST(a_prepared_array_keeps_what_its_layout_says, USUAL) {
  struct GC_calloc_typed_descr_s prepared;
  GC_word both = 3;
  GC_descr layout = GC_make_descriptor(&both, 2);
  assert_false(
      GC_calloc_prepare_explicitly_typed(&prepared, sizeof prepared, SIZE_MAX, 16, layout));
  assert_true(
      GC_calloc_prepare_explicitly_typed(&prepared, sizeof prepared, GROUP / 2, 16, layout));
  void *volatile array = GC_calloc_do_explicitly_typed(&prepared, sizeof prepared);
  assert_true(is_kept(make_group(array, 40, 0)));
  GC_reachable_here(array);
}

static void **outside;
static GC_word outside_descriptor;

static void push_outside(void) {
  GC_push_obj_descr(outside, outside_descriptor);
}

enum { PARTS = 200000 };
static unsigned part_procedure;

/* Does one word, and pushes the rest, as libgc asks of a procedure with much to do. */
static struct GC_ms_entry *mark_a_part(GC_word *words, struct GC_ms_entry *top,
                                       struct GC_ms_entry *limit, GC_word part) {
  if (part < PARTS) {
    top = GC_ms_push_obj_descr(words, GC_MAKE_PROC(part_procedure, part + 1), top, limit);
  }
  return GC_ms_push_all(words + part % GROUP, words + part % GROUP + 1, top, limit);
}

GC_TEST(memory_can_be_pushed_by_every_form_of_descriptor, FULL | GENERATIONAL) {
  outside = calloc(70, sizeof *outside);
  GC_word all[2] = {((GC_word)1 << GROUP) - 1, 1 << 5};
  part_procedure = GC_new_proc(mark_a_part);
  outside[GROUP] = (void *)(GROUP * sizeof *outside);
  const GC_word descriptors[] = {GROUP * sizeof *outside, all[0] << (64 - GROUP) | GC_DS_BITMAP,
                                 GC_MAKE_PROC(part_procedure, 0), GC_make_descriptor(all, 70),
                                 GROUP * sizeof *outside | GC_DS_PER_OBJECT};
  GC_set_push_other_roots(push_outside);
  Group *group = NULL;
  for (size_t i = 0; i < sizeof descriptors / sizeof *descriptors; i++) {
    outside_descriptor = descriptors[i];
    assert_true(is_kept(group = make_group(outside, 40, 0)));
  }
  outside_descriptor = GC_DS_BITMAP;
  assert_true(is_freed(group));
}

static void find_word(void **start, void **end, void *wanted, unsigned hint) {
  assert_int_equal(hint, GC_CUSTOM_PUSH_HINT_EAGER);
  for (; start < end; start++) {
    if (*start == wanted) {
      raise_flag(wanted);
    }
  }
}

GC_TEST(a_client_can_be_shown_its_own_stack, FULL) {
  static int found;
  int *volatile on_stack = &found;
  struct GC_stack_base base;
  assert_int_equal(GC_get_stack_base(&base), GC_SUCCESS);
  GC_custom_push_regs_and_stack(find_word, &found, &base, NULL);
  assert_true(*on_stack);
}

typedef struct Survey {
  char *next;
  size_t whole, parts[GC_HEAP_SECTION_TYPE_WHOLE_SECT], sections_used, blocks, marks, free_runs;
} Survey;

static void add_section(void *start, void *end, GC_heap_section_type type, void *data) {
  Survey *survey = data;
  size_t size = (size_t)((char *)end - (char *)start);
  if (type == GC_HEAP_SECTION_TYPE_WHOLE_SECT) {
    survey->whole += size;
    survey->next = start;
    return;
  }
  assert_ptr_equal(start, survey->next);
  survey->next = end;
  survey->parts[type] += size;
  survey->sections_used += type == GC_HEAP_SECTION_TYPE_USED;
}

static void add_block(struct GC_hblk_s *block, void *data) {
  Survey *survey = data;
  assert_int_equal((uintptr_t)block % GC_get_hblk_size(), 0);
  survey->blocks++;
  survey->marks += GC_count_set_marks_in_hblk(block);
}

static void add_free_run(struct GC_hblk_s *run, int size_group, void *data) {
  assert_true(GC_base(run) == NULL && size_group > 0);
  ((Survey *)data)->free_runs++;
}

static void *survey_heap(void *survey) {
  GC_foreach_heap_section_inner(add_section, survey);
  GC_apply_to_all_blocks(add_block, survey);
  GC_iterate_free_hblks(add_free_run, survey);
  return NULL;
}

GC_TEST(the_walks_account_for_the_whole_heap, FULL) {
  void *volatile kept = make_ballast(MIB);
  GC_free(GC_malloc_atomic(8 * MIB));
  GC_gcollect_and_unmap();
  Survey survey = {0};
  GC_call_with_reader_lock(survey_heap, &survey, false);
  size_t *parts = survey.parts;
  assert_int_equal(survey.whole, parts[GC_HEAP_SECTION_TYPE_FREE] +
                                     parts[GC_HEAP_SECTION_TYPE_USED] +
                                     parts[GC_HEAP_SECTION_TYPE_UNMAPPED]);
  assert_in_range(parts[GC_HEAP_SECTION_TYPE_USED], MIB, 2 * MIB);
  assert_int_equal(survey.blocks, survey.sections_used);
  assert_in_range(survey.marks, MIB / 64, MIB / 64 + STRAYS);
  assert_true(survey.free_runs > 0);
  GC_reachable_here(kept);
}

GC_TEST(a_free_page_that_a_stray_word_points_to_is_black_listed, FULL) {
  size_t page = GC_get_hblk_size();
  char *run = GC_malloc_atomic(100 * page);
  void *volatile above = GC_malloc_atomic(100 * page);
  static char *volatile stray;
  stray = run + 50 * page;
  GC_free(run);
  collect();
  assert_ptr_equal(GC_is_black_listed((void *)(run + 10 * page), 60 * page), stray + page);
  assert_null(GC_is_black_listed((void *)(run + 11 * page), 30 * page));
  GC_reachable_here(above);
}

GC_TEST(finish_and_disable_leaves_no_collection_half_done, CONCURRENT | SLICED) {
  void *volatile kept = make_ballast(16 * MIB);
  collect();
  assert_int_equal(GC_get_actual_vdb() & GC_get_supported_vdbs(), GC_VDB_UFFDWP);
  GC_word before = GC_get_gc_no();
  GC_start_incremental_collection();
  GC_finish_and_disable();
  assert_true(GC_is_disabled());
  assert_int_equal(GC_get_gc_no(), before + 1);
  assert_true(GC_get_avg_stopped_mark_time_ns() > 0);
  GC_reachable_here(kept);
}

/* Ephemerons: each value lives while its key does, and is the next one's key. */
static void *(*pairs)[2];

static struct GC_ms_entry *mark_values(struct GC_ms_entry *top, struct GC_ms_entry *limit) {
  for (size_t i = GROUP; i-- > 0;) {
    if (GC_is_marked(pairs[i][0])) {
      top = GC_MARK_AND_PUSH(pairs[i][1], top, limit, &pairs[i][1]);
    }
  }
  return top;
}

GC_TEST(the_hook_for_an_empty_mark_stack_gives_ephemerons, USUAL) {
  static void *volatile first_key;
  void **values = calloc(GROUP, sizeof *values);
  pairs = calloc(GROUP, sizeof *pairs);
  GC_disable();
  pairs[0][0] = first_key = GC_malloc(40);
  Group *group = make_group(values, 40, 0);
  for (size_t i = 0; i < GROUP; i++) {
    pairs[i][0] = pairs[i][0] != NULL ? pairs[i][0] : values[i - 1];
    pairs[i][1] = values[i];
  }
  GC_set_on_mark_stack_empty(mark_values);
  GC_enable();
  assert_true(is_kept(group));
  pairs[0][0] = NULL;
  assert_true(is_freed(group));
}

static void do_nothing(void *object, void *data) {
  (void)object, (void)data;
}

GC_TEST(finalizers_can_be_run_a_few_at_a_time, FULL) {
  GC_set_finalize_on_demand(1);
  GC_set_interrupt_finalizers(5);
  for (size_t i = 0; i < GROUP; i++) {
    GC_register_finalizer(GC_malloc(40), do_nothing, NULL, NULL, NULL);
  }
  collect();
  assert_int_equal(GC_invoke_finalizers(), 5);
  assert_true(GC_should_invoke_finalizers());
}

static char *last_start;
static size_t last_size;

static void note_mapping(void *start, size_t size) {
  last_start = start;
  last_size = size;
}

GC_TEST(a_client_hears_of_new_address_space, FULL) {
  GC_set_on_os_get_mem(note_mapping);
  char *object = GC_malloc_atomic(100 * MIB);
  assert_in_range(object + 99 * MIB, last_start, last_start + last_size);
}
