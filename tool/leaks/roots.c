#include "leaks/roots.h"

#include "preload/protocol.h"

typedef struct Roots {
  const Tracee *tracee;
  const AddressRange *heap;
  size_t heap_count; /* those below the mapping at hand are dropped from the front */
} Roots;

static void visit_around_heap(const Roots *roots, AddressRange range, WordVisitor *visit,
                              void *context) {
  for (size_t i = 0; i < roots->heap_count && roots->heap[i].start < range.end; i++) {
    if (roots->heap[i].end > range.start) {
      tracee_visit(roots->tracee, range.start, roots->heap[i].start, visit, context);
      range.start = roots->heap[i].end;
    }
  }
  tracee_visit(roots->tracee, range.start, range.end, visit, context);
}

static void find_seal(void *context, uintptr_t address, const uintptr_t *words, size_t count) {
  uintptr_t *seal_at = context;
  for (size_t i = 0; i < count && *seal_at == 0; i++, address += sizeof *words) {
    if (words[i] == (address ^ DEAD_STACK_SEAL)) {
      *seal_at = address;
    }
  }
}

/* Where the part of a stack that is in use begins. */
static uintptr_t stack_start(const Roots *roots, const VmArea *mapping) {
  uintptr_t lowest = mapping->end;
  for (size_t i = 0; i < roots->tracee->thread_count; i++) {
    uintptr_t stack = roots->tracee->threads[i].stack;
    lowest = stack >= mapping->start ? min_size(lowest, stack) : lowest;
  }
  if (lowest < mapping->end) {
    return lowest;
  }
  uintptr_t seal_at = 0;
  visit_around_heap(roots, (AddressRange){mapping->start, mapping->end}, find_seal, &seal_at);
  DeadStack dead_stack;
  bool ended = seal_at != 0 &&
               remote_read(roots->tracee->id, seal_at, &dead_stack, sizeof dead_stack) &&
               dead_stack.dead_below > mapping->start && dead_stack.dead_below < seal_at;
  return ended ? dead_stack.dead_below : mapping->start;
}

void roots_visit(const Tracee *tracee, const AddressRange *heap, size_t heap_count,
                 WordVisitor *visit, void *context) {
  Roots roots = {tracee, heap, heap_count};
  for (size_t i = 0; i < tracee->thread_count; i++) {
    visit(context, 0, tracee->threads[i].words, THREAD_WORDS);
  }
  for (size_t i = 0; i < tracee->maps.count; i++) {
    const VmArea *mapping = &tracee->maps.mappings[i];
    for (; roots.heap_count != 0 && roots.heap->end <= mapping->start; roots.heap_count--) {
      roots.heap++;
    }
    /* A collector may have write-protected its heap. */
    if (mapping->readable && (mapping->writable || mapping->anonymous)) {
      uintptr_t start = mapping->is_stack ? stack_start(&roots, mapping) : mapping->start;
      visit_around_heap(&roots, (AddressRange){start, mapping->end}, visit, context);
    }
  }
}
