/* The allocator's deepest paths fit in 2 KiB of stack. */
#include "common.h"

#include <ucontext.h>

enum { STACK = 64 << 10, PAINT = 0xc3, BLOCKS = 200000 };

static void **blocks;
static uintptr_t top;

static void take_every_path(void) {
  top = (uintptr_t)__builtin_frame_address(0);
  for (size_t round = 0; round < 3; round++) {
    for (size_t i = 0; i < BLOCKS; i++) {
      blocks[i] = malloc(i % 500 == 0 ? 20000 << i % 9 : 200 << round);
    }
    for (size_t i = 0; i < BLOCKS; i++) {
      free(i % 20 != 0 ? blocks[i] : NULL);
    }
    free(realloc(realloc(calloc(1, MIB), 12 * MIB), 80 * MIB));
    usleep(300000);
  }
}

ISOLATED_TEST(malloc_realloc_and_free_need_2_kib_of_stack) {
  static ucontext_t caller, coroutine;
  unsigned char *stack = memset(scratch(STACK / sizeof(void *)), PAINT, STACK);
  blocks = scratch(BLOCKS);
  free(realloc(calloc(1, 1), 100)); /* Binding a symbol takes much stack. */
  free(malloc(1));
  usleep(1);
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK};
  coroutine.uc_link = &caller;
  makecontext(&coroutine, take_every_path, 0);
  swapcontext(&caller, &coroutine);
  while (*stack == PAINT) {
    stack++;
  }
  REQUIRE_AT_MOST(top - (uintptr_t)stack, 2 * KIB);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(malloc_realloc_and_free_need_2_kib_of_stack),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
