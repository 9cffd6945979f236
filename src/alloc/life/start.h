/* The allocator's part in the life of the process: start, fork and exit. */
#pragma once

/* Call from a constructor: reads the options if nothing has yet, and prepares for fork and for the
   statistics at exit. Until then, everything else works. */
void alloc_start(char **environment);

/* For a library that is about to be unloaded. */
void alloc_stop(void);
