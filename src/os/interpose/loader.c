/* Wrappers for the loader's calls that can reach past a preloaded library. Each sets off the
   redirection of os/redirect.h if its arguments call for it.

   The loader takes the search path, and the meaning of RTLD_NEXT, from its caller's address. So
   each wrapper must end in a tail call, and this file is optimised in every kind of build. */
#include "os/dynamic_symbols.h"
#include "os/redirect.h"

#include <dlfcn.h>

#if defined(__GLIBC__)

#if __has_attribute(musttail)
#define TAIL_CALL __attribute__((musttail))
#else
#define TAIL_CALL
#endif

/* Anyone, atomically. */
static struct { void *dlopen, *dlmopen, *dlsym, *dlvsym; } known;

/* An inspector may be loaded in front of libcroft. That one goes first, while it can still find the
   originals, and this one's definitions then prevail. */
static NOINLINE void redirect(void) {
  static bool is_passed_on; /* anyone, atomically */
  if (!load_acquire(&is_passed_on)) {
    ORIGINAL(known, dlopen)(NULL, RTLD_LAZY | RTLD_DEEPBIND);
    store_release(&is_passed_on, true);
  }
  redirect_all();
}

/* Where a third object defines the function, RTLD_NEXT is most likely that one looking for what it
   wraps. It may be a sanitizer that has yet to start, or a library that this one calls. */
static NOINLINE void before_lookup(const void *handle, const char *name, bool is_versioned) {
  if ((handle != RTLD_DEFAULT || is_versioned) && redirect_covers(name) &&
      (handle != RTLD_NEXT || dynamic_symbols_count_definitions(name) == 2)) {
    redirect();
  }
}

EXPORT void *dlopen(const char *path, int mode) {
  if (mode & RTLD_DEEPBIND) {
    redirect();
  }
  TAIL_CALL return ORIGINAL(known, dlopen)(path, mode);
}

EXPORT void *dlmopen(Lmid_t space, const char *path, int mode) {
  if (space == LM_ID_BASE && (mode & RTLD_DEEPBIND)) {
    redirect();
  }
  TAIL_CALL return ORIGINAL(known, dlmopen)(space, path, mode);
}

EXPORT void *dlsym(void *handle, const char *name) {
  before_lookup(handle, name, false);
  TAIL_CALL return ORIGINAL(known, dlsym)(handle, name);
}

EXPORT void *dlvsym(void *handle, const char *name, const char *version) {
  before_lookup(handle, name, true);
  TAIL_CALL return ORIGINAL(known, dlvsym)(handle, name, version);
}

#endif
