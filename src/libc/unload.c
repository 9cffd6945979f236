/* For libcroft-prefixed.a, which may be part of a plug-in that is unloaded before the threads that
   used it end. These two run before and after any that the plug-in's own code can ask for. */
#include "alloc/life/start.h"
#include "os/code.h"
#include "stack/unwind.h"

#include <dlfcn.h>
#include <stdlib.h>

static bool may_be_unloaded;

static void load(void) {
  CodeObject self;
  may_be_unloaded = code_find((uintptr_t)load, &self) && !code_stays_loaded(&self);
  if (may_be_unloaded) {
    alloc_expect_unload();
  }
}

static bool is_called_by(uintptr_t function) {
  return unwind_to_caller_of(function, &(Registers){0});
}

/* It runs at exit too, when other threads and later destructors may still be using the heap. Only
   the stack tells the two apart. */
static void unload(void) {
  alloc_stop();
  if (may_be_unloaded && is_called_by((uintptr_t)dlclose) && !is_called_by((uintptr_t)exit)) {
    alloc_unload();
  }
}

__attribute__((used, section(".init_array.00001"))) static void (*const first)(void) = load;
__attribute__((used, section(".fini_array.00001"))) static void (*const last)(void) = unload;
