/* Reading a process's depot of stacks, and showing them. */
#pragma once

#include "inspect/protocol.h"
#include "inspect/symbols.h"

#include <jansson.h>
#include <stdio.h>

/* Innermost first, and ending at `main`. Empty if unknown. */
typedef struct Stack {
  const Location **locations;
  size_t depth;
} Stack;

/* Starts with only its first two members set. The process could write to the depot, so nothing in
 * it is trusted. It may still be growing. */
typedef struct DepotReader {
  const Depot *depot;
  size_t capacity;
  size_t position; /* of the first entry not yet seen */
  struct LoadedObject *objects;
  size_t object_count;
} DepotReader;

/* The next stack in the log, or zero if there is none yet. */
StackId depot_next(DepotReader *reader);

/* The `size` bytes after a stack's frames, or NULL. */
const void *depot_extra(const DepotReader *reader, StackId id, size_t size);

/* The caller frees its `locations`. */
Stack depot_stack(DepotReader *reader, StackId id);

void depot_close(DepotReader *reader);

/* An order in which equal stacks are neighbours. */
int stack_compare(const Stack *a, const Stack *b);

/* A function's name, or else "libfoo.so+0x1234". The result lasts until the next call. */
const char *frame_label(const Location *location, const Frame *frame);

/* One indented line a frame, and at most `limit` of them. */
void stack_print(FILE *out, const Stack *stack, size_t limit);

json_t *stack_to_json(const Stack *stack);
