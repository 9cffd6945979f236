/* guarded MISTAKE [HANDLER]: makes the mistake with one block after another. HANDLER says whether
 * the program sets a SIGSEGV handler of its own `before` Croft does, or `after`; with `chained`,
 * that also calls the one which it replaced. */
#include "support/process.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#define OWN static __attribute__((noinline))

/* With guard_interval=1 the first is guarded. By default one in some hundreds is. */
enum { TRIES = 100000 };

static struct sigaction replaced;
static bool chains;
static char *closed_page;
static volatile sig_atomic_t own_faults;
static volatile char sink;

OWN char *make_block(size_t size) {
  return malloc(size);
}

OWN void drop_block(char *block) {
  free(block);
}

OWN void read_byte(const volatile char *place) {
  sink = *place;
}

OWN void write_byte(volatile char *place) {
  *place = 1;
}

static void on_own_fault(int signal, siginfo_t *details, void *context) {
  if (details->si_addr == closed_page) {
    own_faults++;
    mprotect(closed_page, 1, PROT_READ);
  } else if (chains && (replaced.sa_flags & SA_SIGINFO) != 0) {
    replaced.sa_sigaction(signal, details, context);
  } else {
    _exit(42);
  }
}

static void churn(size_t count) {
  for (size_t i = 0; i < count; i++) {
    drop_block(make_block(4000));
  }
}

/* The handler gets the program's own faults, however often Croft has put its own in front. */
static void handle_own_faults(const char *when) {
  chains = strcmp(when, "chained") == 0;
  churn(strcmp(when, "before") != 0 ? 100 : 0);
  struct sigaction action = {.sa_sigaction = on_own_fault, .sa_flags = SA_SIGINFO};
  sigaction(SIGSEGV, &action, &replaced);
  for (int i = 1; i <= 3; i++) {
    closed_page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    read_byte(closed_page);
    REQUIRE(own_faults == i);
    churn(100);
  }
  dprintf(1, "own faults handled\n");
}

static void *use_correctly(void *first_seed) {
  uint64_t seed = (uintptr_t)first_seed;
  for (size_t i = 0; i < 1000; i++) {
    size_t size = random_size(&seed, 0, 13), alignment = (size_t)8 << random_below(&seed, 10);
    char *block = i % 2 == 0 ? calloc(1, size) : memalign(alignment, size);
    REQUIRE((uintptr_t)block % (i % 2 == 0 ? 8 : alignment) == 0);
    REQUIRE(i % 2 != 0 || (block[0] == 0 && memcmp(block, block + 1, size - 1) == 0));
    size = i % 3 == 0 ? malloc_usable_size(block) : size;
    memset(block, 7, size);
    size_t next = random_size(&seed, 0, 13);
    block = realloc(block, next);
    REQUIRE(block[0] == 7 && block[(size < next ? size : next) - 1] == 7);
    memset(block, 8, next);
    free(block);
  }
  return NULL;
}

static void use_in_threads(void) {
  pthread_t threads[4];
  for (uintptr_t i = 0; i < 4; i++) {
    pthread_create(&threads[i], NULL, use_correctly, (void *)i);
  }
  pid_t child = fork();
  if (child == 0) {
    _exit(use_correctly(NULL) != NULL);
  }
  int status = 1;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  for (size_t i = 0; i < 4; i++) {
    pthread_join(threads[i], NULL);
  }
}

static bool is(const char *mistake, const char *name) {
  return strcmp(mistake, name) == 0;
}

static void make_mistake(const char *mistake) {
  char *block = make_block(is(mistake, "write-past") ? 61 : 64);
  if (is(mistake, "read-past")) {
    read_byte(block + 64);
  } else if (is(mistake, "write-past")) {
    write_byte(block + 61);
  } else if (is(mistake, "write-before")) {
    write_byte(block - 1);
  }
  drop_block(block);
  if (is(mistake, "read-freed")) {
    read_byte(block + 24);
  } else if (is(mistake, "free-twice")) {
    drop_block(block);
  }
}

int main(int count, char **words) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  if (count > 2) {
    handle_own_faults(words[2]);
  }
  if (is(words[1], "none")) {
    use_in_threads();
  } else if (is(words[1], "wild")) {
    churn(100);
    read_byte(mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  } else if (is(words[1], "memory")) {
    churn(5000);
    printf("%zu\n", process_status("RssAnon:") + process_status("VmPTE:"));
  } else {
    for (size_t i = 0; i < TRIES; i++) {
      make_mistake(words[1]);
    }
  }
  return 0;
}
