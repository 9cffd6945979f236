/* For libcroft.a. A program's constructors run after its libraries', which is too late to be the
   first to register fork handlers; its pre-initialisers run before them. */
#include "alloc/life/start.h"

static void start(int count, char **words, char **environment) {
  (void)count, (void)words;
  alloc_start(environment);
}

__attribute__((used, section(".preinit_array"))) static __typeof__(start) *const hook = start;
