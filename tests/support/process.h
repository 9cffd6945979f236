/* For tests that need a process of their own, or that measure one. */
#pragma once

#include "support/test.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* An assertion that works in any thread and in a child, where cmocka's do not. */
#define REQUIRE(condition)                                                                         \
  ((condition) ? (void)0                                                                           \
               : (dprintf(2, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), _exit(1)))

#define REQUIRE_AT_MOST(value, bound) require_at_most(value, bound, #value, __FILE__, __LINE__)

static inline void require_at_most(size_t value, size_t bound, const char *what, const char *file,
                                   int line) {
  if (value > bound) {
    dprintf(2, "%s:%d: %s is %zu, above %zu\n", file, line, what, value, bound);
    _exit(1);
  }
}

typedef struct Ending {
  int status;        /* as from waitpid */
  char errors[4096]; /* the start of its standard error */
} Ending;

/* Runs `body` in a child, which is ended if it hangs. */
static inline Ending run_in_child(void (*body)(void)) {
  Ending ending = {0, ""};
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  fflush(NULL);
  pid_t child = fork();
  if (child == 0) {
    struct rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    dup2(ends[1], 2);
    signal(SIGSEGV, SIG_DFL);
    alarm(240);
    body();
    _exit(0);
  }
  close(ends[1]);
  char discarded[256];
  size_t length = 0;
  for (ssize_t got = 1; got > 0;) {
    size_t room = sizeof ending.errors - 1 - length;
    got = room != 0 ? read(ends[0], ending.errors + length, room)
                    : read(ends[0], discarded, sizeof discarded);
    length += room != 0 && got > 0 ? (size_t)got : 0;
  }
  close(ends[0]);
  waitpid(child, &ending.status, 0);
  return ending;
}

/* The child's exit status for a test that cannot run here. */
enum { SKIPPED = 77 };

/* A test that runs in a child, and so starts from the same heap as every other. */
#define ISOLATED_TEST(name)                                                                        \
  static void name##_body(void);                                                                   \
  TEST(name) {                                                                                     \
    Ending ending = run_in_child(name##_body);                                                     \
    if (WIFEXITED(ending.status) && WEXITSTATUS(ending.status) == SKIPPED) {                       \
      skip();                                                                                      \
    } else if (ending.status != 0) {                                                               \
      fail_msg("wait status %#x\n%s", ending.status, ending.errors);                               \
    }                                                                                              \
  }                                                                                                \
  static void name##_body(void)

/* A number from /proc/self/status, such as "VmRSS:", in KiB. It does not allocate. */
static inline size_t process_status(const char *field) {
  char text[4096] = "";
  int file = open("/proc/self/status", O_RDONLY);
  REQUIRE(read(file, text, sizeof text - 1) > 0);
  close(file);
  const char *line = strstr(text, field);
  REQUIRE(line != NULL);
  return strtoul(line + strlen(field), NULL, 10);
}

static inline size_t process_mappings(void) {
  char text[4096];
  size_t lines = 0;
  int file = open("/proc/self/maps", O_RDONLY);
  for (ssize_t length; (length = read(file, text, sizeof text)) > 0;) {
    for (ssize_t i = 0; i < length; i++) {
      lines += text[i] == '\n';
    }
  }
  close(file);
  return lines;
}

static inline uint64_t next_random(uint64_t *state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (*state ^ *state >> 29) * 0xbf58476d1ce4e5b9U >> 16;
}

static inline size_t random_below(uint64_t *state, size_t bound) {
  return next_random(state) % bound;
}

/* Each doubling from 2^low to 2^high is as likely as any other. */
static inline size_t random_size(uint64_t *state, unsigned low, unsigned high) {
  size_t base = (size_t)1 << (low + random_below(state, high - low));
  return base + random_below(state, base);
}
