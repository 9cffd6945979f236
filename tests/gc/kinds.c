/* Objects whose layout the client describes, and lists of objects that the client hands out. */
#include "harness.h"

#include <gc/gc_disclaim.h>
#include <gc/gc_gcj.h>

static int new_kind(GC_word descriptor, bool add_size) {
  return (int)GC_new_kind(GC_new_free_list(), descriptor, add_size, 1);
}

static int new_procedure_kind(GC_mark_proc procedure, GC_word environment) {
  GC_init();
  return new_kind(GC_MAKE_PROC(GC_new_proc(procedure), environment), false);
}

/* Word `strong` of each object must keep a member of one group, and word `weak` must not. */
static void check_layout(void **objects[GROUP], size_t strong, size_t weak) {
  void **spare = GC_malloc(sizeof(void *[2][GROUP]));
  collect_by_allocating(); /* the objects are old when they are written */
  Group *held = make_group(spare, 48, 0), *loose = make_group(spare + GROUP, 48, 0);
  for (size_t i = 0; i < GROUP; i++) {
    objects[i][strong] = spare[i];
    objects[i][weak] = spare[GROUP + i];
    spare[i] = spare[GROUP + i] = NULL;
  }
  assert_true(is_kept(held));
  assert_true(is_freed(loose));
  GC_reachable_here(objects);
}

#define CHECK_LAYOUT(allocation, strong, weak)                                                     \
  do {                                                                                             \
    void **objects[GROUP];                                                                         \
    for (size_t member = 0; member < GROUP; member++) {                                            \
      objects[member] = (allocation);                                                              \
    }                                                                                              \
    check_layout(objects, strong, weak);                                                           \
  } while (0)

GC_TEST(typed_bitmaps_are_honoured_exactly, USUAL) {
  GC_init();
  const size_t last_words[] = {1, 5, 61, 62, 63, 64, 200, 3000};
  for (size_t i = 0; i < sizeof last_words / sizeof(size_t); i++) {
    size_t last = last_words[i], size = (last + 2) * sizeof(void *);
    GC_word bitmap[50] = {0};
    GC_set_bit(bitmap, last);
    GC_descr layout = GC_make_descriptor(bitmap, last + 2);
    CHECK_LAYOUT(GC_malloc_explicitly_typed(size, layout), last, last - 1);
    CHECK_LAYOUT(GC_malloc_explicitly_typed_ignore_off_page(size, layout), last, last + 1);
  }
}

GC_TEST(a_typed_array_repeats_its_layout, USUAL) {
  GC_init();
  GC_word bitmap = 2;
  GC_descr layout = GC_make_descriptor(&bitmap, 3);
  for (size_t count = 1; count < 2000; count *= 6) {
    size_t last = 3 * (count - 1);
    CHECK_LAYOUT(GC_calloc_explicitly_typed(count, 24, layout), last + 1, last + 2);
  }
}

static void **describing_itself(int kind) {
  GC_word *object = GC_generic_malloc(64, kind);
  object[6] = 2 * sizeof(void *) | GC_DS_LENGTH;
  return (void **)object;
}

GC_TEST(every_form_of_descriptor_is_understood, USUAL) {
  GC_init();
  int fixed = new_kind(24 | GC_DS_LENGTH, false);
  CHECK_LAYOUT(GC_generic_malloc(64, fixed), 2, 3);
  int all_but_the_end = new_kind((GC_word)-32 | GC_DS_LENGTH, true);
  CHECK_LAYOUT(GC_generic_malloc(63, all_but_the_end), 3, 4);
  int third_word = new_kind((GC_word)1 << 61 | GC_DS_BITMAP, false);
  CHECK_LAYOUT(GC_generic_malloc_ignore_off_page(64, third_word), 2, 1);
  int per_object = new_kind(48 | GC_DS_PER_OBJECT, false);
  CHECK_LAYOUT(describing_itself(per_object), 1, 2);
}

static struct GC_ms_entry *mark_one_word(GC_word *object, struct GC_ms_entry *top,
                                         struct GC_ms_entry *limit, GC_word index) {
  assert_true(top != NULL && limit != NULL);
  void **place = (void **)GC_USR_PTR_FROM_BASE(object) + index;
  return GC_MARK_AND_PUSH(*place, top, limit, place);
}

GC_TEST(a_mark_procedure_decides_what_is_a_pointer, USUAL | SLICED) {
  int kind = new_procedure_kind(mark_one_word, 5);
  CHECK_LAYOUT(GC_generic_malloc(64, kind), 5, 4);
  CHECK_LAYOUT(GC_generic_or_special_malloc(40000, kind), 5, 6);
}

GC_TEST(gcj_objects_take_their_layout_from_their_type, USUAL) {
  static GC_word by_bitmap[] = {0, (GC_word)1 << 61 | GC_DS_BITMAP};
  static GC_word by_procedure[] = {0, GC_MAKE_PROC(GC_GCJ_RESERVED_MARK_PROC_INDEX, 3)};
  GC_init_gcj_malloc(GC_GCJ_RESERVED_MARK_PROC_INDEX, (void *)mark_one_word);
  CHECK_LAYOUT(GC_gcj_malloc(48, by_bitmap), 2, 3);
  CHECK_LAYOUT(GC_gcj_malloc_ignore_off_page(48, by_procedure), 3, 2);
  CHECK_LAYOUT(GC_debug_gcj_malloc(48, by_bitmap, GC_EXTRAS), 1, 2);
  assert_ptr_equal(*(void **)GC_gcj_malloc(8, by_bitmap), by_bitmap);
}

enum { DEAD = 0xdead };

static struct GC_ms_entry *refuse_the_dead(GC_word *object, struct GC_ms_entry *top,
                                           struct GC_ms_entry *limit, GC_word environment) {
  (void)limit, (void)environment;
  assert_in_range(object[1], 0, 1);
  return top;
}

GC_TEST(a_stray_word_never_shows_a_mark_procedure_a_dead_cell, USUAL) {
  enum { COUNT = 2000 };
  static GC_word *volatile roots[COUNT];
  int kind = new_procedure_kind(refuse_the_dead, 0);
  GC_word **cells = calloc(COUNT, sizeof(void *)), **links = calloc(COUNT, sizeof(void *));
  for (size_t i = 0; i < COUNT; i++) {
    roots[i] = cells[i] = links[i] = GC_generic_malloc(24, kind);
    cells[i][1] = 1;
    GC_general_register_disappearing_link((void **)&links[i], links[i]);
  }
  for (size_t i = 0; i < COUNT; i += 2) {
    roots[i] = NULL;
  }
  collect();
  for (size_t i = 0; i < COUNT; i += 2) {
    if (links[i] == NULL) {
      cells[i][1] = DEAD; /* stands for stale contents */
      roots[i] = cells[i];
    }
  }
  assert_non_null(GC_generic_malloc(24, kind));
  collect_by_allocating();
  collect();
  assert_int_equal(roots[1][1], 1);
}

enum { VM_STACK = 300000 };
static void **vm_stack;

/* As Guile's does. */
static struct GC_ms_entry *mark_the_vm_stack(GC_word *object, struct GC_ms_entry *top,
                                             struct GC_ms_entry *limit, GC_word environment) {
  (void)environment;
  for (size_t i = 0; object[0] && i < VM_STACK; i++) {
    top = GC_MARK_AND_PUSH(vm_stack[i], top, limit, NULL);
  }
  return top;
}

GC_TEST(a_mark_procedure_pushes_any_amount_from_outside_the_heap_each_time, USUAL | SLICED) {
  vm_stack = calloc(VM_STACK, sizeof(void *));
  GC_word *vm = GC_generic_malloc(16, new_procedure_kind(mark_the_vm_stack, 0));
  vm[0] = 1;
  for (size_t i = 0; i < VM_STACK; i++) {
    size_t **box = vm_stack[i] = GC_malloc(8);
    *box = GC_malloc_atomic(8);
    **box = i;
  }
  assert_true(is_kept(make_group(vm_stack, 48, 0))); /* `vm` itself is old and unwritten */
  for (size_t i = GROUP; i < VM_STACK; i++) {
    assert_int_equal(**(size_t **)vm_stack[i], i);
  }
  GC_reachable_here(vm);
}

/* ---- Lists ---- */

GC_TEST(a_batch_is_a_list_of_zeroed_cells_that_lives_by_its_links, USUAL | STRESS) {
  static void *list;
  for (size_t size = 16; size <= 400; size += 48) {
    memset(GC_malloc(size - 1), 0xff, size - 1);
    GC_generic_malloc_many(size, GC_I_NORMAL, &list);
    assert_non_null(list);
    collect();
    for (size_t i = 0; i < 300; i++) {
      memset(GC_malloc(size - 1), 0xff, size - 1);
    }
    for (char *cell = list; cell != NULL; cell = GC_NEXT(cell)) {
      assert_in_range(GC_size(cell), size, size <= 256 ? size : size + size / 4);
      for (size_t i = sizeof(void *); i < size; i++) {
        assert_int_equal(cell[i], 0);
      }
    }
    assert_true(GC_size(GC_malloc_many(size)) > size);
  }
}

static void *atomic_list;

static struct GC_ms_entry *mark_the_atomic_list(GC_word *object, struct GC_ms_entry *top,
                                                struct GC_ms_entry *limit, GC_word environment) {
  (void)object, (void)environment;
  for (void *cell = atomic_list; cell != NULL; cell = GC_NEXT(cell)) {
    top = GC_MARK_AND_PUSH(cell, top, limit, NULL);
  }
  return top;
}

GC_TEST(a_mark_procedure_can_keep_a_pointer_free_batch, USUAL) {
  void *owner = GC_generic_malloc(16, new_procedure_kind(mark_the_atomic_list, 0));
  for (size_t i = 0; i < 300000; i++) {
    if (atomic_list == NULL) {
      GC_generic_malloc_many(32, GC_I_PTRFREE, &atomic_list);
    }
    void *cell = atomic_list;
    assert_ptr_equal(GC_base(cell), cell);
    atomic_list = GC_NEXT(cell);
    memset(GC_malloc_atomic(31), 0xff, 31);
  }
  GC_reachable_here(owner);
}

GC_TEST(the_inline_macros_build_a_sound_list, USUAL | MANUAL) {
  enum { LENGTH = 200000 };
  void **lists = GC_malloc(sizeof(void *[GC_TINY_FREELISTS])), *list = NULL, *other;
  lists[2] = (void *)1;
  size_t direct = 0;
  for (size_t i = 0; i < LENGTH; i++) {
    GC_CONS(list, i, list, lists);
    GC_FAST_MALLOC_GRANS(other, 2, lists, 30, GC_I_NORMAL, (direct++, GC_malloc(32)), (void)0);
    assert_true(GC_size(other) >= 32);
  }
  GC_MALLOC_WORDS(other, 1000, lists);
  assert_true(GC_size(other) >= 8000);
  assert_int_equal(direct, 10);
  for (size_t i = LENGTH; i-- > 0; list = ((void **)list)[1]) {
    assert_int_equal(*(size_t *)list, i);
  }
}

/* ---- Whole kinds ---- */

static size_t disclaimed;
static bool keep_disclaimed = true;

static int disclaim(void *object) {
  size_t **box = object;
  if (*box != NULL) {
    assert_int_equal(**box, 42);
    disclaimed++;
  }
  return *box != NULL && keep_disclaimed;
}

static NOINLINE void make_boxes(int kind) {
  for (size_t i = 0; i < 1000; i++) {
    size_t **box = GC_generic_malloc(24, kind), *content = GC_malloc_atomic(8);
    *content = 42;
    *box = content;
  }
}

GC_TEST(a_disclaim_procedure_sees_intact_objects_and_may_keep_them, USUAL) {
  GC_init();
  int kind = new_kind(GC_DS_LENGTH, true);
  GC_register_disclaim_proc(kind, disclaim, 1);
  make_boxes(kind);
  collect();
  assert_true(disclaimed >= 990);
  collect_by_allocating();
  keep_disclaimed = false;
  disclaimed = 0;
  collect();
  collect();
  assert_in_range(disclaimed, 990, 1000);
}

static void add_contents(void *object, void *total) {
  *(size_t *)total += *(size_t *)object;
}

GC_TEST(finalized_objects_are_passed_to_their_closure_once, USUAL) {
  static size_t total, *held;
  static const struct GC_finalizer_closure closure = {add_contents, &total};
  GC_set_all_interior_pointers(0);
  GC_init_finalized_malloc();
  held = GC_finalized_malloc(8, &closure);
  *held = 1000000;
  for (size_t i = 0; i < 1000; i++) {
    *(size_t *)GC_finalized_malloc(8 + i * 10, &closure) = 1;
  }
  collect_by_allocating();
  collect();
  collect();
  assert_in_range(total, 990, 1000);
  assert_int_equal(*held, 1000000);
}

static void count_members(void *object, size_t size, void *count) {
  *(size_t *)count += size >= 700 && *(unsigned char *)object == 0xa5;
}

static void *enumerate(void *count) {
  GC_enumerate_reachable_objects_inner(count_members, count);
  return NULL;
}

GC_TEST(enumeration_visits_the_survivors, USUAL) {
  static void *holders[GROUP];
  make_group(holders, 700, 0);
  make_group(holders, 700, 0);
  collect();
  size_t count = 0;
  GC_call_with_alloc_lock(enumerate, &count);
  assert_in_range(count, GROUP, GROUP + STRAYS);
}
