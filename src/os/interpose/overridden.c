/* Calls of the C library's that allocate through malloc, and that mimalloc replaces all the same.
   Where a program is linked with that, these lead past it. */
#include "os/redirect.h"

#include <stdlib.h>
#include <string.h>

/* Anyone, atomically. */
static struct { void *strdup, *strndup, *reallocarray; } known;

EXPORT char *strdup(const char *text) {
  return ORIGINAL(known, strdup)(text);
}

EXPORT char *strndup(const char *text, size_t most) {
  return ORIGINAL(known, strndup)(text, most);
}

EXPORT void *reallocarray(void *block, size_t count, size_t size) {
  return ORIGINAL(known, reallocarray)(block, count, size);
}
