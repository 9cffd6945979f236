#include "recorder/misuse_words.h"

#include "os/message.h"

const char *misuse_name(CaughtKind kind) {
  static const char *const names[CAUGHT_KINDS] = {
      "use after free", "buffer overrun", "buffer underrun", "double free", "invalid pointer"};
  return names[kind];
}

const char *misuse_role_name(const RecordMisuse *misuse, MisuseRole role) {
  if (role != ROLE_TOUCHED) {
    return role == ROLE_FREED ? "freed" : "allocated";
  }
  return misuse->is_found_later               ? "found damaged"
         : misuse->kind == CAUGHT_DOUBLE_FREE ? "freed again"
                                              : "touched";
}

void misuse_describe(const RecordMisuse *misuse, char *text, size_t capacity) {
  uint64_t offset = misuse->address - misuse->block;
  bool is_before = misuse->address < misuse->block, is_inside = offset < misuse->size;
  size_t distance = is_before ? -offset : is_inside ? offset : offset - misuse->size;
  text_format(text, capacity, "%s: 0x%zx is %zu byte%s %s a block of %zu bytes at 0x%zx",
              misuse_name((CaughtKind)misuse->kind), (size_t)misuse->address, distance,
              distance == 1 ? "" : "s",
              is_before   ? "before"
              : is_inside ? "into"
                          : "past the end of",
              (size_t)misuse->size, (size_t)misuse->block);
}
