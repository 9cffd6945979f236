/* For tests that have the linker send Croft's calls to the C library through them. */
#pragma once

#include "common.h"

#include <sys/syscall.h>

#define WRAP(type, name, ...)                                                                      \
  type __real_##name(__VA_ARGS__);                                                                 \
  type __wrap_##name(__VA_ARGS__)
