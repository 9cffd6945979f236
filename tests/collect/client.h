/* For the programs that run under --collect. Each takes the name of a scene. */
#pragma once

#undef NDEBUG
#include <assert.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

typedef struct Scene {
  const char *name;
  void (*play)(void);
} Scene;

#define SCENE(function)                                                                            \
  { #function, function }

static inline int play(const Scene *scenes, size_t count, const char *name) {
  for (size_t i = 0; i < count; i++) {
    if (strcmp(name, scenes[i].name) == 0) {
      scenes[i].play();
      return 0;
    }
  }
  return 2;
}

/* Collects now, with nothing left below the caller's frame that could keep a block by chance. */
static __attribute__((noinline)) void collect(void) {
  char stale[64 << 10];
  explicit_bzero(stale, sizeof stale);
  ((void (*)(void))dlsym(RTLD_DEFAULT, "GC_gcollect"))();
}
