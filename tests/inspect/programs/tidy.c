/* Correct uses of the heap, about which no inspector may complain. */
#include "scenario.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void hiding_places(void) {
  static void *volatile global, *volatile interior, *volatile empty;
  static __thread void *volatile local;
  global = calloc(1, 5 << 20);
  ((void **)global)[400000] = malloc(1);
  char *whole = malloc(100);
  interior = whole + 99;
  empty = malloc(0);
  local = malloc(2);
  pthread_key_t key;
  pthread_key_create(&key, NULL);
  pthread_setspecific(key, malloc(3));
  size_t size = (size_t)1 << 30;
  void **mapping =
      mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  mapping[100000000] = malloc(4);
  mprotect(mapping, size, PROT_READ);
}

typedef struct __attribute__((packed)) Packed {
  char kind;
  void *pointer;
} Packed;

static FRAME void odd_hiding_places(void) {
  static volatile Packed in_variable[8], *volatile in_block;
  in_block = malloc(7 * sizeof *in_block);
  for (int i = 0; i < 8; i++) {
    in_variable[i] = (Packed){-1, malloc(1)};
    in_block[i % 7] = i < 7 ? (Packed){-1, malloc(2)} : in_block[0];
  }
  static volatile uintptr_t tagged;
  tagged = (uintptr_t)malloc(3) | (uintptr_t)0xfffc << 48;
  void **closed = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *closed = malloc(4);
  mprotect(closed, 1, PROT_NONE);
  int ends[2];
  struct epoll_event event = {EPOLLIN, {.ptr = malloc(5)}};
  REQUIRE(pipe(ends) == 0 && epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, ends[0], &event) == 0);
  if (access("/proc/self/timers", R_OK) == 0) {
    struct sigevent timed = {.sigev_value.sival_ptr = malloc(6), .sigev_notify = SIGEV_NONE};
    REQUIRE(timer_create(CLOCK_MONOTONIC, &timed, &(timer_t){0}) == 0);
  }
}

static volatile uintptr_t disguised = UINTPTR_MAX;

__attribute__((destructor)) static void clean_up(void) {
  free((void *)~disguised);
}

/* Only a search that comes after the destructor finds nothing. */
static void freed_by_destructor(void) {
  disguised = ~(uintptr_t)malloc(5);
}

static sem_t ready;

static void *hold_and_sleep(void *unused) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  char *block = malloc(6);
  sem_post(&ready);
  pause();
  free(block);
  return unused;
}

static void *churn(void *seed) {
  unsigned state = (unsigned)(uintptr_t)seed;
  static void *shared[64];
  for (int round = 0;; round++) {
    size_t size = 1 + (size_t)rand_r(&state) % 3000;
    char *block = realloc(memset(malloc(size), 1, size), 2 * size);
    block[2 * size - 1] = 2;
    free(__atomic_exchange_n(&shared[size % 64], block, __ATOMIC_ACQ_REL));
    if (round == 1000) {
      sem_post(&ready);
    }
  }
}

static void start_threads(void *(*function)(void *), int count) {
  sem_init(&ready, 0, 0);
  for (intptr_t i = 0; i < count; i++) {
    pthread_t id;
    pthread_create(&id, NULL, function, (void *)i);
  }
  for (int i = 0; i < count; i++) {
    sem_wait(&ready);
  }
}

static void sleeping_threads(void) {
  start_threads(hold_and_sleep, 12);
}

static void busy_threads(void) {
  start_threads(churn, 3);
}

static void forks(void) {
  for (int i = 0; i < 10; i++) {
    pid_t child = i % 2 ? fork() : vfork();
    if (child == 0 && i % 2) {
      free(malloc(1 << 20));
      exit(0);
    } else if (child == 0) {
      _exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  }
}

/* The compiler cannot know that this ends the program, so it keeps the block in a register. */
static void (*volatile leave)(int) = exit;

static FRAME void exit_while_holding(void) {
  char *block = malloc(7);
  leave(0);
  free(block);
}

static void *exit_later(void *first) {
  pthread_join((pthread_t)first, NULL);
  exit_while_holding();
  return NULL;
}

static void first_thread_ends(void) {
  pthread_t id;
  pthread_create(&id, NULL, exit_later, (void *)pthread_self());
  pthread_exit(NULL);
}

static void contract(void) {
  for (size_t alignment = 8; alignment <= 1 << 21; alignment *= 4) {
    for (size_t size = alignment - 1; size <= alignment + 1; size++) {
      char *block = memalign(alignment, size);
      REQUIRE((uintptr_t)block % alignment == 0 && malloc_usable_size(block) >= size);
      memset(block, 1, malloc_usable_size(block));
      free(block);
    }
  }
  for (int round = 0; round < 40; round++) {
    size_t size = round % 2 ? 900000 : 1500000;
    char *block = calloc(size, 1);
    REQUIRE(block[0] == 0 && memcmp(block, block + 1, size - 1) == 0);
    free(memset(block, 1, size));
  }
  unsigned char *grown = NULL;
  for (size_t size = 1, old = 0; size < 5 << 20; old = size, size += size / 8 + 1) {
    grown = realloc(grown, size);
    REQUIRE(old == 0 || (grown[0] == 9 && grown[old - 1] == 9));
    memset(grown, 9, size);
  }
  volatile size_t too_much = SIZE_MAX - 8;
  REQUIRE(malloc(too_much) == NULL && errno == ENOMEM);
  REQUIRE(calloc(too_much, 2) == NULL && realloc(grown, too_much) == NULL);
  grown = realloc(grown, 10);
  REQUIRE(grown[9] == 9);
  errno = EDOM;
  free(grown);
  REQUIRE(errno == EDOM);
}

/* Prints what an inspector might have changed. */
static void surroundings(void) {
  free(malloc(10 << 20));
  for (int descriptor = 0; descriptor < 1024; descriptor++) {
    if (fcntl(descriptor, F_GETFD) != -1) {
      printf("descriptor %d\n", descriptor);
    }
  }
  FILE *status = fopen("/proc/self/status", "r");
  for (char line[256]; fgets(line, sizeof line, status) != NULL;) {
    if (strstr(line, "SigBlk") || strstr(line, "SigIgn") || strstr(line, "SigCgt") ||
        strstr(line, "Threads") || strstr(line, "TracerPid")) {
      fputs(line, stdout);
    }
  }
  fclose(status);
}

SCENARIOS(SCENARIO(hiding_places), SCENARIO(odd_hiding_places), SCENARIO(freed_by_destructor),
          SCENARIO(sleeping_threads), SCENARIO(busy_threads), SCENARIO(forks),
          SCENARIO(exit_while_holding), SCENARIO(first_thread_ends), SCENARIO(contract),
          SCENARIO(surroundings))
