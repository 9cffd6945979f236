/* An inspector sees all of a program's heap, or says what it misses and fails. */
#include "inspect/promises.h"

#include <stdio.h>

static const char *const inspectors[] = {"leaks", "run --check", "profile", "record"};
enum { INSPECTOR_COUNT = sizeof inspectors / sizeof *inspectors };

static void assert_blind(const char *inspector, const char *program, const char *cause) {
  Outcome outcome = shell("croft %s -- %s", inspector, program);
  assert_status(outcome, 1);
  assert_contains(outcome.err, cause);
  assert_contains(outcome.err, "--partial accepts that");
  assert_lacks(outcome.err, "no leaks");
  outcome = shell("croft %s --partial -- %s", inspector, program);
  assert_status(outcome, 0);
  assert_contains(outcome.err, cause);
}

static void assert_all_blind(const char *program, const char *cause) {
  for (size_t i = 0; i < INSPECTOR_COUNT; i++) {
    assert_blind(inspectors[i], program, cause);
  }
}

/* The program loses `bytes` in `function`, and frees all else. */
static void assert_all_see(const char *program, const char *function, int bytes) {
  char text[100];
  snprintf(text, sizeof text, "%d\n", bytes);
  Outcome leaks = shell("croft leaks --json - %s | grep -m 1 bytes | tr -dc '0-9\\n'", program);
  assert_string_equal(leaks.out, text);
  assert_contains(leaks.err, function);
  assert_status(shell("croft run --check %s", program), 0);
  assert_status(shell("croft profile --interval 1 --measure end --folded f %s", program), 0);
  assert_string_equal(shell("awk '/;%s / { sum += $NF } END { print sum }' f", function).out, text);
  assert_status(shell("croft record %s", program), 0);
  assert_string_equal(
      shell("croft info --json - croft.trace | grep never_freed_bytes | tr -dc '0-9\\n'").out,
      text);
}

TEST(blocks_from_crofts_own_functions_are_seen) {
  assert_all_see("inspect_prefixed lose_native", "lose_native", 1234);
  assert_all_see("inspect_shared lose_native", "lose_native", 1234);
}

TEST(first_class_heaps_are_seen_and_keep_their_promises) {
  assert_all_see("inspect_prefixed lose_in_heap heap_contract", "lose_in_heap", 7000);
  Outcome outcome = shell("ulimit -c 0; croft run --check inspect_shared overflow_in_heap");
  assert_contains(outcome.err, "was written to at offset 13.");
}

TEST(blocks_from_jemallocs_own_functions_are_seen) {
  require_package(
      "libjemalloc2",
      "cc -w -g \"$SOURCE/tests/inspect/programs/named.c\" -o named -l:libjemalloc.so.2");
  Outcome outcome = shell("croft leaks ./named lose_named");
  assert_contains(outcome.err, "croft: 1,234 bytes in 1 block directly lost, 0 bytes");
  assert_status(shell("croft run --check ./named lose_named"), 0);
  assert_status(shell("croft run --collect=only ./named lose_named"), 0);
  assert_contains(
      shell("croft profile --interval 1 --measure end --folded - ./named lose_named").out,
      ";lose_named 1234\n");
  assert_contains(
      shell("croft record -q ./named lose_named && croft info --json - croft.trace").out,
      "\"unknown_frees\": 0");
}

TEST(calls_of_another_allocator_by_name_are_admitted) {
  shell_write("tbb.c", "void *scalable_malloc(void) { static char block[1000]; return block; }\n");
  assert_status(shell("cc -shared -fPIC tbb.c -o libtbbmalloc.so && cc -w -DTBB "
                      "\"$SOURCE/tests/inspect/programs/named.c\" -o named ./libtbbmalloc.so"),
                0);
  assert_all_blind("./named lose_named", "named calls TBB's allocator by its own names");
}

TEST(croft_linked_in_is_admitted) {
  assert_all_blind("inspect_own_malloc simple", "has a malloc of its own");
  assert_all_blind("inspect_prefixed_static lose_native", "has Croft linked in");
}

TEST(croft_linked_into_a_stripped_program_is_admitted) {
  shell("strip -o stripped \"$BUILD/tests/inspect_prefixed_static\"");
  assert_all_blind("./stripped lose_native", "stripped has Croft linked in");
}

TEST(a_hidden_copy_of_another_allocator_is_admitted) {
  require_package(
      "libjemalloc-dev",
      "cc -w -s \"$SOURCE/tests/inspect/programs/named.c\" -o hidden -l:libjemalloc_pic.a "
      "-Wl,--exclude-libs,ALL -pthread -ldl -lm");
  assert_all_blind("./hidden", "hidden has jemalloc linked in");
}

TEST(an_allocator_that_is_opened_by_hand_is_admitted) {
  assert_all_blind("env OTHER=\"$BUILD/lib/libcroft-prefixed.so\" inspect_evasive opens_and_closes",
                   "loads Croft with dlopen");
}

TEST(a_static_program_is_admitted_however_it_is_started) {
  shell_write("empty.c", "int main(void) { return 0; }\n");
  require_package("libc6-dev", "cc -static empty.c -o static");
  const char *cause = "/static, which is statically linked";
  assert_all_blind("sh -c 'exec ./static'", cause);
  assert_all_blind("sh -c './static; true'", cause);
  assert_all_blind("env OTHER=./static inspect_evasive by_descriptor", cause);
  assert_all_blind("env OTHER=./static inspect_evasive by_system", cause);
  assert_all_blind("env OTHER=static PATH=\"$PATH:\" inspect_evasive by_spawn", cause);
  assert_all_blind("env OTHER=static PATH=\"$PATH:.\" inspect_evasive by_vfork", cause);
}

TEST(a_program_that_is_started_without_the_inspector_is_admitted) {
  assert_all_blind("env -i /bin/true", "true without LD_PRELOAD");
  assert_all_blind("inspect_evasive forgets_preload", "without LD_PRELOAD");
}

TEST(ordinary_children_are_no_blind_spot) {
  for (size_t i = 0; i < INSPECTOR_COUNT; i++) {
    Outcome outcome = shell("OTHER=true croft %s inspect_evasive by_spawn by_vfork by_system "
                            "arguments_arrive",
                            inspectors[i]);
    assert_status(outcome, 0);
    assert_string_equal(outcome.out, "one two true\n");
  }
}

TEST(a_program_that_loses_contact_is_admitted) {
  require("unshare -rn true");
  assert_blind("profile", "unshare -rn true", "ended without reaching croft");
  assert_blind("run --check", "unshare -rn true", "ended without reaching croft");
}

TEST(so_is_a_descendant_that_does) {
  require("unshare -rn true");
  assert_blind("profile", "sh -c 'unshare -rn true; true'", "unshare could not reach croft");
  assert_blind("run --check", "sh -c 'unshare -rn true; true'", "unshare could not reach croft");
  assert_status(
      shell("(ulimit -f 0; croft leaks true 2>&1; echo $? >&2) 2>&1 | tail -1 | grep -x 0"), 0);
}

TEST(a_collected_heap_is_admitted_by_all_but_the_profiler) {
  const char *cause = "uses the collector, whose objects only croft profile can see";
  assert_blind("leaks", "inspect_collected variables", cause);
  assert_blind("run --check", "inspect_collected variables", cause);
  assert_blind("record", "inspect_collected variables", cause);
}

TEST(calls_around_malloc_are_admitted) {
  assert_blind("leaks", "inspect_evasive around_malloc", "by __libc_malloc");
  assert_blind("run --check", "inspect_evasive around_malloc", "by __libc_malloc");
}

TEST(a_child_that_was_never_searched_is_admitted) {
  assert_blind("leaks", "inspect_evasive child_killed", "ended without being searched");
  assert_contains(shell("croft leaks --json - inspect_evasive child_killed").out,
                  "\"unseen\": [\n    \"a process of inspect_evasive ended");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(blocks_from_crofts_own_functions_are_seen),
      cmocka_unit_test(first_class_heaps_are_seen_and_keep_their_promises),
      cmocka_unit_test(blocks_from_jemallocs_own_functions_are_seen),
      cmocka_unit_test(calls_of_another_allocator_by_name_are_admitted),
      cmocka_unit_test(croft_linked_in_is_admitted),
      cmocka_unit_test(croft_linked_into_a_stripped_program_is_admitted),
      cmocka_unit_test(a_hidden_copy_of_another_allocator_is_admitted),
      cmocka_unit_test(an_allocator_that_is_opened_by_hand_is_admitted),
      cmocka_unit_test(a_static_program_is_admitted_however_it_is_started),
      cmocka_unit_test(a_program_that_is_started_without_the_inspector_is_admitted),
      cmocka_unit_test(ordinary_children_are_no_blind_spot),
      cmocka_unit_test(a_program_that_loses_contact_is_admitted),
      cmocka_unit_test(so_is_a_descendant_that_does),
      cmocka_unit_test(a_collected_heap_is_admitted_by_all_but_the_profiler),
      cmocka_unit_test(calls_around_malloc_are_admitted),
      cmocka_unit_test(a_child_that_was_never_searched_is_admitted),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
