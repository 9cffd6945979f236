/* Noticing and reporting a program's mistakes with pointers. */
#pragma once

#include "os/base.h"

/* Random and odd, and fixed before the first block exists. */
extern HIDDEN uintptr_t key_secret;

/* A block that the program has freed carries a key in its second word until it is handed out again.
   A key is only ever a suspicion: the side tables and the thread caches have the last word. */
ALWAYS_INLINE uintptr_t key_for(const void *block) {
  return key_secret + (uintptr_t)block;
}

ALWAYS_INLINE bool key_is_set(const void *block) {
  return ((const uintptr_t *)block)[1] == key_for(block);
}

ALWAYS_INLINE void key_set(void *block) {
  ((uintptr_t *)block)[1] = key_for(block);
}

ALWAYS_INLINE void key_clear(void *block) {
  ((uintptr_t *)block)[1] = 0;
}

/* Each stops the program with a message. `call` names the function that was given the pointer. */
__attribute__((cold, noreturn)) void misuse_freed_block(const void *block, const char *call);
__attribute__((cold, noreturn)) void misuse_inside_block(const void *block, const char *call);
__attribute__((cold, noreturn)) void misuse_no_block(const void *block, const char *call);
__attribute__((cold, noreturn)) void misuse_overwritten_link(const void *block);
