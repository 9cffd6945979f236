/* A process to look into. It obeys a command on each line of its input, and answers with a line.
   Between commands it allocates nothing, unless it has been told to work. */
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE __attribute__((noinline))

enum { MIB = 1 << 20, HELD_MAX = 1 << 18 };

static void *held[HELD_MAX];
static size_t held_count;
static size_t leak_count; /* any thread, atomically */

static SITE void hold(size_t count, size_t size) {
  for (size_t i = 0; i < count; i++) {
    held[held_count++] = memset(malloc(size), 1, size);
  }
}

/* Frees all but every `kept`th block, or all if that is zero. */
static void release(size_t kept) {
  for (size_t i = 0; i < held_count; i++) {
    if (kept == 0 || i % kept != 0) {
      free(held[i]);
      held[i] = NULL;
    }
  }
  held_count = 0;
}

static SITE void leak_slowly(void) {
  memset(malloc(200), 1, 200); /* the leaking line */
  __asm__ volatile("");
}

static SITE void churn(void) {
  free(memset(malloc(3000), 1, 3000));
  __asm__ volatile("");
}

static void *work(void *leaks) {
  for (;;) {
    churn();
    if (leaks != NULL) {
      leak_slowly();
      __atomic_add_fetch(&leak_count, 1, __ATOMIC_RELAXED);
    }
    usleep(200);
  }
  return NULL;
}

static void await_leaks(size_t count) {
  size_t goal = __atomic_load_n(&leak_count, __ATOMIC_RELAXED) + count;
  while (__atomic_load_n(&leak_count, __ATOMIC_RELAXED) < goal) {
    usleep(1000);
  }
}

static void check(bool condition) {
  if (!condition) {
    abort();
  }
}

/* Every way to allocate, on blocks that other threads made, with their contents checked. */
static void *shuffle(void *seed_value) {
  static size_t *slots[512];
  unsigned seed = (unsigned)(size_t)seed_value;
  for (;;) {
    size_t words = 2 + (size_t)rand_r(&seed) % ((size_t)1 << rand_r(&seed) % 18);
    size_t alignment = (size_t)16 << rand_r(&seed) % 10;
    size_t **slot = &slots[rand_r(&seed) % 512];
    size_t *old = __atomic_exchange_n(slot, NULL, __ATOMIC_ACQ_REL), *block;
    check(old == NULL || old[old[0] - 1] == ~old[0]);
    int way = rand_r(&seed) % 4;
    if (way == 0 && old != NULL) {
      size_t before = old[0];
      block = realloc(old, words * sizeof *block);
      check(block[0] == before && (words < before || block[before - 1] == ~before));
    } else {
      free(old);
      block = way == 1   ? calloc(words, sizeof *block)
              : way == 2 ? memalign(alignment, words * sizeof *block)
                         : malloc(words * sizeof *block);
      check(way != 1 || (block[0] == 0 && block[words - 1] == 0));
      check(way != 2 || (size_t)block % alignment == 0);
    }
    check(malloc_usable_size(block) >= words * sizeof *block);
    block[0] = words, block[words - 1] = ~words;
    free(__atomic_exchange_n(slot, block, __ATOMIC_ACQ_REL));
  }
  return NULL;
}

static void *fork_repeatedly(void *unused) {
  for (;;) {
    pid_t child = fork();
    if (child == 0) {
      alarm(100);
      hold(100, 5000);
      release(0);
      _exit(0);
    }
    int status;
    check(waitpid(child, &status, 0) == child && status == 0);
  }
  return unused;
}

static SITE void grow_buffer(size_t size) {
  static char *buffer;
  buffer = memset(realloc(buffer, size), 1, size);
}

static SITE void replace_held(void) {
  for (size_t i = 0; i < held_count; i++) {
    size_t size = malloc_usable_size(held[i]);
    free(held[i]);
    held[i] = memset(malloc(size), 1, size);
  }
}

static SITE void lengthen_held(size_t from, size_t to) {
  for (size_t size = from; size <= to; size += 64) {
    for (size_t i = 0; i < held_count; i++) {
      held[i] = realloc(held[i], size);
    }
  }
}

static SITE void lose(size_t count, size_t size) {
  for (size_t i = 0; i < count; i++) {
    memset(malloc(size), 1, size);
    __asm__ volatile("");
  }
}

static SITE void lose_list(size_t count, size_t size) {
  void *list = NULL;
  for (size_t i = 0; i < count; i++) {
    void **node = memset(malloc(size), 1, size);
    *node = list;
    list = node;
  }
}

/* The freed parents, to which the program still points, hold the only pointers. */
static SITE void orphan(size_t count, size_t size) {
  static void **volatile dangling[100];
  for (size_t i = 0; i < count; i++) {
    dangling[i] = malloc(64);
    dangling[i][4] = memset(malloc(size), 1, size);
  }
  for (size_t i = 0; i < count; i++) {
    free(dangling[i]);
  }
}

static void *lose_on_stack(void *size) {
  void *volatile blocks[100];
  for (size_t i = 0; i < 100; i++) {
    blocks[i] = memset(malloc((size_t)size), 1, (size_t)size);
  }
  return blocks[0] == NULL ? size : NULL;
}

/* Overwrites what earlier calls have left on the stack. */
static SITE void scrub(void) {
  volatile char junk[1 << 16];
  for (size_t i = 0; i < sizeof junk; i++) {
    junk[i] = 0;
  }
}

static void start_threads(size_t count, void *(*run)(void *), bool numbered) {
  for (size_t i = 1; i <= count; i++) {
    pthread_t thread;
    check(pthread_create(&thread, NULL, run, numbered ? (void *)i : NULL) == 0);
  }
}

/* Children that work until their parent ends. The last one leaks, and first holds so many KiB. */
static void start_workers(size_t count, size_t held_kib) {
  for (size_t i = 1; i <= count; i++) {
    int ready[2];
    check(pipe(ready) == 0);
    if (fork() == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
      hold(i == count ? held_kib : 0, 1024);
      close(ready[1]);
      work(i == count ? &i : NULL);
    }
    close(ready[1]);
    check(read(ready[0], &(char){0}, 1) == 0);
  }
}

/* Blocks that are never written to. Reading them makes nothing resident. */
static void hold_untouched(size_t count, size_t size) {
  for (size_t i = 0; i < count; i++) {
    volatile char *block = held[held_count++] = calloc(1, size);
    for (size_t at = 0; i % 2 == 0 && at < size; at += 4096) {
      check(block[at] == 0);
    }
  }
}

static void obey(const char *word, size_t first, size_t second) {
  if (strcmp(word, "hold") == 0) {
    hold(first, second);
  } else if (strcmp(word, "untouched") == 0) {
    hold_untouched(first, second);
  } else if (strcmp(word, "workers") == 0) {
    start_workers(first, second);
  } else if (strcmp(word, "release") == 0) {
    release(first);
  } else if (strcmp(word, "lose") == 0) {
    lose(first, second);
  } else if (strcmp(word, "lose-list") == 0) {
    lose_list(first, second);
  } else if (strcmp(word, "orphan") == 0) {
    orphan(first, second);
  } else if (strcmp(word, "lose-in-thread") == 0) {
    pthread_t thread;
    check(pthread_create(&thread, NULL, lose_on_stack, (void *)first) == 0 &&
          pthread_join(thread, NULL) == 0);
  } else if (strcmp(word, "replace") == 0) {
    replace_held();
  } else if (strcmp(word, "lengthen") == 0) {
    lengthen_held(first, second);
  } else if (strcmp(word, "buffer") == 0) {
    grow_buffer(first);
  } else if (strcmp(word, "map") == 0) {
    memset(mmap(NULL, first, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, first);
  } else if (strcmp(word, "churn") == 0 || strcmp(word, "leak") == 0) {
    start_threads(first, work, word[0] == 'l');
  } else if (strcmp(word, "await-leaks") == 0) {
    await_leaks(first);
  } else if (strcmp(word, "shuffle") == 0) {
    start_threads(first, shuffle, true);
    start_threads(1, fork_repeatedly, false);
  } else {
    check(strcmp(word, "ping") == 0 || strcmp(word, "leave") == 0);
  }
}

int main(void) {
  alarm(280);
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* for machines with Yama */
  for (char line[100], word[100]; fgets(line, sizeof line, stdin) != NULL;) {
    size_t first = 0, second = 0;
    check(sscanf(line, "%s %zu %zu", word, &first, &second) >= 1);
    obey(word, first, second);
    scrub();
    check(write(STDOUT_FILENO, "\n", 1) == 1);
    if (strcmp(word, "leave") == 0) {
      pthread_exit(NULL);
    }
  }
  _exit(0);
}
