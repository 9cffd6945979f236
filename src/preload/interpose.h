/* Calling the C library's functions from a file that defines its own of the same names. */
#pragma once

#include <dlfcn.h>
#include <stddef.h>

#define NEXT_MEMBER(name) __typeof__(name) *(name);
#define NEXT_LOOK_UP(name) next.name = dlsym(RTLD_NEXT, #name);

/* NAMES(X) applies X to each name. They are found all at once and early, since a signal handler or
   the child of a vfork may call them, and may not call dlsym. */
#define DEFINE_NEXT(NAMES)                                                                         \
  static struct { NAMES(NEXT_MEMBER) } next;                                                       \
  __attribute__((constructor)) static void look_up_next(void) {                                    \
    NAMES(NEXT_LOOK_UP)                                                                            \
  }

/* Another library's constructor may come before that one. */
#define NEXT(name) (next.name != NULL ? next.name : (look_up_next(), next.name))
