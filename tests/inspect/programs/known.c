/* Allocates known amounts, for a profile to estimate. */
#include "scenario.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MIB = 1 << 20 };

static void *blocks[1 << 20];

static FRAME void hold_small(void) { /* 64 MiB */
  for (size_t i = 0; i < 1 << 20; i++) {
    blocks[i] = malloc(64);
  }
}

static FRAME void *hold_large(void) { /* 32 MiB */
  void *block = calloc(32, MIB);
  STAY();
  return block;
}

static FRAME void churn(void) { /* 256 MiB */
  for (size_t i = 0; i < 1 << 18; i++) {
    free(malloc(1024));
  }
}

static FRAME void after_the_peak(void) { /* 40 MiB */
  for (size_t i = 0; i < 1024; i++) {
    blocks[i] = malloc(40 << 10);
  }
}

static void phases(void) {
  churn();
  hold_small();
  free(hold_large());
  for (size_t i = 0; i < 1 << 20; i++) {
    free(blocks[i]);
  }
  after_the_peak();
  STAY();
}

static FRAME void few(void) { /* 1,110 bytes, of which 1,100 at once */
  void *grown = realloc(malloc(10), 100);
  free(aligned_alloc(8, 1000));
  free(grown);
  STAY();
}

static FRAME void *brief(void *unused) { /* 8 KiB, far less than an interval */
  for (int i = 0; i < 8; i++) {
    free(malloc(1024));
  }
  return unused;
}

static void short_threads(void) { /* 16 MiB */
  for (int i = 0; i < 2048; i++) {
    pthread_t id;
    pthread_create(&id, NULL, brief, NULL);
    pthread_join(id, NULL);
  }
}

static FRAME void in_child(void) {
  blocks[1] = malloc(5 * MIB);
}

static FRAME void forks(void) {
  blocks[0] = malloc(7 * MIB);
  if (fork() == 0) {
    free(blocks[0]);
    in_child();
    execlp("true", "true", NULL);
  }
  wait(NULL);
}

static void killed(void) {
  raise(SIGKILL);
}

static FRAME void cache(void) { /* 8 MiB at all times */
  for (size_t i = 0; i < 300000; i++) {
    size_t slot = i < 8192 ? i : (size_t)rand() % 8192;
    free(blocks[slot]);
    blocks[slot] = malloc(1024);
  }
}

static void inherited_cache(void) {
  cache();
  if (fork() == 0) {
    cache();
    _exit(0);
  }
  wait(NULL);
}

static FRAME void tiny_calls(size_t count, size_t size) {
  for (size_t i = 0; i < count; i++) {
    free(malloc(size));
  }
}

static void few_calls(void) { /* 3,001 */
  tiny_calls(2000, 8);
  tiny_calls(1000, 0);
  free(hold_large());
}

static void many_calls(void) {
  tiny_calls(3000000, 8);
  STAY();
}

static FRAME char *map(size_t size, int protection) {
  char *start = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(start != MAP_FAILED);
  return start;
}

static FRAME void commit(char *start, size_t size) {
  REQUIRE(mprotect(start, size, PROT_READ | PROT_WRITE) == 0);
}

static FRAME void remap(char *start, size_t size, size_t new_size) {
  REQUIRE(mremap(start, size, new_size, MREMAP_MAYMOVE) != MAP_FAILED);
}

/* At the end 7 MiB of `map`, 3 of `commit` and 9 of `remap`; and 32 that malloc has mapped. */
static void mappings(void) {
  char *holed = map(10 * MIB, PROT_READ | PROT_WRITE);
  munmap(holed + 2 * MIB, 2 * MIB);
  REQUIRE(mmap(holed + 8 * MIB, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
          MAP_FAILED);
  commit(map(1000 * MIB, PROT_NONE) + MIB, 3 * MIB);
  remap(map(MIB, PROT_READ | PROT_WRITE), MIB, 9 * MIB);
  munmap(map(20 * MIB, PROT_READ), 20 * MIB);
  hold_large();
}

/* Maps and protects parts of a range at random, and prints the anonymous bytes left accessible. */
static FRAME void patchwork(void) {
  enum { PAGES = 4000 };
  static enum { OF_FILE, RESERVED, ACCESSIBLE } states[PAGES];
  size_t page = (size_t)getpagesize(), bytes = 0;
  int file = open("/proc/self/exe", O_RDONLY);
  char *base = mmap(NULL, PAGES * page, PROT_NONE, MAP_PRIVATE, file, 0);
  for (int round = 0; round < 20000; round++) {
    size_t count = 1 + rand() % 8, first = rand() % (PAGES - count), state = rand() % 3;
    int protection = state == ACCESSIBLE ? PROT_READ : PROT_NONE,
        is_new = state == OF_FILE || rand() % 2;
    int flags = MAP_PRIVATE | MAP_FIXED | (state == OF_FILE ? 0 : MAP_ANONYMOUS);
    REQUIRE(is_new
                ? mmap(base + first * page, count * page, protection, flags, file, 0) != MAP_FAILED
                : mprotect(base + first * page, count * page, protection) == 0);
    for (size_t i = first; i < first + count; i++) {
      states[i] = is_new || states[i] != OF_FILE ? state : OF_FILE;
    }
  }
  for (size_t i = 0; i < PAGES; i++) {
    bytes += states[i] == ACCESSIBLE ? page : 0;
  }
  char line[32];
  REQUIRE(write(STDOUT_FILENO, line, sprintf(line, "%zu\n", bytes)) > 0);
}

static void locked(void) {
  REQUIRE(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
  in_child();
  long pages = 0;
  REQUIRE(fscanf(fopen("/proc/self/statm", "r"), "%*d %ld", &pages) == 1);
  REQUIRE(pages * getpagesize() < 64 * MIB);
}

SCENARIOS(SCENARIO(phases), SCENARIO(few), SCENARIO(short_threads), SCENARIO(forks),
          SCENARIO(killed), SCENARIO(cache), SCENARIO(inherited_cache), SCENARIO(few_calls),
          SCENARIO(many_calls), SCENARIO(mappings), SCENARIO(patchwork), SCENARIO(locked))
