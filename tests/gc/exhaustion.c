/* Each call that keeps a record of its own, after the heap has taken all the address space. */
#include "harness.h"

#include <sys/mman.h>
#include <sys/resource.h>

enum { SLOTS = 65536, MANY = 20000 };

static void **volatile hoard;
static void **places;
static GC_hidden_pointer *links;
static size_t finalized;

static void count(void *object, void *unused) {
  (void)object, (void)unused;
  finalized++;
}

static void run_out_and_recover(void) {
  GC_set_warn_proc(GC_ignore_warn_proc);
  places = calloc(2 * MANY, sizeof *places);
  links = calloc(MANY, sizeof *links);
  hoard = GC_malloc(SLOTS * sizeof *hoard);
  size_t most = process_status("VmSize:") * KIB + 32 * MIB;
  assert_int_equal(setrlimit(RLIMIT_AS, &(struct rlimit){most, most}), 0);
  size_t kept = 0;
  while (kept < SLOTS && (hoard[kept] = GC_malloc_atomic(2000)) != NULL) {
    kept++;
  }
  if (kept == SLOTS) {
    skip_because("limits on address space are ignored");
  }
  while (mmap(NULL, 4 * KIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) {
  }
  memset(hoard, 0, (kept - 1) * sizeof *hoard); /* the top of the heap stays in use */
  GC_gcollect();
}

static NOINLINE void drop_watched_objects(void) {
  for (size_t i = 0; i < MANY; i++) {
    void *object = GC_malloc(32);
    GC_register_finalizer(object, count, NULL, NULL, NULL);
    links[i] = GC_HIDE_POINTER(object);
    assert_int_equal(GC_general_register_disappearing_link((void **)&links[i], object), GC_SUCCESS);
  }
}

GC_TEST(finalizers_and_links_work_after_running_out, FULL | PARALLEL | BARE_SLICED) {
  run_out_and_recover();
  drop_watched_objects();
  collect();
  GC_invoke_finalizers();
  size_t cleared = 0;
  for (size_t i = 0; i < MANY; i++) {
    cleared += links[i] == 0;
  }
  assert_in_range(finalized, MANY - STRAYS, MANY);
  assert_in_range(cleared, MANY - STRAYS, MANY);
}

static GC_ToggleRefStatus stay_strong(void *object) {
  (void)object;
  return GC_TOGGLE_REF_STRONG;
}

static void push_each_place(void) {
  for (size_t i = 0; i < MANY; i++) {
    GC_push_all(&places[2 * i], &places[2 * i + 1]);
  }
}

static void *keep_ballast(void *unused) {
  assert_non_null(make_ballast(MIB));
  return unused;
}

static void *block_and_come_back(void *unused) {
  return GC_call_with_gc_active(keep_ballast, unused);
}

GC_TEST(so_do_roots_kinds_toggles_and_threads, FULL) {
  GC_set_no_dls(1);
  GC_add_roots((void *)&hoard, (void *)(&hoard + 1));
  run_out_and_recover();
  GC_set_toggleref_func(stay_strong);
  GC_set_push_other_roots(push_each_place);
  for (size_t i = 0; i < MANY; i++) {
    GC_add_roots(&places[2 * i + 1], &places[2 * i + 2]);
    places[2 * i] = GC_malloc(8);
    places[2 * i + 1] = GC_malloc(8);
    assert_int_equal(GC_toggleref_add(GC_malloc(8), 1), GC_SUCCESS);
  }
  assert_non_null(GC_generic_malloc(8, (int)GC_new_kind(GC_new_free_list(), 0, 0, 0)));
  struct GC_stack_base base;
  GC_get_stack_base(&base);
  GC_unregister_my_thread();
  GC_gcollect();
  assert_int_equal(GC_register_my_thread(&base), GC_SUCCESS);
  GC_do_blocking(block_and_come_back, NULL);
  GC_gcollect();
  for (size_t i = 0; i < 2 * MANY; i++) {
    assert_true(GC_is_marked(places[i]));
  }
}
