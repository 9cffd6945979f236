/* Every format, clean and as people really save it, through the reading library. */
#include "support/shell.h"
#include "trace/encoder.h"
#include "trace/trace.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct Sample {
  const char *file, *format;
  uint64_t allocations, frees, peak, unknown_frees, failures;
} Sample;

/* The first three are the real tools' traces of `trace_subject known`. heaptrack also sees the
 * 72,704 bytes that its own C++ runtime takes. */
static const Sample samples[] = {
    {"known.mtrace", "mtrace", 6, 5, 5030, 0, 2},
    {"known.heaptrack-raw", "heaptrack-raw", 7, 5, 77734, 0, 0},
    {"known.heaptrack", "heaptrack", 7, 5, 77734, 0, 0},
    {"known.rep", "malloc-lab", 5, 4, 2640, 0, 0},
    {"known.logalloc", "logalloc", 8, 5, 812, 1, 1},
    {"known.csri", "csri", 4, 3, 6100, 0, 0},
};

#define EACH_SAMPLE(sample)                                                                        \
  for (const Sample *(sample) = samples; (sample) < samples + sizeof samples / sizeof *samples;    \
       (sample)++)

static Trace read_stream(FILE *file) {
  Trace trace;
  assert_non_null(file);
  trace_read(file, &(TraceRequest){0}, &trace);
  fclose(file);
  return trace;
}

static Trace read_bytes(const void *bytes, size_t size) {
  return read_stream(fmemopen((void *)bytes, size, "r"));
}

static Trace read_text(const char *text) {
  return read_bytes(text, strlen(text));
}

/* Reads what a shell command prints when the sample, if any, is its input. */
static Trace read_output(const char *command, const char *sample) {
  assert_status(shell("(%s) <%s%s >made", command, sample ? "\"$SOURCE\"/tests/trace/samples/" : "",
                      sample ? sample : "/dev/null"),
                0);
  char path[4096];
  snprintf(path, sizeof path, "%s/made", shell_folder());
  return read_stream(fopen(path, "r"));
}

static Trace assert_reads_as(const char *command, const Sample *sample, uint64_t skipped) {
  static const char form[] = "%s | %s: %s %s %lu %lu %lu %lu %lu, skipped %lu";
  Trace trace = read_output(command, sample->file);
  const TraceTotals *totals = &trace.totals;
  char found[1024], expected[1024];
  snprintf(found, sizeof found, form, sample->file, command, trace.error,
           trace.format ? trace.format : "", totals->allocations, totals->frees,
           totals->peak_live_bytes, totals->unknown_frees, totals->failed_allocations,
           trace.skipped_lines);
  snprintf(expected, sizeof expected, form, sample->file, command, "", sample->format,
           sample->allocations, sample->frees, sample->peak, sample->unknown_frees,
           sample->failures, skipped);
  assert_string_equal(found, expected);
  return trace;
}

TEST(each_format_is_recognised_by_its_content) {
  EACH_SAMPLE(sample) {
    assert_false(assert_reads_as("cat", sample, 0).cut_off);
  }
}

TEST(compression_changes_nothing) {
  static const char *const ways[] = {"gzip",
                                     "zstd",
                                     "zstd | gzip",
                                     "gzip; head -c 512 /dev/zero",
                                     "cat >all; head -c 50 all | gzip; tail -c +51 all | gzip",
                                     "cat >all; head -c 50 all | zstd; tail -c +51 all | zstd"};
  EACH_SAMPLE(sample) {
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
      assert_false(assert_reads_as(ways[i], sample, 0).cut_off);
    }
  }
}

TEST(the_way_that_text_was_saved_changes_nothing) {
  static const char *const ways[] = {"sed 's/$/\\r/'",
                                     "tr '\\n' '\\r'",
                                     "printf '\\357\\273\\277'; cat",
                                     "echo; sed G",
                                     "sed 's/$/ \\t /; s/^/  /'",
                                     "sed 's/ /\\t/g'",
                                     "sed 's/ /\\xc2\\xa0/g'",
                                     "sed -E 's/0x[0-9a-f]+|^[-+] [0-9a-f ]+$/\\U&/g'",
                                     "head -c -1",
                                     "cat; head -c 4096 /dev/zero"};
  EACH_SAMPLE(sample) {
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
      assert_reads_as(ways[i], sample, 0);
    }
  }
}

TEST(titles_and_stray_output_are_skipped_and_counted) {
  EACH_SAMPLE(sample) {
    assert_int_equal(assert_reads_as("echo 'My trace, 2024'; cat", sample, 1).first_skipped_line,
                     1);
    Trace trace =
        assert_reads_as("sed '5a loading: 50%\\n- item one\\n+ 1 more\\n3 files'", sample, 4);
    assert_int_equal(trace.first_skipped_line, 6);
  }
  assert_reads_as("yes 'starting up' | head -n 200000; cat", &samples[0], 200000);
  assert_reads_as("sed 's/^@/Working... @/'", &samples[0], 0);
}

TEST(a_cut_off_line_is_reported_and_not_believed) {
  Trace trace = read_text("= Start\n+ 0x10 0x20\n+ 0x40");
  assert_true(trace.cut_off);
  assert_int_equal(trace.skipped_lines, 1);
  assert_int_equal(trace.totals.allocations, 1);
  assert_true(read_text("= Start\n+ 0x10 0x20\n< 0x10\n").cut_off);

  trace = read_output("awk 'BEGIN { for (i = 1; i < 99999; i++) print \"a\", i, 1000 }' |"
                      "gzip | head -c 99999",
                      NULL);
  assert_string_equal(trace.error, "");
  assert_true(trace.cut_off);
  assert_in_range(trace.totals.allocations, 10000, 90000);
  assert_int_equal(trace.totals.peak_live_bytes, 1000 * trace.totals.allocations);
}

TEST(calls_that_do_not_add_up_are_counted) {
  Trace trace = read_text("= Start\n- 0x90\n+ 0x10 0x20\n+ 0x10 0x8\n< 0x70\n> 0x80 0x1\n- 0x10\n"
                          "- 0x10\n");
  assert_int_equal(trace.totals.unknown_frees, 3);
  assert_int_equal(trace.totals.missed_frees, 1);
  assert_int_equal(trace.totals.allocations, 3);
  assert_int_equal(trace.totals.frees, 1);
  assert_int_equal(trace.totals.peak_live_bytes, 32);
}

TEST(logalloc_may_have_slots_and_lack_threads) {
  Trace trace = read_text("7 malloc(32)=#1\n7 realloc(#1,64)=#2\n7 realloc(0,8)=#1\n7 free(#2)\n");
  assert_int_equal(trace.skipped_lines, 0);
  assert_int_equal(trace.totals.frees, 2);
  assert_int_equal(trace.totals.peak_live_bytes, 72);
}

TEST(what_is_no_trace_is_refused) {
  assert_contains(read_text("Dear all,\n- add\n- face\n").error, "from line 1 to line 3");
  assert_contains(read_output("seq 100", NULL).error, "not a trace");
  assert_contains(read_output("cat /bin/sh", NULL).error, "not a trace");
  EACH_SAMPLE(sample) {
    assert_contains(read_output("iconv -t UTF-16", sample->file).error, "convert UTF-16");
    assert_contains(read_output("iconv -t UTF-16BE", sample->file).error, "convert UTF-16");
  }
  assert_contains(read_output("true", NULL).error, "empty");
  assert_contains(read_text("\xfd\x37zXZ...").error, "packed with xz");
}

TEST(corruption_is_reported_with_its_place) {
  assert_contains(read_text("v 10400 3\na 10 1\n+ 0\n+ 1\n").error,
                  "line 4: an allocation of a kind");
  assert_contains(read_text("CROFTTRC\x01\x05\x10\x7f").error, "offset 11 ");
  assert_contains(read_text("CROFTTRC\x01\x05\x10\x09\x02").error, "block that does not exist");
  assert_contains(read_text("CROFTTRC\x01\x01\x05").error, "after the end");
  assert_contains(read_text("CROFTTRC\x02").error, "version 2");
  assert_contains(read_output("gzip | head -c -8; echo 12345678", "known.rep").error,
                  "gzip data is corrupt");
  assert_contains(read_output("head -c -4; echo 1234", "version-1.trace").error,
                  "zstd data is corrupt");
}

TEST(limits_are_exact_and_named) {
  assert_string_equal(read_text("a 0 1099511627776\n").error, "");
  assert_contains(read_text("a 0 1\na 1 1099511627777\n").error, "line 2: a size");
  assert_contains(read_text("a 0 18446744073709551617\n").error, "limit of 1 TiB");
  assert_contains(read_text("1 1 calloc(4294967296,4294967296)=0x10\n").error, "limit of 1 TiB");
  static const char line[] = "echo a 0 1; head -c %d /dev/zero | tr '\\0' x; printf '\\r\\na 1 1'";
  char command[200];
  snprintf(command, sizeof command, line, TRACE_MAX_LINE);
  assert_int_equal(read_output(command, NULL).totals.allocations, 2);
  snprintf(command, sizeof command, line, TRACE_MAX_LINE + 1);
  assert_contains(read_output(command, NULL).error, "line 2: this line is longer");
  assert_contains(read_output("seq 1048577 | sed 's/.*/1 & malloc(1)=0x1/'", NULL).error,
                  "line 1048577: more threads");
  assert_contains(read_output("seq 262145 | sed 's/$/ malloc(1)=0x1/'", NULL).error,
                  "line 262145: more processes");
}

TEST(the_first_version_of_the_format_stays_readable) {
  Trace trace = read_output("cat", "version-1.trace");
  assert_string_equal(trace.error, "");
  assert_false(trace.cut_off);
  assert_int_equal(trace.process_count, 4);
  assert_string_equal(trace.processes[3].name, "trace_subject");
  assert_int_equal(trace.totals.allocations, 67);
  assert_int_equal(trace.totals.frees, 65);
  assert_int_equal(trace.totals.unknown_frees, 1);
  assert_int_equal(trace.totals.failed_allocations, 2);
  assert_int_equal(trace.totals.peak_live_bytes, 5030);

  /* By the specification: 200 blocks, of sizes 1 to 100 twice over. Then frees of block 200 as a
   * recent one, and of blocks 5 and 3 as distant ones. */
  uint8_t bytes[512] = "CROFTTRC\x01";
  size_t size = 9;
  for (int i = 0; i < 200; i++) {
    bytes[size++] = 5;
    bytes[size++] = (uint8_t)(i % 100 + 1);
  }
  memcpy(bytes + size, (uint8_t[]){9, 1, 9, 64 + 10, 9, 64 + 3, 1}, 7);
  trace = read_bytes(bytes, size + 7);
  assert_int_equal(trace.totals.never_freed_bytes, 10100 - 100 - 5 - 3);
}

TEST(every_beginning_of_a_recording_is_readable) {
  enum { SLOTS = 5000, CALLS = 150000 };
  static uint64_t blocks[SLOTS], sizes[SLOTS];
  int file = memfd_create("trace", 0);
  Encoder *encoder = encoder_open(fdopen(file, "w"));
  size_t header_size = (size_t)lseek(file, 0, SEEK_CUR);
  uint64_t allocations = 0, live = 0, peak = 0;
  for (int i = 0; i < CALLS; i++) {
    size_t slot = (size_t)random() % (i % 2 ? SLOTS : 10);
    bool frees = blocks[slot] != 0 && random() % 4 != 0;
    uint64_t size = frees ? 0 : (uint64_t)random() >> random() % 31;
    CallKind kind = frees ? CALL_FREE : blocks[slot] ? CALL_REALLOC : (CallKind)(i % 3);
    TraceCall call = {kind,
                      .alignment_log = 6,
                      .process = 1,
                      .thread = (uint64_t)i / 1000 % 3,
                      .old_block = blocks[slot],
                      .size = size};
    uint64_t newest = encoder_put(encoder, &call);
    blocks[slot] = frees ? 0 : newest;
    allocations += !frees;
    live += size - sizes[slot];
    sizes[slot] = size;
    peak = live > peak ? live : peak;
  }
  assert_int_equal(encoder_close(encoder), 0);
  size_t size = (size_t)lseek(file, 0, SEEK_CUR);
  void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);

  Trace whole = read_bytes(bytes, size);
  assert_false(whole.cut_off);
  assert_int_equal(whole.totals.allocations, allocations);
  assert_int_equal(whole.totals.peak_live_bytes, peak);
  assert_int_equal(whole.totals.never_freed_bytes, live);
  assert_int_equal(whole.totals.threads, 3);
  for (size_t cut = header_size; cut < size; cut += cut < 64 ? 1 : size / 23) {
    Trace part = read_bytes(bytes, cut);
    assert_string_equal(part.error, "");
    assert_true(part.cut_off);
    assert_int_equal(part.totals.unknown_frees, 0);
    assert_true(part.totals.allocations + allocations / 10 >= allocations * cut / size);
  }
}

TEST(logalloc_may_give_null_any_free_slot) {
  Trace trace = read_text("1 1 malloc(32)=#1\n1 1 free(#1)\n1 1 free(#1)\n1 1 realloc(#1,64)=#2\n"
                          "1 1 realloc(#1,8)=#3\n1 1 free(#2)\n");
  assert_int_equal(trace.totals.unknown_frees, 0);
  assert_int_equal(trace.totals.reallocations, 0);
  assert_int_equal(trace.totals.frees, 2);
  assert_int_equal(trace.totals.never_freed_bytes, 8);
}

TEST(csri_shrinks_a_block_by_freeing_its_tail) {
  /* With words of eight bytes: 1000 shrinks to 104, grows to 200, and shrinks to 40. */
  Trace trace = read_text("Malloc tracing starting\n+ 1000 1000 0x1008\n- 880 0x1080\n"
                          "++ 200 200 0x1008\n- 144 0x1040\n");
  assert_int_equal(trace.skipped_lines + trace.totals.unknown_frees, 0);
  assert_int_equal(trace.totals.reallocations, 3);
  assert_int_equal(trace.totals.never_freed_bytes, 40);
  /* With a third tag: 1000 shrinks to 104, and then to 40. */
  trace = read_text("+ 1000 1000 0x1010\n- 872 0x1090\n- 40 0x1050\n");
  assert_int_equal(trace.totals.unknown_frees, 0);
  assert_int_equal(trace.totals.never_freed_bytes, 40 + 8);
  /* With words of four: 1000 shrinks to 100, after another call. */
  trace = read_text("+ 1000 1000 0x1004\n+ 8 8 0x13f4\n- 892 0x1070\n- 8 0x13f4\n");
  assert_int_equal(trace.totals.unknown_frees, 0);
  assert_int_equal(trace.totals.never_freed_bytes, 100);
}

TEST(csri_aligns_a_block_by_freeing_both_ends) {
  /* memalign(256, 64) returns 0x1100. */
  const char *aligned = "+ 319 320 0x1088\n- 120 0x1150\n- 104 0x1088\n";
  assert_int_equal(read_text(aligned).totals.never_freed_bytes, 64);
  char text[200];
  snprintf(text, sizeof text, "%s- 64 0x1100\n", aligned);
  TraceTotals totals = read_text(text).totals;
  assert_int_equal(totals.never_freed_blocks + totals.unknown_frees, 0);
  /* memalign(16, 100) returns 0x1010, after a head that is too small to be freed. */
  totals = read_text("+ 115 120 0x1008\n- 112 0x1010\n").totals;
  assert_int_equal(totals.never_freed_blocks + totals.unknown_frees, 0);
  totals = read_text("+ 115 120 0x1008\n++ 200 200 0x1010\n- 200 0x1010\n").totals;
  assert_int_equal(totals.never_freed_blocks + totals.unknown_frees, 0);
}

TEST(a_malloc_lab_header_may_be_one_line) {
  assert_int_equal(read_text("20000 1 2 1\na 0 8\nf 0\n").skipped_lines, 0);
}

TEST(a_recording_by_release_0_1_0_opens_whole) {
  Trace trace = read_output("cat", "release-0.1.0.trace");
  assert_string_equal(trace.error, "");
  assert_false(trace.cut_off);
  assert_int_equal(trace.process_count, 7);
  assert_int_equal(trace.totals.threads, 13);
  assert_int_equal(trace.totals.allocations, 300145);
  assert_int_equal(trace.totals.reallocations, 150002);
  assert_int_equal(trace.totals.cross_thread_frees, 150000);
  assert_int_equal(trace.totals.failed_allocations, 4);
  assert_int_equal(trace.totals.allocated_bytes, 23043660);
  assert_int_equal(trace.totals.peak_live_bytes, 3365200);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_format_is_recognised_by_its_content),
      cmocka_unit_test(compression_changes_nothing),
      cmocka_unit_test(the_way_that_text_was_saved_changes_nothing),
      cmocka_unit_test(titles_and_stray_output_are_skipped_and_counted),
      cmocka_unit_test(a_cut_off_line_is_reported_and_not_believed),
      cmocka_unit_test(calls_that_do_not_add_up_are_counted),
      cmocka_unit_test(logalloc_may_have_slots_and_lack_threads),
      cmocka_unit_test(what_is_no_trace_is_refused),
      cmocka_unit_test(corruption_is_reported_with_its_place),
      cmocka_unit_test(limits_are_exact_and_named),
      cmocka_unit_test(the_first_version_of_the_format_stays_readable),
      cmocka_unit_test(every_beginning_of_a_recording_is_readable),
      cmocka_unit_test(logalloc_may_give_null_any_free_slot),
      cmocka_unit_test(csri_shrinks_a_block_by_freeing_its_tail),
      cmocka_unit_test(csri_aligns_a_block_by_freeing_both_ends),
      cmocka_unit_test(a_malloc_lab_header_may_be_one_line),
      cmocka_unit_test(a_recording_by_release_0_1_0_opens_whole),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
