#include "alloc/block.h"

#include "os/message.h"

uintptr_t block_secret;

void block_damaged(const void *address) {
  fatal("heap corrupted at %p: the program wrote to a freed block or past the end of one "
        "(croft run --check finds where)",
        address);
}

bool list_contains(const Block *first, size_t count, const Block *block) {
  for (; count > 0 && !is_misaligned(first); count--, first = block_next(first)) {
    if (first == block) {
      return true;
    }
  }
  return false;
}
