/* Ways of losing memory. Every block's size says which one it is. */
#include "scenario.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct Node {
  struct Node *next;
} Node;

static FRAME void lose(size_t size) {
  *(volatile char *)malloc(size) = 1;
}

static FRAME void simple(void) {
  for (int i = 0; i < 3; i++) {
    lose(100);
  }
  STAY();
}

static inline __attribute__((always_inline)) void inlined_helper(void) {
  *(volatile char *)strdup("twenty bytes in all") = 1;
}

static FRAME void inlined(void) {
  inlined_helper();
  printf("line %d\n", __LINE__ - 1);
}

static FRAME Node *new_node(size_t size, Node *next) {
  Node *node = malloc(size);
  node->next = next;
  return node;
}

static FRAME Node *build_tail(void) {
  Node *tail = NULL;
  for (int i = 0; i < 9; i++) {
    tail = new_node(32, tail);
  }
  return tail;
}

static FRAME void lose_head(Node *tail) {
  new_node(48, tail);
  STAY();
}

static FRAME void list(void) {
  lose_head(build_tail());
  STAY();
}

static FRAME void shared_tail(void) {
  Node *tail = build_tail();
  new_node(16, tail);
  lose_head(tail);
  STAY();
}

static FRAME void descend(int levels) {
  levels == 0 ? lose(55) : descend(levels - 1);
  STAY();
}

/* The last of the 30 frames that LeakSanitizer keeps, of which malloc is the first. */
static FRAME void far_away(void) {
  descend(26);
  STAY();
}

/* A million blocks, each far from the one before it on the list. */
static void scattered_list(void) {
  enum { COUNT = 1000000, STRIDE = 7919 };
  static Node *volatile head;
  Node **nodes = malloc(COUNT * sizeof *nodes);
  for (size_t i = 0; i < COUNT; i++) {
    nodes[i] = malloc(24);
  }
  for (size_t i = 0; i < COUNT; i++) {
    nodes[i * STRIDE % COUNT]->next = head;
    head = nodes[i * STRIDE % COUNT];
  }
  free(nodes);
}

static FRAME void cycle(void) {
  Node *first = new_node(64, NULL);
  first->next = new_node(64, new_node(64, first));
}

static FRAME void every_function(void) {
  void *block;
  *(volatile char *)calloc(10, 100) = 1;
  *(volatile char *)realloc(malloc(1), 2000) = 1;
  *(volatile char *)aligned_alloc(4096, 4096) = 1;
  REQUIRE(posix_memalign(&block, 256, 7) == 0);
  REQUIRE(malloc(0) != NULL);
}

static FRAME void big(void) {
  void **block = malloc(3 << 20);
  block[300000] = malloc(8);
  STAY();
}

/* The only pointer is in a freed block, whose cell is then used again. */
static FRAME void behind_freed(void) {
  static void *volatile kept;
  Node **holder = malloc(200);
  holder[10] = new_node(500, NULL);
  STAY();
  free(holder);
  kept = malloc(200);
}

static FRAME void *lose_on_stack(void *result) {
  void *volatile copies[64];
  void *block = malloc(700);
  for (int i = 0; i < 64; i++) {
    copies[i] = block;
  }
  return result;
}

static void dead_frame(void) {
  lose_on_stack(NULL);
  STAY();
}

static void ended_thread(void) {
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) {
    pthread_create(&threads[i], NULL, lose_on_stack, NULL);
  }
  for (int i = 0; i < 2; i++) {
    pthread_join(threads[i], NULL);
  }
}

static sem_t has_lost;

static FRAME void lose_far_down(void) {
  volatile char gap[8192] = "";
  lose_on_stack(NULL);
  gap[0]++;
}

static void *lose_and_wait(void *waits) {
  lose_far_down();
  sem_post(&has_lost);
  while (waits != NULL) {
    pause();
  }
  return NULL;
}

/* Four stacks in one mapping, each with a pointer beneath it. Two have a guard region, if the
 * kernel knows those, as from glibc 2.42; and two of the threads end. */
static void merged_stacks(void) {
  enum { SIZE = 1 << 20, GUARD = 64 << 10, GUARD_INSTALL = 102 };
  char *next = mmap(NULL, 4 * SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  sem_init(&has_lost, 0, 0);
  for (intptr_t i = 0; i < 4; i++, next += SIZE) {
    if (i < 2) {
      madvise(next + GUARD, GUARD, GUARD_INSTALL);
    }
    ((void **)(next + (i < 2 ? GUARD : 2 * GUARD)))[-1] = malloc(9);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, next + 2 * GUARD, SIZE - 2 * GUARD);
    REQUIRE(pthread_create(&thread, &attributes, lose_and_wait, (void *)(i % 2)) == 0);
    sem_wait(&has_lost);
    if (i % 2 == 0) {
      pthread_join(thread, NULL);
    }
  }
}

static void locks_memory(void) {
  REQUIRE(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
  lose(100);
  FILE *status = fopen("/proc/self/status", "r");
  long resident = 0;
  for (char line[256]; fgets(line, sizeof line, status) != NULL;) {
    sscanf(line, "VmRSS: %ld", &resident);
  }
  REQUIRE(resident > 0 && resident < 32 << 10);
}

static FRAME void in_child(void) {
  if (fork() == 0) {
    lose(900);
    _exit(0);
  }
  wait(NULL);
}

/* The second is loaded where the first was. */
static void plugins(void) {
  const char *names[][2] = {{"./libinspect_first.so", "first_plugin_allocates"},
                            {"./libinspect_second.so", "second_plugin_allocates"}};
  for (volatile size_t i = 0; i < 2; i++) {
    void *plugin = dlopen(names[i][0], RTLD_NOW);
    REQUIRE(plugin != NULL);
    ((void (*)(size_t))dlsym(plugin, names[i][1]))(11 + i);
    dlclose(plugin);
  }
}

static void closes_everything(void) {
  closefrom(0);
  clearenv();
  REQUIRE(chdir("/") == 0);
}

static void fails(void) {
  exit(7);
}

static void crashes(void) {
  abort();
}

SCENARIOS(SCENARIO(simple), SCENARIO(inlined), SCENARIO(list), SCENARIO(cycle), SCENARIO(big),
          SCENARIO(every_function), SCENARIO(behind_freed), SCENARIO(dead_frame),
          SCENARIO(ended_thread), SCENARIO(in_child), SCENARIO(plugins),
          SCENARIO(closes_everything), SCENARIO(fails), SCENARIO(crashes), SCENARIO(shared_tail),
          SCENARIO(far_away), SCENARIO(merged_stacks), SCENARIO(locks_memory),
          SCENARIO(scattered_list))
