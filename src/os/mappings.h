/* This process's mappings, and the data that has been written into them.

   These calls are safe while other threads are stopped. They share static buffers, so their caller
   serialises them. */
#pragma once

#include "os/probe.h"

typedef struct ProcessMapping {
  Span span;
  bool readable, writable, shared;
  bool nameless;    /* no file that could be opened again holds its contents */
  bool device;      /* reading it may have effects */
  bool has_written; /* it has pages that belong to no file */
  bool has_swapped;
  bool is_aio_ring; /* of io_setup */
} ProcessMapping;

typedef struct Mappings {
  const ProcessMapping *all; /* in address order */
  size_t count;              /* zero if the list could not be read to its end */
} Mappings;

/* The list is valid, and two descriptors are open, until mappings_close. */
Mappings mappings_open(void);
void mappings_close(void);

/* Visits copies of the pages in `span` that the process may have written, protected ones too, in
   pieces that are valid until `visit` returns. False if there are some that it cannot read. */
bool mappings_read(Span span, SpanVisitor *visit, void *context);
