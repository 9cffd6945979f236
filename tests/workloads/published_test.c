/* The classic allocators, run through the two workloads of 1995, give the published figures. */
#include "support/shell.h"

#include <stdio.h>

static const char *const classics[] = {"bsd", "gnu", "csri", "lea"};

static void assert_figure(Outcome outcome, const char *name, long value) {
  char line[64];
  snprintf(line, sizeof line, "%s=%ld\n", name, value);
  assert_status(outcome, 0);
  assert_contains(outcome.out, line);
}

TEST(wastage_gives_the_published_table) {
  static const struct {
    const char *settings;
    long peak_live, growth[4];
  } rows[] = {
      {"ticks=2000 words=1024 lifetime=2000", 2104624, {4924348, 2831296, 2324079, 2244608}},
      {"ticks=15000 words=1024 lifetime=2000", 2168296, {5276604, 2929600, 2504426, 2392064}},
      {"ticks=5000 words=512 lifetime=20", 21612, {70588, 54208, 28693, 32768}},
      {"ticks=500 words=512 lifetime=20", 20220, {66492, 50112, 24594, 24576}},
      {"ticks=500 words=512 lifetime=500", 268332, {402364, 398272, 307425, 303104}},
      {"ticks=500 words=512 frees=no", 525660, {742332, 734144, 532870, 532480}},
  };
  for (size_t row = 0; row < sizeof rows / sizeof *rows; row++) {
    for (size_t i = 0; i < 4; i++) {
      Outcome run = shell("\"$BUILD\"/lib/croft/workloads/allocator wastage %s classic=%s",
                          rows[row].settings, classics[i]);
      assert_figure(run, "peak_live_bytes", rows[row].peak_live);
      assert_figure(run, "heap_growth_bytes", rows[row].growth[i]);
    }
  }
}

TEST(reuse_gives_the_published_table) {
  static const struct {
    const char *settings;
    long allocated, freed, large;
  } cells[] = {
      {"size=50 classic=bsd", 89568, 89568, 126432},
      {"size=50 classic=gnu", 97764, 32228, 60900},
      {"size=50 classic=csri", 81968, 81968, 81968},
      {"size=50 classic=lea", 81920, 81920, 81920},
      {"size=1024 classic=bsd", 2072032, 2072032, 2600416},
      {"size=1024 classic=gnu", 1056228, 32228, 544228},
      {"size=1024 classic=csri", 1053431, 1053431, 1053431},
      {"size=1024 classic=lea", 1048576, 1048576, 1048576},
  };
  for (size_t i = 0; i < sizeof cells / sizeof *cells; i++) {
    Outcome run = shell("\"$BUILD\"/lib/croft/workloads/allocator reuse %s", cells[i].settings);
    assert_figure(run, "after_allocating_bytes", cells[i].allocated);
    assert_figure(run, "after_freeing_bytes", cells[i].freed);
    assert_figure(run, "heap_growth_bytes", cells[i].large);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(wastage_gives_the_published_table),
      cmocka_unit_test(reuse_gives_the_published_table),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
