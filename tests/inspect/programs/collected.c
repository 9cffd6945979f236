/* A client of the collector whose objects are held by each kind of root. */
#define GC_THREADS
#include "scenario.h"

#include <gc/gc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OBJECT = 1000, COUNT = 8000 };

typedef struct Link {
  struct Link *next;
  void *payload;
} Link;

static void **volatile cache;
static Link *volatile history;

#define MAKER(name)                                                                                \
  static FRAME void *name(void) {                                                                  \
    void *object = GC_MALLOC_ATOMIC(OBJECT);                                                       \
    STAY();                                                                                        \
    return object;                                                                                 \
  }
MAKER(make_cached)
MAKER(make_logged)
MAKER(make_garbage)
MAKER(make_local)
MAKER(make_registered)
MAKER(make_pinned)
MAKER(make_freed)

static FRAME void **fill(void **table, void *(*make)(void)) {
  for (int i = 0; i < COUNT; i++) {
    table[i] = make();
    make_garbage();
  }
  return table;
}

static FRAME void **make_table(void) {
  void **table = GC_MALLOC(1 << 20);
  STAY();
  return table;
}

static FRAME void variables(void) {
  GC_INIT();
  cache = fill(make_table(), make_cached);
  for (int i = 0; i < COUNT; i++) {
    Link *link = GC_MALLOC(sizeof *link);
    *link = (Link){history, i < COUNT / 2 ? make_logged() : NULL};
    history = link;
  }
}

static void *work(void *unused) {
  pthread_setname_np(pthread_self(), "worker");
  void **volatile table = fill(make_table(), make_local);
  GC_gcollect();
  return table == NULL ? unused : NULL;
}

static void in_thread(void) {
  GC_INIT();
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void registered(void) {
  GC_INIT();
  void **range =
      mmap(NULL, COUNT * sizeof *range, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  GC_add_roots(range, range + COUNT);
  fill(range, make_registered);
}

static void pinned(void) {
  GC_INIT();
  fill(GC_MALLOC_UNCOLLECTABLE(COUNT * sizeof(void *)), make_pinned);
}

static void freed(void) {
  GC_INIT();
  cache = fill(make_table(), make_freed);
  GC_gcollect();
  for (int i = 0; i < COUNT; i++) {
    GC_FREE(cache[i]);
    cache[i] = make_cached();
  }
}

static int events;

static void count_event(GC_EventType event) {
  events += event == GC_EVENT_MARK_END;
}

static void say_finalized(void *object, void *unused) {
  (void)object, (void)unused;
  puts("finalized");
}

static void undisturbed(void) {
  GC_INIT();
  GC_set_on_collection_event(count_event);
  variables();
  REQUIRE(GC_get_on_collection_event() == count_event);
  int before = events;
  GC_gcollect();
  REQUIRE(events > before);
  for (int i = 0; i < 10; i++) {
    GC_register_finalizer(GC_MALLOC(16), say_finalized, NULL, NULL, NULL);
  }
}

static void *churn(void *unused) {
  void **table = GC_MALLOC(100 * sizeof *table);
  for (int i = 0; i < 20000; i++) {
    void **slot = &table[i % 100];
    *slot = i % 3 == 0 ? GC_REALLOC(*slot, 3000) : (GC_FREE(*slot), make_local());
    make_garbage();
  }
  return unused;
}

static void busy(void) {
  GC_set_handle_fork(1);
  GC_INIT();
  pthread_t threads[3];
  for (int i = 0; i < 3; i++) {
    REQUIRE(pthread_create(&threads[i], NULL, churn, NULL) == 0);
  }
  int status;
  if (fork() == 0) {
    variables();
    exit(0);
  }
  while (wait(&status) < 0) {
  }
  REQUIRE(status == 0);
  for (int i = 0; i < 3; i++) {
    pthread_join(threads[i], NULL);
  }
}

SCENARIOS(SCENARIO(busy), SCENARIO(variables), SCENARIO(in_thread), SCENARIO(registered),
          SCENARIO(pinned), SCENARIO(freed), SCENARIO(undisturbed))
