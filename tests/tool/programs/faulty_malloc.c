/* An allocator that misbehaves as the variable FAULT says. */

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

void *__libc_malloc(size_t size);

void *malloc(size_t size) {
  return __libc_malloc(size);
}

__attribute__((constructor)) static void misbehave(void) {
  const char *fault = getenv("FAULT") ? getenv("FAULT") : "";
  if (strcmp(fault, "crash") == 0) {
    fputs("heap is broken\n", stderr);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    raise(SIGSEGV);
  } else if (strcmp(fault, "hang") == 0) {
    pause();
  } else if (strcmp(fault, "fat") == 0) {
    memset(malloc(32 << 20), 1, 32 << 20);
  }
}

__attribute__((destructor)) static void change_status(void) {
  if (getenv("FAULT") != NULL && strcmp(getenv("FAULT"), "status") == 0) {
    _exit(7);
  }
}
