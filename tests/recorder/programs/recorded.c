/* recorded STEP...: takes each step in turn, and then kills itself. A number is the MiB that the
 * steps after it work with, or the status for `exit`. */
#include <gc/gc.h>

#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define STEP static __attribute__((noinline))

enum { MIB = 1 << 20, BLOCK = 1024 };

static size_t amount;
static void **volatile kept;

/* With PRETEND_BTRFS set, every file system looks like one that copies on write. */
int fstatfs(int file, struct statfs *system) {
  long result = syscall(SYS_fstatfs, file, system);
  system->f_type = getenv("PRETEND_BTRFS") != NULL ? 0x9123683e : system->f_type;
  return (int)result;
}

STEP void keep(void **block, size_t size) {
  for (size_t at = 0; at + 16 <= size; at += 16) {
    memcpy((char *)block + at, "customer-secret", 16);
  }
  *block = kept;
  kept = block;
}

STEP void *take_memory(size_t size) {
  void *block = malloc(size);
  if (block == NULL) {
    exit(0);
  }
  return block;
}

STEP void fill_cache(void) {
  for (size_t i = 0; i < amount * MIB / BLOCK; i++) {
    keep(take_memory(BLOCK), BLOCK);
  }
}

STEP void leak_sessions(void) {
  for (size_t i = 0; i < amount * MIB / BLOCK; i++) {
    free(take_memory(BLOCK / 2));
    keep(take_memory(BLOCK), BLOCK);
  }
}

static void *leak_in_thread(void *unused) {
  leak_sessions();
  return unused;
}

STEP void leak_in_threads(void) {
  pthread_t threads[4];
  for (size_t i = 0; i < 4; i++) {
    pthread_create(&threads[i], NULL, leak_in_thread, NULL);
  }
  for (size_t i = 0; i < 4; i++) {
    pthread_join(threads[i], NULL);
  }
}

STEP void *xrealloc(void *block, size_t size) {
  return realloc(block, size);
}

STEP void grow_buffer(void) {
  for (size_t size = MIB; size <= amount * MIB; size += MIB) {
    static char *buffer;
    buffer = xrealloc(buffer, size);
    memset(buffer + size - MIB, 1, MIB);
  }
}

STEP void leak_objects(void) {
  static void **volatile objects;
  GC_INIT();
  for (size_t i = 0; i < amount * MIB / BLOCK; i++) {
    GC_MALLOC_ATOMIC(BLOCK / 2);
    void **object = GC_MALLOC(BLOCK - 8);
    *object = objects;
    objects = object;
  }
  GC_gcollect();
}

/* Leaves one small block in eight. */
STEP void fragment(void) {
  for (size_t i = 0; i < amount * MIB / 128; i++) {
    keep(take_memory(128), 128);
  }
  for (void **block = kept; block != NULL; block = *block) {
    for (size_t i = 0; i < 7 && *block != NULL; i++) {
      void **next = *block;
      *block = *next;
      free(next);
    }
  }
}

STEP void map_pages(void) {
  for (size_t i = 0; i < amount; i++) {
    memset(mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, MIB);
    free(take_memory(MIB / 2));
  }
}

/* It allocates only a little, and seldom. */
STEP void map_quietly(void) {
  for (size_t i = 0; i < amount; i++) {
    memset(mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, MIB);
    usleep(15000);
    free(take_memory(100));
  }
}

STEP void ask_at_once(void) {
  static void *volatile table;
  table = take_memory(amount * MIB);
}

/* The recorder rests for at most 0.4 seconds between readings, so this gets one. */
STEP void settle(void) {
  usleep(450000);
  free(take_memory(MIB / 2));
}

static void follow_child(pid_t child) {
  if (child != 0) {
    printf("%d %d\n", getpid(), child);
    fflush(stdout);
    waitpid(child, NULL, 0);
    raise(SIGKILL);
  }
}

STEP void fork_child(void) {
  follow_child(fork());
}

/* This runs no fork handlers. */
STEP void clone_child(void) {
  follow_child((pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
}

STEP void close_descriptors(void) {
  for (int file = 3; file < 1024; file++) {
    close(file);
  }
}

/* Runs $COMMAND, which has the process's id in $PPID. */
STEP void run_command(void) {
  unsetenv("CROFT_OPTIONS");
  if (system(getenv("COMMAND")) != 0) {
    exit(9);
  }
}

STEP void leave(void) {
  exit((int)amount);
}

static const struct {
  const char *name;
  void (*take)(void);
} steps[] = {{"cache", fill_cache},   {"leak", leak_sessions},   {"threads", leak_in_threads},
             {"buffer", grow_buffer}, {"objects", leak_objects}, {"fragment", fragment},
             {"map", map_pages},      {"ask", ask_at_once},      {"settle", settle},
             {"fork", fork_child},    {"clone", clone_child},    {"close", close_descriptors},
             {"quiet", map_quietly},  {"run", run_command},      {"exit", leave}};

int main(int count, char **words) {
  for (int i = 1; i < count; i++) {
    amount = words[i][0] <= '9' ? strtoul(words[i], NULL, 10) : amount;
    for (size_t j = 0; j < sizeof steps / sizeof *steps; j++) {
      if (strcmp(words[i], steps[j].name) == 0) {
        steps[j].take();
      }
    }
  }
  raise(SIGKILL);
}
