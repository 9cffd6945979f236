/* This process's mappings, and the data that has been written into them.

   Both calls are safe while other threads are stopped, or are changing the mappings. They share
   static buffers, so their caller serialises them. */
#pragma once

#include "os/probe.h"

/* Visits each readable mapping but plain code. False if the list could not be read to its end. */
bool mappings_list(SpanVisitor *visit, void *context);

/* From inside that visitor: visits copies of the pages in `span` that the process may have written,
   in pieces that are valid until `visit` returns. */
void mappings_read(Span span, SpanVisitor *visit, void *context);
