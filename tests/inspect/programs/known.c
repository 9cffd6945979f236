/* Allocates known amounts, for a profile to estimate. */
#include "scenario.h"

#include <pthread.h>
#include <signal.h>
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

SCENARIOS(SCENARIO(phases), SCENARIO(few), SCENARIO(short_threads), SCENARIO(forks),
          SCENARIO(killed))
