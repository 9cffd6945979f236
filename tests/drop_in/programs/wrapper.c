/* A preloaded library that passes calls on, and looks up each function on first use. */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#define PASS_ON(name, ...)                                                                         \
  static __typeof__(name) *next;                                                                   \
  next = next != NULL ? next : dlsym(RTLD_NEXT, #name);                                            \
  return next(__VA_ARGS__)

void *malloc(size_t size) {
  PASS_ON(malloc, size);
}

void *realloc(void *block, size_t size) {
  PASS_ON(realloc, block, size);
}

void free(void *block) {
  PASS_ON(free, block);
}

int setuid(uid_t user) {
  PASS_ON(setuid, user);
}
