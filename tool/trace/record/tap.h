/* Draining one process's ring into a trace: its addresses become block numbers. */
#pragma once

#include "inspect/record/ring.h"
#include "trace/encoder.h"
#include "trace/record/shadow.h"

/* All but the first three members start as zero. */
typedef struct Tap {
  Ring *ring;
  int segment;
  uint64_t process; /* its number in the trace */
  uint64_t position;
  uint64_t calls;
  bool is_announced;
  Shadow blocks;
  Map resizing; /* by thread: one more than the block that it is resizing */
} Tap;

/* Encodes the entries that are ready, a ringful at most. An entry still being written holds back
 * those after it; with `is_last` it is passed over. False if any are left. */
bool tap_drain(Tap *tap, Encoder *encoder, bool is_last);

/* Ends the process in the trace, and lets go of the ring. */
void tap_close(Tap *tap, Encoder *encoder);
