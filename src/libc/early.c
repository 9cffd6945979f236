/* For libcroft.a. A program's constructors run after its libraries', which is too late to be the
   first to register fork handlers; its pre-initialisers run before them.

   The archive wraps none of the C library's calls, since in a static link that would hide them. So
   it cannot wait for a lookup that needs the redirection. */
#include "alloc/life/start.h"
#include "libc/next.h"
#include "os/redirect.h"

void redirect_save_originals(void) {
  next_save_originals();
}

static void start(int count, char **words, char **environment) {
  (void)count, (void)words;
  alloc_start(environment);
  redirect_all();
}

__attribute__((used, section(".preinit_array"))) static __typeof__(start) *const hook = start;
