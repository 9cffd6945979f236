/* A plug-in that makes and frees blocks, with whichever functions the loader binds it to. */
#include <stdlib.h>

void *deep_malloc(size_t size) {
  return malloc(size);
}

void deep_free(void *block) {
  free(block);
}
