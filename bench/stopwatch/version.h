/* Asking a preloaded allocator or collector for its version. */
#pragma once

/* Prints nothing if no library that it knows is loaded. */
void print_preloaded_version(void);
