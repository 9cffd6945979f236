/* What `croft why` says of processes whose stories are known. */
#include "recorder/common.h"

#define UNPACK(name) "zstd -qdf \"$SOURCE\"/tests/recorder/samples/" name ".croft.zst -o sample"

static void assert_refused(const char *command, const char *cause) {
  Outcome outcome = shell("%s", command);
  assert_status(outcome, 1);
  assert_contains(outcome.err, cause);
  assert_string_equal(outcome.out, "");
}

TEST(a_leak_is_named_before_a_larger_cache_that_shares_its_wrapper) {
  record_kill("64 cache 24 leak");
  Outcome outcome = shell("croft why records");
  assert_status(outcome, 0);
  assert_contains(outcome.out, ") ended without calling exit");
  assert_contains(outcome.out, "was live data.");
  assert_contains(outcome.out, " after its start: from ");
  assert_contains(outcome.out, "Look first at leak_sessions (recorded.c:");
  assert_contains(outcome.out, " through take_memory (recorded.c:");
  assert_contains(strstr(outcome.out, "    leak_sessions  "), "    fill_cache  ");
  json_t *answer = why("records");
  assert_mib(answer, "live_bytes", 84, 90);
  assert_mib(answer, "growth.sites.0.end_bytes", 8, 40);
}

TEST(a_cache_from_before_the_growth_only_holds_memory) {
  record_kill("64 ask settle settle 24 leak");
  const char *said = shell("croft why records").out;
  assert_contains(said, "Sites that only hold memory:\n\n  64.0 MiB in 1 block, allocated at\n");
  assert_contains(text_at(why("records"), "growth.line"), "recorded.c:");
}

TEST(threads_realloc_and_the_collected_heap_are_followed) {
  record_kill("12 threads");
  assert_string_equal(text_at(why("records"), "growth.sites.0.stack.1.function"), "leak_sessions");
  record_kill("20 cache 48 buffer");
  json_t *answer = why("records");
  assert_contains(text_at(answer, "growth.line"), "grow_buffer (recorded.c:");
  assert_contains(text_at(answer, "growth.through"), "xrealloc (recorded.c:");
  assert_mib(answer, "growth.sites.0.end_bytes", 42, 56);
  assert_status(shell(FRESH "PRETEND_BTRFS=1 " RECORDING " recorded 20 cache 64 objects"), KILLED);
  answer = why("records");
  assert_contains(text_at(answer, "growth.line"), "leak_objects (recorded.c:");
  assert_string_equal(text_at(answer, "heaps.0.heap"), "collected");
  assert_mib(answer, "heaps.0.end_bytes", 32, 96);
  assert_mib(answer, "heaps.1.end_bytes", 15, 25);
}

TEST(crofts_own_frames_are_left_out_where_it_is_linked_in) {
  assert_status(shell(FRESH RECORDING " recorded_linked 20 buffer 40 objects"), KILLED);
  const char *said = shell("croft why records").out;
  assert_contains(said, "allocated at\n    xrealloc");
  assert_contains(said, "allocated at\n    leak_objects");
}

TEST(fragmentation_and_memory_that_is_not_crofts_are_told_from_live_data) {
  record_kill("48 fragment settle");
  json_t *answer = why("records");
  assert_string_equal(text_at(answer, "cause"), "fragmentation");
  assert_mib(answer, "live_bytes", 5, 9);
  record_kill("64 map settle");
  answer = why("records");
  assert_string_equal(text_at(answer, "cause"), "other");
  assert_mib(answer, "other_bytes", 60, 72);
  assert_lacks(shell("croft why records").out, "Look first");
  record_kill("48 quiet");
  assert_mib(why("records"), "other_bytes", 20, 56);
  record_kill("64 cache settle 32 map settle");
  assert_string_equal(text_at(why("records"), "cause"), "live");
}

TEST(one_huge_block_is_seen_before_it_is_filled) {
  record_kill("512 ask");
  const char *said = shell("croft why records").out;
  assert_contains(said, "MiB was allocated but not yet resident");
  assert_contains(said, "512 MiB in 1 block, allocated at\n    take_memory");
}

TEST(a_refusal_names_the_limit_and_the_request) {
  assert_status(shell(FRESH RECORDING ",limit=32M recorded 64 leak"), 0);
  json_t *answer = why("records");
  assert_string_equal(text_at(answer, "limit"), "heap");
  assert_mib(answer, "limit_bytes", 32, 32);
  assert_mib(answer, "limit_used_bytes", 30, 34);
  assert_string_equal(text_at(answer, "refusal.stack.1.function"), "leak_sessions");
  assert_status(shell(FRESH "ulimit -v 400000; " RECORDING " recorded 200 ask 300 ask"), 0);
  const char *said = shell("croft why records").out;
  assert_contains(said, "of its limit (ulimit -v) of 391 MiB.");
  assert_contains(said, "refused memory 1 time. The last request on record was for 300 MiB");
}

/* The group is a pretence, in a mount namespace of the test's own. Both versions' files are there.
 */
TEST(a_control_groups_limit_is_known_and_so_is_what_others_took) {
  require("unshare -rm mount -t tmpfs none /sys/fs/cgroup");
  shell_write("in-group",
              "mount -t tmpfs none /sys/fs/cgroup && (cd /sys/fs/cgroup && mkdir memory &&\n"
              "echo $((256 << 20)) | tee memory.max >memory/memory.limit_in_bytes &&\n"
              "echo $((224 << 20)) | tee memory.current >memory/memory.usage_in_bytes &&\n"
              "echo inactive_file 0 | tee memory.stat >memory/memory.stat) &&\n" RECORDING
              " recorded 24 leak");
  assert_status(shell(FRESH "unshare -rm sh in-group"), KILLED);
  const char *said = shell("croft why records").out;
  assert_contains(said, "of its control group's limit of 256 MiB.");
  assert_contains(said, "The rest of its control group");
  assert_lacks(said, "That left room");
  assert_mib(why("records"), "group_rest_bytes", 190, 210);
}

TEST(a_running_process_is_found_by_its_id_and_a_dead_one_comes_first_in_a_folder) {
  record_kill("40 ask");
  record_kill("50 ask");
  json_t *answer = parse_answer(shell("COMMAND='croft why --json - $PPID && croft why records >dead"
                                      "' " RECORDING " recorded 32 leak run 0 exit"));
  assert_string_equal(text_at(answer, "state"), "running");
  assert_string_equal(text_at(answer, "growth.sites.0.stack.1.function"), "leak_sessions");
  assert_contains(shell("cat dead").out, "50.0 MiB in 1 block");
  shell(RECORDING " recorded 30 ask");
  assert_contains(shell("croft why records").out, "30.0 MiB in 1 block");
  assert_contains(shell("COMMAND='croft why $PPID' " RECORDING " recorded run 0 exit").out,
                  ") is running, and now has ");
}

TEST(names_come_from_the_same_build_wherever_it_lies) {
  shell(FRESH "mkdir -p moved && cp \"$BUILD\"/tests/recorded app && " RECORDING
              " ./app 32 leak; mv app moved; cp \"$BUILD\"/tests/guarded app");
  Outcome outcome = shell("croft why records");
  assert_contains(outcome.err, "the file at that path is another build");
  assert_contains(outcome.out, "Look first at app+0x");
  assert_contains(shell("CROFT_SYMBOL_PATH=moved croft why records").out, "leak_sessions");
}

TEST(the_page_has_the_answer_and_the_timeline_and_the_profile_is_a_base) {
  shell(FRESH "cp \"$BUILD\"/tests/recorded '<b>app' && " RECORDING " './<b>app' 32 cache leak");
  assert_status(shell("croft why --html page.html -o heap.pb.gz records"), 0);
  assert_contains(shell("croft profile --measure end --base heap.pb.gz true").err, "fill_cache");
  require_package("chromium", "command -v chromium");
  shell_write("steps", "show title: document.title\nshow foreign: all('b').length\n"
                       "show said: text('#sentences p')\nshow legend: text('#legend > *')\n");
  Outcome outcome = shell("\"$SOURCE\"/tests/support/browser page.html <steps");
  assert_status(outcome, 0);
  assert_contains(outcome.out, "title: Memory of <b>app\nforeign: 0\nsaid: <b>app (pid ");
  assert_contains(strstr(outcome.out, "legend: "), "take_memory recorded.c:");
  assert_contains(strstr(outcome.out, "legend: "), " from leak_sessions recorded.c:");
  assert_contains(strstr(outcome.out, "legend: "), " from fill_cache recorded.c:");
  assert_contains(strstr(outcome.out, "legend: "), "resident");
}

TEST(what_is_no_sound_record_gets_a_clear_error) {
  assert_status(shell(FRESH UNPACK("version-1")), 0);
  assert_refused("croft why missing", "cannot read 'missing': No such file");
  assert_refused("croft why records", "there is no record in 'records'");
  assert_refused("croft why $$", "keeps no record");
  assert_refused("croft why 2147483647", "is not running");
  assert_refused("croft why /dev/null", "is empty");
  assert_refused("croft why /dev/zero", "is not a record");
  assert_refused("seq 100 >bad; croft why bad", "'bad' is not a record");
  assert_refused("head -c 5 sample >bad; croft why bad", "has been cut short");
  assert_refused("head -c -1 sample | croft why /dev/stdin", "has been cut short");
  assert_refused("cat sample sample | croft why /dev/stdin", "longer than a record");
#define POKED(offset)                                                                              \
  "cp sample bad; printf '\\2' | dd of=bad bs=1 seek=" #offset " conv=notrunc; croft why bad"
  assert_refused(POKED(8), "a later version");
  assert_refused(POKED(60), "damaged in its head");
  assert_refused(POKED(90135), "damaged in its timeline");
  assert_refused(POKED(327682), "damaged in the sizes of its sites");
  assert_refused(POKED(1114150), "damaged in its log");
  assert_status(shell("cp sample records/a.croft; croft why -o records/a.croft records"), 2);
}

/* The samples stand for users' files, so they are never made anew. Their programs are gone. */
TEST(records_of_version_1_still_open) {
  Outcome outcome = shell(UNPACK("version-1") " && TZ=UTC0 croft why sample");
  assert_status(outcome, 0);
  assert_contains(outcome.out, "shop (pid 444) exited with status 0.\n");
  assert_contains(outcome.out, "2027-01-01 02:57:45 UTC, 1.26 s after its start");
  assert_contains(outcome.out,
                  "Look first at shop+0x15c0, which gained 54.8 MiB through shop+0x13db");
  json_t *answer = why("sample");
  assert_contains(outcome.out, "It had been growing since 2027-01-01 02:57:44 UTC");
  assert_contains(outcome.out, "  +54.8 MiB, still growing, to 54.8 MiB in 56,064 blocks");
  assert_contains(outcome.out, "  +14.8 MiB, levelled off at 32.0 MiB in 32,768 blocks");
  assert_int_equal(number_at(answer, "resident_bytes"), 136740864);
  assert_int_equal(number_at(answer, "live_bytes"), 121298944);
  assert_int_equal(number_at(answer, "limit_bytes"), MIB_OF(96));
  assert_int_equal(number_at(answer, "refusal.bytes"), 1024);
  assert_int_equal(number_at(answer, "heaps.0.end_bytes"), 90963968);
  assert_int_equal(number_at(answer, "heaps.1.end_bytes"), 20709376);
  assert_string_equal(text_at(answer, "heaps.1.heap"), "collected");
  assert_int_equal(json_array_size(at(answer, "timeline")), 67);
  outcome = shell(UNPACK("version-1-guard") " && croft why sample");
  assert_contains(outcome.out, "use after free: 0x7fd6846fafd8 is 24 bytes into a block of 64");
  assert_contains(outcome.out, "  freed by thread 29375 at\n    till+0x134d\n    till+0x1abb\n");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_leak_is_named_before_a_larger_cache_that_shares_its_wrapper),
      cmocka_unit_test(a_cache_from_before_the_growth_only_holds_memory),
      cmocka_unit_test(threads_realloc_and_the_collected_heap_are_followed),
      cmocka_unit_test(crofts_own_frames_are_left_out_where_it_is_linked_in),
      cmocka_unit_test(fragmentation_and_memory_that_is_not_crofts_are_told_from_live_data),
      cmocka_unit_test(one_huge_block_is_seen_before_it_is_filled),
      cmocka_unit_test(a_refusal_names_the_limit_and_the_request),
      cmocka_unit_test(a_control_groups_limit_is_known_and_so_is_what_others_took),
      cmocka_unit_test(a_running_process_is_found_by_its_id_and_a_dead_one_comes_first_in_a_folder),
      cmocka_unit_test(names_come_from_the_same_build_wherever_it_lies),
      cmocka_unit_test(the_page_has_the_answer_and_the_timeline_and_the_profile_is_a_base),
      cmocka_unit_test(what_is_no_sound_record_gets_a_clear_error),
      cmocka_unit_test(records_of_version_1_still_open),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
