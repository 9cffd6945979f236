/* Where a stopped process may keep pointers to its blocks, apart from the blocks themselves. */
#pragma once

#include "process/tracee.h"

/* Adds to `ranges` the part of a thread's stack that lies below `stack`, if its bounds are known.
 */
void roots_add_dead_stack(const Tracee *tracee, uintptr_t thread_pointer, uintptr_t stack,
                          GArray *ranges);

/* The same for the stacks of ended threads, which glibc keeps for new ones. */
void roots_add_unused_stacks(const Tracee *tracee, GArray *ranges);

/* Shows the registers, the words that the kernel keeps for the process, and all memory that it can
 * have written: data segments, stacks, thread-local storage, and mappings of its own such as a
 * collector's heap. It leaves out the dead parts of running threads' stacks, and `excluded`, an
 * array of AddressRange that it changes. */
void roots_visit(const Tracee *tracee, GArray *excluded, WordVisitor *visit, void *context);
