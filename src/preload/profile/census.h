/* Listing the objects that a collection has marked, so that the command can find what holds them.
 */
#pragma once

#include "stack/samples.h"

/* With the world stopped and the marks final. Returns when the command has read the heap. The
 * calling thread's stack is a root from `stack` up. */
void census_take(SampleTable *samples, uintptr_t stack);

/* As GC_add_roots and GC_remove_roots. */
void census_add_root(uintptr_t start, uintptr_t end);
void census_remove_roots(uintptr_t start, uintptr_t end);
