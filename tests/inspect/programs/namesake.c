/* Built twice for namesakes.c, as if it were two files. */
#include "scenario.h"

static void *volatile sink;

#line 1 FILE_NAME
static FRAME void grow(int mib) {
  sink = mib == 0 ? NULL : malloc((size_t)mib << 20);
}

void (*POINTER)(int) = grow;
