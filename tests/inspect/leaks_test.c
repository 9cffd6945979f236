#include "inspect/promises.h"

#include <jansson.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LEAKED = 23 };

static json_t *report;

static Outcome leaks(const char *arguments) {
  Outcome outcome = shell("rm -f report.json; exec croft leaks --json report.json %s", arguments);
  json_decref(report);
  report = json_loads(shell("cat report.json").out, 0, NULL);
  return outcome;
}

static json_int_t total(const char *kind, const char *unit) {
  json_t *value = json_object_get(json_object_get(report, kind), unit);
  assert_true(json_is_integer(value));
  return json_integer_value(value);
}

#define assert_total(kind, bytes, blocks)                                                          \
  (assert_int_equal(total(kind, "bytes"), bytes), assert_int_equal(total(kind, "blocks"), blocks))

static json_t *leak_at(size_t process, size_t index) {
  json_t *processes = json_object_get(report, "processes");
  return json_array_get(json_object_get(json_array_get(processes, process), "leaks"), index);
}

static json_t *frame_field(json_t *leak, size_t depth, const char *field) {
  json_t *value = json_object_get(json_array_get(json_object_get(leak, "stack"), depth), field);
  assert_non_null(value);
  return value;
}

static const char *function_at(json_t *leak, size_t depth) {
  return json_string_value(frame_field(leak, depth, "function"));
}

TEST(lost_blocks_are_grouped_by_stack_largest_first) {
  Outcome outcome = leaks("inspect_leaky list simple");
  assert_status(outcome, LEAKED);
  assert_total("direct", 348, 4);
  assert_total("indirect", 288, 9);
  assert_string_equal(function_at(leak_at(0, 0), 1), "simple");
  assert_string_equal(function_at(leak_at(0, 1), 1), "build_tail");
  assert_string_equal(function_at(leak_at(0, 2), 1), "lose_head");
  assert_null(leak_at(0, 3));
  assert_contains(outcome.err, "300 bytes in 3 blocks directly lost, allocated at\n    lose  ");
  assert_contains(outcome.err, "288 bytes in 9 blocks indirectly lost");
  assert_string_equal(outcome.out, "");
}

TEST(the_json_keeps_the_shape_of_version_1) {
  leaks("inspect_leaky simple");
  assert_int_equal(json_integer_value(json_object_get(report, "version")), 1);
  const char *program, *when, *kind, *function, *file, *object, *address;
  json_int_t pid, bytes, blocks, line;
  assert_int_equal(
      json_unpack(report,
                  "{s:[{s:I, s:s, s:s, s:[{s:s, s:I, s:I, s:[{s:s, s:s, s:I, s:s, s:s}]}]}]}",
                  "processes", "pid", &pid, "program", &program, "when", &when, "leaks", "kind",
                  &kind, "bytes", &bytes, "blocks", &blocks, "stack", "function", &function, "file",
                  &file, "line", &line, "object", &object, "address", &address),
      0);
  assert_string_equal(program, "inspect_leaky");
  assert_string_equal(when, "exit");
  assert_string_equal(kind, "direct");
  assert_int_equal(bytes, 300);
  assert_int_equal(blocks, 3);
  assert_contains(object, "/tests/inspect_leaky");
}

TEST(a_cycle_has_one_directly_lost_block) {
  assert_status(leaks("inspect_leaky cycle"), LEAKED);
  assert_total("direct", 64, 1);
  assert_total("indirect", 128, 2);
}

TEST(a_big_block_is_searched_like_any_other) {
  assert_status(leaks("inspect_leaky big"), LEAKED);
  assert_total("direct", 3 << 20, 1);
  assert_total("indirect", 8, 1);
}

TEST(stale_pointers_hide_no_leak) {
  assert_status(leaks("inspect_leaky behind_freed ended_thread dead_frame"), LEAKED);
  assert_total("direct", 500 + 3 * 700, 4);
}

TEST(the_totals_are_valgrinds) {
  const char *program = "inspect_leaky simple inlined list cycle every_function behind_freed "
                        "ended_thread dead_frame";
  assert_status(leaks(program), LEAKED);
  Outcome valgrind = shell("valgrind --leak-check=full %s 2>&1 | tr -d ,", program);
  const char *kinds[][2] = {{"direct", "definitely"}, {"indirect", "indirectly"}};
  for (size_t i = 0; i < 2; i++) {
    char line[100];
    snprintf(line, sizeof line, "%s lost: %lld bytes in %lld blocks", kinds[i][1],
             total(kinds[i][0], "bytes"), total(kinds[i][0], "blocks"));
    assert_contains(valgrind.out, line);
  }
}

TEST(frames_have_function_file_and_line_through_inlining) {
  Outcome outcome = leaks("inspect_leaky inlined");
  json_t *leak = leak_at(0, 0);
  assert_contains(function_at(leak, 0), "strdup");
  assert_string_equal(function_at(leak, 1), "inlined_helper");
  assert_string_equal(function_at(leak, 2), "inlined");
  assert_string_equal(function_at(leak, 3), "main");
  assert_int_equal(json_array_size(json_object_get(leak, "stack")), 4);
  assert_contains(json_string_value(frame_field(leak, 2, "file")), "programs/leaky.c");
  char line[32];
  snprintf(line, sizeof line, "line %lld\n", json_integer_value(frame_field(leak, 2, "line")));
  assert_string_equal(outcome.out, line);
}

TEST(clangs_debugging_information_is_read_in_a_fixed_executable) {
  assert_status(shell("clang -w -O1 -g -fno-builtin -no-pie -D_GNU_SOURCE -o by_clang "
                      "\"$SOURCE/tests/inspect/programs/leaky.c\""),
                0);
  assert_status(leaks("./by_clang inlined"), LEAKED);
  assert_string_equal(function_at(leak_at(0, 0), 1), "inlined_helper");
  assert_contains(json_string_value(frame_field(leak_at(0, 0), 2, "file")), "leaky.c");
}

TEST(cxx_names_are_demangled) {
  Outcome outcome = leaks("inspect_objects lose_basket");
  assert_contains(outcome.err, "shop::Basket<int>::abandon(unsigned long)");
  assert_total("direct", 24, 1);
  assert_total("indirect", 40, 1);
}

TEST(unloaded_libraries_keep_their_names) {
  assert_status(
      shell("cp \"$BUILD\"/tests/libinspect_first.so \"$BUILD\"/tests/libinspect_second.so ."), 0);
  assert_status(leaks("inspect_leaky plugins closes_everything"), LEAKED);
  assert_string_equal(function_at(leak_at(0, 0), 0), "second_plugin_allocates");
  assert_string_equal(function_at(leak_at(0, 1), 0), "first_plugin_allocates");
}

TEST(odd_program_names_stay_text) {
  shell("cp \"$BUILD/tests/inspect_leaky\" \"$(printf 'a\\033[2J\\377\"b')\"");
  Outcome outcome = leaks("./a*b simple");
  assert_contains(outcome.err, "leaks in a\\x1b[2J\\xff\"b (pid");
  assert_total("direct", 300, 3);
}

TEST(pointers_in_every_hiding_place_keep_their_blocks) {
  Outcome outcome = leaks("inspect_tidy hiding_places freed_by_destructor sleeping_threads "
                          "exit_while_holding");
  assert_status(outcome, 0);
  assert_contains(outcome.err, "croft: no leaks");
  assert_true(total("reachable", "bytes") > 5 << 20);
  assert_status(leaks("inspect_tidy sleeping_threads first_thread_ends"), 0);
  assert_status(leaks("inspect_objects empty_array"), 0);
}

TEST(each_process_answers_for_its_own_blocks) {
  Outcome outcome = leaks("sh -c 'inspect_leaky simple in_child; exec inspect_leaky cycle'");
  assert_status(outcome, LEAKED);
  assert_total("direct", 300 + 900 + 64, 5);
  assert_contains(outcome.err, "in 3 processes");
}

TEST(a_server_is_searched_on_a_signal_that_it_never_sees) {
  Outcome outcome = leaks("--signal USR1 inspect_server");
  assert_status(outcome, LEAKED);
  assert_string_equal(outcome.out, "undisturbed\n");
  assert_contains(outcome.err, "for a report, run: kill -USR1");
  assert_contains(outcome.err, "while running");
  int reports = 0;
  for (const char *next = outcome.err;
       (next = strstr(next, "croft: 1,234 bytes in 1 block directly lost, 0 bytes")); next++) {
    reports++;
  }
  assert_int_equal(reports, 21);
}

TEST(a_suppression_covers_what_hangs_from_the_block) {
  shell_write("known.supp", "# the list\nleak:^lose_head$\n");
  assert_status(leaks("--suppressions known.supp inspect_leaky list"), 0);
  assert_total("suppressed", 48 + 288, 10);
  assert_status(leaks("--suppressions known.supp inspect_leaky list simple"), LEAKED);
  assert_total("direct", 300, 3);
}

TEST(patterns_match_functions_files_and_objects) {
  const char *matching[] = {"leak:simple",
                            "leak:si*le$",
                            "leak:programs/leaky.c",
                            "leak:/inspect_leaky$",
                            "\xef\xbb\xbf# title\r\n\r\n  LEAK : simple \t# why\r\n",
                            "#\rleak:simple\r"};
  for (size_t i = 0; i < sizeof matching / sizeof *matching; i++) {
    shell_write("known.supp", matching[i]);
    assert_status(leaks("--suppressions known.supp inspect_leaky simple"), 0);
  }
  shell_write("known.supp", "leak:^imple\nleak:simpl$\nleak:s?mple\nleak:[s]imple\n");
  assert_status(leaks("--suppressions known.supp inspect_leaky simple"), LEAKED);
}

TEST(mistakes_are_named_before_the_program_runs) {
  shell_write("bad.supp", "leak:a\r\n\r\nleek:b\r\n");
  shell_write("valgrind.supp", "{\n name\n Memcheck:Leak\n}\n");
  shell("echo leak:simple | iconv -t UTF-16 >wide.supp");
  const char *cases[][2] = {{"--suppressions wide.supp", "save it as UTF-8"},
                            {"--suppressions bad.supp", "bad.supp:3: expected leak:PATTERN"},
                            {"--suppressions valgrind.supp", "Valgrind's format"},
                            {"--suppressions missing", "cannot read missing"},
                            {"--suppressions /dev/zero", "at most 1 MiB"},
                            {"--signal KILL", "--signal takes"},
                            {"--depth 0", "--depth"},
                            {"--json no/such/file", "no/such/file"}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    Outcome outcome = shell("croft leaks %s -- echo ran", cases[i][0]);
    assert_status(outcome, 2);
    assert_contains(outcome.err, cases[i][1]);
    assert_string_equal(outcome.out, "");
  }
}

TEST(the_programs_own_failure_comes_first) {
  assert_status(leaks("inspect_leaky simple fails"), 7);
  assert_total("direct", 300, 3);
  assert_status(leaks("--exit-code 5 inspect_leaky simple"), 5);
  Outcome crashed = leaks("inspect_leaky crashes");
  assert_int_equal(crashed.signal, SIGABRT);
  assert_contains(crashed.err, "was not searched");
}

TEST(programs_get_what_malloc_and_new_promise) {
  assert_keeps_the_malloc_contract("croft leaks");
}

TEST(descriptors_and_signals_are_left_alone) {
  assert_leaves_descriptors_and_signals_alone("croft leaks");
}

TEST(forks_among_busy_threads_work) {
  assert_survives_forks_among_busy_threads("croft leaks");
}

TEST(real_programs_run_clean) {
  assert_runs_real_programs("croft leaks");
}

TEST(sparse_buffers_stay_sparse) {
  assert_keeps_sparse_buffers_sparse("croft leaks");
}

TEST(patterns_match_the_allocating_function) {
  const struct {
    const char *pattern, *program;
    int bytes;
  } cases[] = {{"calloc", "leaky every_function", 1000},
               {"^realloc$", "leaky every_function", 2000},
               {"aligned_alloc", "leaky every_function", 4096},
               {"__interceptor_posix_memalign", "leaky every_function", 7},
               {"^malloc", "leaky every_function simple", 300},
               {"operator new(unsigned long)", "objects lose_basket", 24 + 40},
               {"operator new[]", "objects lose_basket", 0}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    shell("echo 'leak:%s' >known.supp", cases[i].pattern);
    char arguments[100];
    snprintf(arguments, sizeof arguments, "--suppressions known.supp inspect_%s", cases[i].program);
    leaks(arguments);
    assert_int_equal(total("suppressed", "bytes"), cases[i].bytes);
  }
}

TEST(patterns_reach_as_deep_as_leak_sanitizers) {
  shell_write("known.supp", "leak:^far_away$\n");
  assert_status(leaks("--suppressions known.supp inspect_leaky far_away simple"), LEAKED);
  assert_total("suppressed", 55, 1);
  assert_total("direct", 300, 3);
}

TEST(patterns_match_a_librarys_real_name) {
  shell(
      "cp \"$BUILD\"/tests/libinspect_first.so real.so.1.2; ln -sf real.so.1.2 libinspect_first.so;"
      "cp \"$BUILD\"/tests/libinspect_second.so .; echo leak:real.so.1.2 >known.supp");
  leaks("--suppressions known.supp inspect_leaky plugins");
  assert_total("suppressed", 11, 1);
}

TEST(a_block_that_a_suppressed_one_shares_is_suppressed_too) {
  shell_write("known.supp", "leak:lose_head\n");
  leaks("--suppressions known.supp inspect_leaky shared_tail");
  assert_total("direct", 16, 1);
  assert_total("indirect", 0, 0);
}

/* Every member of `old` is in `new` too, with the same type; so are the figures, which stay. */
static void assert_extends(json_t *new, json_t *old, const char *name) {
  assert_non_null(new);
  assert_int_equal(json_typeof(new), json_typeof(old));
  const char *key;
  size_t index;
  json_t *member;
  json_object_foreach(old, key, member) {
    assert_extends(json_object_get(new, key), member, key);
  }
  json_array_foreach(old, index, member) {
    assert_extends(json_array_get(new, index), member, name);
  }
  if (strstr(" version bytes blocks kind when function ", name) != NULL && !json_is_array(old) &&
      !json_is_object(old)) {
    assert_true(json_equal(new, old));
  }
}

TEST(the_json_has_all_that_release_0_1_0_wrote) {
  leaks("inspect_leaky list simple");
  json_t *old =
      json_loads(shell("cat \"$SOURCE/tests/inspect/fixtures/leaks-0.1.0.json\"").out, 0, NULL);
  assert_int_equal(json_array_size(json_object_get(old, "processes")), 1);
  assert_extends(report, old, "report");
  json_decref(old);
}

static long long count_reads(const char *scenario) {
  Outcome outcome = shell("LD_PRELOAD=\"$BUILD/tests/libinspect_read_counter.so\" croft leaks "
                          "inspect_leaky %s",
                          scenario);
  assert_status(outcome, 0);
  return atoll(outcome.out);
}

TEST(the_search_reads_slabs_and_not_single_blocks) {
  assert_in_range(count_reads("scattered_list"), 1, 1000000 / 100);
}

TEST(pointers_that_are_packed_protected_or_with_the_kernel_keep_their_blocks) {
  assert_status(leaks("inspect_tidy odd_hiding_places"), 0);
}

TEST(a_stack_is_known_by_its_own_bounds_whatever_guards_it) {
  assert_status(leaks("inspect_leaky merged_stacks"), LEAKED);
  assert_total("direct", 4 * 700, 4);
}

TEST(a_program_in_a_process_namespace_of_its_own_is_searched) {
  require("unshare -pf --mount-proc true");
  assert_status(leaks("unshare -pf inspect_leaky simple in_child merged_stacks"), LEAKED);
  assert_total("direct", 300 + 900 + 4 * 700, 8);
  Outcome outcome = shell("unshare -pf croft leaks inspect_leaky simple");
  assert_status(outcome, 1);
  assert_contains(outcome.err, "belongs to another process namespace");
}

TEST(stacks_are_kept_under_a_limit_on_data) {
  assert_contains(shell("ulimit -d 100000; croft leaks inspect_leaky simple").err, "    lose  ");
}

TEST(a_program_that_locks_its_memory_stays_small) {
  require("inspect_leaky locks_memory && [ $(id -u) = 0 ]");
  assert_status(leaks("inspect_leaky locks_memory"), LEAKED);
  assert_status(shell("croft run --check inspect_leaky locks_memory"), 0);
}

TEST(an_ignored_block_and_what_it_points_to_are_no_leaks) {
  assert_status(leaks("inspect_annotated ignores"), 0);
  assert_total("suppressed", 110, 2);
  assert_status(leaks("inspect_annotated ignores_and_frees"), LEAKED);
  assert_total("direct", 200, 1);
}

TEST(disabling_nests_and_holds_for_one_thread) {
  assert_status(leaks("inspect_annotated disables"), LEAKED);
  assert_total("suppressed", 301, 2);
  assert_total("direct", 400 + 500, 2);
}

TEST(a_programs_own_suppressions_hold_for_it_and_its_forks_alone) {
  const char *own = "env 'OWN_SUPPRESSIONS=# why\nleak:^known$\nleak:^simple$\n' sh -c ";
  char arguments[200];
  snprintf(arguments, sizeof arguments, "%s 'inspect_annotated known; exec inspect_leaky simple'",
           own);
  assert_status(leaks(arguments), LEAKED);
  assert_total("suppressed", 2 * 601, 4);
  assert_total("direct", 300, 3);
  Outcome outcome = leaks("env OWN_SUPPRESSIONS=leek:known inspect_annotated ignores");
  assert_status(outcome, 1);
  assert_contains(outcome.err, "__lsan_default_suppressions:1: expected leak:PATTERN");
}

TEST(the_report_does_not_overwrite_the_suppressions) {
  shell_write("known.supp", "leak:simple\n");
  assert_status(shell("croft leaks --suppressions known.supp --json known.supp true"), 2);
  assert_string_equal(shell("cat known.supp").out, "leak:simple\n");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(lost_blocks_are_grouped_by_stack_largest_first),
      cmocka_unit_test(the_json_keeps_the_shape_of_version_1),
      cmocka_unit_test(a_cycle_has_one_directly_lost_block),
      cmocka_unit_test(a_big_block_is_searched_like_any_other),
      cmocka_unit_test(stale_pointers_hide_no_leak),
      cmocka_unit_test(the_totals_are_valgrinds),
      cmocka_unit_test(frames_have_function_file_and_line_through_inlining),
      cmocka_unit_test(clangs_debugging_information_is_read_in_a_fixed_executable),
      cmocka_unit_test(cxx_names_are_demangled),
      cmocka_unit_test(unloaded_libraries_keep_their_names),
      cmocka_unit_test(odd_program_names_stay_text),
      cmocka_unit_test(pointers_in_every_hiding_place_keep_their_blocks),
      cmocka_unit_test(each_process_answers_for_its_own_blocks),
      cmocka_unit_test(a_server_is_searched_on_a_signal_that_it_never_sees),
      cmocka_unit_test(a_suppression_covers_what_hangs_from_the_block),
      cmocka_unit_test(patterns_match_functions_files_and_objects),
      cmocka_unit_test(mistakes_are_named_before_the_program_runs),
      cmocka_unit_test(the_programs_own_failure_comes_first),
      cmocka_unit_test(programs_get_what_malloc_and_new_promise),
      cmocka_unit_test(descriptors_and_signals_are_left_alone),
      cmocka_unit_test(forks_among_busy_threads_work),
      cmocka_unit_test(real_programs_run_clean),
      cmocka_unit_test(sparse_buffers_stay_sparse),
      cmocka_unit_test(patterns_match_the_allocating_function),
      cmocka_unit_test(patterns_reach_as_deep_as_leak_sanitizers),
      cmocka_unit_test(patterns_match_a_librarys_real_name),
      cmocka_unit_test(a_block_that_a_suppressed_one_shares_is_suppressed_too),
      cmocka_unit_test(the_json_has_all_that_release_0_1_0_wrote),
      cmocka_unit_test(the_search_reads_slabs_and_not_single_blocks),
      cmocka_unit_test(pointers_that_are_packed_protected_or_with_the_kernel_keep_their_blocks),
      cmocka_unit_test(a_stack_is_known_by_its_own_bounds_whatever_guards_it),
      cmocka_unit_test(a_program_in_a_process_namespace_of_its_own_is_searched),
      cmocka_unit_test(stacks_are_kept_under_a_limit_on_data),
      cmocka_unit_test(a_program_that_locks_its_memory_stays_small),
      cmocka_unit_test(an_ignored_block_and_what_it_points_to_are_no_leaks),
      cmocka_unit_test(disabling_nests_and_holds_for_one_thread),
      cmocka_unit_test(a_programs_own_suppressions_hold_for_it_and_its_forks_alone),
      cmocka_unit_test(the_report_does_not_overwrite_the_suppressions),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
