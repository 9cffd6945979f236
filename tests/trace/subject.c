/* trace_subject SCENE: a program whose allocation calls are known, to be recorded. */
#include <dirent.h>
#include <errno.h>
#include <mcheck.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static char **arguments;
static void *volatile sink;

static void churn(long count, size_t size) {
  for (long i = 0; i < count; i++) {
    free(malloc(size));
  }
}

/* 6 allocations, of which 1 is a realloc; 5 frees; 2 failures; a peak of 5,030 bytes. */
static void known(void) {
  volatile size_t too_much = SIZE_MAX / 4;
  mtrace();
  void *grown = malloc(100);
  void *zeroed = calloc(3, 10);
  void *empty = malloc(0);
  grown = realloc(grown, 5000);
  sink = malloc(too_much);
  sink = realloc(grown, too_much);
  free(zeroed);
  free(empty);
  free(NULL);
  free(grown);
  sink = realloc(realloc(NULL, 7), 0);
  sink = aligned_alloc(256, 512);
}

static void tiny(void) {
  static void *blocks[1000];
  for (int i = 0; i < 1000; i++) {
    blocks[i] = malloc(1);
  }
  for (int i = 0; i < 1000; i++) {
    free(blocks[i]);
  }
}

enum { PAIRS = 3, BATCH = 500, BATCHES = 100 };

static void *produce(void *argument) {
  int *ends = argument;
  for (int i = 0; i < BATCHES; i++) {
    void *blocks[BATCH];
    for (int j = 0; j < BATCH; j++) {
      blocks[j] = realloc(malloc(24), 40 + j % 200);
    }
    if (write(ends[1], blocks, sizeof blocks) != sizeof blocks) {
      abort();
    }
  }
  return NULL;
}

static void *consume(void *argument) {
  int *ends = argument;
  for (int i = 0; i < BATCHES; i++) {
    void *blocks[BATCH];
    if (read(ends[0], blocks, sizeof blocks) != sizeof blocks) {
      abort();
    }
    for (int j = 0; j < BATCH; j++) {
      free(blocks[j]);
    }
  }
  return NULL;
}

static void threads(void) {
  int ends[PAIRS][2];
  pthread_t started[2 * PAIRS];
  for (int i = 0; i < 2 * PAIRS; i++) {
    if (i % 2 == 0 && pipe(ends[i / 2]) != 0) {
      abort();
    }
    pthread_create(&started[i], NULL, i % 2 == 0 ? produce : consume, ends[i / 2]);
  }
  for (int i = 0; i < 2 * PAIRS; i++) {
    pthread_join(started[i], NULL);
  }
}

/* The parent makes 11 allocations, a forked child 20, a cloned one 30, and an exec'd image 6. */
static void family(void) {
  void *inherited = malloc(1);
  churn(10, 8);
  if (fork() == 0) {
    free(inherited);
    churn(20, 8);
    _exit(0);
  }
  wait(NULL);
  if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
    churn(30, 8);
    _exit(0);
  }
  wait(NULL);
  execlp(arguments[0], arguments[0], "known", NULL);
}

static void crowd(void) {
  for (int i = 0; i < 100; i++) {
    if (fork() == 0) {
      churn(10, 8);
      _exit(0);
    }
  }
  while (wait(NULL) > 0) {
  }
}

static void killed(void) {
  churn(300000, 8);
  sink = malloc(12345);
  raise(SIGKILL);
}

static void *churn_forever(void *unused) {
  (void)unused;
  churn(INT32_MAX, 8);
  return NULL;
}

static void exit_amid_calls(void) {
  pthread_t thread;
  for (int i = 0; i < 4; i++) {
    pthread_create(&thread, NULL, churn_forever, NULL);
  }
  churn(100000, 8);
  sink = malloc(1 << 20);
  _exit(7);
}

/* Sizes that compress badly. */
static void noisy(void) {
  for (long i = 0; i < 500000; i++) {
    churn(1, (size_t)random() % 1000);
  }
  puts("finished");
}

static void kill_recorder(void) {
  churn(300000, 8);
  kill(getppid(), SIGKILL);
  noisy();
}

static void observe(void) {
  errno = EDOM;
  churn(300000, 8);
  printf("errno %d\n", errno);
  DIR *folder = opendir("/proc/self/fd");
  for (struct dirent *entry; (entry = readdir(folder)) != NULL;) {
    puts(entry->d_name);
  }
  for (int number = 1; number < 32; number++) {
    struct sigaction action = {0};
    sigaction(number, NULL, &action);
    printf("%d", action.sa_handler == SIG_DFL);
  }
}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    void (*run)(void);
  } scenes[] = {{"known", known},     {"threads", threads},
                {"family", family},   {"crowd", crowd},
                {"killed", killed},   {"exit-amid-calls", exit_amid_calls},
                {"noisy", noisy},     {"kill-recorder", kill_recorder},
                {"observe", observe}, {"tiny", tiny}};
  arguments = argv;
  for (size_t i = 0; argc == 2 && i < sizeof scenes / sizeof scenes[0]; i++) {
    if (strcmp(argv[1], scenes[i].name) == 0) {
      scenes[i].run();
      return 0;
    }
  }
  return 2;
}
