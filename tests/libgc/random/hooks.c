/* The callbacks, which push some worlds' roots and move pointers about while a collection runs. All
 * of them hold the collector's lock, and so does whoever else touches their data. */
#include "model.h"

#include <dlfcn.h>
#include <link.h>

/* A shelf's two places are on pages of their own, so that no other write covers for them. */
enum { SHELVES = WORLDS * HIDEOUTS / 4, STRIDE = 4 * KIB / sizeof(void *) };
/* Moments that are no event. */
enum { AT_START_CALLBACK = GC_EVENT_POST_START_WORLD + 1, AT_OTHER_ROOTS, MOMENTS };

typedef struct Shelf {
  bool taken;
  void *waiting; /* where the collector does not look */
  size_t side;
} Shelf;

static Shelf *shelves;
static void **volatile table;
static uint64_t hook_seed = 1;
static char **pushed_by_hook, **pushed_at_event, **pushed_by_procedure;
static void *volatile procedure_holder;
static GC_push_other_roots_proc next_hook;
static GC_hidden_pointer must_be_marked;
static bool started; /* the start callback has run, and the other-roots hook has yet to */

static void **place_of(const Shelf *shelf) {
  return &table[((size_t)(shelf - shelves) * 2 + shelf->side) * STRIDE];
}

__thread bool in_the_loader;

static int stop_listing(struct dl_phdr_info *library, size_t size, void *unused) {
  (void)library, (void)size, (void)unused;
  return 1;
}

static void *take_a_lock(void *which) {
  if ((size_t)which == 0) {
    assert_true(dladdr(&hook_seed, &(Dl_info){0}));
  } else if ((size_t)which == 1) {
    assert_int_equal(dl_iterate_phdr(stop_listing, NULL), 1);
  } else if ((size_t)which == 2) {
    assert_int_equal(dlclose(dlopen("libm.so.6", RTLD_NOW)), 0);
  } else {
    assert_int_equal(fflush(NULL), 0);
  }
  return NULL;
}

/* It takes one itself, or waits for a thread that the collector does not know to take one. */
static void want_a_lock(void) {
  void *which = (void *)random_below(&hook_seed, 4);
  pthread_t bystander;
  if (in_the_loader) {
    take_a_lock((void *)1);
  } else if (random_below(&hook_seed, 2) == 0) {
    take_a_lock(which);
  } else {
    assert_int_equal(pthread_create(&bystander, NULL, take_a_lock, which), 0);
    assert_int_equal(pthread_join(bystander, NULL), 0);
  }
}

static void rearrange(int moment) {
  if (features.hardship && random_below(&hook_seed, 8) == 0) {
    want_a_lock();
  }
  for (Shelf *shelf = shelves; shelf < shelves + SHELVES; shelf++) {
    bool chosen = shelf->taken && random_below(&hook_seed, 2 * MOMENTS) == 0;
    if (shelf->waiting != NULL) {
      /* The other-roots hook is the last chance, and after it marking may already have ended. */
      if (moment == AT_OTHER_ROOTS || (chosen && started)) {
        store(place_of(shelf), shelf->waiting);
        shelf->waiting = NULL;
      }
    } else if (chosen) {
      void **from = place_of(shelf);
      shelf->side ^= 1;
      store(place_of(shelf), *from);
      store(from, NULL);
    }
  }
}

static void on_start(void) {
  started = true;
  rearrange(AT_START_CALLBACK);
}

static void push_other_roots(void) {
  rearrange(AT_OTHER_ROOTS);
  started = false;
  if (random_below(&hook_seed, 2) == 0) {
    GC_push_all(pushed_by_hook, pushed_by_hook + ROOTS);
  } else {
    GC_push_all_eager(pushed_by_hook, pushed_by_hook + ROOTS);
  }
  if (next_hook != NULL) {
    next_hook();
  }
}

static void on_event(GC_EventType event) {
  rearrange((int)event);
  if (event == GC_EVENT_MARK_START) {
    GC_push_all_eager(pushed_at_event, pushed_at_event + ROOTS);
  }
  if (event == GC_EVENT_MARK_END && must_be_marked != 0) {
    assert_true(GC_is_marked(GC_REVEAL_POINTER(must_be_marked)));
  }
}

void hooks_expect_marked(const void *object) {
  must_be_marked = GC_HIDE_POINTER(object);
}

static void *adopt(void *node) {
  for (Shelf *shelf = shelves; shelf < shelves + SHELVES; shelf++) {
    if (!shelf->taken) {
      *shelf = (Shelf){.taken = true, .waiting = node};
      return shelf;
    }
  }
  return NULL;
}

void *hooks_adopt(Node *node) {
  return GC_call_with_alloc_lock(adopt, node);
}

static void *give_back(void *handle) {
  Shelf *shelf = handle;
  void *node = shelf->waiting != NULL ? shelf->waiting : *place_of(shelf);
  store(place_of(shelf), NULL);
  *shelf = (Shelf){0};
  return node;
}

Node *hooks_give_back(void *handle) {
  return GC_call_with_alloc_lock(give_back, handle);
}

/* As an interpreter marks its own stack. */
static struct GC_ms_entry *mark_roots(GC_word *object, struct GC_ms_entry *top,
                                      struct GC_ms_entry *limit, GC_word environment) {
  (void)object, (void)environment;
  for (char **root = pushed_by_procedure; root < pushed_by_procedure + ROOTS; root++) {
    top = GC_MARK_AND_PUSH(*root, top, limit, (void **)root);
  }
  return top;
}

static char **unsearched_roots(void) {
  return calloc(ROOTS, sizeof(char *));
}

void hooks_start(World *worlds) {
  static char *static_roots[ROOTS];
  static char **volatile heap_roots;
  worlds[0].roots = static_roots;
  worlds[1].roots = heap_roots = GC_malloc(sizeof static_roots);
  worlds[2].roots = GC_malloc_uncollectable(sizeof static_roots);
  worlds[3].roots = unsearched_roots();
  GC_add_roots(worlds[3].roots, worlds[3].roots + ROOTS);
  worlds[4].roots = pushed_by_hook = unsearched_roots();
  worlds[5].roots = pushed_at_event = unsearched_roots();
  worlds[6].roots = pushed_by_procedure = unsearched_roots();
  if (features.procedures) {
    unsigned kind = GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(mark_roots), 0), 0, 1);
    procedure_holder = GC_generic_malloc(sizeof(void *), (int)kind);
  } else {
    GC_add_roots(worlds[6].roots, worlds[6].roots + ROOTS);
  }

  shelves = calloc(SHELVES, sizeof *shelves);
  table = GC_malloc(2 * SHELVES * STRIDE * sizeof *table);
  next_hook = GC_get_push_other_roots();
  GC_set_push_other_roots(push_other_roots);
  GC_set_start_callback(on_start);
  GC_set_on_collection_event(on_event);
}
