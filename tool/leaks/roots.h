/* Where a stopped process may keep pointers to its blocks, apart from the blocks themselves. */
#pragma once

#include "process/tracee.h"

/* Shows the registers, and all memory that the process can have written: data segments, stacks,
 * thread-local storage, and mappings of its own such as a collector's heap. It leaves out the dead
 * parts of stacks, and `heap`, whose ranges are in order. */
void roots_visit(const Tracee *tracee, const AddressRange *heap, size_t heap_count,
                 WordVisitor *visit, void *context);
