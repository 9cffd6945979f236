/* A program that calls jemalloc by its own names, or with TBB defined, TBB's allocator. */
#include "scenario.h"

#ifdef TBB
void *scalable_malloc(size_t size);

static FRAME void lose_named(void) {
  *(volatile char *)scalable_malloc(1000) = 1;
}
#else
void *mallocx(size_t size, int flags);
void *rallocx(void *block, size_t size, int flags);
size_t sallocx(const void *block, int flags);
void sdallocx(void *block, size_t size, int flags);

enum { ALIGN_4096 = 12, ZERO = 0x40 };

static FRAME void lose_named(void) {
  *(volatile char *)mallocx(1234, 0) = 1;
  sdallocx(malloc(100), 100, 0);
  char *block = memset(mallocx(10, ZERO), 1, 10);
  block = rallocx(rallocx(block, 300, ZERO), 9000, ALIGN_4096 | ZERO);
  REQUIRE((size_t)block % 4096 == 0 && sallocx(block, 0) >= 9000);
  REQUIRE(block[9] == 1 && block[10] == 0 && block[299] == 0 && block[8999] == 0);
  free(block);
}
#endif

SCENARIOS(SCENARIO(lose_named))
