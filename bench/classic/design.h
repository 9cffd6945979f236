/* What each classic allocator provides, and the simulated machine that it runs on. */
#pragma once

#include "classic/classic.h"

#include <stdbool.h>

/* An address on that machine. 0 is its NULL. */
typedef uint32_t Address;

enum { WORD = 4, PAGE = 4096 };

typedef struct Design {
  const char *name;
  size_t state_size; /* of a structure that begins with a ClassicHeap, and starts as zeros */
  Address (*allocate)(ClassicHeap *heap, uint32_t size); /* the size is under 2 GiB */
  void (*release)(ClassicHeap *heap, Address block);
  uint32_t (*capacity)(ClassicHeap *heap, Address block);
  bool (*resize_in_place)(ClassicHeap *heap, Address block, uint32_t size);
} Design;

struct ClassicHeap {
  const Design *design;
  char *memory; /* where address 0 is */
  Address first_break, current_break, highest_break;
};

extern const Design bsd_design, gnu_design, csri_design, lea_design;

/* sbrk: returns the old break, or 0 if the heap would grow too large. */
Address break_raise(ClassicHeap *heap, uint32_t bytes);

static inline uint32_t *word_at(const ClassicHeap *heap, Address address) {
  return (uint32_t *)(heap->memory + address);
}

static inline uint32_t round_up(uint32_t value, uint32_t unit) {
  return (value + unit - 1) / unit * unit;
}
