/* Finds the part of a thread's stacks that is in use, with the thread's registers in it. */
#pragma once

#include "os/probe.h"

/* Where a thread that is not running has left off. */
typedef struct StackMark {
  char *pointer;     /* its registers are saved above this */
  char *signal_base; /* the end of the alternate signal stack if it is on that, or NULL */
} StackMark;

/* The stack that the calling thread was born with; empty if unknown. Calls malloc on any thread
   but the first. */
Span stack_of_this_thread(void);

/* Saves the registers on the stack, and calls `action` with a mark that holds until it returns. */
void *stack_call_marked(void *(*action)(StackMark mark, void *context), void *context);

/* The mark for a signal handler that was given `machine_context` as its third argument. */
StackMark stack_mark_in_handler(void *machine_context);

/* Visits what a thread has on its stacks. `native` may be empty. `base` is the end of the current
   stack according to a program that switches stacks and reports those it has left, or NULL. */
void stack_visit(Span native, StackMark mark, char *base, SpanVisitor *visit, void *context);

/* Overwrites the unused stack just below the caller, where stale addresses would linger. */
void stack_wipe(void);
