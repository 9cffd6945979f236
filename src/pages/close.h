/* The end of a page layer, for a library that is unloaded. */
#pragma once

#include "pages/pages.h"

/* Unmaps the free pages and all of the layer's books. Pages in use stay as they are, for good. No
   other call may be under way, or follow. */
void pages_close(Pages *pages);
