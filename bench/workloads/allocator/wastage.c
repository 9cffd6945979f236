/* The two space experiments of 1995, on the process's malloc or on a classic allocator. */
#include "classic/classic.h"
#include "workloads/allocator/blocks.h"
#include "workloads/allocator/jobs.h"

#include <err.h>

/* The heap under test, and its books. */
typedef struct TestedHeap {
  ClassicHeap *classic; /* NULL for the process's own */
  size_t live, peak_live, peak_growth;
} TestedHeap;

static TestedHeap heap_open(uint32_t first_break) {
  const char *name = setting("classic");
  TestedHeap heap = {0};
  if (name[0] != '\0') {
    heap.classic = classic_open(name, first_break);
    if (heap.classic == NULL) {
      errx(EXIT_FAILURE, "cannot make a heap for the classic allocator '%s'", name);
    }
  }
  return heap;
}

static void *heap_take(TestedHeap *heap, size_t size) {
  heap->live += size;
  if (heap->live > heap->peak_live) {
    heap->peak_live = heap->live;
  }
  return heap->classic == NULL ? block_filled(size)
                               : memset(required(classic_malloc(heap->classic, size)), 1, size);
}

static void heap_give(TestedHeap *heap, void *block, size_t size) {
  heap->live -= size;
  if (heap->classic == NULL) {
    free(block);
  } else {
    classic_free(heap->classic, block);
  }
}

/* What a modern allocator touched before main counts too, or it could hide its first megabytes. */
static size_t heap_growth(TestedHeap *heap) {
  size_t growth = heap->classic == NULL ? resident().heap : classic_growth(heap->classic);
  if (growth > heap->peak_growth) {
    heap->peak_growth = growth;
  }
  return growth;
}

/* random() as BSD had it in 1995. Today's C libraries seed it differently. */
enum { CELLS = 31, CELL_GAP = 3, WARM_UP = 310 };

typedef struct OldRandom {
  uint32_t cells[CELLS];
  size_t rear;
} OldRandom;

static uint32_t old_random(OldRandom *random) {
  uint32_t *front = &random->cells[(random->rear + CELL_GAP) % CELLS];
  *front += random->cells[random->rear];
  random->rear = (random->rear + 1) % CELLS;
  return *front >> 1;
}

static OldRandom old_random_seeded(void) {
  OldRandom random = {.cells = {1}};
  for (size_t i = 1; i < CELLS; i++) {
    random.cells[i] = 1103515245 * random.cells[i - 1] + 12345;
  }
  for (size_t i = 0; i < WARM_UP; i++) {
    old_random(&random);
  }
  return random;
}

/* One for each tick, numbered from 1. */
typedef struct TickRecord {
  void *block;
  uint32_t size;
  uint32_t newest_due; /* the last tick whose block is to be freed at this one */
  uint32_t older_due;  /* the tick before this one whose block is due at the same time */
} TickRecord;

uint64_t run_wastage(void) {
  enum { SAMPLES = 200 };
  size_t count = setting_count("ticks");
  size_t words = setting_count("words");
  size_t lifetime = setting_count("lifetime");
  bool frees = setting_is("frees", "yes");
  TickRecord *ticks = scratch(count + 1, sizeof *ticks);
  TestedHeap heap = heap_open(CLASSIC_USUAL_BREAK);
  OldRandom random = old_random_seeded();
  for (uint32_t now = 1; now <= count; now++) {
    old_random(&random);
    ticks[now].size = (uint32_t)(old_random(&random) % words + 2) * 4;
    ticks[now].block = heap_take(&heap, ticks[now].size);
    size_t due = now + old_random(&random) % lifetime + 1;
    if (frees && due <= count) {
      ticks[now].older_due = ticks[due].newest_due;
      ticks[due].newest_due = now;
    }
    if ((count - now) % (count / SAMPLES + 1) == 0) {
      heap_growth(&heap);
    }
    for (uint32_t born = ticks[now].newest_due; born != 0; born = ticks[born].older_due) {
      heap_give(&heap, ticks[born].block, ticks[born].size);
    }
  }
  /* The published figure is the final break; resident memory has to be caught at its peak. */
  size_t growth = heap.classic != NULL ? heap_growth(&heap) : heap.peak_growth;
  report_count("peak_live_bytes", heap.peak_live);
  report_count("heap_growth_bytes", growth);
  report_real("wastage_ratio", 1 - (double)heap.peak_live / (double)growth);
  return heap.peak_live;
}

/* Each was linked into a program of a different size. */
static uint32_t published_first_break(void) {
  if (setting_is("classic", "csri")) {
    return 0x8354;
  }
  return setting_is("classic", "lea") ? 0x3e44 : 0x221c;
}

uint64_t run_reuse(void) {
  enum { STDIO_BUFFER = 16384 }; /* what the original's first printf took */
  size_t count = setting_count("blocks");
  size_t size = setting_count("size");
  void **blocks = scratch(count, sizeof *blocks);
  TestedHeap heap = heap_open(published_first_break());
  heap_take(&heap, STDIO_BUFFER);
  for (size_t i = 0; i < count; i++) {
    blocks[i] = heap_take(&heap, size);
  }
  report_count("after_allocating_bytes", heap_growth(&heap));
  for (size_t i = 0; i < count; i++) {
    heap_give(&heap, blocks[i], size);
  }
  report_count("after_freeing_bytes", heap_growth(&heap));
  heap_take(&heap, (count + 1) / 2 * size);
  report_count("heap_growth_bytes", heap_growth(&heap));
  report_count("peak_live_bytes", heap.peak_live);
  return heap.peak_live;
}
