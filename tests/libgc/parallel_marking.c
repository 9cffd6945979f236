/* Work for the marker threads under ThreadSanitizer. The client has one thread, since the sanitizer
 * holds signals back, and its world is stopped, since a concurrent marker races with it by design.
 */
#include "gc/harness.h"

#include <sys/stat.h>

enum { FAN = 4, DEPTH = 8, SHARED = 64 };

typedef struct Tree {
  struct Tree *children[FAN];
  void *shared; /* several markers reach these at once */
  size_t depth;
} Tree;

static GC_descr layout;
static int procedure_kind;
static void *shared[SHARED];

static struct GC_ms_entry *mark_tree(GC_word *words, struct GC_ms_entry *top,
                                     struct GC_ms_entry *limit, GC_word environment) {
  (void)environment;
  for (size_t i = 0; i <= FAN; i++) {
    top = GC_MARK_AND_PUSH((void *)words[i], top, limit, (void **)&words[i]);
  }
  return top;
}

static Tree *grow(size_t depth, uint64_t *seed) {
  size_t dice = random_below(seed, 1000);
  Tree *tree = dice < 2     ? GC_malloc(100 * KIB)
               : dice < 20  ? GC_generic_malloc(sizeof *tree, procedure_kind)
               : dice < 200 ? GC_malloc_explicitly_typed(sizeof *tree, layout)
                            : GC_malloc(sizeof *tree);
  tree->depth = depth;
  tree->shared = shared[dice % SHARED];
  for (size_t i = 0; depth > 0 && i < FAN; i++) {
    tree->children[i] = grow(depth - 1, seed);
  }
  return tree;
}

static void check(const Tree *tree, size_t depth) {
  assert_ptr_equal(GC_base((void *)tree), tree);
  assert_int_equal(tree->depth, depth);
  assert_ptr_equal(GC_base(tree->shared), tree->shared);
  for (size_t i = 0; depth > 0 && i < FAN; i++) {
    check(tree->children[i], depth - 1);
  }
}

static size_t count_threads(void) {
  struct stat tasks;
  assert_int_equal(stat("/proc/self/task", &tasks), 0);
  return tasks.st_nlink - 2;
}

static void prepare(void) {
  GC_word pointers = (2 << FAN) - 1;
  layout = GC_make_descriptor(&pointers, FAN + 1);
  procedure_kind =
      (int)GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(mark_tree), 0), 0, 1);
  for (size_t i = 0; i < SHARED; i++) {
    shared[i] = GC_malloc(64);
  }
}

GC_TEST(markers_share_a_heap_without_a_race, PARALLEL) {
  prepare();
  uint64_t seed = 1;
  Tree *root = grow(DEPTH, &seed);
  memset(shared, 0, sizeof shared / 2);
  for (size_t round = 0; round < 2 * FAN; round++) {
    if (round == FAN) { /* until now, helpers came and went with each collection */
      GC_start_mark_threads();
    }
    root->children[round % FAN] = grow(DEPTH - 1, &seed);
    GC_gcollect();
  }
  assert_true(count_threads() >= 4);
  check(root, DEPTH);
}

GC_TEST(helpers_trace_while_the_roots_are_still_being_scanned, PARALLEL) {
  enum { ROOTS = 4096, SPREAD = 16 };
  static Tree *roots[ROOTS * SPREAD];
  prepare();
  uint64_t seed = 2;
  for (size_t i = 0; i < ROOTS; i++) {
    roots[i * SPREAD] = grow(2, &seed);
  }
  for (size_t round = 0; round < 4; round++) {
    GC_gcollect();
  }
  for (size_t i = 0; i < ROOTS; i++) {
    check(roots[i * SPREAD], 2);
  }
}
