/* This process's link to the command: getting a ring, and waiting for room in it. */
#pragma once

#include "os/base.h"
#include "preload/record/ring.h"

/* Reads as zero in the child of a fork, however that was made. Any thread writes it, atomically. */
typedef struct RingWriter {
  Ring *ring;     /* NULL before the first call, and once recording has stopped */
  uint64_t limit; /* positions before this one need no call to ring_writer_make_room */
  uint32_t stage;
  pid_t pid;
} RingWriter;

/* Never NULL. It changes once, before the process has a ring. */
extern HIDDEN RingWriter *writer;

/* Neither of these changes errno. */

/* The ring, or NULL if the process is not being recorded. */
Ring *ring_writer_join(void);
/* Waits until `position` may be written. False if it never will be. */
bool ring_writer_make_room(Ring *ring, uint64_t position);
