/* Where marking starts: static data, the client's ranges and hooks, and each thread's stacks and
   thread-local storage. Everything here needs the heap lock. */
#pragma once

#include "gc/mark/scan.h"
#include "os/stack.h"

/* These two abort if there is no memory, since to carry on could free a live object. The first
   keeps only the whole words of `span`. */
void roots_add(Span span);
void roots_exclude(Span span);

void roots_remove(Span outer);
void roots_clear(void);
void roots_clear_exclusions(void);

/* Once: sets memory aside for the list of libraries, which an exhausted process could not. */
void roots_start(void);

/* With the loader's lock: lists the libraries. False if there is no memory for that. */
bool roots_list_libraries(void);

/* The client's callbacks may push roots between these two, from before the world stops.
   `on_stack_words` hears of all the words that are scanned as a stack is. */
void roots_accept_pushes(void (*on_stack_words)(const uintptr_t *words, size_t count));
void roots_refuse_pushes(void);

/* The client pushes a range, which is read once its callback has returned, as in libgc. */
void roots_push(Span span);

/* The client pushes words that are read now, and may vanish afterwards. */
void roots_push_now(Span span, Reach reach);

/* While tracing: scans the ranges and words that have been pushed and not yet scanned. */
void roots_scan_pushed(void);

/* While tracing, with the loader's lock: scans the libraries' data. False as above. */
bool roots_scan_libraries(void);

/* While tracing: scans every other root. `own` marks the caller's stack, and `native` is that stack
   if the caller is not registered. Returns how many bytes of roots this pause has had. */
size_t roots_scan(StackMark own, Span native);

/* While tracing: keeps the object that holds this address, if any does. */
void roots_keep(const void *address);
