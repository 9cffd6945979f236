/* Marking takes linear time, whatever the shape of the heap. */
#include "harness.h"

static size_t visits;

static struct GC_ms_entry *visit_pair(GC_word *pair, struct GC_ms_entry *top,
                                      struct GC_ms_entry *limit, GC_word environment) {
  (void)environment;
  __atomic_fetch_add(&visits, 1, __ATOMIC_RELAXED);
  top = GC_MARK_AND_PUSH((void *)pair[0], top, limit, (void **)pair);
  return GC_MARK_AND_PUSH((void *)pair[1], top, limit, (void **)pair + 1);
}

/* A marker that overflows and rescans would visit each pair many times. */
GC_TEST(very_wide_and_very_deep_graphs_are_marked_in_one_pass, FULL | PARALLEL) {
  enum { COUNT = 400000 };
  GC_init();
  GC_disable();
  int kind = (int)GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(visit_pair), 0), 0, 1);
  void **wide = GC_malloc(COUNT * sizeof(void *)), **comb = NULL;
  for (size_t i = 0; i < COUNT; i++) {
    wide[i] = GC_generic_malloc(16, kind);
    void **tooth = GC_generic_malloc(16, kind);
    tooth[i % 2] = GC_generic_malloc(16, kind);
    tooth[1 - i % 2] = comb;
    comb = tooth;
  }
  GC_enable();
  collect();
  assert_in_range(visits, 3 * COUNT, 4 * COUNT);
  GC_reachable_here(wide);
  GC_reachable_here(comb);
}

typedef struct Vector {
  size_t length;
  void *items[];
} Vector;

static struct GC_ms_entry *visit_vector(GC_word *object, struct GC_ms_entry *top,
                                        struct GC_ms_entry *limit, GC_word environment) {
  (void)environment;
  Vector *vector = (Vector *)object;
  for (size_t i = 0; i < vector->length; i++) {
    top = GC_MARK_AND_PUSH(vector->items[i], top, limit, &vector->items[i]);
  }
  return top;
}

/* One in `plain_every` has no mark procedure. */
static Vector *new_vector(size_t length, size_t plain_every) {
  static int kind;
  static size_t made;
  if (kind == 0) {
    kind = (int)GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(visit_vector), 0), 0, 1);
  }
  size_t size = sizeof(Vector) + length * sizeof(void *);
  Vector *vector = GC_generic_malloc(size, ++made % plain_every == 0 ? GC_I_NORMAL : kind);
  vector->length = length;
  return vector;
}

/* A chain of `links` vectors, each of which also holds `width` small ones. */
static Vector *make_comb(size_t links, size_t width, size_t plain_every) {
  Vector *comb = NULL;
  GC_disable();
  for (size_t link = 0; link < links; link++) {
    Vector *next = new_vector(width + 1, plain_every);
    for (size_t i = 0; i < width; i++) {
      next->items[i] = new_vector(1, plain_every);
    }
    next->items[width] = comb;
    comb = next;
  }
  GC_enable();
  return comb;
}

static size_t looks;

/* The marker asks after each fixed amount of work, so this measures work without a clock. */
static int count_look(void) {
  looks++;
  return 0;
}

GC_TEST(chains_and_fans_of_mark_procedures_take_linear_work, FULL) {
  enum { OBJECTS = 1 << 18 };
  GC_init();
  for (size_t width = 4; width <= OBJECTS; width *= 16) {
    for (size_t plain_every = 2; plain_every <= 2 * OBJECTS; plain_every *= OBJECTS) {
      Vector *comb = make_comb(OBJECTS / width, width, plain_every);
      looks = 0;
      assert_true(GC_try_to_collect(count_look));
      assert_in_range(looks, 1, OBJECTS / 32);
      assert_true(GC_is_marked(comb->items[width - 1]));
    }
  }
}

GC_TEST(helpers_and_later_pauses_lose_none_of_those_calls,
        PARALLEL | CONCURRENT | BARE_CONCURRENT) {
  enum { LINKS = 16, WIDTH = 20000 };
  GC_init();
  Vector *comb = make_comb(LINKS, WIDTH, 3);
  collect();
  GC_start_incremental_collection();
  collect_by_allocating();
  for (; comb != NULL; comb = comb->items[WIDTH]) {
    for (size_t i = 0; i < WIDTH; i++) {
      assert_ptr_equal(GC_base(comb->items[i]), comb->items[i]);
    }
  }
}
