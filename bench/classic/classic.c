#include "classic/design.h"

#include <string.h>
#include <sys/mman.h>

/* Half of the simulated address space, so that adding a size to an address never wraps. */
static const uint32_t HEAP_LIMIT = UINT32_C(1) << 31;

static const Design *const designs[] = {&bsd_design, &gnu_design, &csri_design, &lea_design, NULL};

static size_t state_span(const Design *design) {
  return round_up((uint32_t)design->state_size, PAGE);
}

ClassicHeap *classic_open(const char *name, uint32_t first_break) {
  size_t index = 0;
  while (designs[index] != NULL && strcmp(designs[index]->name, name) != 0) {
    index++;
  }
  const Design *design = designs[index];
  if (design == NULL || first_break == 0 || first_break % WORD != 0 || first_break >= HEAP_LIMIT) {
    return NULL;
  }
  char *mapping = mmap(NULL, state_span(design) + HEAP_LIMIT, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) {
    return NULL;
  }
  ClassicHeap *heap = (ClassicHeap *)mapping;
  *heap = (ClassicHeap){.design = design,
                        .memory = mapping + state_span(design),
                        .first_break = first_break,
                        .current_break = first_break,
                        .highest_break = first_break};
  return heap;
}

void classic_close(ClassicHeap *heap) {
  if (heap != NULL) {
    munmap(heap, state_span(heap->design) + HEAP_LIMIT);
  }
}

Address break_raise(ClassicHeap *heap, uint32_t bytes) {
  Address old_break = heap->current_break;
  if (bytes > HEAP_LIMIT - old_break) {
    return 0;
  }
  heap->current_break += bytes;
  if (heap->current_break > heap->highest_break) {
    heap->highest_break = heap->current_break;
  }
  return old_break;
}

static Address address_of(const ClassicHeap *heap, const void *block) {
  return (Address)((const char *)block - heap->memory);
}

void *classic_malloc(ClassicHeap *heap, size_t size) {
  Address block = size < HEAP_LIMIT ? heap->design->allocate(heap, (uint32_t)size) : 0;
  return block == 0 ? NULL : heap->memory + block;
}

void classic_free(ClassicHeap *heap, void *block) {
  if (block != NULL) {
    heap->design->release(heap, address_of(heap, block));
  }
}

void *classic_realloc(ClassicHeap *heap, void *block, size_t size) {
  if (block == NULL || size >= HEAP_LIMIT) {
    return classic_malloc(heap, size);
  }
  Address address = address_of(heap, block);
  if (heap->design->resize_in_place(heap, address, (uint32_t)size)) {
    return block;
  }
  void *moved = classic_malloc(heap, size);
  if (moved != NULL) {
    size_t capacity = heap->design->capacity(heap, address);
    memcpy(moved, block, size < capacity ? size : capacity);
    classic_free(heap, block);
  }
  return moved;
}

size_t classic_growth(const ClassicHeap *heap) {
  return heap->current_break - heap->first_break;
}

size_t classic_peak_growth(const ClassicHeap *heap) {
  return heap->highest_break - heap->first_break;
}
