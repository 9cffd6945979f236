/* The one rule for the heap's size: how much the program may allocate between full collections.

   More room means fewer collections. It is given until one more percent of the process's memory
   would save less than half a percent of its time. That makes it the square root of

       2  x  the process's size  x  what the program allocates in the time that a collection takes

   (after Kirisame, Shenoy and Panchekha, 2022, with memory priced as a share of the process). A
   program that does little but allocate gets no more than libgc would give it. These are pure
   functions; sizes are in bytes. */
#pragma once

#include "gc/base/settings.h"

typedef struct SizingInput {
  size_t work;     /* twice the scanned bytes, a quarter of the pointer-free ones, and the roots */
  size_t process;  /* resident, without the heap's free space */
  size_t appetite; /* from sizing_appetite */
  size_t divisor;  /* the client's: twice as much halves the room */
} SizingInput;

size_t sizing_room(SizingInput input);

/* What a program allocates in the `collecting` nanoseconds that a collection takes, if it allocated
   so much in `running` nanoseconds. It rises at once and falls by halves from what it was `before`,
   since too little room costs more than too much. Without a clock it is boundless. */
size_t sizing_appetite(size_t before, size_t allocated, uint64_t running, uint64_t collecting);
