#include "cmocka.h"

#include <fnmatch.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef enum Verdict { PASSED, FAILED, SKIPPED } Verdict;

static jmp_buf after_test;
static long runner; /* the thread that may jump there */

static _Noreturn void leave(Verdict verdict) {
  if (syscall(SYS_gettid) != runner) {
    abort();
  }
  longjmp(after_test, verdict);
}

void _fail(const char *file, int line) {
  print_error("%s:%d: failed\n", file, line);
  leave(FAILED);
}

void skip(void) {
  leave(SKIPPED);
}

void check_equality(uintmax_t a, uintmax_t b, bool equal, const char *text, const char *file,
                    int line) {
  if ((a == b) != equal) {
    print_error("%s should %s, and are %jd and %jd\n", text, equal ? "be equal" : "differ", a, b);
    _fail(file, line);
  }
}

void check_range(uintmax_t value, uintmax_t least, uintmax_t most, bool inside, const char *text,
                 const char *file, int line) {
  if ((value >= least && value <= most) != inside) {
    print_error("%s should be %s %ju to %ju, and is %ju\n", text, inside ? "within" : "outside",
                least, most, value);
    _fail(file, line);
  }
}

static Verdict run_one(const struct CMUnitTest *test, void *group_state) {
  static void *state;
  state = group_state != NULL ? group_state : test->initial_state;
  if (test->setup_func != NULL && test->setup_func(&state) != 0) {
    return FAILED;
  }
  Verdict verdict = (Verdict)setjmp(after_test);
  if (verdict == PASSED) {
    test->test_func(&state);
  }
  return test->teardown_func != NULL && test->teardown_func(&state) != 0 ? FAILED : verdict;
}

/* SKIP_TESTS holds patterns with spaces between. */
static bool is_left_out(const char *name) {
  char patterns[4096];
  snprintf(patterns, sizeof patterns, "%s", getenv("SKIP_TESTS") ? getenv("SKIP_TESTS") : "");
  char *rest = patterns;
  for (const char *pattern; (pattern = strsep(&rest, " \n")) != NULL;) {
    if (fnmatch(pattern, name, 0) == 0) {
      return true;
    }
  }
  return false;
}

int _cmocka_run_group_tests(const char *group, const struct CMUnitTest *tests, size_t count,
                            CMFixtureFunction setup, CMFixtureFunction teardown) {
  static const char *const words[] = {"passed", "FAILED", "skipped"};
  runner = syscall(SYS_gettid);
  void *state = NULL;
  if (setup != NULL && setup(&state) != 0) {
    print_error("FAILED: the setup of %s\n", group);
    return 1;
  }
  int failures = 0;
  for (size_t i = 0; i < count; i++) {
    print_error("running: %s\n", tests[i].name);
    Verdict verdict = is_left_out(tests[i].name) ? SKIPPED : run_one(&tests[i], state);
    print_error("%s: %s\n", words[verdict], tests[i].name);
    failures += verdict == FAILED;
  }
  return failures + (teardown != NULL && teardown(&state) != 0);
}
