/* interfaces [time]: makes and frees blocks through each interface that the process's allocator
   has. Under callgrind each gets a dump of its own; with "time" it prints nanoseconds. The script
   compare-interfaces runs it. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <valgrind/callgrind.h>

enum { BATCH = 16, ALIGN_64 = 6, ZERO = 0x40, STEPS = 8 };

/* Every call is found by its name, and given words. */
typedef size_t Call(size_t, size_t, size_t);

static Call *make, *resize, *drop;
static size_t heap;

/* How the calls take their arguments. */
typedef enum Shape { PLAIN, COUNTED, ALIGNED, IN_HEAP, SHORT_HEAP, GROWING } Shape;

typedef struct Interface {
  const char *name, *make, *drop;
  Shape shape;
  size_t extra;       /* the argument after the size */
  const char *helper; /* resizes a block, or creates a heap */
} Interface;

#define NEW_ALIGNED "_ZnwmSt11align_val_t"

/* Rows of one name are alternatives, of which the first that the allocator has is taken. */
static const Interface interfaces[] = {
    {"malloc", "malloc", "free", PLAIN, 0, NULL},
    {"calloc", "calloc", "free", COUNTED, 0, NULL},
    {"realloc", "malloc", "free", GROWING, 0, "realloc"},
    {"aligned_alloc", "aligned_alloc", "free", ALIGNED, 0, NULL},
    {"new", "_Znwm", "_ZdlPvm", PLAIN, 0, NULL},
    {"new[]", "_Znam", "_ZdaPvm", PLAIN, 0, NULL},
    {"new-nothrow", "_ZnwmRKSt9nothrow_t", "_ZdlPv", PLAIN, 0, NULL},
    {"new-aligned", NEW_ALIGNED, "_ZdlPvmSt11align_val_t", PLAIN, 64, NULL},
    {"new-aligned-nothrow", NEW_ALIGNED "RKSt9nothrow_t", "_ZdlPvmSt11align_val_t", PLAIN, 64,
     NULL},
    {"mallocx", "mallocx", "sdallocx", PLAIN, 0, NULL},
    {"mallocx-aligned", "mallocx", "sdallocx", PLAIN, ALIGN_64, NULL},
    {"mallocx-zero", "mallocx", "sdallocx", PLAIN, ZERO, NULL},
    {"rallocx", "mallocx", "dallocx", GROWING, 0, "rallocx"},
    {"tc_malloc", "tc_malloc", "tc_free_sized", PLAIN, 0, NULL},
    {"tc_calloc", "tc_calloc", "tc_free", COUNTED, 0, NULL},
    {"tc_new", "tc_new", "tc_delete_sized", PLAIN, 0, NULL},
    {"tc_realloc", "tc_malloc", "tc_free", GROWING, 0, "tc_realloc"},
    {"mi_malloc", "mi_malloc", "mi_free", PLAIN, 0, NULL},
    {"mi_zalloc", "mi_zalloc", "mi_free", PLAIN, 0, NULL},
    {"mi_malloc_aligned", "mi_malloc_aligned", "mi_free", PLAIN, 64, NULL},
    {"mi_new", "mi_new", "mi_free", PLAIN, 0, NULL},
    {"mi_realloc", "mi_malloc", "mi_free", GROWING, 0, "mi_realloc"},
    {"mi_heap_malloc", "mi_heap_malloc", "mi_free", IN_HEAP, 0, "mi_heap_new"},
    {"heap", "croft_heap_malloc", "croft_free", IN_HEAP, 0, "croft_heap_create"},
    {"heap", "mi_heap_malloc", "mi_free", IN_HEAP, 0, "mi_heap_new"},
    {"short-heap", "croft_heap_malloc", "croft_heap_destroy", SHORT_HEAP, 0, "croft_heap_create"},
    {"short-heap", "mi_heap_malloc", "mi_heap_destroy", SHORT_HEAP, 0, "mi_heap_new"},
};

static size_t make_block(const Interface *interface, size_t size) {
  size_t block = 0;
  switch (interface->shape) {
  case PLAIN:
    return make(size, interface->extra, (size_t)&heap);
  case COUNTED:
    return make(1, size, 0);
  case ALIGNED:
    return make(64, size, 0);
  case GROWING:
    block = make(size / STEPS, 0, 0);
    for (size_t step = 2; step <= STEPS; step++) {
      block = resize(block, size / STEPS * step, 0);
    }
    return block;
  default:
    return make(heap, size, 0);
  }
}

static void run(const Interface *interface, size_t size, size_t rounds) {
  for (size_t round = 0; round < rounds; round++) {
    size_t blocks[BATCH];
    heap = interface->shape == SHORT_HEAP ? resize(0, 0, 0) : heap;
    for (size_t i = 0; i < BATCH; i++) {
      blocks[i] = make_block(interface, size);
      *(volatile char *)blocks[i] = 1;
    }
    if (interface->shape == SHORT_HEAP) {
      drop(heap, 0, 0);
      continue;
    }
    for (size_t i = 0; i < BATCH; i++) {
      drop(blocks[i], interface->shape == GROWING ? 0 : size, interface->extra);
    }
  }
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void measure(const Interface *interface, size_t size, bool is_timed) {
  size_t rounds = (is_timed ? 4000000 : 40000) / (size + 1000) + 1;
  char label[64];
  snprintf(label, sizeof label, "%s/%zu %zu", interface->name, size, rounds * BATCH);
  run(interface, size, is_timed ? rounds : 8 * rounds);
  double start = now();
  CALLGRIND_ZERO_STATS;
  run(interface, size, rounds);
  CALLGRIND_DUMP_STATS_AT(label);
  if (is_timed) {
    printf("%s %.0f\n", label, now() - start);
  }
}

int main(int count, char **words) {
  (void)words;
  const size_t sizes[] = {64, 960, 19200, 640000};
  bool is_timed = count > 1;
  const char *done = NULL;
  for (size_t i = 0; i < sizeof interfaces / sizeof *interfaces; i++) {
    const Interface *interface = &interfaces[i];
    make = (Call *)dlsym(RTLD_DEFAULT, interface->make);
    drop = (Call *)dlsym(RTLD_DEFAULT, interface->drop);
    resize = interface->helper != NULL ? (Call *)dlsym(RTLD_DEFAULT, interface->helper) : make;
    if (make == NULL || drop == NULL || resize == NULL ||
        (done != NULL && __builtin_strcmp(done, interface->name) == 0)) {
      continue;
    }
    done = interface->name;
    heap = interface->shape == IN_HEAP ? resize(0, 0, 0) : 0;
    /* callgrind counts each byte of a long copy, so the largest size is only timed. */
    for (size_t j = 0; j < sizeof sizes / sizeof *sizes - !is_timed; j++) {
      measure(interface, sizes[j], is_timed);
    }
  }
  return 0;
}
