/* The tracing that a pause does, with the world stopped and the client's root hooks called. */
#pragma once

#include "gc/cycle/cycle.h"
#include "gc/cycle/rescan.h"

/* Marks what the roots lead to, for as long as the plan allows a pause that began at `stopped`. */
PauseOutcome trace_from_roots(const PauseRequest *request, Rescan rescan, uint64_t stopped);

/* Once that has finished: clears weak links and queues finalizers, marking what those need. */
void trace_weak_references(Rescan rescan);
