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

/* What is known of the stacks that a thread may be on. Any of it may be empty. */
typedef struct StackBounds {
  Span native;    /* the one that it was born with */
  Span alternate; /* one that the program has named, and switches to without saying */
  Span enclosing; /* an allocation in which the mark lies */
  char *base;     /* where the stack ends, says a program that reports the stacks it has left */
  char *frame;    /* a frame that was on the stack lately, and may still be */
} StackBounds;

/* Visits the stack that `mark` is on, unless that is the native one. Returns where the native one
   must be visited from for the sake of this mark: its end for nowhere, or NULL for anywhere. */
char *stack_visit_foreign(const StackBounds *bounds, StackMark mark, SpanVisitor *visit);

/* Visits the native stack from the lowest of those answers. */
void stack_visit_native(Span native, char *from, SpanVisitor *visit);

/* Overwrites the unused stack just below the caller, where stale addresses would linger. */
void stack_wipe(void);
