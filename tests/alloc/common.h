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
