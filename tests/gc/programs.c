/* The libraries and headers as other programs meet them. */
#include "support/shell.h"

#include <stdio.h>

#define ON_CROFT "LD_LIBRARY_PATH=$BUILD/lib/croft "
#define CLIENTS "$SOURCE/tests/gc/clients/"
#define LINK " -L$BUILD/lib/croft -l:libgc.so.1 -pthread"

TEST(every_name_of_libgc_is_exported_and_nothing_else) {
  Outcome outcome =
      shell("export LC_ALL=C; nm -D --defined-only $BUILD/lib/croft/libgc.so.1 | "
            "awk '{ print $3, $2 == \"T\" ? \"function\" : \"data\" }' | sort >found; "
            "sort $SOURCE/tests/gc/symbols.txt | diff - found");
  assert_status(outcome, 0);
  assert_lacks(shell("readelf -d $BUILD/lib/croft/libgc.so.1 | grep NEEDED").out, "stdc++");
}

TEST(the_cpp_libraries_export_their_operators) {
  assert_contains(shell("nm -DC --defined-only $BUILD/lib/croft/libgctba.so.1").out,
                  "GC_throw_bad_alloc()");
  assert_contains(shell("nm -DC --defined-only $BUILD/lib/croft/libgccpp.so.1").out,
                  "operator delete[](void*, unsigned long)");
}

TEST(each_header_stands_alone_in_c89_and_cpp98) {
  const char *strict =
      "-pedantic -Wall -Wextra -Werror -fsyntax-only -DGC_THREADS -I$SOURCE/include";
  Outcome outcome = shell("for h in $(cd $SOURCE/include && ls gc*.h gc/*.h); do "
                          "  case $h in *cpp*|*allocator*) end=cc;; *) end=c;; esac; "
                          "  printf '#include <%%s>\\nint used;\\n' $h >$(echo $h | tr / -).$end; "
                          "done; cc -std=c89 %s gc*.h.c && clang++ -std=c++98 %s gc*.h.cc && "
                          "c++ -std=c++20 -fno-exceptions -DGC_NAMESPACE -DGC_DEBUG %s gc*.h.cc",
                          strict, strict, strict);
  assert_status(outcome, 0);
}

TEST(source_for_libgc_builds_with_either_set_of_headers) {
  const char *compilers[] = {
      "cc -std=c89 -pedantic -I$SOURCE/include",
      "c++ -x c++ -DGC_DEBUG -DGC_THREADS -I$SOURCE/include/gc -I$SOURCE/include",
      "cc -DGC_DEBUG -DGC_THREADS", /* the system's headers */
  };
  for (size_t i = 0; i < 3; i++) {
    assert_status(shell("%s -O1 -Wall -Werror " CLIENTS "macros.c -o macros" LINK " && " ON_CROFT
                        "./macros",
                        compilers[i]),
                  0);
  }
}

TEST(the_leak_detector_names_the_line) {
  Outcome outcome =
      shell("cc -I$SOURCE/include " CLIENTS "leaky.c -o leaky" LINK " && " ON_CROFT "./leaky");
  assert_status(outcome, 0);
  assert_contains(outcome.err, "33 bytes from ");
  assert_contains(outcome.err, "leaky.c:8");
  assert_lacks(outcome.err, "leaky.c:7");
}

static const struct {
  const char *environment;
  int scale;
} modes[] = {
    {"", 200},
    {"CROFT_OPTIONS=gc_tracking=off GC_MARKERS=3", 100},
    {"CROFT_OPTIONS=gc_tracking=on,gc_check=1", 100},
    {"CROFT_OPTIONS=gc_check=1 GC_ENABLE_INCREMENTAL=1 GC_MARKERS=2", 100},
    {"CROFT_OPTIONS=gc_check=1 GC_ENABLE_INCREMENTAL=1 GC_MARKERS=1", 100},
    {"CROFT_OPTIONS=gc_stress=1000", 4},
};

/* The command finds its scale in $SCALE. */
static void run_in_every_mode(const char *command, const char *expected) {
  for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
    Outcome outcome = shell("export HOME=$PWD SCALE=%d GC_PRINT_STATS=1 " ON_CROFT "%s; %s",
                            modes[i].scale, modes[i].environment, command);
    if (outcome.status != 0) {
      print_error("With %s:\n", modes[i].environment);
    }
    assert_status(outcome, 0);
    assert_contains(outcome.out, expected);
    assert_contains(outcome.err, "croft: gc ");
  }
}

TEST(guile_runs_in_every_mode) {
  run_in_every_mode("guile --no-auto-compile " CLIENTS "workout.scm $SCALE", "guile is done");
}

TEST(ecl_runs_in_every_mode) {
  run_in_every_mode("ecl --norc --shell " CLIENTS "workout.lisp", "ecl is done");
}

TEST(w3m_draws_the_same_page_in_every_mode) {
  run_in_every_mode("awk -v tables=$SCALE -f " CLIENTS "page.awk >page.html && "
                    "w3m -dump page.html >ours && LD_LIBRARY_PATH= w3m -dump page.html >theirs && "
                    "cmp ours theirs && cat ours",
                    "Table 4");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_name_of_libgc_is_exported_and_nothing_else),
      cmocka_unit_test(the_cpp_libraries_export_their_operators),
      cmocka_unit_test(each_header_stands_alone_in_c89_and_cpp98),
      cmocka_unit_test(source_for_libgc_builds_with_either_set_of_headers),
      cmocka_unit_test(the_leak_detector_names_the_line),
      cmocka_unit_test(guile_runs_in_every_mode),
      cmocka_unit_test(ecl_runs_in_every_mode),
      cmocka_unit_test(w3m_draws_the_same_page_in_every_mode),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
