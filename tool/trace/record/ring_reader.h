/* Draining one process's ring into a trace: its addresses become block numbers. */
#pragma once

#include "preload/record/ring.h"
#include "trace/encoder.h"
#include "trace/record/shadow.h"

/* All but the first three members start as zero. */
typedef struct RingReader {
  Ring *ring;
  int segment;
  uint64_t process; /* its number in the trace */
  uint64_t position;
  uint64_t calls;
  bool is_announced;
  Shadow blocks;
  Map *resizing; /* by thread: one more than the block that it is resizing */
} RingReader;

/* Encodes the entries that are ready, a ringful at most. An entry still being written holds back
 * those after it; with `is_last` it is passed over. False if any are left. */
bool ring_reader_drain(RingReader *reader, Encoder *encoder, bool is_last);

/* Ends the process in the trace, and lets go of the ring. */
void ring_reader_close(RingReader *reader, Encoder *encoder);
