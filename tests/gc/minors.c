/* Minor collections: what they leave out, and when they must give way to full ones. */
#include "graph.h"

#include <fcntl.h>
#include <gc/gc_gcj.h>

GC_TEST(a_minor_leaves_old_garbage_to_a_full_collection, GENERATIONAL) {
  static void *places[GROUP];
  make_graph();
  Group *old = make_group(places, 48, 0);
  collect();
  Group *young = make_group(places, 48, 0);
  memset(places, 0, sizeof places);
  collect_by_allocating();
  assert_in_range(survivors(young), 0, STRAYS);
  assert_int_equal(survivors(old), GROUP);
  collect();
  assert_in_range(survivors(old), 0, STRAYS);
}

GC_TEST(a_full_collection_comes_now_and_then_by_itself, TRACKED) {
  static void *places[GROUP];
  make_graph();
  GC_set_full_freq(3);
  Group *old = make_group(places, 48, 0);
  collect();
  memset(places, 0, sizeof places);
  for (int i = 0; i < 5; i++) {
    collect_by_allocating();
  }
  assert_in_range(survivors(old), 0, STRAYS);
}

/* A link to a freed object is cleared by any collection that looks at it. */
GC_TEST(a_minor_looks_at_young_links_and_skips_old_ones, GENERATIONAL) {
  static void *places[GROUP];
  make_graph();
  Group *old = make_group(places, 3000, 0);
  collect();
  for (size_t i = 0; i < GROUP; i++) {
    GC_free(places[i]);
  }
  Group *young = make_group(places, 48, 0);
  memset(places, 0, sizeof places);
  size_t minors = count_in_errors(": minor, ");
  collect_by_allocating();
  assert_int_equal(count_in_errors(": minor, "), minors + 1);
  assert_in_range(survivors(young), 0, STRAYS);
  assert_int_equal(survivors(old), GROUP);
  collect();
  assert_int_equal(survivors(old), 0);
}

static bool is_armed(const void *address) {
  uint64_t entry;
  int pagemap = open("/proc/self/pagemap", O_RDONLY);
  assert_int_equal(pread(pagemap, &entry, 8, (uintptr_t)address / getpagesize() * 8), 8);
  close(pagemap);
  return entry >> 57 & 1;
}

GC_TEST(pointer_free_and_untouched_memory_is_never_armed, GENERATIONAL) {
  char *atomic = memset(GC_malloc_atomic(4 * MIB), 1, 4 * MIB);
  make_graph();
  GC_expand_hp(32 * MIB);
  collect();
  assert_true(is_armed(holders[HOLDERS / 2]));
  assert_false(is_armed(atomic + 2 * MIB));
  assert_false(is_armed((char *)GC_malloc(16 * MIB) + 15 * MIB));
}

GC_TEST(minors_are_used_once_asked_for_while_they_pay_and_then_their_pages_are_disarmed, PLAIN) {
  require_tracking();
  if (process_status("Seccomp:") != 0) {
    skip_because("a seccomp filter is in force");
  }
  setenv("GC_PRINT_STATS", "1", 1);
  void *ballast = make_ballast(24 * MIB);
  for (int i = 0; i < 4; i++) {
    collect_by_allocating();
  }
  assert_int_equal(count_in_errors(": minor, "), 0);
  GC_set_time_limit(GC_TIME_UNLIMITED);
  GC_enable_incremental();
  for (int i = 0; i < 40 && count_in_errors(": minor, ") < 3; i++) {
    collect_by_allocating();
  }
  assert_true(count_in_errors(": minor, ") >= 3);
  /* Now every old page is written between collections, so a minor saves nothing. The collector
     goes by the clock, so how soon it sees that is left to the policy's own tests. */
  do {
    for (void *volatile *link = ballast; link != NULL; link = *link) {
      link[1] = NULL;
    }
    for (GC_word last = GC_get_gc_no(); GC_get_gc_no() == last;) {
      assert_non_null(GC_malloc_atomic(1000));
    }
  } while (is_armed(ballast));
}

GC_TEST(a_freed_old_cell_comes_back_young, GENERATIONAL) {
  static void *places[GROUP];
  make_graph();
  for (size_t i = 0; i < GROUP; i++) {
    places[i] = GC_malloc(700);
  }
  collect();
  void **freed = memcpy(malloc(sizeof places), places, sizeof places);
  for (size_t i = 0; i < GROUP; i++) {
    GC_free(places[i]);
  }
  size_t reused = 0;
  Group *groups[4];
  for (size_t n = 0; n < 4; n++) {
    groups[n] = make_group(places, 700, 0);
    for (size_t i = 0; i < GROUP * GROUP; i++) {
      reused += places[i / GROUP] == freed[i % GROUP];
    }
  }
  assert_true(reused >= GROUP / 2);
  memset(places, 0, sizeof places);
  collect_by_allocating();
  for (size_t n = 0; n < 4; n++) {
    assert_in_range(survivors(groups[n]), 0, STRAYS);
  }
}

/* ---- Dead objects that lead to the client's code or memory ---- */

enum { WRAPPERS = 1000 };

static bool released[WRAPPERS]; /* stands for each wrapper's native data */
static size_t late_calls, finalized;

static struct GC_ms_entry *read_native_data(GC_word *wrapper, struct GC_ms_entry *top,
                                            struct GC_ms_entry *limit, GC_word environment) {
  (void)limit, (void)environment;
  late_calls += wrapper[1] != 0 && released[wrapper[1] - 1];
  return top;
}

static GC_word *new_wrapper(size_t number) {
  static GC_word type[] = {0, GC_MAKE_PROC(GC_GCJ_RESERVED_MARK_PROC_INDEX, 0)};
  static int kind;
  if (kind == 0) {
    GC_init_gcj_malloc(GC_GCJ_RESERVED_MARK_PROC_INDEX, (void *)read_native_data);
    kind = (int)GC_new_kind(GC_new_free_list(), type[1], 0, 1);
  }
  GC_word *wrapper = number % 2 ? GC_gcj_malloc(24, type) : GC_generic_malloc(24, kind);
  wrapper[1] = number + 1;
  return wrapper;
}

static void release_wrapper(void *object, void *is_owner) {
  const GC_word *wrapper = is_owner ? *(GC_word **)object : object;
  released[wrapper[1] - 1] = true;
  finalized++;
}

static NOINLINE void drop_wrappers(bool with_owners) {
  for (size_t i = 0; i < WRAPPERS; i++) {
    void *object = new_wrapper(i);
    if (with_owners) {
      object = memcpy(GC_malloc(sizeof object), &object, sizeof object);
    }
    GC_register_finalizer_no_order(object, release_wrapper, with_owners ? released : NULL, NULL,
                                   NULL);
  }
}

GC_TEST(no_mark_procedure_sees_what_has_been_finalized_or_what_that_held, PLAIN | TRACKED) {
  make_graph();
  GC_set_finalize_on_demand(1);
  for (int with_owners = 0; with_owners < 2; with_owners++) {
    finalized = 0;
    memset(released, 0, sizeof released);
    drop_wrappers(with_owners);
    collect();
    begin_a_cycle();
    GC_invoke_finalizers();
    assert_in_range(finalized, WRAPPERS - STRAYS, WRAPPERS + STRAYS);
    collect_by_allocating();
    collect_by_allocating();
    assert_in_range(late_calls, 0, 4 * STRAYS);
  }
}

GC_TEST(nor_an_old_object_that_the_program_has_released_and_dropped, PLAIN) {
  static GC_word *wrappers[WRAPPERS];
  GC_set_time_limit(GC_TIME_UNLIMITED);
  GC_enable_incremental();
  void *ballast = make_ballast(16 * MIB);
  for (size_t i = 0; i < WRAPPERS; i++) {
    wrappers[i] = new_wrapper(i);
  }
  collect_by_allocating();
  collect_by_allocating();
  memset(released, true, sizeof released);
  explicit_bzero(wrappers, sizeof wrappers);
  collect_by_allocating();
  assert_in_range(late_calls, 0, 4 * STRAYS);
  GC_reachable_here(ballast);
}
