/* The record's life: how it is made, what stays in the folder, and what goes wrong. */
#include "recorder/common.h"

#define RECORDS shell_number("ls records | wc -l")
#define KIB_USED shell_number("du -k records/* | awk '{sum += $1} END {print sum}'")

static void assert_one_message(Outcome outcome, const char *cause) {
  assert_status(outcome, 0);
  assert_contains(outcome.err, "croft: the recorder cannot write to ");
  assert_contains(outcome.err, cause);
  assert_string_equal(strchr(outcome.err, '\n'), "\n");
}

TEST(a_record_is_right_at_whatever_moment_the_process_dies) {
  Outcome outcome = shell(FRESH RECORDING " recorded_kills records 2000");
  assert_status(outcome, 0);
  assert_contains(outcome.out, "2000 kills");
  print_message("%s", outcome.out);
}

TEST(a_record_is_private_and_holds_none_of_the_programs_data) {
  assert_status(shell(FRESH "umask 0; WORD=customer-secret " RECORDING
                            " recorded 24 cache objects customer-secret"),
                KILLED);
  assert_string_equal(shell("stat -c '%%a %%s' records/*").out, "600 15794176\n");
  assert_in_range(KIB_USED, 1, 512);
  assert_status(shell("grep -q customer records/*"), 1);
}

TEST(the_recorder_starts_no_thread) {
  Outcome outcome = shell(FRESH "COMMAND='ls /proc/$PPID/task | wc -l' " RECORDING
                                " recorded 24 cache run 0 exit");
  assert_string_equal(outcome.out, "1\n");
}

TEST(a_small_process_takes_no_space) {
  record_kill("4 cache");
  assert_int_equal(KIB_USED, 0);
  assert_contains(shell("croft why records").out, "under 16 MiB");
  assert_status(shell(RECORDING " recorded 4 cache 3 exit"), 3);
  assert_int_equal(RECORDS, 0);
}

TEST(only_a_clean_exit_without_a_refusal_removes_the_record) {
  assert_status(shell(FRESH RECORDING " recorded 24 cache objects 0 exit"), 0);
  assert_int_equal(RECORDS, 0);
  assert_status(shell(RECORDING " recorded 24 cache 3 exit"), 3);
  assert_int_equal(number_at(why("records"), "exit_status"), 3);
  assert_status(shell(RECORDING ",limit=8M recorded 24 cache"), 0);
  assert_status(shell(RECORDING " recorded 0 exit"), 0);
  assert_int_equal(RECORDS, 2);
}

TEST(later_starts_keep_the_sixteen_newest_and_every_running_one) {
  Outcome outcome = shell(FRESH "COMMAND='for i in $(seq 20 39); do " RECORDING
                                " recorded $i ask; sleep 0.01; done; " RECORDING
                                " recorded 0 exit; ls records/*.$PPID.* | wc -l' " RECORDING
                                " recorded 64 ask run 0 exit");
  assert_string_equal(outcome.out, "1\n");
  assert_int_equal(RECORDS, 16);
  assert_string_equal(shell("for each in records/*; do croft why --json - $each; done | "
                            "awk '/^ {6}\"end_bytes/ {print int($2 / 1048576)}' | sort -n | xargs")
                          .out,
                      "24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39\n");
}

TEST(pruning_follows_no_link_and_spares_what_is_not_a_record) {
  record_kill("4 cache");
  assert_status(shell("mv records/* outside && cp outside records/saved.croft && "
                      "ln -s ../outside records/a.1.00000001.croft && "
                      "mkfifo records/b.2.00000002.croft && mkdir records/c.3.00000003.croft && "
                      "seq 1000 >records/d.4.00000004.croft && " RECORDING
                      " recorded 0 exit && test -s outside"),
                0);
  assert_int_equal(RECORDS, 5);
}

/* The name has a random part, so the call itself is all that can be seen. */
TEST(no_link_is_followed_to_make_a_record) {
  require_package("strace", "command -v strace");
  require("strace -o /dev/null true");
  Outcome outcome = shell(FRESH "strace -E " RECORDING " recorded 0 exit 2>&1 | grep O_CREAT");
  assert_contains(outcome.out, ".croft\", O_RDWR|O_CREAT|O_EXCL|O_CLOEXEC, 0600)");
}

TEST(a_folder_that_cannot_be_used_gives_one_message) {
  assert_one_message(shell("CROFT_OPTIONS=recorder=missing recorded 24 cache objects 0 exit"),
                     "/missing: there is no such folder");
  assert_one_message(shell("CROFT_OPTIONS=recorder=/dev/null recorded 24 cache 0 exit"),
                     "not a folder");
  assert_one_message(shell(FRESH "ulimit -f 100; " RECORDING " recorded 24 cache 0 exit"),
                     "ulimit -f");
}

TEST(a_full_disk_gives_one_message_and_leaves_a_sound_record) {
  require("mkdir -p records && unshare -rm mount -t tmpfs none records");
  static const char *const settings[] = {"", "PRETEND_BTRFS=1"};
  for (size_t i = 0; i < 2; i++) {
    for (int kib = 4; kib <= 20; kib += 16) {
      Outcome outcome =
          shell("unshare -rm sh -c 'mount -t tmpfs -o size=%dk none records && %s " RECORDING
                " recorded 64 cache 4 objects 3 exit; test $? = 3 && cp records/* copy'",
                kib, settings[i]);
      assert_one_message(outcome, "the disk is full");
      assert_contains(text_at(why("copy"), "warnings.0"), "the disk filled up");
    }
  }
}

TEST(a_record_that_is_cut_under_the_process_does_not_kill_it) {
  assert_one_message(shell(FRESH "COMMAND='truncate -s 0 records/*' " RECORDING
                                 " recorded 24 cache run leak 0 exit"),
                     "the file was cut");
}

TEST(the_record_goes_on_after_every_descriptor_is_closed) {
  for (int pretends = 0; pretends < 2; pretends++) {
    assert_status(shell(FRESH "%s " RECORDING " recorded 20 cache close leak",
                        pretends ? "PRETEND_BTRFS=1" : ""),
                  KILLED);
    json_t *answer = why("records");
    assert_mib(answer, "live_bytes", 37, 42);
    assert_mib(answer, "resident_bytes", 36, 64);
  }
}

TEST(a_forked_child_has_a_record_of_its_own) {
  Outcome outcome = shell(FRESH RECORDING " recorded 24 cache fork leak");
  char *rest = NULL;
  long parent = strtol(outcome.out, &rest, 10), child = atol(rest);
  json_t *answer = parse_answer(shell("croft why --json - records/*.%ld.*", parent));
  assert_mib(answer, "heaps.0.end_bytes", 20, 28);
  assert_lacks(json_dumps(answer, 0), "leak_sessions");
  answer = parse_answer(shell("croft why --json - records/*.%ld.*", child));
  assert_int_equal(number_at(answer, "pid"), child);
  assert_mib(answer, "heaps.0.end_bytes", 34, 62);
  assert_contains(text_at(answer, "growth.line"), "leak_sessions");
}

TEST(a_child_that_does_not_grow_leaves_nothing_to_hide_its_parents_record) {
  record_kill("24 cache fork 1 leak settle");
  assert_int_equal(shell_number("find records -type f -printf '%b\\n' | grep -cx 0"), 1);
  assert_lacks(shell("croft why records").out, "leak_sessions");
}

TEST(a_child_neither_writes_nor_removes_its_parents_record) {
  static const char *const children[] = {"24 cache clone leak 0 exit", "24 cache fork leak 0 exit"};
  for (size_t i = 0; i < 2; i++) {
    record_kill(children[i]);
    assert_int_equal(RECORDS, 1);
    json_t *answer = why("records");
    assert_string_equal(text_at(answer, "state"), "killed");
    assert_lacks(json_dumps(answer, 0), "leak_sessions");
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_record_is_right_at_whatever_moment_the_process_dies),
      cmocka_unit_test(a_record_is_private_and_holds_none_of_the_programs_data),
      cmocka_unit_test(the_recorder_starts_no_thread),
      cmocka_unit_test(a_small_process_takes_no_space),
      cmocka_unit_test(only_a_clean_exit_without_a_refusal_removes_the_record),
      cmocka_unit_test(later_starts_keep_the_sixteen_newest_and_every_running_one),
      cmocka_unit_test(pruning_follows_no_link_and_spares_what_is_not_a_record),
      cmocka_unit_test(no_link_is_followed_to_make_a_record),
      cmocka_unit_test(a_folder_that_cannot_be_used_gives_one_message),
      cmocka_unit_test(a_full_disk_gives_one_message_and_leaves_a_sound_record),
      cmocka_unit_test(a_record_that_is_cut_under_the_process_does_not_kill_it),
      cmocka_unit_test(the_record_goes_on_after_every_descriptor_is_closed),
      cmocka_unit_test(a_forked_child_has_a_record_of_its_own),
      cmocka_unit_test(a_child_that_does_not_grow_leaves_nothing_to_hide_its_parents_record),
      cmocka_unit_test(a_child_neither_writes_nor_removes_its_parents_record),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
