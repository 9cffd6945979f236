#include "inspect/promises.h"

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

TEST(the_pprof_file_leads_from_a_sample_to_its_function) {
  assert_status(shell("croft profile -o heap.pb.gz inspect_known forks"), 0);
  static unsigned char contents[1 << 16];
  char path[4096];
  snprintf(path, sizeof path, "%s/heap.pb.gz", shell_folder());
  gzFile file = gzopen(path, "r");
  Bytes profile = {contents, contents + gzread(file, contents, sizeof contents)};
  assert_false(gzdirect(file));
  gzclose(file);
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

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_estimates_match_a_known_program),
      cmocka_unit_test(the_peak_and_the_end_count_what_was_live_then),
      cmocka_unit_test(an_interval_of_one_is_exact),
      cmocka_unit_test(threads_shorter_than_the_interval_are_not_undercounted),
      cmocka_unit_test(a_child_has_a_profile_of_its_own_which_outlasts_exec),
      cmocka_unit_test(a_killed_program_leaves_its_profile),
      cmocka_unit_test(the_pprof_file_leads_from_a_sample_to_its_function),
      cmocka_unit_test(trouble_with_the_output_is_reported),
      cmocka_unit_test(programs_get_what_malloc_and_new_promise),
      cmocka_unit_test(descriptors_and_signals_are_left_alone),
      cmocka_unit_test(forks_among_busy_threads_work),
      cmocka_unit_test(real_programs_run_clean),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
