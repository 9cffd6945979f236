/* The map in which write tracking keeps its answer: a byte for each TRACKING_UNIT of memory. */
#pragma once

enum { TRACKING_UNIT = 4096 };

enum { WATCH_WRITTEN, WATCH_CLEAN };
