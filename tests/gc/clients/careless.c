/* A program that knows nothing of a collector. It leaks much, and keeps the rest in odd places. */
#undef NDEBUG
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

enum { COUNT = 64, SIZE = 48, KEYS = 100 };

static void leak(size_t megabytes) {
  for (size_t i = 0; i < megabytes << 10; i++) {
    memset(malloc(SIZE), 0, SIZE);
    memset(malloc(950), 0, 950);
  }
}

static void *filled(void) {
  return memset(malloc(SIZE), 'x', SIZE);
}

static void check(const char *block) {
  assert(block[0] == 'x' && memcmp(block, block + 1, SIZE - 1) == 0);
}

static char **fill(char **places) {
  for (size_t i = 0; i < COUNT; i++) {
    places[i] = filled();
  }
  return places;
}

static void check_all(char **places) {
  for (size_t i = 0; i < COUNT; i++) {
    check(places[i]);
  }
}

static void *map(size_t size, int sharing) {
  return mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static void keep_in_mappings(void) {
  static char *in_data[COUNT];
  int empty_file = memfd_create("empty", 0); /* to touch its mapping would be fatal */
  assert(mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_SHARED, empty_file, 0) != MAP_FAILED);
  char **places[] = {fill(map(4096, MAP_PRIVATE)), fill(map(4096, MAP_SHARED)),
                     fill((char **)map(64 << 20, MAP_PRIVATE) + (5 << 20)), fill(sbrk(4096)),
                     fill(in_data)};
  mprotect(places[0], 4096, PROT_READ);
  putenv(strdup("HOME=a string that only the first environment points to"));
  leak(60);
  for (size_t i = 0; i < 5; i++) {
    check_all(places[i]);
  }
  assert(strncmp(getenv("HOME"), "a string", 8) == 0);
}

static pthread_key_t keys[KEYS];

static void *keep_in_thread(void *argument) {
  static __thread char *in_thread[COUNT];
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, NULL);
  fill(in_thread);
  for (size_t i = 0; i < KEYS; i++) {
    pthread_setspecific(keys[i], filled());
  }
  leak(20);
  for (size_t i = 0; i < KEYS; i++) {
    check(pthread_getspecific(keys[i]));
  }
  check_all(in_thread);
  check(argument);
  return filled();
}

static int keep_in_c11_thread(void *argument) {
  return keep_in_thread(argument) != NULL ? -7 : 0;
}

static void *await_any_signal(void *unused) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  for (int number = 0; number != SIGUSR1;) {
    assert(sigwait(&all, &number) == 0 && number != SIGPWR);
  }
  return unused;
}

static void keep_in_threads(void) {
  for (int number = 1; number < 32; number++) {
    signal(number, SIG_DFL);
  }
  for (size_t i = 0; i < KEYS; i++) {
    pthread_key_create(&keys[i], free);
  }
  pthread_t waiter, threads[3];
  thrd_t c11;
  pthread_create(&waiter, NULL, await_any_signal, NULL);
  thrd_create(&c11, keep_in_c11_thread, filled());
  for (size_t i = 0; i < 3; i++) {
    pthread_create(&threads[i], NULL, keep_in_thread, filled());
  }
  pid_t child = fork();
  keep_in_thread(filled());
  if (child == 0) {
    _exit(0);
  }
  int status;
  assert(thrd_join(c11, &status) == thrd_success && status == -7);
  leak(40);
  for (size_t i = 0; i < 3; i++) {
    void *result;
    pthread_join(threads[i], &result);
    check(result);
  }
  assert(waitpid(child, &status, 0) == child && status == 0);
  pthread_kill(waiter, SIGUSR1);
  pthread_join(waiter, NULL);
}

static void keep_without_descriptors(void) {
  char **places = fill(map(4096, MAP_PRIVATE));
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3});
  leak(30);
  check_all(places);
}

/* Such a client keeps malloc's blocks in its pointer-free objects. */
static void load_a_client_of_libgc(void) {
  leak(10);
  void *client = dlopen("libgccpp.so.1", RTLD_NOW);
  void *(*allocate_pointer_free)(size_t) = dlsym(client, "GC_malloc_atomic");
  char **early = fill(allocate_pointer_free(sizeof(char *[COUNT])));
  for (size_t i = 0; i < 30000; i++) {
    memset(allocate_pointer_free(1000), 0, 1000);
  }
  char **late = fill(allocate_pointer_free(sizeof(char *[COUNT])));
  leak(10);
  check_all(early);
  check_all(late);
}

static void use_the_rest_of_malloc(void) {
  char *text = NULL;
  for (size_t length = 1; length < 3000000; length += 50) {
    text = realloc(text, length);
    text[length - 1] = 'x';
    assert(text[0] == 'x' && malloc_usable_size(text) >= length);
  }
  assert((uintptr_t)aligned_alloc(8192, 100) % 8192 == 0);
  volatile size_t impossible = SIZE_MAX / 2;
  assert(malloc(impossible) == NULL && errno == ENOMEM);
  assert(realloc(text, impossible) == NULL && text[0] == 'x');
  errno = EDOM;
  free(text);
  assert(errno == EDOM);
}

static void say_whether_free_frees(void) {
  char *volatile block = filled();
  free(block);
  int reused = 0;
  for (int i = 0; i < 1000; i++) {
    reused |= malloc(SIZE) == block;
  }
  puts(reused ? "reused" : "ignored");
}

static void say_peak_after_leaking(void) {
  leak(400);
  FILE *status = fopen("/proc/self/status", "r");
  char line[200];
  while (fgets(line, sizeof line, status) && strncmp(line, "VmHWM:", 6) != 0) {
  }
  printf("%d\n", atoi(line + 6) >> 10);
}

int main(int count, char **arguments) {
  static const struct {
    const char *name;
    void (*run)(void);
  } cases[] = {{"mappings", keep_in_mappings},
               {"threads", keep_in_threads},
               {"descriptors", keep_without_descriptors},
               {"client", load_a_client_of_libgc},
               {"rest", use_the_rest_of_malloc},
               {"free", say_whether_free_frees},
               {"leak", say_peak_after_leaking}};
  for (size_t i = 0; count == 2 && i < sizeof cases / sizeof *cases; i++) {
    if (strcmp(arguments[1], cases[i].name) == 0) {
      cases[i].run();
      return 0;
    }
  }
  return 2;
}
