/* Croft and the inspectors stand in for every call of the real libraries that touches a block. */
#include "support/shell.h"

/* What is left to the real libraries: options, hooks for messages, arenas and versions. */
#define LEFT                                                                                       \
  "^mi_(option|register|reserve|manage|arena|debug|version|is_redirected|wdupenv_s|subproc|"       \
  "stats_(as_json|get_bin)|process_info_print|(process|thread)_init)|^tc_version|^"                \
  "MallocExtension_(Verify|MallocMemory)"

static void assert_covers(const char *ours, const char *theirs, const char *left) {
  Outcome missing = shell("nm -D --defined-only -j %s | sort >ours && "
                          "nm -D --defined-only -j %s | grep -E '^(mi|tc|MallocExtension)_' | "
                          "sort | comm -13 ours - >missing && grep -vE '%s' missing",
                          ours, theirs, left);
  assert_string_equal(missing.err, "");
  assert_string_equal(missing.out, "");
}

TEST(croft_exports_their_calls) {
  assert_covers("$BUILD/lib/libcroft.so", MIMALLOC, LEFT);
  assert_covers("$BUILD/lib/libcroft.so", TCMALLOC, LEFT);
}

TEST(the_inspectors_export_those_that_handle_blocks) {
  assert_covers("$BUILD/lib/croft/libcroft-leaks.so", MIMALLOC, LEFT);
  assert_covers("$BUILD/lib/croft/libcroft-leaks.so", TCMALLOC,
                LEFT "|^tc_mall(info|opt|oc_stats)");
}

TEST(their_programs_pass_under_each_inspector) {
  const char *programs[] = {"mimalloc_calls", "tcmalloc_calls"};
  for (size_t i = 0; i < sizeof programs / sizeof *programs; i++) {
    assert_status(shell("croft run --check -- %s inspector", programs[i]), 0);
    assert_status(shell("croft profile -o profile -- %s inspector", programs[i]), 0);
  }
}

TEST(a_block_that_leaks_through_their_calls_is_found) {
  shell_write("leak.c", "void *mi_malloc(unsigned long), *tc_malloc(unsigned long);\n"
                        "int main(void) { for (int i = 0; i < 10; i++) TAKE(1234); }\n");
  const char *builds[] = {"-DTAKE=mi_malloc " MIMALLOC, "-DTAKE=tc_malloc " TCMALLOC};
  for (size_t i = 0; i < sizeof builds / sizeof *builds; i++) {
    assert_contains(shell("cc leak.c %s -o leak && croft leaks -- ./leak", builds[i]).err,
                    "12,340 bytes");
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(croft_exports_their_calls),
      cmocka_unit_test(the_inspectors_export_those_that_handle_blocks),
      cmocka_unit_test(their_programs_pass_under_each_inspector),
      cmocka_unit_test(a_block_that_leaks_through_their_calls_is_found),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
