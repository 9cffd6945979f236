/* Minor and concurrent collections: when they happen, and the rules that keep them sound. */
#include "graph.h"

#include <fcntl.h>
#include <sys/socket.h>

GC_TEST(writes_to_old_objects_are_seen_in_every_mode, TRACKED | MANUAL) {
  make_graph();
  size_t before = partial_collections();
  exercise_graph(6);
  begin_a_cycle();
  exercise_graph(2);
  assert_true(partial_collections() >= before + 4);
  assert_true(count_in_errors(mode == GENERATIONAL ? ": minor, " : ": concurrent, ") > 0);
  assert_true(count_in_errors(mode == GENERATIONAL ? "mode: generational" : "mode: concurrent") >
              0);
}

GC_TEST(old_garbage_is_collected_before_memory_is_refused, TRACKED) {
  static void *pieces[40];
  GC_init();
  GC_set_full_freq(1000);
  GC_set_max_heap_size(16 * MIB);
  for (int round = 0; round < 3; round++) {
    for (size_t i = 0; i < 40; i++) {
      assert_non_null(pieces[i] = GC_malloc(250 * KIB));
    }
    collect();
    memset(pieces, 0, sizeof pieces);
  }
}

GC_TEST(an_unlimited_pause_target_means_generations_alone, CONCURRENT) {
  setenv("GC_PAUSE_TIME_TARGET", "999999", 1);
  make_graph();
  exercise_graph(4);
  assert_true(count_in_errors(": minor, ") > 0);
  assert_int_equal(count_in_errors(": concurrent, "), 0);
}

GC_TEST(small_steps_finish_a_cycle_and_cost_nothing_otherwise, CONCURRENT | SLICED | FULL) {
  make_graph();
  collect();
  GC_word before = GC_get_gc_no();
  for (int i = 0; i < 1000; i++) {
    assert_false(GC_collect_a_little());
  }
  assert_int_equal(GC_get_gc_no(), before);
  if (mode != FULL) {
    begin_a_cycle();
    while (GC_collect_a_little()) {
      write_to_graph(1);
    }
    assert_int_equal(GC_get_gc_no(), before + 1);
    check_graph();
  }
}

static int patience;

static int lose_patience(void) {
  return patience-- <= 0;
}

GC_TEST(an_abandoned_collection_changes_nothing, FULL | PARALLEL | TRACKED) {
  static void *places[GROUP];
  make_graph();
  for (int allowed = 0; allowed < 3; allowed++) {
    write_to_graph(100);
    begin_a_cycle();
    patience = allowed;
    int finished = GC_try_to_collect(lose_patience);
    assert_true(allowed > 0 || !finished);
    exercise_graph(1);
  }
  Group *dropped = make_group(places, 48, 0);
  memset(places, 0, sizeof places);
  scrub_stack();
  patience = 1 << 30;
  assert_true(GC_try_to_collect(lose_patience));
  assert_in_range(survivors(dropped), 0, STRAYS);
}

GC_TEST(concurrent_marking_keeps_the_heap_bounded, CONCURRENT | SLICED) {
  make_graph();
  for (size_t i = 0; i < 100; i++) {
    make_ballast(MIB);
    assert_in_range(GC_get_heap_size(), 0, 48 * MIB);
  }
  check_graph();
}

GC_TEST(pointers_that_the_kernel_writes_into_the_heap_are_seen, TRACKED) {
  int sockets[2], pipes[2];
  assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
  assert_int_equal(pipe(pipes), 0);
  make_graph();
  char *old = GC_malloc(100 * KIB);
  static void *places[GROUP];
  for (size_t round = 0; round < 4; round++) {
    collect_by_allocating();
    begin_a_cycle();
    Group *group = make_group(places, 48, 0);
    char *target = old + round * 20 * KIB;
    assert_int_equal(write(round % 2 ? sockets[1] : pipes[1], places, sizeof places),
                     sizeof places);
    assert_int_equal(round % 2 ? recv(sockets[0], target, sizeof places, 0)
                               : read(pipes[0], target, sizeof places),
                     sizeof places);
    memset(places, 0, sizeof places);
    assert_true(is_kept(group));
  }
  GC_reachable_here(old);
}

/* More written stretches than one call of the kernel reports. */
GC_TEST(every_page_of_a_large_object_is_watched, TRACKED) {
  enum { PAGES = 3000, WORDS = 4096 / sizeof(void *) };
  size_t **large = GC_malloc(PAGES * 4096);
  collect();
  collect_by_allocating();
  GC_disable();
  for (size_t page = 1; page < PAGES; page += 2) {
    *(large[page * WORDS] = GC_malloc_atomic(8)) = page;
  }
  GC_enable();
  collect_by_allocating();
  for (size_t i = 0; i < 4 * PAGES; i++) {
    *(size_t *)GC_malloc_atomic(8) = 0;
  }
  for (size_t page = 1; page < PAGES; page += 2) {
    assert_int_equal(*large[page * WORDS], page);
  }
}

enum { SLOTS = 128 * KIB, SLOTS_PER_PAGE = 4096 / sizeof(void *) };

typedef struct Table {
  size_t **boxes;  /* one large object */
  size_t *numbers; /* what each box holds; not searched */
  size_t made;
} Table;

static Table make_table(void) {
  Table table = {GC_malloc(SLOTS * sizeof(void *)), calloc(SLOTS, sizeof(size_t)), 0};
  collect();
  return table;
}

static void replace_box(Table *table, size_t slot, size_t size) {
  size_t *box = GC_malloc_atomic(size);
  *box = table->numbers[slot] = ++table->made;
  table->boxes[slot] = box;
}

static void finish_cycle_and_check(const Table *table) {
  scrub_stack();
  while (GC_collect_a_little()) {
  }
  for (size_t slot = 0; slot < SLOTS; slot++) {
    size_t *box = table->boxes[slot];
    assert_true(box == NULL || (GC_base(box) == box && *box == table->numbers[slot]));
  }
}

/* Pages are armed after the pause, and arming forgets what was written to them in between. */
GC_TEST(writes_between_pages_that_await_arming_are_seen, TRACKED | BARE) {
  make_graph();
  Table table = make_table();
  for (size_t round = 0; round < 6; round++) {
    for (size_t slot = 0; slot < SLOTS; slot += 2 * SLOTS_PER_PAGE) {
      replace_box(&table, slot + round, 8);
    }
    begin_a_cycle();
    GC_disable(); /* which holds back the slices, but not a helper */
    for (size_t slot = SLOTS_PER_PAGE; slot < SLOTS; slot += 2 * SLOTS_PER_PAGE) {
      replace_box(&table, slot + round, 8);
    }
    GC_enable();
    finish_cycle_and_check(&table);
    exercise_graph(1);
    finish_cycle_and_check(&table);
  }
}

GC_TEST(pointers_into_space_that_the_heap_gains_during_a_cycle_are_seen, TRACKED | BARE) {
  make_graph();
  Table table = make_table();
  for (size_t round = 0; round < 4; round++) {
    for (size_t slot = 0; slot < SLOTS; slot += SLOTS_PER_PAGE) {
      replace_box(&table, slot + 100, 8);
    }
    /* Fills the heap to its end without touching it, so that the next boxes need more. */
    GC_disable();
    for (void *end = GC_greatest_plausible_heap_addr; end == GC_greatest_plausible_heap_addr;) {
      assert_non_null(GC_malloc_atomic_uncollectable(32 * KIB));
    }
    GC_enable();
    begin_a_cycle();
    GC_disable();
    void *end = GC_greatest_plausible_heap_addr;
    for (size_t i = 0; (char *)GC_greatest_plausible_heap_addr <= (char *)end || i % 8 != 0; i++) {
      replace_box(&table, i * SLOTS_PER_PAGE % SLOTS + round, 64 * KIB);
    }
    GC_enable();
    finish_cycle_and_check(&table);
  }
}

GC_TEST(a_large_table_rewritten_at_random_loses_nothing, TRACKED | BARE) {
  make_graph();
  Table table = make_table();
  uint64_t seed = 7;
  for (size_t round = 0; round < 12; round++) {
    begin_a_cycle();
    for (size_t i = 0; i < (size_t)8 << round; i++) {
      replace_box(&table, random_below(&seed, SLOTS), 8 + random_below(&seed, 1500));
    }
    finish_cycle_and_check(&table);
  }
}

GC_TEST(both_pages_of_an_object_across_a_boundary_are_watched, TRACKED) {
  enum { SIZE = 3000 };
  char *object, *boundary;
  do {
    object = GC_malloc(SIZE);
    boundary = (char *)(((uintptr_t)object + 4095) & -4096);
  } while (boundary < object + 256 || boundary > object + SIZE - 256);
  collect();
  collect_by_allocating();
  assert_true(is_kept(make_group(boundary, 48, 0)));
  collect_by_allocating();
  assert_true(is_kept(make_group(boundary - 256, 48, 0)));
  GC_reachable_here(object);
}

static NOINLINE void age_and_drop_large_objects(void) {
  void *objects[8];
  for (size_t i = 0; i < 8; i++) {
    objects[i] = memset(GC_malloc(MIB), 1, MIB);
  }
  collect_by_allocating();
  collect_by_allocating();
  GC_reachable_here(objects);
}

GC_TEST(pages_that_were_given_back_are_watched_afresh, TRACKED) {
  for (int round = 0; round < 3; round++) {
    age_and_drop_large_objects();
    scrub_stack();
    GC_gcollect_and_unmap();
    char *reborn = GC_malloc(4 * MIB);
    collect_by_allocating();
    assert_true(is_kept(make_group(reborn + 3 * MIB, 48, 0)));
    GC_reachable_here(reborn);
  }
}

GC_TEST(memory_freed_during_a_cycle_is_not_reused_until_it_ends, SLICED) {
  make_graph();
  char *small = GC_malloc(700), *large = GC_malloc(200 * KIB);
  collect();
  begin_a_cycle();
  GC_word cycle = GC_get_gc_no();
  GC_free(small);
  GC_free(large);
  for (int i = 0; i < 3; i++) {
    void *next_small = GC_malloc(700), *next_large = GC_malloc_atomic(200 * KIB);
    assert_true(GC_get_gc_no() > cycle || (next_small != small && next_large != large));
    assert_true(i > 0 || GC_get_gc_no() == cycle);
  }
  exercise_graph(1);
}

GC_TEST(but_a_cycle_that_is_disabled_does_not_withhold_it_for_ever, CONCURRENT | SLICED | MANUAL) {
  make_graph();
  begin_a_cycle();
  GC_disable();
  size_t before = GC_get_heap_size();
  for (size_t i = 0; i < 20000; i++) {
    GC_free(GC_malloc(i % 16 == 0 ? 40000 : 1000));
  }
  write_to_graph(300);
  assert_in_range(GC_get_heap_size(), 0, before + 4 * MIB);
  GC_enable();
  exercise_graph(2);
}

GC_TEST(a_weak_link_read_during_a_cycle_yields_a_live_object, CONCURRENT | SLICED) {
  static void *places[GROUP];
  make_graph();
  Group *group = make_group(places, 48, 0);
  void **old = GC_malloc(sizeof places);
  collect();
  memset(places, 0, sizeof places);
  scrub_stack();
  begin_a_cycle();
  memcpy(old, group->members, sizeof places);
  assert_true(is_kept(group));
  GC_reachable_here(old);
}

GC_TEST(roots_may_vanish_or_appear_during_a_cycle, CONCURRENT | SLICED) {
  make_graph();
  for (int round = 0; round < 3; round++) {
    void *module = dlopen(MODULE_PATH, RTLD_NOW);
    void **inside = ((void **(*)(void))dlsym(module, "module_statics"))();
    Group *group = make_group(inside, 48, 0);
    begin_a_cycle();
    void **outside = memcpy(malloc(sizeof(void *[GROUP])), inside, sizeof(void *[GROUP]));
    GC_add_roots(outside, outside + GROUP);
    dlclose(module);
    assert_true(is_kept(group));
  }
}

static bool world_is_stopped;
static size_t procedure_calls;

static void note_the_world(GC_EventType event) {
  if (event == GC_EVENT_POST_STOP_WORLD || event == GC_EVENT_PRE_START_WORLD) {
    world_is_stopped = event == GC_EVENT_POST_STOP_WORLD;
  }
}

static struct GC_ms_entry *insist_on_a_pause(GC_word *object, struct GC_ms_entry *top,
                                             struct GC_ms_entry *limit, GC_word environment) {
  (void)environment;
  assert_true(world_is_stopped);
  __atomic_fetch_add(&procedure_calls, 1, __ATOMIC_RELAXED);
  return GC_MARK_AND_PUSH((void *)object[0], top, limit, NULL);
}

GC_TEST(mark_procedures_run_in_every_collection_and_only_in_pauses, TRACKED) {
  make_graph();
  collect();
  GC_set_on_collection_event(note_the_world);
  GC_word descriptor = GC_MAKE_PROC(GC_new_proc(insist_on_a_pause), 0);
  void **wrapper = GC_generic_malloc(16, (int)GC_new_kind(GC_new_free_list(), descriptor, 0, 1));
  wrapper[0] = make_ballast(MIB);
  ((void **)holders[HOLDERS / 2]->padding)[0] = wrapper;
  for (int i = 0; i < 4; i++) {
    size_t before = procedure_calls;
    begin_a_cycle();
    exercise_graph(1);
    assert_true(procedure_calls > before);
  }
}

static size_t finalized;

static void note_finalized(void *object, void *unused) {
  (void)unused;
  *(GC_word *)object = ++finalized;
}

GC_TEST(an_object_revived_during_a_cycle_is_not_finalized, CONCURRENT | SLICED) {
  static void *places[GROUP];
  make_graph();
  Group *group = make_group(places, 48, 0);
  for (size_t i = 0; i < GROUP; i++) {
    GC_register_finalizer_no_order(places[i], note_finalized, NULL, NULL, NULL);
  }
  memset(places, 0, sizeof places);
  scrub_stack();
  begin_a_cycle();
  memcpy(places, group->members, sizeof places);
  assert_true(is_kept(group));
  assert_int_equal(finalized, 0);
  GC_reachable_here(places);
}

GC_TEST(a_client_that_keeps_clearing_marks_does_not_stop_cycles_from_ending, CONCURRENT | SLICED) {
  GC_set_time_limit(1);
  void *ballast = make_ballast(32 * MIB);
  for (size_t made = 0; made < 512 * MIB; made += 1000) {
    GC_clear_mark_bit(GC_malloc_atomic(1000));
  }
  assert_in_range(GC_get_heap_size(), 0, 160 * MIB);
  GC_reachable_here(ballast);
}

static void write_without_reporting(void) {
  GC_set_time_limit(GC_TIME_UNLIMITED);
  make_graph();
  for (size_t round = 0; round < 3; round++) {
    for (size_t i = round; i < HOLDERS; i += 1000) {
      holders[i]->box = GC_malloc_atomic(8);
    }
    collect_by_allocating();
  }
}

GC_TEST(the_checking_setting_catches_a_write_that_went_unreported, MANUAL) {
  Ending ending = run_in_child(write_without_reporting);
  assert_true(WIFSIGNALED(ending.status));
  assert_non_null(strstr(ending.errors, "missed the object"));
}

/* gc_check finds any write that is missed. */
GC_TEST(a_large_typed_object_is_scanned_again_in_parts, TRACKED | PROTECTED) {
  enum { WORDS = 60000, LONG = 300 };
  static GC_word every_third[WORDS / GC_WORDSZ + 1];
  for (size_t word = 1; word < WORDS; word += 3) {
    GC_set_bit(every_third, word);
  }
  GC_word all = 7;
  void **tables[] = {
      GC_calloc_explicitly_typed(WORDS / 3, 24, GC_make_descriptor(every_third, 3)),
      GC_calloc_explicitly_typed(WORDS / 3, 24, GC_make_descriptor(&all, 2)),
      GC_calloc_explicitly_typed(WORDS / LONG, LONG * 8, GC_make_descriptor(every_third, LONG)),
      GC_calloc_explicitly_typed(2, WORDS * 4, GC_make_descriptor(every_third, WORDS / 2)),
      GC_malloc_explicitly_typed(WORDS * 8, GC_make_descriptor(every_third, WORDS))};
  make_graph();
  uint64_t seed = 1;
  for (size_t round = 0; round < 6; round++) {
    begin_a_cycle();
    for (size_t i = 0; i < 2000; i++) {
      void **place = &tables[i % 5][random_below(&seed, WORDS / 3) * 3 + 1];
      void **box = GC_malloc(1500);
      *place = box;
      *box = place;
    }
  }
  collect_by_allocating();
  make_ballast(8 * MIB);
  for (size_t i = 0; i < 5 * (WORDS / 3); i++) {
    void **place = &tables[i % 5][i / 5 * 3 + 1];
    assert_true(*place == NULL || (GC_base(*place) != NULL && *(void **)*place == place));
  }
  assert_true(partial_collections() > 0);
}
