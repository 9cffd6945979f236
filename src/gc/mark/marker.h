/* Tracing on one thread: takes work from its stack, and scans each object as its kind describes. */
#pragma once

#include "gc/mark/scan.h"

/* Scans about `granules` granules, or until it has no work that it may do. */
void marker_work(Marker *marker, size_t granules);
