/* Loses memory in a function that `croft leaks` must name. */
#include <stdlib.h>

static void *volatile latest;

static __attribute__((noinline)) void lose_a_block(void) {
  latest = malloc(100);
  latest = NULL;
}

int main(void) {
  for (int i = 0; i < 10; i++) {
    lose_a_block();
  }
}
