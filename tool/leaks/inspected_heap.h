/* Searching the heap of preload/heap.h, in a process that has libcroft-leaks.so. */
#pragma once

#include "leaks/search.h"

/* As search_heap. The error is ESRCH if the process that made the request is no more. A mistake in
 * the program's own suppressions goes to `spots`. */
int inspected_heap_search(const LeakRequest *request, const Suppressions *suppressions,
                          LeakReport *report, BlindSpots *spots);
