/* A collection may stop a thread at any instruction of an allocation. */
#include "harness.h"

#include <semaphore.h>
#include <signal.h>
#include <ucontext.h>

enum { SIZE = 40, WAYS = 6, RING = 600 };

static GC_descr layout;
static int kind, done;

static void prepare(void) {
  GC_init();
  GC_word bitmap = 1;
  layout = GC_make_descriptor(&bitmap, 1);
  kind = (int)GC_new_kind(GC_new_free_list(), GC_DS_LENGTH, 1, 1);
}

static size_t *allocate(size_t way) {
  switch (way) {
  case 0:
    return GC_malloc(SIZE);
  case 1:
    return memset(GC_malloc_atomic(SIZE), 0, SIZE);
  case 2:
    return GC_malloc_explicitly_typed(SIZE, layout);
  case 3:
    return GC_generic_malloc(SIZE, kind);
  case 4:
    return GC_malloc_ignore_off_page(SIZE);
  default:
    GC_free(GC_malloc(SIZE));
    return GC_malloc(SIZE);
  }
}

/* The latest objects. Each holds its serial number and points to a child that does too, so a cell
   that is handed out twice or goes unscanned shows. */
typedef struct Ring {
  size_t *objects[RING];
  size_t count;
} Ring;

static void admit(Ring *ring, size_t *object, size_t way) {
  size_t **slot = &ring->objects[ring->count % RING];
  if (*slot != NULL) {
    assert_int_equal((*slot)[1], ring->count - RING);
    assert_true((*slot)[0] == 0 || *(size_t *)(*slot)[0] == ring->count - RING);
  }
  assert_true(object[0] == 0 && object[1] == 0 && object[4] == 0);
  *slot = object;
  object[1] = object[4] = ring->count;
  if (way != 1) {
    size_t *child = GC_malloc_atomic(8);
    *child = ring->count;
    object[0] = (size_t)child;
  }
  ring->count++;
}

static void *allocate_until_done(void *unused) {
  Ring ring = {0};
  while (!is_raised(&done)) {
    size_t way = ring.count / 64 % WAYS;
    admit(&ring, allocate(way), way);
  }
  return unused;
}

GC_TEST(threads_stopped_at_random_instructions_lose_nothing, USUAL) {
  prepare();
  pthread_t threads[] = {start_thread(allocate_until_done, NULL),
                         start_thread(allocate_until_done, NULL)};
  for (int i = 0; i < 100; i++) {
    usleep(100);
    GC_gcollect();
  }
  raise_flag(&done);
  join_thread(threads[0]);
  join_thread(threads[1]);
}

#ifdef __x86_64__
enum { TRAP_FLAG = 0x100 };

static sem_t wanted, collected;
static volatile int steps_left;
static volatile bool returned, stopped;

static void *collect_when_wanted(void *unused) {
  while (!is_raised(&done)) {
    if (sem_wait(&wanted) == 0) {
      GC_gcollect();
      sem_post(&collected);
    }
  }
  return unused;
}

/* Runs after each instruction, with the suspend signal blocked. Once that signal is pending, the
   return from here delivers it at exactly this instruction. */
static void on_step(int signal, siginfo_t *info, void *context) {
  (void)signal, (void)info;
  if (!returned && steps_left-- > 0) {
    return;
  }
  ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
  if (!returned) {
    stopped = true;
    sem_post(&wanted);
    sigset_t pending;
    int patience = 100; /* it runs out where this thread holds the collector's lock */
    do {
      usleep(20);
      sigpending(&pending);
    } while (!sigismember(&pending, SIGPWR) && --patience > 0);
  }
}

static NOINLINE size_t *allocate_in_steps(size_t way, int steps) {
  steps_left = steps;
  returned = stopped = false;
  __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
  size_t *object = allocate(way);
  returned = true;
  while (stopped && sem_wait(&collected) != 0) {
  }
  return object;
}

GC_TEST(a_thread_stopped_at_each_instruction_in_turn_loses_nothing, FULL | GENERATIONAL) {
  prepare();
  struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO};
  sigfillset(&action.sa_mask);
  sigaction(SIGTRAP, &action, NULL);
  sem_init(&wanted, 0, 0);
  sem_init(&collected, 0, 0);
  pthread_t collector = start_thread(collect_when_wanted, NULL);
  static Ring ring;
  for (size_t way = 0; way < WAYS; way++) {
    int steps = 0;
    do {
      for (size_t i = 0; i < RING + 1; i++) {
        admit(&ring, allocate(way), way);
      }
      scrub_stack();
      admit(&ring, allocate_in_steps(way, steps++), way);
    } while (stopped && steps < 250);
    assert_true(steps > 10);
  }
  raise_flag(&done);
  sem_post(&wanted);
  join_thread(collector);
}
#endif
