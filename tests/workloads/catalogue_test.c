/* Everything that the catalogue offers can be run, and does the same work whoever serves it. */
#include "bench/catalogue.h"
#include "bench/trials.h"
#include "support/shell.h"
#include "workloads/draws/draw.h"
#include "workloads/draws/story.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Every workload is quick with these, where it has the parameter. */
static const char BRIEFLY[] =
    "steps=300 ticks=3000 messages=3000 documents=300 rounds=3 depth=8 stretch-depth=10 "
    "kept-depth=8 doubles=1000 bytes=1M iterations=50 threads=3 wait=0.02 blocks=500 "
    "requests=1000 writes=100 duration=0 rows=500";

static const char *or_empty(const char *text) {
  return text != NULL ? text : "";
}

static const char *checksum_of(Outcome outcome) {
  assert_status(outcome, 0);
  assert_contains(outcome.out, "checksum=");
  return strstr(outcome.out, "checksum=");
}

static Outcome run_row(const Workload *workload, const Case *which, const Variant *variant,
                       const char *environment) {
  const char *program = variant->program != NULL ? variant->program
                        : which->program != NULL ? which->program
                                                 : workload->program;
  return shell("XDG_CACHE_HOME=$PWD %s %s %s \"$BUILD\"/lib/croft/workloads/%s %s %s %s %s",
               environment, or_empty(variant->environment), or_empty(which->interpreter), program,
               workload->name, or_empty(which->settings), or_empty(variant->settings), BRIEFLY);
}

static void check_table(const Workload *workload, const Case *which) {
  const char *expected = NULL;
  for (const Variant *variant = workload->variants; variant->name != NULL; variant++) {
    const char *croft = variant->subject == SUBJECT_COLLECTORS
                            ? "LD_LIBRARY_PATH=\"$BUILD\"/lib/croft"
                            : "LD_PRELOAD=\"$BUILD\"/lib/libcroft.so";
    Outcome on_croft = run_row(workload, which, variant, croft);
    expected = expected != NULL ? expected : checksum_of(on_croft);
    assert_string_equal(checksum_of(on_croft), expected);
    if (variant->subject != SUBJECT_CROFT) {
      assert_string_equal(checksum_of(run_row(workload, which, variant, "")), expected);
    }
    if (workload->headline != NULL) {
      assert_contains(on_croft.out, workload->headline);
    }
  }
}

TEST(all_rows_of_a_table_agree_on_the_system_and_on_croft) {
  for (const Workload *workload = workloads; workload->name != NULL; workload++) {
    for (const Case *which = workload->cases; which->name != NULL; which++) {
      check_table(workload, which);
    }
  }
}

TEST(every_parameter_can_take_its_least_value) {
  for (const Workload *workload = workloads; workload->name != NULL; workload++) {
    for (const Parameter *each = workload->parameters; each->name != NULL; each++) {
      if (each->kind != PARAMETER_CHOICE && workload->program != NULL) {
        checksum_of(shell("\"$BUILD\"/lib/croft/workloads/%s %s %s target-time=1ms %s=%.15g",
                          workload->program, workload->name, BRIEFLY, each->name, each->least));
      }
    }
  }
}

TEST(each_kind_of_container_is_filled_in_each_pattern) {
  Outcome run =
      shell("for c in vector list deque map mixed; do for a in pool mt malloc std; do"
            "  for p in threads producer-consumer; do"
            "    \"$BUILD\"/lib/croft/workloads/containers containers iterations=300"
            "      container=$c allocator=$a pattern=$p threads=4 length=10 || echo failed;"
            "done; done; done | sort | uniq -c | tr -s ' '");
  assert_string_equal(run.out, " 20 checksum=12000\n 20 checksum=6000\n");
}

TEST(preparing_containers_gives_a_count_and_keeps_the_users) {
  const char *prepare = "\"$BUILD\"/lib/croft/workloads/containers containers prepare=1";
  long count = 0;
  assert_int_equal(sscanf(shell("%s target-time=10ms", prepare).out, "iterations=%ld", &count), 1);
  assert_true(count > 0);
  assert_string_equal(shell("%s iterations=7", prepare).out, "iterations=7\n");
}

TEST(gcbench_builds_the_published_number_of_nodes) {
  assert_string_equal(checksum_of(shell("\"$BUILD\"/lib/croft/workloads/collector gcbench")),
                      "checksum=15333862\n");
}

TEST(only_the_relro_program_has_its_constants_made_read_only) {
  const char *size = "readelf -lW \"$BUILD\"/lib/croft/workloads/collector-%s"
                     " | awk '/GNU_RELRO/ { print $6 }'";
  assert_true(strtol(shell(size, "relro").out, NULL, 16) >= 2 << 20);
  assert_string_equal(shell(size, "norelro").out, "");
}

TEST(no_program_has_a_run_path) {
  Outcome run =
      shell("readelf -d \"$BUILD\"/lib/croft/workloads/coll* \"$BUILD\"/lib/croft/workloads/cont*");
  assert_contains(run.out, "[libgc.so.1]");
  assert_lacks(run.out, "PATH)");
}

TEST(resident_growth_is_the_heap_without_the_workloads_own_tables) {
  /* glibc's smallest block is 32 bytes: 32 MB in all, beside 8 MB of scratch. */
  Outcome run = shell("\"$BUILD\"/lib/croft/workloads/allocator reuse blocks=1000000 size=8");
  long growth = 0;
  sscanf(run.out, "after_allocating_bytes=%ld", &growth);
  assert_in_range(growth, 32000000, 32000000 + (3 << 20));
}

TEST(a_bad_value_is_refused_with_what_would_do) {
  const Workload *churn = workload_find("churn");
  char expected[128];
  const Parameter *steps = workload_parameter(churn, "steps");
  assert_true(parameter_accepts(steps, "1", expected, sizeof expected));
  const char *const bad[] = {"0", "-1", "", "1.5", "many", "99999999999999999999999"};
  for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
    assert_false(parameter_accepts(steps, bad[i], expected, sizeof expected));
    assert_string_equal(expected, "a whole number from 1 to 1000000000000");
  }
  const Parameter *spread = workload_parameter(churn, "spread");
  assert_false(parameter_accepts(spread, "even doublings", expected, sizeof expected));
  assert_string_equal(expected, "one of: even doublings");
  assert_null(workload_find("chur"));
}

TEST(cases_that_the_user_made_alike_run_once) {
  const Workload *wastage = workload_find("wastage");
  char *set[] = {"lifetime=9", "words=9", "ticks=9", NULL};
  size_t distinct[4] = {0};
  for (size_t count = 0; count <= 3; count++) {
    for (const Case *which = wastage->cases; which->name != NULL; which++) {
      distinct[count] += !case_is_redundant(wastage, which, set + 3 - count);
    }
  }
  assert_memory_equal(distinct, ((size_t[]){6, 4, 4, 2}), sizeof distinct);
  const Workload *gcbench = workload_find("gcbench");
  assert_false(case_is_redundant(gcbench, &gcbench->cases[1], NULL));
}

TEST(draws_are_well_formed_and_cover_every_call_and_lifetime) {
  unsigned calls = 0, lifetimes = 0, threaded = 0;
  for (uint64_t seed = 1; seed <= 10000; seed++) {
    Draw draw = draw_from_seed(seed);
    size_t weight = 0;
    for (const CallSite *site = draw.sites; site < draw.sites + draw.site_count; site++) {
      assert_true(site->smallest >= 8 && site->smallest <= site->largest);
      assert_in_range(site->weight, 1, DRAW_WEIGHT);
      assert_in_range(site->slots * site->smallest, 1, 80 << 20);
      weight += site->weight;
      calls |= 1U << site->call;
      lifetimes |= 1U << site->lifetime;
    }
    assert_int_equal(weight, DRAW_WEIGHT);
    threaded += draw.threads > 1;
  }
  assert_int_equal(calls, (2U << CALL_ALIGNED) - 1);
  assert_int_equal(lifetimes, (2U << LIFETIME_SHARED) - 1);
  assert_in_range(threaded, 5500, 6500);
}

TEST(draws_do_the_same_work_on_the_system_and_on_croft) {
  const char *draws = "for seed in $(seq 30); do %s \"$BUILD\"/lib/croft/workloads/allocator drawn "
                      "seed=$seed steps=3000 || exit; done";
  assert_string_equal(checksum_of(shell(draws, "")),
                      checksum_of(shell(draws, "LD_PRELOAD=\"$BUILD\"/lib/libcroft.so")));
}

TEST(stories_cover_every_kind_of_phase_within_their_bytes) {
  unsigned kinds = 0;
  for (uint64_t seed = 1; seed <= 1000; seed++) {
    Story story = story_from_seed(seed, 96 << 20);
    for (const StoryPhase *phase = story.phases; phase < story.phases + story.phase_count;
         phase++) {
      assert_in_range(phase->bytes, 12 << 20, 96 << 20);
      assert_in_range(phase->size, 16, phase->bytes + 64);
      kinds |= 1U << phase->kind;
    }
  }
  assert_int_equal(kinds, (1U << PHASE_KIND_COUNT) - 1);
}

TEST(stories_do_the_same_work_on_the_system_and_on_croft) {
  const char *stories = "for seed in $(seq 30); do %s \"$BUILD\"/lib/croft/workloads/allocator "
                        "stories seed=$seed bytes=2M || exit; done";
  assert_string_equal(checksum_of(shell(stories, "MALLOC_PERTURB_=85")),
                      checksum_of(shell(stories, "LD_PRELOAD=\"$BUILD\"/lib/libcroft.so")));
}

TEST(one_stall_is_the_longest_call_and_no_percentile) {
  shell_write("slow.c", "#include <unistd.h>\n void *__libc_malloc(size_t); int calls;"
                        "void *malloc(size_t size) {"
                        "  if (++calls == 100) usleep(300000); return __libc_malloc(size); }");
  Outcome run = shell("cc -shared -fPIC slow.c -o slow.so && LD_PRELOAD=./slow.so "
                      "\"$BUILD\"/lib/croft/workloads/allocator stalls threads=1 steps=50000");
  double percentile, longest, busy;
  assert_int_equal(sscanf(run.out, "call_p9999_s=%lf longest_call_s=%lf longest_call_cpu_s=%lf",
                          &percentile, &longest, &busy),
                   3);
  assert_true(longest >= 0.3 && percentile > 0 && percentile < longest && busy < longest);
}

TEST(stalls_lets_no_more_threads_work_than_there_are_processors) {
  shell_write("alone.c", "#include <sched.h>\n#include <stdlib.h>\n"
                         "void *__libc_malloc(size_t); _Atomic int inside;"
                         "void *malloc(size_t size) {"
                         "  if (size == 777) { if (inside++) abort(); sched_yield(); inside--; }"
                         "  return __libc_malloc(size); }");
  checksum_of(shell("cc -shared -fPIC alone.c -o alone.so && "
                    "cpu=$(taskset -cp $$ | sed 's/.*[ ,-]//') && taskset -c $cpu "
                    "env LD_PRELOAD=./alone.so \"$BUILD\"/lib/croft/workloads/allocator stalls "
                    "threads=20 steps=10 smallest=777 largest=777"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(stalls_lets_no_more_threads_work_than_there_are_processors),
      cmocka_unit_test(all_rows_of_a_table_agree_on_the_system_and_on_croft),
      cmocka_unit_test(every_parameter_can_take_its_least_value),
      cmocka_unit_test(each_kind_of_container_is_filled_in_each_pattern),
      cmocka_unit_test(preparing_containers_gives_a_count_and_keeps_the_users),
      cmocka_unit_test(gcbench_builds_the_published_number_of_nodes),
      cmocka_unit_test(only_the_relro_program_has_its_constants_made_read_only),
      cmocka_unit_test(no_program_has_a_run_path),
      cmocka_unit_test(resident_growth_is_the_heap_without_the_workloads_own_tables),
      cmocka_unit_test(a_bad_value_is_refused_with_what_would_do),
      cmocka_unit_test(cases_that_the_user_made_alike_run_once),
      cmocka_unit_test(draws_are_well_formed_and_cover_every_call_and_lifetime),
      cmocka_unit_test(draws_do_the_same_work_on_the_system_and_on_croft),
      cmocka_unit_test(stories_cover_every_kind_of_phase_within_their_bytes),
      cmocka_unit_test(stories_do_the_same_work_on_the_system_and_on_croft),
      cmocka_unit_test(one_stall_is_the_longest_call_and_no_percentile),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
