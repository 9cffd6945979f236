/* Driving programs/subject.c, one process at a time. */
#pragma once

#include "alloc/observe/remote.h"
#include "support/shell.h"

#include <unistd.h>

#define PRELOADED "env LD_PRELOAD=$BUILD/lib/libcroft.so "

/* Every test that starts one needs this, which also ends the process after a failure. */
#define SUBJECT_TEST(name) cmocka_unit_test_teardown(name, subject_stop)

/* `command` is the shell's, and runs where `shell`'s do. Returns once the process answers. */
pid_t subject_start(const char *command);

/* Returns once the process has obeyed. */
void subject_tell(const char *line);

/* What its allocator publishes. */
PublishedAllocator subject_published(pid_t pid);

int subject_stop(void **state);

#define AWAIT(condition)                                                                           \
  for (int waits = 0; !(condition); waits++) {                                                     \
    assert_true(waits < 6000);                                                                     \
    usleep(10000);                                                                                 \
  }
