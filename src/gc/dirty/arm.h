/* Arming pages, so that the next write to each is noticed. */
#pragma once

#include "gc/dirty/written.h"

/* At the end of a pause that has finished marking: arms the blocks that are not about to be freed
   or filled, until the deadline if that is not zero. */
void arm_survivors(uint64_t deadline);

/* At the end of a pause that has not: prepares for marking beside the program. Returns whether that
   must arm pages itself, since the system calls would take too long in a pause. */
bool arm_for_concurrent(void);

/* The rest are for that marker, and need no lock. */

void arm_begin_pass(void);

/* Ask before each batch of arm_again. */
bool arm_can_go_on(void);

/* Learns which of these pages of a range have been written, and makes them fit for arming. Returns
   `end`, or the end of the range if that comes first. */
size_t arm_look(size_t range, size_t first, size_t end);

/* As tracking_rearm. If it returns false, the pages need not be scanned until the next pause. */
bool arm_again(Span span, uint8_t *before);

/* After each batch of those, and before its pages are scanned. */
void arm_end_batch(bool ends_pass);
