/* For libcroft-prefixed.a, which may be part of a plug-in that is unloaded before the threads that
   used it end. */
#include "alloc/life/start.h"

__attribute__((destructor(101))) static void unload(void) {
  alloc_stop();
}
