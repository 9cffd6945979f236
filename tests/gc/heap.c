/* How big the heap gets, what it gives back, and the settings and figures for both. */
#include "harness.h"

#include <sys/mman.h>

static void *volatile kept;

static size_t resident(void) {
  return process_status("VmRSS:") * KIB;
}

static NOINLINE void keep_pieces(size_t total, size_t size) {
  void **pieces = GC_malloc(total / size * sizeof(void *));
  for (size_t i = 0; i < total / size; i++) {
    pieces[i] = memset(GC_malloc_atomic(size), 1, size);
  }
  kept = pieces;
}

static void drop_pieces(void) {
  memset(kept, 0, GC_size(kept));
}

GC_TEST(dropped_memory_goes_back_within_two_collections, PLAIN) {
  size_t before = resident();
  keep_pieces(300 * MIB, 1000);
  assert_true(resident() > before + 290 * MIB);
  drop_pieces();
  collect();
  collect();
  /* The states of the pages that went, a sixteenth of them, must go too. */
  assert_in_range(GC_get_heap_size(), 0, 20 * MIB);
  assert_in_range(resident(), 0, before + GC_get_heap_size() + 18 * MIB);
  assert_true(GC_get_unmapped_bytes() > 200 * MIB);
}

GC_TEST(collecting_and_unmapping_gives_memory_back_at_once, USUAL) {
  size_t before = resident();
  keep_pieces(48 * MIB, 20000);
  drop_pieces();
  scrub_stack();
  GC_gcollect_and_unmap();
  assert_in_range(resident(), 0, before + 12 * MIB);
}

GC_TEST(growing_a_buffer_to_a_gigabyte_again_and_again_is_silent_and_bounded, PLAIN) {
  for (int round = 0; round < 4; round++) {
    char *buffer = GC_strdup("start");
    for (size_t size = 64; size <= 1024 * MIB; size *= 2) {
      char *bigger = GC_malloc_atomic(size);
      memcpy(bigger, buffer, sizeof "start");
      bigger[size - 1] = 1;
      buffer = bigger;
    }
    assert_string_equal(buffer, "start");
    assert_in_range(GC_get_heap_size(), 0, 4096 * MIB);
  }
  assert_string_equal(errors(), "");
}

GC_TEST(a_fragmented_heap_keeps_few_mappings, FULL | GENERATIONAL) {
  enum { PIECES = 1500 };
  size_t before = process_mappings();
  void **pieces = GC_malloc(PIECES * sizeof(void *));
  for (size_t i = 0; i < PIECES; i++) {
    pieces[i] = i % 4 == 1 ? GC_malloc(40000) : GC_malloc_atomic(40000);
  }
  for (size_t i = 0; i < PIECES; i += 2) {
    pieces[i] = NULL;
  }
  GC_gcollect_and_unmap();
  collect_by_allocating();
  assert_in_range(process_mappings(), 0, before + 50);
  GC_reachable_here(pieces);
}

GC_TEST(the_holes_in_nearly_full_blocks_are_filled_before_the_heap_grows, PLAIN | FULL) {
  enum { OBJECTS = 200000, SIZE = 24, ONE_IN = 10 };
  GC_init();
  GC_disable();
  char **objects = GC_malloc(OBJECTS * sizeof *objects);
  char *highest = NULL;
  for (size_t i = 0; i < OBJECTS; i++) {
    char *object = GC_malloc_atomic(SIZE);
    objects[i] = i % ONE_IN != 0 ? object : NULL;
    highest = object > highest ? object : highest;
  }
  GC_enable();
  collect();
  GC_disable();
  size_t beyond = 0;
  for (size_t i = 0; i < OBJECTS / ONE_IN; i++) {
    beyond += (char *)GC_malloc_atomic(SIZE) > highest;
  }
  assert_in_range(beyond, 0, OBJECTS / ONE_IN / 20);
  GC_reachable_here(objects);
}

GC_TEST(expanding_the_heap_touches_nothing_and_postpones_collection, PLAIN) {
  GC_init();
  size_t before = resident();
  assert_true(GC_expand_hp(400 * MIB));
  assert_true(GC_get_heap_size() >= 400 * MIB);
  assert_in_range(resident(), 0, before + 4 * MIB);
  GC_word collections = GC_get_gc_no();
  for (size_t i = 0; i < 30000; i++) {
    assert_non_null(GC_malloc_atomic(1000));
  }
  assert_in_range(GC_get_gc_no(), collections, collections + 1);
}

/* Numbers that happen to look like addresses were there before the blocks that they point into. */
GC_TEST(stray_words_do_not_pin_large_blocks_for_ever, PLAIN) {
  static volatile uintptr_t strays[64];
  kept = GC_malloc(16);
  for (size_t i = 0; i < 64; i++) {
    strays[i] = (uintptr_t)kept + 8 * MIB + i * 3 * MIB + 12345;
  }
  collect();
  for (size_t i = 0; i < 300; i++) {
    kept = GC_malloc_atomic(2 * MIB);
  }
  collect();
  assert_in_range(GC_get_memory_use(), 0, 32 * MIB);
  assert_true(strays[0] != 0);
}

static void run_a_queue_among_strays(size_t live) {
  static volatile uintptr_t strays[256];
  static void **volatile newest;
  kept = GC_malloc(16);
  for (size_t i = 0; i < 256; i++) {
    strays[i] = (uintptr_t)kept + 256 * KIB + i * 100000;
  }
  collect();
  kept = live != 0 ? make_ballast(live) : NULL;
  collect();
  size_t before = GC_get_memory_use();
  newest = GC_malloc(40);
  for (size_t i = 0; i < 2000000; i++) {
    void **message = GC_malloc(40);
    *newest = message;
    newest = message;
  }
  collect();
  assert_in_range(GC_get_memory_use(), 0, before + 2 * MIB);
  assert_true(strays[0] != 0);
}

GC_TEST(nor_do_they_catch_a_queue_of_small_ones, PLAIN | BARE_SLICED) {
  run_a_queue_among_strays(0);
}

GC_TEST(even_if_they_point_to_the_only_holes_in_the_heap, PLAIN) {
  run_a_queue_among_strays(20 * MIB);
}

GC_TEST(words_that_point_to_every_page_do_not_keep_the_heap_from_being_used, PLAIN) {
  volatile uintptr_t strays[8192];
  kept = GC_malloc(16);
  for (size_t i = 0; i < 8192; i++) {
    strays[i] = (uintptr_t)kept + i * 4 * KIB;
  }
  collect();
  kept = make_ballast(4 * MIB);
  assert_in_range(GC_get_memory_use(), 4 * MIB, 8 * MIB);
  assert_true(strays[0] != 0);
}

GC_TEST(what_the_client_frees_serves_any_size_without_a_collection, PLAIN) {
  enum { VECTORS = 500, LONGEST = 30000 };
  void **vectors = GC_malloc(VECTORS * sizeof *vectors);
  GC_disable();
  for (size_t size = 64; size <= LONGEST; size += size / 16) {
    for (size_t i = 0; i < VECTORS; i++) {
      vectors[i] = GC_realloc(vectors[i], size);
    }
    assert_in_range(GC_get_memory_use(), 0, VECTORS * size * 3 / 2 + 3 * MIB);
  }
}

static size_t collections_while_churning(void) {
  collect();
  GC_word before = GC_get_gc_no();
  for (size_t i = 0; i < 100000; i++) {
    assert_non_null(GC_malloc_atomic(1000));
  }
  return GC_get_gc_no() - before;
}

GC_TEST(the_free_space_divisor_trades_heap_for_collections, FULL) {
  setenv("GC_FREE_SPACE_DIVISOR", "12", 1);
  kept = make_ballast(16 * MIB);
  assert_int_equal(GC_get_free_space_divisor(), 12);
  size_t often = collections_while_churning(), small_heap = GC_get_heap_size();
  GC_set_free_space_divisor(1);
  assert_true(collections_while_churning() * 3 < often);
  assert_true(GC_get_heap_size() > small_heap);
}

GC_TEST(disabling_nests_and_stops_every_collection, USUAL) {
  GC_init();
  GC_disable();
  GC_disable();
  GC_enable();
  GC_word before = GC_get_gc_no();
  GC_gcollect();
  make_ballast(12 * MIB);
  assert_true(GC_is_disabled());
  assert_int_equal(GC_get_gc_no(), before);
  GC_enable();
  GC_gcollect();
  assert_true(GC_get_gc_no() > before);
}

GC_TEST(without_automatic_collection_only_a_call_collects, USUAL) {
  GC_init();
  GC_set_disable_automatic_collection(1);
  assert_int_equal(collections_while_churning(), 0);
  assert_true(GC_get_gc_no() > 0);
}

GC_TEST(the_environment_sets_the_heap_and_its_limit, PLAIN) {
  setenv("GC_INITIAL_HEAP_SIZE", "20M", 1);
  setenv("GC_MAXIMUM_HEAP_SIZE", "40960k", 1);
  setenv("GC_DONT_GC", "1", 1);
  GC_init();
  assert_in_range(GC_get_heap_size(), 20 * MIB, 24 * MIB);
  assert_true(GC_is_disabled());
  assert_non_null(GC_malloc_atomic(30 * MIB));
  assert_null(GC_malloc_atomic(30 * MIB));
}

GC_TEST(the_environment_sets_the_mode, PLAIN) {
  setenv("GC_ALL_INTERIOR_POINTERS", "1", 1);
  setenv("GC_PAUSE_TIME_TARGET", "17", 1);
  setenv("GC_FULL_FREQUENCY", "7", 1);
  setenv("GC_FORCE_UNMAP_ON_GCOLLECT", "1", 1);
  setenv("GC_DISABLE_INCREMENTAL", "1", 1);
  setenv("GC_MARKERS", "3", 1);
  GC_set_all_interior_pointers(0);
  GC_init();
  GC_enable_incremental();
  GC_start_mark_threads();
  assert_true(GC_get_all_interior_pointers());
  assert_int_equal(GC_get_time_limit(), 17);
  assert_int_equal(GC_get_full_freq(), 7);
  assert_true(GC_get_force_unmap_on_gcollect());
  assert_false(GC_is_incremental_mode());
  assert_int_equal(GC_get_parallel(), 2);
}

GC_TEST(the_log_goes_to_the_named_file, PLAIN) {
  char path[] = "/tmp/croft-gc-log-XXXXXX", text[1000] = "";
  int file = mkstemp(path);
  setenv("GC_LOG_FILE", path, 1);
  setenv("GC_PRINT_STATS", "1", 1);
  GC_init();
  collect();
  unlink(path);
  assert_true(read(file, text, sizeof text - 1) > 0);
  assert_non_null(strstr(text, "full, pause "));
  assert_non_null(strstr(text, " live "));
  assert_non_null(strstr(text, " heap "));
  assert_string_equal(errors(), "");
}

static GC_word announced_size;

static void note_size(GC_word size) {
  announced_size = size;
}

GC_TEST(statistics_follow_allocation, USUAL) {
  GC_init();
  GC_set_on_heap_resize(note_size);
  size_t before = GC_get_total_bytes();
  kept = make_ballast(8 * MIB);
  collect();
  assert_in_range(GC_get_total_bytes() - before, 8 * MIB - 64 * KIB, 9 * MIB);
  assert_in_range(GC_get_bytes_since_gc(), 0, 64 * KIB);
  assert_in_range(GC_get_memory_use(), 8 * MIB, 10 * MIB);
  assert_true(announced_size >= 4 * MIB);

  GC_word heap, free_bytes, total;
  GC_get_heap_usage_safe(&heap, &free_bytes, NULL, NULL, &total);
  assert_int_equal(heap, GC_get_heap_size());
  assert_int_equal(total, GC_get_total_bytes());
  assert_in_range(heap - free_bytes, 8 * MIB, 10 * MIB);
  GC_free(GC_malloc(100000));
  assert_true(GC_get_expl_freed_bytes_since_gc() >= 100000);
}

GC_TEST(profile_statistics_honour_the_size_of_the_callers_struct, PLAIN) {
  struct {
    struct GC_prof_stats_s known;
    GC_word later;
  } stats = {.known.markers_m1 = 77};
  GC_init();
  collect();
  size_t short_size = offsetof(struct GC_prof_stats_s, markers_m1);
  assert_int_equal(GC_get_prof_stats(&stats.known, short_size), short_size);
  assert_int_equal(stats.known.gc_no, GC_get_gc_no());
  assert_int_equal(stats.known.markers_m1, 77);
  assert_int_equal(GC_get_prof_stats(&stats.known, sizeof stats), sizeof stats.known);
  assert_int_equal(stats.later, (GC_word)-1);
}

GC_TEST(code_in_an_executable_heap_may_run, PLAIN) {
  GC_set_pages_executable(1);
  uintptr_t object = (uintptr_t)GC_malloc_atomic(64), start, end;
  assert_true(GC_get_pages_executable());
  FILE *maps = fopen("/proc/self/maps", "r");
  char rights[5] = "";
  while (fscanf(maps, "%lx-%lx %4s%*[^\n]", &start, &end, rights) == 3 && end <= object) {
  }
  assert_string_equal(rights, "rwxp");
}

static size_t most_threads;

static void count_threads(GC_EventType event) {
  if (event == GC_EVENT_PRE_START_WORLD) { /* no thread is stopped, so stdio is safe */
    size_t threads = process_status("Threads:");
    most_threads = threads > most_threads ? threads : most_threads;
  }
}

GC_TEST(a_small_heap_starts_no_marker_threads, PLAIN) {
  size_t before = process_status("Threads:");
  GC_set_on_collection_event(count_threads);
  kept = make_ballast(256 * KIB);
  assert_true(collections_while_churning() > 3);
  assert_int_equal(most_threads, before);
}

extern char __libc_single_threaded __attribute__((weak));

/* Once that has been cleared, every getc takes a lock. */
GC_TEST(the_c_library_never_hears_of_a_single_threaded_programs_markers, PARALLEL) {
  if (&__libc_single_threaded == NULL) {
    return;
  }
  size_t before = process_status("Threads:");
  kept = make_ballast(24 * MIB);
  GC_set_on_collection_event(count_threads);
  collect();
  assert_true(most_threads > before);
  assert_true(__libc_single_threaded);
}

GC_TEST(a_single_threaded_program_is_left_with_one_thread, PARALLEL) {
  size_t before = process_status("Threads:");
  kept = make_ballast(24 * MIB);
  collect();
  for (int tries = 0; tries < 2000 && process_status("Threads:") > before; tries++) {
    usleep(1000); /* a joined thread is still counted for a moment */
  }
  assert_int_equal(process_status("Threads:"), before);
}
