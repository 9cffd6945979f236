/* A program that was written for malloc may keep a pointer anywhere: in its own mappings, in the
   loader's, in a thread's descriptor, in the kernel. A collection that cannot see all of those
   frees nothing. */
#include "preload/collect/roots.h"

#include "gc/heap/heap.h"
#include "gc/heap/metadata.h"
#include "os/mappings.h"
#include "os/segments.h"
#include "preload/collect/collect.h"
#include "preload/collect/descriptors.h"
#include "preload/collect/lent.h"
#include "preload/collect/pointers.h"
#include "preload/collect/standstill.h"

/* A signal that happens to be on its way is not worth a message. */
enum { FAILURES_BEFORE_MESSAGE = 2 };

static GC_push_other_roots_proc earlier_hook; /* set once */

/* Of Span: the blocks of which the program has protected a part. The leader of a pause. */
static Array protected_blocks;

static bool keep_protected_in(Span span) {
  for (char *at = span.start; at < span.end;) {
    Cell cell = heap_object(at);
    at = cell.start != NULL ? cell.start + block_cell_size(cell.home.block) : at + PAGE;
    if (cell.start != NULL && !heap_is_marked(cell)) {
      GC_set_mark_bit(cell.start);
      Span *block = metadata_push(&protected_blocks, sizeof *block);
      if (block == NULL) {
        return false;
      }
      *block = (Span){cell.start, at};
    }
  }
  return true;
}

/* Such a block can be neither scanned in place nor reused. It is marked before anything can push
   it, and then read like a mapping. */
static bool keep_protected(const ProcessMapping *mapping) {
  bool recorded = true;
  for (size_t i = 0; i < heap.pages.space.count && !(mapping->readable && mapping->writable); i++) {
    const Range *range = &heap.pages.space.ranges[i];
    recorded &= keep_protected_in(
        (Span){(char *)max_size((uintptr_t)mapping->span.start, range->base),
               (char *)min_size((uintptr_t)mapping->span.end, range->base + range->size)});
  }
  return recorded;
}

static bool push_mapping(Span mapping) {
  bool whole = true;
  while (whole && mapping.start < mapping.end) {
    Span own = collect_own_memory_in(mapping);
    whole = mappings_read((Span){mapping.start, own.start}, pointers_push, NULL);
    mapping.start = own.end;
  }
  return whole;
}

/* Each of these returns what is in the way, or NULL. */

static const char *review(Mappings mappings) {
  if (mappings.count == 0) {
    return "/proc/thread-self/smaps cannot be read";
  }
  protected_blocks.count = 0;
  for (const ProcessMapping *each = mappings.all; each != mappings.all + mappings.count; each++) {
    if (each->is_aio_ring && !lent_knows_aio_ring(each->span.start)) {
      return "it does asynchronous I/O without the C library";
    }
    if (!keep_protected(each)) {
      return "there is no memory to list the protected blocks";
    }
  }
  return NULL;
}

static const char *push_memory(Mappings mappings) {
  bool whole = true;
  for (size_t i = 0; whole && i < mappings.count; i++) {
    whole = push_mapping(mappings.all[i].span);
  }
  for (size_t i = 0; whole && i < protected_blocks.count; i++) {
    whole = mappings_read(((Span *)protected_blocks.items)[i], pointers_push, NULL);
  }
  return whole ? NULL : "it has protected or shared memory that cannot be read";
}

/* The kernel comes before memory, since it may move a pointer there for a thread that waits. */
static const char *push_everything(void) {
  pointers_refresh();
  Mappings mappings = mappings_open();
  const char *obstacle = review(mappings);
  obstacle = obstacle != NULL ? obstacle : descriptors_push();
  obstacle = obstacle != NULL ? obstacle : push_memory(mappings);
  mappings_close();
  return obstacle;
}

/* Under the loader's lock, so that no thread stops with it. */
static void complete_stop(void *obstacle) {
  collect_examine_libraries();
  *(const char **)obstacle = load_relaxed(&collect_has_stopped) ? NULL : standstill_complete();
}

static void keep_blocks(bool of_every_kind) {
  BlockWalk walk = {0};
  for (PageRef home; heap_walk(&walk, &home);) {
    bool wanted = of_every_kind || home.block->kind == collect_kind;
    for (size_t i = 0; wanted && i < block_cells(home.block); i++) {
      Cell cell = block_cell(home, i * block_cell_size(home.block));
      if (state_is_allocated(*cell.state)) {
        GC_set_mark_bit(cell.start);
      }
    }
  }
}

static void report(const char *obstacle) {
  static unsigned failures;
  static const char *reported;
  failures = obstacle != NULL ? failures + 1 : 0;
  if (failures >= FAILURES_BEFORE_MESSAGE && obstacle != reported) {
    collect_say("nothing is collected while", obstacle);
    reported = obstacle;
  }
}

static void push_roots(void) {
  const char *obstacle = "another thread keeps the loader's lock";
  segments_try_hold(NS_PER_MS, complete_stop, &obstacle);
  if (load_relaxed(&collect_has_stopped)) {
    keep_blocks(false);
  }
  obstacle = obstacle != NULL ? obstacle : push_everything();
  if (obstacle != NULL) {
    keep_blocks(true);
  }
  report(obstacle);
  if (earlier_hook != NULL) {
    earlier_hook();
  }
}

void collect_watch_roots(void) {
  earlier_hook = GC_get_push_other_roots();
  GC_set_push_other_roots(push_roots);
}
