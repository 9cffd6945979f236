/* host SCENE LIBRARY: loads a library in one of the ways that trouble allocators. */
#include "support/process.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>

#define FROM_LIBRARY(name) ((__typeof__(name) *)dlsym(library, #name))

static pthread_barrier_t loaded;
static void *library;

static void *use_croft_once_loaded(void *unused) {
  pthread_barrier_wait(&loaded);
  void *(*allocate)(size_t) = dlsym(library, "plugin_malloc");
  allocate = allocate != NULL ? allocate : dlsym(library, "croft_malloc");
  void (*release)(void *) = dlsym(library, "croft_free");
  for (size_t size = 1; size < 1000000; size += size / 8 + 1) {
    release(memset(allocate(size), 1, size));
  }
  pthread_barrier_wait(&loaded);
  pthread_barrier_wait(&loaded);
  return unused;
}

static void load_among_threads(const char *path) {
  pthread_t threads[4];
  pthread_barrier_init(&loaded, NULL, 5);
  for (int i = 0; i < 4; i++) {
    pthread_create(&threads[i], NULL, use_croft_once_loaded, NULL);
  }
  REQUIRE((library = dlopen(path, RTLD_NOW)) != NULL);
  pthread_barrier_wait(&loaded);
  pthread_barrier_wait(&loaded);
  dlclose(library); /* The threads' destructors have yet to run. */
  pthread_barrier_wait(&loaded);
  for (int i = 0; i < 4; i++) {
    pthread_join(threads[i], NULL);
  }
}

int main(int argc, char **argv) {
  REQUIRE(argc == 3);
  if (strcmp(argv[1], "threads") == 0) {
    load_among_threads(argv[2]);
  } else if (strcmp(argv[1], "throw") == 0) {
    bool (*new_throws)(size_t) = dlsym(dlopen(argv[2], RTLD_NOW), "new_throws");
    REQUIRE(new_throws((size_t)1 << 60) && !new_throws(100));
  } else {
    char *block = strcpy(malloc(1), "");
    library = dlopen(argv[2], RTLD_NOW);
    REQUIRE(FROM_LIBRARY(malloc_usable_size)(block) == 24); /* the C library's smallest */
    block = FROM_LIBRARY(realloc)(block, 5000);
    REQUIRE(block[0] == '\0');
    FROM_LIBRARY(free)(block);
  }
  puts("done");
  return 0;
}
