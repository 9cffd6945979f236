/* Where marking starts: static data, the client's ranges and hook, and each thread's stacks and
   thread-local storage. Everything here needs the lock. */
#pragma once

#include "gc/mark/marker.h"
#include "os/stack.h"

/* These two abort if there is no memory, since to carry on could free a live object. */
void roots_add(Span span);
void roots_exclude(Span span);

void roots_remove(Span outer);
void roots_clear(void);
void roots_clear_exclusions(void);

/* Before the world stops, inside gate_pass. False if there is no memory for the list. */
bool roots_prepare(void);

/* In a pause: calls the client's hook and scans every root. `own` marks the caller's stack, and
   `native` is that stack if the caller is not registered. Returns how many bytes there were. */
size_t roots_scan(StackMark own, Span native);

/* In a pause: scans a range at once, so that it may vanish afterwards. */
void roots_scan_span(Span span, Reach reach);

/* In a pause: keeps the object that holds this address, if any does. */
void roots_keep(const void *address);
