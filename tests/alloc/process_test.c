/* The built libraries in other processes: symbols, loading, options, checkers, real programs. */
#include "support/shell.h"

#include <string.h>

#define PRELOAD "env LD_PRELOAD=$BUILD/lib/libcroft.so "

TEST(the_library_needs_only_libc_and_little_thread_storage) {
  Outcome needed =
      shell("readelf -d $BUILD/lib/libcroft.so | grep NEEDED | grep -vE 'libc\\.so|ld-linux'");
  assert_string_equal(needed.out, "");
  assert_status(shell("test $(($(readelf -lW $BUILD/lib/libcroft.so | awk '$1 == \"TLS\" {print "
                      "$6}'))) -le 64"),
                0);
}

TEST(the_library_can_be_loaded_into_a_threaded_process) {
  assert_string_equal(shell("alloc_host threads $BUILD/lib/libcroft.so").out, "done\n");
}

TEST(a_plug_in_that_holds_the_archive_can_be_unloaded_before_its_threads_end) {
  assert_string_equal(shell("alloc_host threads $BUILD/tests/liballoc_embedded.so").out, "done\n");
}

TEST(a_plug_in_may_have_large_thread_local_data_of_its_own) {
  const char *command = "alloc_host threads $BUILD/tests/liballoc_roomy_%s.so";
  assert_string_equal(shell(command, "croft_prefixed").out, "done\n");
  assert_string_equal(shell(command, "croft_prefixed_static").out, "done\n");
}

TEST(new_throws_in_a_plug_in_of_a_c_program) {
  assert_string_equal(shell(PRELOAD "alloc_host throw $BUILD/tests/liballoc_plugin.so").out,
                      "done\n");
}

TEST(a_block_of_the_c_librarys_goes_back_to_it) {
  assert_string_equal(shell("alloc_host late $BUILD/lib/libcroft.so").out, "done\n");
}

TEST(a_bad_option_is_named_once_and_the_program_runs) {
  Outcome outcome = shell(PRELOAD "CROFT_OPTIONS=retian=1M /bin/echo hello");
  assert_string_equal(outcome.out, "hello\n");
  assert_string_equal(outcome.err,
                      "croft: CROFT_OPTIONS: there is no option named 'retian'; ignoring it\n");
}

TEST(statistics_appear_even_if_the_program_closes_standard_error) {
  assert_contains(shell(PRELOAD "CROFT_OPTIONS=stats ls /").err, "peak held");
}

TEST(a_program_starts_under_a_small_address_limit) {
  assert_string_equal(
      shell("ulimit -v 65536; " PRELOAD "perl -e 'print length \"x\" x 15000000'").out, "15000000");
}

TEST(valgrind_sees_the_annotated_builds_blocks) {
  const char *command = "valgrind -q --leak-check=full --error-exitcode=9 alloc_mistakes %s";
  assert_status(shell(command, "none"), 0);
  assert_contains(shell(command, "overflow").err, "0 bytes after a block of size 20");
  assert_contains(shell(command, "freed").err, "17 bytes inside a block of size 20 free'd");
  assert_contains(shell(command, "unset").err, "uninitialised value");
  assert_contains(shell(command, "leak").err, "blocks are definitely lost");
}

TEST(address_sanitizer_sees_the_annotated_builds_blocks) {
  assert_status(shell("alloc_mistakes_asan none"), 0);
  assert_contains(shell("alloc_mistakes_asan overflow").err, "WRITE of size 1");
  assert_contains(shell("alloc_mistakes_asan freed").err, "READ of size 1");
}

static void assert_same_on_croft(const char *command) {
  Outcome native = shell("rm -rf work; mkdir work; cd work; %s", command);
  Outcome croft = shell("rm -rf work; mkdir work; cd work; export CROFT_OPTIONS=stats "
                        "LD_PRELOAD=$BUILD/lib/libcroft.so; %s",
                        command);
  assert_status(native, 0);
  assert_status(croft, 0);
  assert_true(strlen(native.out) > 0);
  assert_string_equal(native.out, croft.out);
  assert_contains(croft.err, "peak held");
}

TEST(real_programs_give_the_same_results) {
  shell_write("pool.py",
              "import json, multiprocessing, concurrent.futures as futures\n"
              "def job(n): return len(json.dumps([{str(i): [i] * (i % 9)} for i in range(n)]))\n"
              "with futures.ThreadPoolExecutor(4) as pool: print(sum(pool.map(job, range(400))))\n"
              "with multiprocessing.Pool(2) as pool: print(sum(pool.map(job, range(300))))\n");
  assert_same_on_croft("PYTHONMALLOC=malloc /usr/bin/python3 ../pool.py");
  assert_same_on_croft("perl -e '$h{$_ * 31 % 5003} .= $_ for 1 .. 200000; print $h{77}'");
  assert_same_on_croft("sqlite3 :memory: 'select length(group_concat(hex(value))) "
                       "from (select value from generate_series(1, 200000) order by -value)'");
  assert_same_on_croft(
      "git init -q && cp -r $SOURCE/src . && git add . && git gc -q && git write-tree");
  assert_same_on_croft("clang++ -std=c++17 -O1 -S -o - $SOURCE/tests/alloc/programs/plugin.cc");
}

TEST(stress_ng_verifies_its_blocks_across_threads) {
  assert_status(shell(PRELOAD "stress-ng --malloc 1 --malloc-pthreads 4 --malloc-ops 60000 "
                              "--malloc-max 2000 --verify"),
                0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_library_needs_only_libc_and_little_thread_storage),
      cmocka_unit_test(the_library_can_be_loaded_into_a_threaded_process),
      cmocka_unit_test(a_plug_in_that_holds_the_archive_can_be_unloaded_before_its_threads_end),
      cmocka_unit_test(a_plug_in_may_have_large_thread_local_data_of_its_own),
      cmocka_unit_test(new_throws_in_a_plug_in_of_a_c_program),
      cmocka_unit_test(a_block_of_the_c_librarys_goes_back_to_it),
      cmocka_unit_test(a_bad_option_is_named_once_and_the_program_runs),
      cmocka_unit_test(statistics_appear_even_if_the_program_closes_standard_error),
      cmocka_unit_test(a_program_starts_under_a_small_address_limit),
      cmocka_unit_test(valgrind_sees_the_annotated_builds_blocks),
      cmocka_unit_test(address_sanitizer_sees_the_annotated_builds_blocks),
      cmocka_unit_test(real_programs_give_the_same_results),
      cmocka_unit_test(stress_ng_verifies_its_blocks_across_threads),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
