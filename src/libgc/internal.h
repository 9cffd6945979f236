/* What the extras need of the collector beyond libgc's public interface. */
#pragma once

#include "os/base.h"

#include <gc/gc_mark.h>

/* Sets one of the first GC_RESERVED_MARK_PROCS mark procedures. */
void libgc_set_reserved_proc(unsigned index, GC_mark_proc procedure);

/* Where the log goes. */
int libgc_log_fd(void);

/* Whether a pointer this far into an object keeps it, from the heap or from static data. */
bool libgc_displacement_is_valid(size_t offset);
