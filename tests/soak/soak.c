/* soak SECONDS SEED: many threads pass checked blocks around, while the first thread forks, imposes
 * memory limits and makes the kernel's memory calls fail. Any damage aborts. */
#include "subject.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SLOTS = 20000, THREADS = 12, PATIENCE_SECONDS = 120, MOST_RESIDENT_AT_END = 64 << 20 };

typedef struct Block {
  struct Block *child; /* this block's alone, or NULL; it has none itself */
  size_t size;
  unsigned char bytes[];
} Block;

/* A thread owns a block from taking it out of its slot until putting it into one. */
static Block **slots;
/* The first thread writes these. */
static size_t usual_size = 100;
static unsigned failure_odds; /* one call in so many fails, unless zero */
static unsigned generation;   /* a thread ends when this passes its own */

static size_t operations, refusals, injected; /* anyone, atomically */
static __thread uint64_t random_state;
static __thread bool may_fail; /* only inside a call that is able to report it */

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)
#define COUNT(variable, amount) __atomic_fetch_add(&(variable), amount, __ATOMIC_RELAXED)

static unsigned roll(void) {
  random_state = random_state * 6364136223846793005U + 1442695040888963407U;
  return (unsigned)(random_state >> 33);
}

static void require(bool condition, const char *complaint) {
  if (!condition) {
    fprintf(stderr, "soak: %s\n", complaint);
    abort();
  }
}

/* ---- The subject's memory calls come here ---- */

static bool inject_failure(void) {
  unsigned odds = LOAD(failure_odds);
  if (!may_fail || odds == 0 || roll() % odds != 0) {
    return false;
  }
  COUNT(injected, 1);
  errno = ENOMEM;
  return true;
}

void *mmap(void *hint, size_t size, int protection, int flags, int file, off_t offset) {
  return inject_failure() ? MAP_FAILED
                          : (void *)syscall(SYS_mmap, hint, size, protection, flags, file, offset);
}

void *mremap(void *start, size_t size, size_t new_size, int flags, ...) {
  require(!(flags & MREMAP_FIXED), "mremap with a fixed address is not passed on");
  return inject_failure() ? MAP_FAILED : (void *)syscall(SYS_mremap, start, size, new_size, flags);
}

int munmap(void *start, size_t size) {
  return inject_failure() ? -1 : (int)syscall(SYS_munmap, start, size);
}

int mprotect(void *start, size_t size, int protection) {
  return inject_failure() ? -1 : (int)syscall(SYS_mprotect, start, size, protection);
}

int madvise(void *start, size_t size, int advice) {
  return inject_failure() ? -1 : (int)syscall(SYS_madvise, start, size, advice);
}

/* ---- Blocks ---- */

static size_t pick_size(void) {
  unsigned dice = roll() % 10000;
  return 1 + roll() % (dice < 9700 ? 2 * LOAD(usual_size) : dice < 9999 ? 40000 : 3000000);
}

static void fill(Block *block, size_t size) {
  block->size = size;
  memset(block->bytes, (int)(size | 0x80), size);
}

static void check_bytes(const Block *block, size_t length) {
  require(block->bytes[0] == (unsigned char)(block->size | 0x80) &&
              memcmp(block->bytes, block->bytes + 1, length - 1) == 0,
          "a block's contents have changed");
}

static void check(const Block *block) {
  for (; block != NULL; block = block->child) {
    check_bytes(block, block->size);
  }
}

/* A refusal costs a collector two full collections, which would crowd out all other work. */
static void accept_refusal(void) {
  COUNT(refusals, 1);
  usleep(roll() % 50000);
}

static Block *create(bool is_parent) {
  size_t size = pick_size();
  Block *block = subject_allocate(sizeof *block + size, is_parent, roll());
  if (block == NULL) {
    accept_refusal();
    return NULL;
  }
  block->child = NULL;
  fill(block, size);
  return block;
}

static void destroy(Block *block) {
  check(block);
  if (block != NULL) {
    subject_release(block->child, roll());
    block->child = NULL;
    subject_release(block, roll());
  }
}

static Block *resize(Block *block) {
  size_t size = pick_size();
  Block *resized = subject_resize(block, sizeof *block + size);
  if (resized == NULL) {
    accept_refusal();
    return block;
  }
  check_bytes(resized, size < resized->size ? size : resized->size);
  fill(resized, size);
  return resized;
}

static Block *exchange(size_t slot, Block *block) {
  Block *old = __atomic_exchange_n(&slots[slot], block, __ATOMIC_ACQ_REL);
  subject_wrote(&slots[slot]);
  return old;
}

static void operate(size_t count) {
  may_fail = true;
  for (size_t i = 0; i < count; i++) {
    size_t slot = roll() % SLOTS;
    Block *block = exchange(slot, NULL);
    unsigned dice = roll() % 8;
    if (block == NULL || dice < 4) {
      destroy(block);
      block = create(true);
    } else if (dice < 6) {
      destroy(block->child);
      block->child = NULL;
      block->child = create(false);
      subject_wrote(&block->child);
    } else if (dice < 7) {
      block = resize(block);
    } else {
      slot = roll() % SLOTS;
    }
    destroy(exchange(slot, block));
  }
  may_fail = false;
  COUNT(operations, count);
}

static void *work(void *seed) {
  random_state = (uintptr_t)seed;
  for (unsigned mine = LOAD(generation); LOAD(generation) == mine && roll() % 300 != 0;) {
    operate(200);
  }
  return NULL;
}

/* ---- Upsets ---- */

static void pause_briefly(void) {
  struct timespec left = {.tv_nsec = (20 + roll() % 150) * 1000000L};
  while (nanosleep(&left, &left) != 0) {
  }
}

static void destroy_all(void) {
  for (size_t slot = 0; slot < SLOTS; slot++) {
    destroy(exchange(slot, NULL));
  }
}

static void fork_and_work(void) {
  pid_t child = fork();
  require(child >= 0, "fork failed");
  if (child == 0) {
    alarm(PATIENCE_SECONDS);
    operate(20000);
    subject_tidy();
    destroy_all();
    _exit(0);
  }
  int status = 0;
  while (waitpid(child, &status, 0) != child) {
  }
  require(status == 0, "a child failed");
}

static void upset(unsigned which) {
  switch (which % 5) {
  case 0:
    fork_and_work();
    break;
  case 1:
    subject_limit((size_t)(8 + roll() % 32) << 20);
    pause_briefly();
    subject_limit(0);
    break;
  case 2:
    subject_tidy(); /* so that there is memory to ask for */
    STORE(failure_odds, 1 + roll() % 4);
    pause_briefly();
    STORE(failure_odds, 0);
    break;
  case 3:
    STORE(usual_size, (size_t)8 << roll() % 9);
    break;
  default:
    pause_briefly();
  }
}

static void run_a_generation(void) {
  pthread_t threads[THREADS];
  size_t count = 1 + roll() % THREADS;
  for (size_t i = 0; i < count; i++) {
    require(subject_create_thread(&threads[i], work, (void *)(uintptr_t)roll()) == 0,
            "a thread could not be created");
  }
  for (unsigned i = 0, first = roll(); i < 5; i++) {
    upset(first + i);
  }
  COUNT(generation, 1);
  for (size_t i = 0; i < count; i++) {
    subject_join_thread(threads[i]);
  }
}

static size_t resident_bytes(void) {
  size_t pages = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  require(file != NULL && fscanf(file, "%*u %zu", &pages) == 1, "/proc/self/statm cannot be read");
  fclose(file);
  return pages * (size_t)getpagesize();
}

int main(int count, char **arguments) {
  if (count != 3) {
    fprintf(stderr, "usage: %s SECONDS SEED\n", arguments[0]);
    return 2;
  }
  time_t end = time(NULL) + atol(arguments[1]);
  random_state = strtoull(arguments[2], NULL, 10);
  subject_start();
  slots = memset(subject_allocate(SLOTS * sizeof *slots, true, 2), 0, SLOTS * sizeof *slots);
  do {
    alarm(PATIENCE_SECONDS); /* a hang is a failure too */
    run_a_generation();
  } while (time(NULL) < end);

  destroy_all();
  subject_tidy();
  subject_tidy();
  size_t resident = resident_bytes();
  printf("%zu operations, %u forks, %zu refusals, %zu injected failures, %zu MiB left resident\n",
         operations, generation, refusals, injected, resident >> 20);
  require(resident < MOST_RESIDENT_AT_END, "memory did not go back");
  return 0;
}
