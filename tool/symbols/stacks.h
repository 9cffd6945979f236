/* Reading a process's log of stacks, and showing them. */
#pragma once

#include "preload/protocol.h"
#include "process/target.h"
#include "symbols/symbols.h"

#include <jansson.h>

/* Innermost first, and ending at `main`. Empty if unknown. */
typedef struct Stack {
  const Location **locations;
  size_t depth;
} Stack;

/* Starts with only its first three members set. The process could write to the log, so nothing in
 * it is trusted. It may still be growing. */
typedef struct StackLogReader {
  const StackLog *log;
  size_t capacity;
  pid_t pid;       /* whose log it is, as binary_of_module takes it */
  size_t position; /* of the first entry not yet seen */
  GArray *objects;
} StackLogReader;

/* A copy of the log at an address in a process. NULL if that has gone, or the log makes no sense.
 */
GBytes *stack_log_copy(const Target *target, uintptr_t address);

/* The stack after `id`, or after zero the first; zero if there is none yet. */
StackId stack_log_after(const StackLogReader *reader, StackId id);

/* The `size` bytes after a stack's frames, or NULL. */
const void *stack_log_extra(const StackLogReader *reader, StackId id, size_t size);

/* The caller frees its `locations`. */
Stack stack_log_stack(StackLogReader *reader, StackId id);

void stack_log_close(StackLogReader *reader);

/* For a stack that Croft's allocator has sampled: drops its own frames, and keeps `depth` more. */
void stack_cut_allocator(Stack *stack, size_t depth);

/* An order in which equal stacks are neighbours. */
int stack_compare(const Stack *a, const Stack *b);

/* For a table whose keys are Stack pointers. */
guint stack_hash(const void *stack);
gboolean stack_equal(const void *a, const void *b);

typedef struct FlatFrame {
  const Location *location;
  const Frame *frame;
} FlatFrame;

/* A stack's frames one by one, inlined or not, innermost first. The caller frees them. */
FlatFrame *stack_flatten(const Stack *stack, size_t *count);

/* A function's name, or else "libfoo.so+0x1234". The result lasts until the next call. */
const char *frame_label(const Location *location, const Frame *frame);

bool frame_is_standard(const Location *location, const Frame *frame);

/* One indented line a frame, but one line for a long run of the standard library's. */
void stack_print(FILE *out, const Stack *stack);

/* A few lines for a first look: the program's own frames, after the call that it made. */
void stack_print_summary(FILE *out, const Stack *stack);

/* The innermost frame of the program's own, as frame_label gives it. */
const char *stack_site_label(const Stack *stack);

json_t *stack_to_json(const Stack *stack);
