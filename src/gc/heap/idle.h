/* The heap's free pages. Those that it is about to fill stay, and the page layer's rules apply to
   the rest. Everything here needs the heap lock. */
#pragma once

#include "gc/heap/heap.h"

/* Keeps every free page until the next call of idle_expect: a sweep has yet to show what is needed.
 */
void idle_hold(void);

/* The heap will grow to `ceiling` bytes before its next collection. */
void idle_expect(size_t ceiling);

/* Lets time pass, answers `croft trim`, and gives back what is due. Returns whether later calls may
   find more to give. It calls nothing of the client's. */
bool idle_settle(void);

/* Gives back all but `keep` bytes, unless the client has forbidden that. */
void idle_trim(size_t keep);
