#include "alloc/base/misuse.h"

#include "os/message.h"

#include <string.h>

uintptr_t key_secret;

static const char *mistake(const char *call) {
  return strcmp(call, "free") == 0 ? "double free" : "use after free";
}

void misuse_freed_block(const void *block, const char *call) {
  fatal("%s(%p): %s: this block is already free", call, block, mistake(call));
}

void misuse_inside_block(const void *block, const char *call) {
  fatal("%s(%p): invalid pointer: this is not the start of a block", call, block);
}

void misuse_no_block(const void *block, const char *call) {
  fatal("%s(%p): %s or invalid pointer: no block in use starts there", call, block, mistake(call));
}

void misuse_overwritten_link(const void *block) {
  fatal("heap corrupted at %p: a block was written to after it was freed", block);
}
