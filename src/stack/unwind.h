/* Walking the calling thread's stack by its unwind tables, so that no frame pointers are needed.
 * Nothing here locks or allocates, and a wrong table ends the walk without a fault. */
#pragma once

#include "os/frame.h"

/* What to do with frames of the loaded object that the unwinder is linked into. Code that may be
 * linked into the program itself must keep them. */
typedef enum OwnFrames { OWN_FRAMES_KEPT, OWN_FRAMES_SKIPPED } OwnFrames;

/* Stores up to `capacity` return addresses, innermost first, and returns how many. */
size_t unwind(uintptr_t *frames, size_t capacity, OwnFrames own);

/* The same from the return address `caller` outward, which is all that it stores if the walk does
 * not come to that. `capacity` is not zero. */
size_t unwind_from(uintptr_t caller, uintptr_t *frames, size_t capacity);

/* To be called when code has been unloaded. */
void unwind_forget(void);

/* To be called when this code is about to be. */
void unwind_close(void);

typedef struct Registers {
  RegisterFile values;
  uint64_t known; /* a bit for each of the values */
} Registers;

/* Recovers the stack pointer and the preserved registers of the function that called `function`.
 * If that is not on the stack, the result is the outermost frame's, and false. */
bool unwind_to_caller_of(uintptr_t function, Registers *registers);
