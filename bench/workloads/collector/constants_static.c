#include "workloads/collector/constants.h"

/* The loader has to relocate these pointers, so the table is in a writable segment, which a
 * collector scans. With -z relro it becomes read-only afterwards, and can be skipped. */
static const Constant type;
#ifdef __clang_analyzer__ /* clang-tidy takes minutes over so many initialisers. */
static const Constant table[CONSTANTS];
#else
static const Constant table[CONSTANTS] = {
    [0 ... CONSTANTS - 1] = {"procedure", &type, CONSTANT_ARITY, 0}};
#endif

void constants_load(void) {}

const Constant *constant_at(size_t index) {
  return &table[index];
}
