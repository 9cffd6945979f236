/* The allocator's part in the life of the process: start, fork and exit. */
#pragma once

/* Call from a constructor: reads the options if nothing has yet, and prepares for fork and for the
   statistics at exit. Until then, everything else works. */
void alloc_start(char **environment);

/* Call first of all in a library that may be unloaded. */
void alloc_expect_unload(void);

/* Nothing calls into the library by itself after this. All calls still work. */
void alloc_stop(void);

/* Follows that when no call can come any more. It gives back everything but the pages of live
   blocks, which the host may still read. */
void alloc_unload(void);
