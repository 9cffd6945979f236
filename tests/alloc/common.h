/* What the allocator's tests share. */
#pragma once

#include "support/process.h"

#include <croft/croft.h>

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline croft_stats stats(void) {
  croft_stats figures;
  croft_get_stats(&figures, sizeof figures);
  return figures;
}

static inline size_t resident(void) {
  return process_status("RssAnon:") * KIB;
}

static inline size_t faults(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return (size_t)usage.ru_minflt;
}

/* An emulator's own memory and limits hide the program's. */
static inline void skip_if_emulated(void) {
#ifdef EMULATED
  _exit(SKIPPED);
#endif
}

/* A table outside the heap under test, already resident. */
static inline void **scratch(size_t count) {
  void *table = mmap(NULL, count * sizeof(void *), PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  REQUIRE(table != MAP_FAILED);
  return (void **)table;
}

static inline void *filled(size_t size) {
  void *block = croft_malloc(size);
  REQUIRE(block != NULL);
  return memset(block, 0x5a, size);
}

/* Fills `bytes` in blocks of `size`, chained through their first words. */
static inline void *build_chain(size_t bytes, size_t size) {
  void *chain = NULL;
  for (size_t i = 0; i < bytes / size; i++) {
    void **block = (void **)filled(size);
    *block = chain;
    chain = block;
  }
  return chain;
}

static inline void free_chain(void *chain) {
  while (chain != NULL) {
    void *next = *(void **)chain;
    croft_free(chain);
    chain = next;
  }
}

/* Replaces blocks of 16 bytes to 2^`size_bits` at random, and then frees them all. */
static inline void churn_sizes(uint64_t seed, size_t steps, unsigned size_bits) {
  void *slots[128] = {0};
  for (size_t step = 0; step < steps; step++) {
    void **slot = &slots[random_below(&seed, COUNT_OF(slots))];
    croft_free(*slot);
    *slot = filled(random_size(&seed, 4, size_bits));
  }
  for (size_t i = 0; i < COUNT_OF(slots); i++) {
    croft_free(slots[i]);
  }
}

static inline bool all_bytes_are(const void *block, size_t size, int value) {
  const unsigned char *bytes = (const unsigned char *)block;
  return size == 0 || (bytes[0] == (unsigned char)value && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static inline pthread_t start_thread(void *(*body)(void *), void *argument) {
  pthread_attr_t small_stack;
  pthread_t thread;
  pthread_attr_init(&small_stack);
  pthread_attr_setstacksize(&small_stack, 256 * KIB);
  REQUIRE(pthread_create(&thread, &small_stack, body, argument) == 0);
  return thread;
}

static inline void run_thread(void *(*body)(void *), void *argument) {
  pthread_join(start_thread(body, argument), NULL);
}
