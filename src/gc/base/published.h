/* The figures that `croft top` reads from another process. Written under the heap lock. */
#pragma once

#include "os/published.h"

extern HIDDEN PublishedCollector gc_published;
