/* Giving free pages back to the system, by the rules in rules.h. Whole huge pages go first, since
   they are quick to go and to return, and then the longest runs. Call these with no lock held that
   the owner's `recall` needs. */
#pragma once

#include "pages/pages.h"

/* Call when pages_are_due: gives back what exceeds the allowance or has expired. It goes on past
   the deadline only for the `own` bytes that the caller has just freed or taken, and stays due if
   more is left. */
void pages_settle(Pages *pages, size_t own, Deadline deadline);

/* Lets time pass, and reads the limit again. The owner's parked bytes should be exact. */
void pages_advance(Pages *pages, Tick ticks);

/* Gives back all but `keep` bytes of free pages, and returns how many went. */
size_t pages_trim(Pages *pages, size_t keep);

/* Call when `fresh` bytes have been charged and are yet to be touched: free pages go in exchange.
   `block` is the size of the blocks that they are for, or zero for a mapping of its own. */
void pages_make_way(Pages *pages, size_t fresh, size_t block, bool may_be_sparse);

/* A block's own mapping, which was charged, has gone. */
void pages_note_unmapped(Pages *pages, size_t bytes);

/* Whether a very large block is likely to be a temporary that the allowance can keep for next time:
   as much memory has been freed lately. */
bool pages_expect_reuse(Pages *pages, size_t size);

/* Whether `size` more bytes would set a new peak. */
bool pages_would_peak(const Pages *pages, size_t size);

/* Makes a part of a block in use read as zero, by purging its whole system pages if that works. */
void pages_wipe(Pages *pages, char *start, size_t size);
