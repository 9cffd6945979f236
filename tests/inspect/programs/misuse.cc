// Mistakes with the heap.
#include "scenario.h"

#include <sys/wait.h>
#include <thread>
#include <unistd.h>

static FRAME char *obtain(size_t size) {
  char *block = static_cast<char *>(malloc(size));
  STAY();
  return block;
}

static FRAME void discard(void *block) {
  free(block);
  STAY();
}

static FRAME void poke(char *place) {
  *place = 'x';
}

static FRAME void *launder(void *pointer) {
  return pointer;
}

static FRAME void churn(int rounds) {
  for (int i = 0; i < rounds; i++) {
    free(malloc(40));
  }
}

static void double_free() {
  char *block = obtain(40);
  discard(block);
  churn(1000);
  free(launder(block));
}

static void double_free_across_threads() {
  char *block = obtain(40);
  std::thread(discard, block).join();
  free(launder(block));
}

static void realloc_freed() {
  char *block = obtain(40);
  discard(block);
  launder(realloc(block, 80));
}

static void free_interior() {
  discard(obtain(40) + 8);
}

static void free_stack() {
  char local[16];
  discard(local);
}

static void overflow() {
  char *block = obtain(13);
  poke(block + 13);
  discard(block);
}

static void overflow_big() {
  char *block = obtain(4 << 20);
  poke(block + (4 << 20));
  discard(block);
}

static void overflow_into_neighbours() {
  char *first = obtain(600), *second = obtain(600), *third = obtain(600);
  memset(first, 'x', static_cast<size_t>(third - first));
  discard(third);
  discard(second);
}

static void overflow_after_shrinking() {
  char *block = static_cast<char *>(realloc(obtain(9000), 8000));
  poke(block + 8000);
  discard(block);
}

static void overflow_never_freed() {
  poke(obtain(24) + 24);
}

static void underflow() {
  char *block = static_cast<char *>(aligned_alloc(64, 64));
  poke(block - 1);
  discard(block);
}

static void write_after_free() {
  char *block = obtain(40);
  discard(block);
  poke(block + 17);
}

static void write_after_free_big() {
  char *block = obtain(8 << 20);
  discard(block);
  poke(block + 5000000);
}

static void write_after_realloc() {
  char *block = obtain(40);
  launder(realloc(launder(block), 41));
  poke(block);
}

static void new_then_free() {
  discard(new int);
}

static void array_then_delete() {
  delete static_cast<int *>(launder(new int[4]));
}

static void new_then_delete_array() {
  delete[] static_cast<int *>(launder(new int));
}

static void malloc_then_delete() {
  delete obtain(1);
}

static void in_child() {
  if (fork() == 0) {
    double_free();
  }
  wait(nullptr);
}

static void one_call() {
  churn(1);
}

static void some_calls() {
  churn(1000);
}

static void many_calls() {
  churn(100000);
}

static void finish() {
  puts("finished");
}

SCENARIOS(SCENARIO(double_free), SCENARIO(double_free_across_threads), SCENARIO(realloc_freed),
          SCENARIO(free_interior), SCENARIO(free_stack), SCENARIO(overflow), SCENARIO(overflow_big),
          SCENARIO(overflow_into_neighbours), SCENARIO(overflow_after_shrinking),
          SCENARIO(overflow_never_freed), SCENARIO(underflow), SCENARIO(write_after_free),
          SCENARIO(write_after_free_big), SCENARIO(write_after_realloc), SCENARIO(new_then_free),
          SCENARIO(array_then_delete), SCENARIO(new_then_delete_array),
          SCENARIO(malloc_then_delete), SCENARIO(in_child), SCENARIO(one_call),
          SCENARIO(some_calls), SCENARIO(many_calls), SCENARIO(finish))
