/* A program that tells LeakSanitizer, if that is there, which of its blocks are no leaks. */
#include "scenario.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((weak)) void __lsan_ignore_object(const void *pointer);
__attribute__((weak)) void __lsan_disable(void);
__attribute__((weak)) void __lsan_enable(void);

const char *__lsan_default_suppressions(void) {
  return getenv("OWN_SUPPRESSIONS");
}

static FRAME void *lose(void *size) {
  *(void *volatile *)malloc((size_t)size) = malloc(1);
  return NULL;
}

static FRAME void ignores(void) {
  void **block = malloc(100);
  block[3] = malloc(10);
  __lsan_ignore_object(block + 5);
  __lsan_ignore_object(NULL);
  __lsan_ignore_object(&block);
}

static FRAME void ignores_and_frees(void) {
  void *block = malloc(200);
  __lsan_ignore_object(block);
  free(block);
  lose((void *)200);
  STAY();
}

static FRAME void disables(void) {
  __lsan_disable();
  __lsan_disable();
  __lsan_enable();
  lose((void *)300);
  pthread_t other;
  pthread_create(&other, NULL, lose, (void *)400);
  pthread_join(other, NULL);
  __lsan_enable();
  lose((void *)500);
  STAY();
}

static FRAME void known(void) {
  pid_t child = fork();
  lose((void *)600);
  child == 0 ? _exit(0) : (void)wait(NULL);
}

SCENARIOS(SCENARIO(ignores), SCENARIO(ignores_and_frees), SCENARIO(disables), SCENARIO(known))
