/* Finds pointers at any offset, since a packed structure or generated code may have them there. */
#pragma once

#include "os/probe.h"

/* A new kind of object that is searched in that way. */
unsigned pointers_new_kind(void);

/* In each pause, before any search. */
void pointers_refresh(void);

/* Searches a root. A pointer may begin in one call's span and end in the next one's. */
SpanVisitor pointers_push;

void pointers_push_one(uintptr_t pointer);
