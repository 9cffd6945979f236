#include "inspect/promises.h"

#include <jansson.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define MIB (1 << 20)

/* The sum of the folded stacks that end in `function`. */
static uint64_t bytes_in(const char *folded, const char *function) {
  char ending[100];
  snprintf(ending, sizeof ending, ";%s ", function);
  uint64_t sum = 0;
  for (const char *next = folded; (next = strstr(next, ending)) != NULL; next++) {
    sum += strtoull(next + strlen(ending), NULL, 10);
  }
  return sum;
}

static const char *folded(const char *arguments) {
  Outcome outcome = shell("croft profile --folded - %s", arguments);
  assert_status(outcome, 0);
  return outcome.out;
}

/* Every use allows over six standard deviations. */
#define assert_near(actual, expected, percent)                                                     \
  assert_in_range(actual, (expected) / 100 * (100 - (percent)),                                    \
                  (expected) / 100 * (100 + (percent)))

TEST(the_estimates_match_a_known_program) {
  const char *allocated = folded("--measure allocated inspect_known phases");
  assert_near(bytes_in(allocated, "churn"), 256 * MIB, 7);
  assert_near(bytes_in(allocated, "hold_small"), 64 * MIB, 13);
  assert_near(bytes_in(allocated, "after_the_peak"), 40 * MIB, 16);
  assert_int_equal(bytes_in(allocated, "hold_large"), 32 * MIB);
  assert_contains(allocated, "inspect_known;main;phases;hold_large 33554432\n");
}

TEST(the_peak_and_the_end_count_what_was_live_then) {
  const char *peak = folded("inspect_known phases");
  assert_near(bytes_in(peak, "hold_small"), 64 * MIB, 13);
  assert_int_equal(bytes_in(peak, "hold_large"), 32 * MIB);
  assert_int_equal(bytes_in(peak, "churn") + bytes_in(peak, "after_the_peak"), 0);
  const char *end = folded("--measure end inspect_known phases");
  assert_near(bytes_in(end, "after_the_peak"), 40 * MIB, 16);
  assert_int_equal(bytes_in(end, "hold_small") + bytes_in(end, "hold_large"), 0);
}

TEST(an_interval_of_one_is_exact) {
  assert_int_equal(bytes_in(folded("--interval 1 --measure allocated inspect_known few"), "few"),
                   1110);
  Outcome outcome = shell("croft profile --interval 1 --top 1 inspect_known few");
  assert_contains(outcome.err, "at the peak  1.07 KiB in 2 blocks");
  assert_contains(outcome.err, "90.9% of the peak");
  assert_lacks(outcome.err, "9.1% of the peak");
  assert_string_equal(outcome.out, "");
}

TEST(threads_shorter_than_the_interval_are_not_undercounted) {
  const char *allocated = folded("--interval 32K --measure allocated inspect_known short_threads");
  assert_near(bytes_in(allocated, "brief"), 16 * MIB, 25);
}

TEST(a_child_has_a_profile_of_its_own_which_outlasts_exec) {
  const char *end = folded("--measure end inspect_known forks");
  assert_int_equal(bytes_in(end, "forks"), 7 * MIB);
  assert_int_equal(bytes_in(end, "in_child"), 5 * MIB);
}

TEST(a_killed_program_leaves_its_profile) {
  Outcome outcome = shell("exec croft profile --folded - inspect_known forks killed");
  assert_int_equal(outcome.signal, SIGKILL);
  assert_int_equal(bytes_in(outcome.out, "forks"), 7 * MIB);
}

/* One profile's error is about 15%, and the highest of its estimates 40% too high. */
TEST(the_peak_of_a_steady_cache_is_unbiased_even_in_a_forked_child) {
  enum { RUNS = 20 };
  const char *peaks =
      shell("for i in $(seq %d); do croft profile --folded - inspect_known inherited_cache; done",
            RUNS)
          .out;
  assert_near(bytes_in(peaks, "cache") / RUNS, 2 * 8 * MIB, 15);
}

TEST(calls_are_ranked_by_their_number_however_small) {
  Outcome outcome = shell("croft profile --measure calls --folded - inspect_known few_calls");
  assert_contains(outcome.err, "66.6% of the calls, 2,000 calls for 15.6 KiB, allocated at\n"
                               "    tiny_calls");
  assert_int_equal(bytes_in(outcome.out, "tiny_calls"), 3000);
  assert_int_equal(bytes_in(outcome.out, "hold_large"), 1);
  assert_near(bytes_in(folded("--measure calls inspect_known many_calls"), "tiny_calls"), 3000000,
              2);
}

TEST(a_budget_holds_to_the_byte_and_the_call) {
  Outcome within = shell("croft profile --max-peak 1100 --max-calls 3 inspect_known few");
  assert_status(within, 0);
  assert_contains(within.err, "the peak was exactly 1,100 bytes, within");
  Outcome peak = shell("croft profile --max-peak 1099 inspect_known few");
  assert_status(peak, 1);
  assert_contains(peak.err, "more than the 1,099 that --max-peak allows");
  assert_status(shell("croft profile --max-calls 2 inspect_known few"), 1);
  assert_status(shell("croft profile --max-calls 3001 inspect_known few_calls"), 0);
  assert_status(shell("croft profile --max-calls 3000 inspect_known few_calls"), 1);
  assert_status(shell("croft profile --max-peak 96M inspect_known phases"), 0);
  assert_status(shell("croft profile --max-peak %d inspect_known phases", 96 * MIB - 1), 1);
  assert_contains(shell("croft profile --max-calls 1 --pid 1").err, "needs a program to run");
}

TEST(a_budget_counts_the_calls_of_every_process_even_a_killed_one) {
  Outcome outcome = shell("croft profile --max-calls 1 --max-peak 1 inspect_known forks killed");
  assert_contains(outcome.err, "the peak was exactly 7,340,032 bytes");
  assert_contains(outcome.err, "made exactly 2 calls");
}

static void assert_counts_own_mappings(const char *environment) {
  const char *end =
      shell("%s croft profile --mmap --measure end --folded - inspect_known mappings", environment)
          .out;
  assert_int_equal(bytes_in(end, "map"), 7 * MIB);
  assert_int_equal(bytes_in(end, "commit"), 3 * MIB);
  assert_int_equal(bytes_in(end, "remap"), 9 * MIB);
  shell_write("end", end);
  assert_string_equal(shell("awk '{sum += $NF} END {print sum / 2^20}' end").out, "51\n");
}

TEST(the_programs_own_mappings_are_sites_and_the_allocators_are_not) {
  assert_counts_own_mappings("");
  assert_counts_own_mappings("LD_PRELOAD=$BUILD/lib/libcroft.so");
  assert_int_equal(bytes_in(folded("inspect_known mappings"), "map"), 0);
}

TEST(mappings_that_are_cut_up_at_random_add_up) {
  long long expected =
      atoll(shell("croft profile --mmap --measure end --folded end inspect_known patchwork").out);
  assert_true(expected > MIB);
  assert_int_equal(bytes_in(shell("cat end").out, "patchwork"), expected);
}

TEST(a_program_that_locks_its_memory_stays_small) {
  require("inspect_known locked");
  assert_int_equal(bytes_in(folded("inspect_known locked"), "in_child"), 5 * MIB);
}

static json_int_t member(const json_t *object, const char *key) {
  assert_true(json_is_integer(json_object_get(object, key)));
  return json_integer_value(json_object_get(object, key));
}

TEST(the_json_has_the_sites_and_a_timeline_through_the_briefest_peak) {
  json_t *root = json_loads(shell("croft profile --json - inspect_known phases").out, 0, NULL);
  json_t *heap = json_array_get(json_object_get(root, "heaps"), 0);
  json_t *site = json_array_get(json_object_get(heap, "sites"), 1);
  assert_int_equal(member(site, "peak_bytes"), 32 * MIB);
  assert_string_equal(json_string_value(json_object_get(
                          json_array_get(json_object_get(site, "stack"), 0), "function")),
                      "hold_large");
  json_t *point, *timeline = json_object_get(root, "timeline");
  bool has_peak = false;
  double seconds = 0;
  size_t i;
  json_array_foreach(timeline, i, point) {
    has_peak |= member(point, "live_bytes") == member(heap, "peak_bytes");
    assert_true(json_number_value(json_object_get(point, "seconds")) >= seconds);
    seconds = json_number_value(json_object_get(point, "seconds"));
  }
  assert_true(has_peak);
}

TEST(a_process_leaves_the_timeline_when_it_ends_or_becomes_another) {
  json_t *root = json_loads(shell("croft profile --json - sh -c 'for i in 1 2 3; do inspect_known "
                                  "forks; done'")
                                .out,
                            0, NULL);
  json_t *point, *timeline = json_object_get(root, "timeline");
  json_int_t highest = 0;
  size_t i;
  json_array_foreach(timeline, i, point) {
    highest = member(point, "live_bytes") > highest ? member(point, "live_bytes") : highest;
  }
  assert_in_range(highest, 12 * MIB, 13 * MIB);
}

typedef struct Bytes {
  const unsigned char *next, *end;
} Bytes;

static uint64_t varint(Bytes *bytes) {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    assert_true(bytes->next < bytes->end);
    value |= (uint64_t)(*bytes->next & 0x7f) << shift;
    if (*bytes->next++ < 0x80) {
      return value;
    }
  }
}

/* Occurrence `index` of a protocol buffer field: its bytes, or those of its number. */
static Bytes field(Bytes message, uint64_t number, uint64_t index) {
  while (message.next < message.end) {
    uint64_t key = varint(&message);
    Bytes found = message;
    uint64_t value = varint(&message);
    if (key % 8 == 2) {
      found = (Bytes){message.next, message.next + value};
      message.next = found.end;
    }
    if (key / 8 == number && index-- == 0) {
      return found;
    }
  }
  fail_msg("field %d is missing", (int)number);
  return message;
}

static uint64_t number(Bytes message, uint64_t field_number, uint64_t index) {
  Bytes bytes = field(message, field_number, index);
  return varint(&bytes);
}

static void assert_string_at(Bytes profile, uint64_t index, const char *expected) {
  Bytes text = field(profile, 6, index);
  assert_int_equal(text.end - text.next, strlen(expected));
  assert_memory_equal(text.next, expected, strlen(expected));
}

static Bytes with_id(Bytes profile, uint64_t field_number, uint64_t id) {
  uint64_t index = 0;
  while (number(field(profile, field_number, index), 1, 0) != id) {
    index++;
  }
  return field(profile, field_number, index);
}

static Bytes pprof_of(const char *program) {
  assert_status(shell("croft profile -o heap.pb.gz %s", program), 0);
  static unsigned char contents[1 << 16];
  char path[4096];
  snprintf(path, sizeof path, "%s/heap.pb.gz", shell_folder());
  gzFile file = gzopen(path, "r");
  Bytes profile = {contents, contents + gzread(file, contents, sizeof contents)};
  assert_false(gzdirect(file));
  gzclose(file);
  return profile;
}

TEST(the_first_mapping_is_the_executable_though_no_stack_starts_there) {
  Bytes profile = pprof_of("--depth 1 --interval 1 inspect_leaky inlined");
  assert_string_at(profile, number(field(profile, 3, 0), 5, 0),
                   shell("realpath \"$BUILD/tests/inspect_leaky\" | tr -d '\\n'").out);
  assert_int_not_equal(number(field(profile, 3, 0), 6, 0), 0); /* its build id */
}

TEST(the_pprof_file_leads_from_a_sample_to_its_function) {
  Bytes profile = pprof_of("inspect_known forks");
  assert_string_at(profile, 0, "");
  assert_string_at(profile, number(field(profile, 1, 5), 1, 0), "peak_space");
  Bytes sample = field(profile, 2, 0);
  assert_int_equal(number(sample, 2, 4), 1);
  assert_int_equal(number(sample, 2, 5), 7 * MIB);
  Bytes line = field(with_id(profile, 4, number(sample, 1, 0)), 4, 0);
  assert_string_at(profile, number(with_id(profile, 5, number(line, 1, 0)), 2, 0), "forks");
}

TEST(trouble_with_the_output_is_reported) {
  Outcome early = shell("croft profile -o no/such/file echo ran");
  assert_status(early, 2);
  assert_string_equal(early.out, "");
  Outcome late = shell("croft profile -o /dev/full inspect_known forks");
  assert_status(late, 1);
  assert_contains(late.err, "No space left");
  assert_contains(late.err, "of the peak");
}

TEST(programs_get_what_malloc_and_new_promise) {
  assert_keeps_the_malloc_contract("croft profile --interval 4K");
}

TEST(descriptors_and_signals_are_left_alone) {
  assert_leaves_descriptors_and_signals_alone("croft profile --interval 4K");
}

TEST(forks_among_busy_threads_work) {
  assert_survives_forks_among_busy_threads("croft profile --interval 4K");
}

TEST(real_programs_run_clean) {
  assert_runs_real_programs("croft profile --interval 4K");
}

/* Below that threshold, glibc's calloc would touch the buffers itself. */
TEST(sparse_buffers_stay_sparse) {
  assert_keeps_sparse_buffers_sparse("MALLOC_MMAP_THRESHOLD_=65536 croft profile");
}

TEST(a_base_shows_the_line_that_grew_and_the_one_that_shrank) {
  shell("croft profile -o old.pb.gz inspect_changing 3 5 8");
  Outcome outcome =
      shell("croft profile --base old.pb.gz -o old.pb.gz --folded - inspect_changing 3 25 6");
  assert_status(outcome, 0);
  assert_contains(outcome.err, "at the peak  +18.0 MiB, from 16.0 MiB to 34.0 MiB");
  assert_contains(outcome.err,
                  "+20.0 MiB, from 5.00 MiB to 25.0 MiB, allocated at\n    two_places");
  assert_contains(outcome.err,
                  "-2.00 MiB, from 8.00 MiB to 6.00 MiB, allocated at\n    oddly_named");
  assert_lacks(outcome.err, "3.00 MiB");
  assert_contains(outcome.out, "inspect_changing;main;oddly_named 8388608 6291456\n");
  assert_contains(shell("croft profile --base old.pb.gz inspect_changing 3 25 0").err,
                  "-6.00 MiB, from 6.00 MiB to 0 B, allocated at\n    oddly_named");
}

TEST(a_base_may_be_folded_or_from_another_build) {
  shell("croft profile -o old.pb.gz --folded old.folded inspect_changing 3 5 8;"
        "gzip -dc old.pb.gz >old.pb; sed 's/$/\\r/' old.folded >dos.folded");
  const char *bases[] = {"old.pb.gz", "old.pb", "old.folded", "dos.folded"};
  for (size_t i = 0; i < sizeof bases / sizeof *bases; i++) {
    Outcome outcome = shell("croft profile --base %s inspect_changed 3 7 8", bases[i]);
    assert_contains(outcome.err,
                    "+2.00 MiB, from 8.00 MiB to 10.0 MiB, allocated at\n    two_places");
    assert_lacks(outcome.err, "oddly_named");
  }
}

TEST(a_profile_that_version_0_2_0_saved_is_a_base) {
  Outcome outcome =
      shell("croft profile --base \"$SOURCE\"/tests/inspect/fixtures/profile-0.2.0.pb.gz "
            "inspect_changing 3 25 8");
  assert_contains(outcome.err, "at the peak  +20.0 MiB, from 16.0 MiB to 36.0 MiB");
  assert_contains(outcome.err, "to 25.0 MiB, allocated at\n    two_places");
  assert_lacks(outcome.err, "oddly_named");
}

TEST(a_small_base_needs_little_address_space) {
  assert_status(shell("ulimit -v 245760; croft profile -o old inspect_changing 1 1 1 &&"
                      "croft profile --base old inspect_changing 1 1 1"),
                0);
}

TEST(a_base_keeps_static_functions_of_one_name_apart) {
  shell("croft profile -o old inspect_namesakes 8 0 0 0");
  Outcome outcome = shell("croft profile --base old inspect_namesakes 0 8 0 0");
  assert_contains(outcome.err, "+8.00 MiB, from 0 B to 8.00 MiB");
  assert_contains(outcome.err, "-8.00 MiB, from 8.00 MiB to 0 B");
}

TEST(a_bad_base_is_refused_before_the_program_runs) {
  shell("croft profile -o good inspect_changing 1 1 1; head -c 60 good >cut.gz;"
        "gzip -dc <good | head -c -1 >cut; : >empty; printf 'a;b 1\\nc;d 1.5\\n' >odd; echo 'a;b 1 "
        "2' >diff");
  const char *cases[][2] = {{"missing", "No such file"},      {"cut.gz", "unexpected end of file"},
                            {"cut", "neither a whole pprof"}, {"empty", "it is empty"},
                            {"odd", "line 2 is not"},         {"diff", "two numbers"},
                            {"/dev/zero", "at most 256 MiB"}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    Outcome outcome = shell("croft profile --base %s echo ran", cases[i][0]);
    assert_status(outcome, 2);
    assert_contains(outcome.err, cases[i][1]);
    assert_string_equal(outcome.out, "");
  }
}

TEST(a_damaged_base_never_crashes_the_command) {
  Bytes profile = pprof_of("inspect_changing 1 2 3");
  size_t size = (size_t)(profile.end - profile.next);
  char path[4096];
  snprintf(path, sizeof path, "%s/damaged", shell_folder());
  unsigned seed = 1;
  for (int round = 0; round < 60; round++) {
    FILE *file = fopen(path, "w");
    fwrite(profile.next, 1, size, file);
    fseek(file, rand_r(&seed) % (long)size, SEEK_SET);
    fputc(rand_r(&seed), file);
    fclose(file);
    Outcome outcome = shell("croft profile --base damaged --html page true");
    assert_true(outcome.status == 0 || outcome.status == 2);
  }
}

TEST(the_summary_looks_past_cxx_containers) {
  Outcome outcome = shell("croft profile --top 1 inspect_containers");
  assert_contains(outcome.err, " of the standard library)\n    take_order(int)  ");
  assert_contains(outcome.err, "containers.cc:9\n    main  ");
  shell("objcopy --strip-debug \"$BUILD/tests/inspect_containers\" bare");
  assert_contains(shell("croft profile --top 1 ./bare").err,
                  " of the standard library)\n    take_order(int)  ");
}

TEST(rust_names_read_as_in_the_source_in_both_schemes) {
  require_package("rustc", "rustc --version");
  /* Only a compiler with its unstable options allowed takes the name of the older scheme. */
  const char *schemes[] = {"v0", "legacy -Z unstable-options"};
  for (size_t i = 0; i < 2; i++) {
    assert_status(shell("RUSTC_BOOTSTRAP=1 rustc -g -C symbol-mangling-version=%s "
                        "\"$SOURCE/tests/inspect/programs/shop.rs\"",
                        schemes[i]),
                  0);
    Outcome outcome = shell("croft profile --folded - --top 1 ./shop; croft leaks ./shop 2>&1");
    assert_contains(outcome.err,
                    i == 0 ? "standard library)\n    <shop::Shelf<alloc::string::String>>::load"
                           : "standard library)\n    shop::Shelf<T>::load");
    assert_contains(outcome.err, "shop.rs:8\n");
    assert_contains(outcome.out, "    shop::main  ");
    shell_write("names", outcome.out);
    assert_string_equal(
        shell("grep -oE '\\b_R[A-Z]\\w*|\\b_ZN\\w*|\\$LT\\$|::h[0-9a-f]{16}' names").out, "");
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_estimates_match_a_known_program),
      cmocka_unit_test(the_peak_and_the_end_count_what_was_live_then),
      cmocka_unit_test(an_interval_of_one_is_exact),
      cmocka_unit_test(threads_shorter_than_the_interval_are_not_undercounted),
      cmocka_unit_test(a_child_has_a_profile_of_its_own_which_outlasts_exec),
      cmocka_unit_test(a_killed_program_leaves_its_profile),
      cmocka_unit_test(the_peak_of_a_steady_cache_is_unbiased_even_in_a_forked_child),
      cmocka_unit_test(calls_are_ranked_by_their_number_however_small),
      cmocka_unit_test(a_budget_holds_to_the_byte_and_the_call),
      cmocka_unit_test(a_budget_counts_the_calls_of_every_process_even_a_killed_one),
      cmocka_unit_test(the_programs_own_mappings_are_sites_and_the_allocators_are_not),
      cmocka_unit_test(mappings_that_are_cut_up_at_random_add_up),
      cmocka_unit_test(a_program_that_locks_its_memory_stays_small),
      cmocka_unit_test(the_json_has_the_sites_and_a_timeline_through_the_briefest_peak),
      cmocka_unit_test(a_process_leaves_the_timeline_when_it_ends_or_becomes_another),
      cmocka_unit_test(the_first_mapping_is_the_executable_though_no_stack_starts_there),
      cmocka_unit_test(the_pprof_file_leads_from_a_sample_to_its_function),
      cmocka_unit_test(trouble_with_the_output_is_reported),
      cmocka_unit_test(programs_get_what_malloc_and_new_promise),
      cmocka_unit_test(descriptors_and_signals_are_left_alone),
      cmocka_unit_test(forks_among_busy_threads_work),
      cmocka_unit_test(real_programs_run_clean),
      cmocka_unit_test(sparse_buffers_stay_sparse),
      cmocka_unit_test(a_base_shows_the_line_that_grew_and_the_one_that_shrank),
      cmocka_unit_test(a_base_may_be_folded_or_from_another_build),
      cmocka_unit_test(a_profile_that_version_0_2_0_saved_is_a_base),
      cmocka_unit_test(a_small_base_needs_little_address_space),
      cmocka_unit_test(a_base_keeps_static_functions_of_one_name_apart),
      cmocka_unit_test(a_bad_base_is_refused_before_the_program_runs),
      cmocka_unit_test(a_damaged_base_never_crashes_the_command),
      cmocka_unit_test(the_summary_looks_past_cxx_containers),
      cmocka_unit_test(rust_names_read_as_in_the_source_in_both_schemes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
