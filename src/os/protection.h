/* Write tracking by page protection, for where the kernel will not record writes. The first write
   to a protected page raises SIGSEGV, and the handler lifts the protection and zeroes the page's
   byte in the map of os/watch.h. A system call that writes there fails instead.

   There is one handler for the process. The owner serialises every call. */
#pragma once

#include "os/probe.h"

#include <signal.h>

/* A whole mapping that may have protected pages, and the byte of the map for its start. */
typedef struct WatchedRegion {
  Span span;
  uint8_t *map;
} WatchedRegion;

/* Gives the region that holds `address`, or an empty one. It is called in the handler. */
typedef WatchedRegion RegionFinder(const void *address);

/* Takes SIGSEGV over, once. Other faults go on to the handler that the program has at this time. */
void protection_start(RegionFinder *find, bool executable);

/* False if the program has since replaced the handler. */
bool protection_is_intact(void);

/* Both take whole kernel pages. Set the map's bytes to clean before protecting, and to written if
   that fails, as it does when the process has too many mappings. */
bool protection_apply(Span span);
bool protection_lift(Span span);

/* Each protected stretch is a mapping, of which a process may have only so many. So the handler
   lifts protection in steps that widen as faults go on. This makes them narrow again. */
void protection_narrow_steps(void);

/* Waits for handlers that are running, after which the map shows every write so far. */
void protection_settle(void);

/* The kernel kills a thread that faults with SIGSEGV blocked. So wherever protection has been asked
   for, the first takes that signal out of a mask, and the second unblocks it for the caller. */
void protection_amend_mask(sigset_t *mask);
void protection_unblock(void);

/* In the child of a fork. */
void protection_after_fork(void);
