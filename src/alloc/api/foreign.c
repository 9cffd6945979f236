/* Where Croft does not replace malloc, a block that is not its own is the program's mistake. */
#include "alloc/api/foreign.h"

#include "os/message.h"

static __attribute__((noreturn)) void refuse(const void *block, const char *call) {
  fatal("%s(%p): invalid pointer: Croft did not allocate this", call, block);
}

__attribute__((weak)) bool foreign_is_inside(const void *pointer) {
  (void)pointer;
  return false;
}

__attribute__((weak)) void foreign_free(void *block) {
  refuse(block, "free");
}

__attribute__((weak)) void *foreign_realloc(void *block, size_t request) {
  (void)request;
  refuse(block, "realloc");
}

__attribute__((weak)) size_t foreign_usable_size(const void *block) {
  refuse(block, "malloc_usable_size");
}
