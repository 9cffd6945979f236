#include "os/seccomp.h"

#include <elf.h>

/* The instructions of classic BPF that take a constant. */
enum {
  LOAD = 0x20,
  MASK = 0x54,
  JUMP = 0x05,
  IF_EQUAL = 0x15,
  IF_ABOVE = 0x25,
  IF_AT_LEAST = 0x35,
  IF_ANY_SET = 0x45,
  RETURN = 0x06,
};

/* The upper half of a result. */
enum { ACTION_ERROR = 0x0005, ACTION_LOG = 0x7ffc, ACTION_ALLOW = 0x7fff };

/* The flags say that it has 64 bits and is little-endian. */
#if defined(__x86_64__)
#define ARCHITECTURE (EM_X86_64 | 0xc0000000)
#elif defined(__aarch64__)
#define ARCHITECTURE (EM_AARCH64 | 0xc0000000)
#endif

static bool holds(SeccompStep step, uint32_t value) {
  return step.code == IF_EQUAL      ? value == step.operand
         : step.code == IF_ABOVE    ? value > step.operand
         : step.code == IF_AT_LEAST ? value >= step.operand
                                    : (value & step.operand) != 0;
}

bool seccomp_spares(const SeccompProgram *program, long call, uint32_t first_argument) {
  const uint32_t seccomp_data[16] = {(uint32_t)call, ARCHITECTURE, [4] = first_argument};
  uint32_t value = 0;
  for (size_t i = 0; i < program->length; i++) {
    SeccompStep step = program->steps[i];
    switch (step.code) {
    case LOAD:
      value = seccomp_data[step.operand / sizeof value];
      break;
    case MASK:
      value &= step.operand;
      break;
    case JUMP:
      i += step.operand;
      break;
    case IF_EQUAL:
    case IF_ABOVE:
    case IF_AT_LEAST:
    case IF_ANY_SET:
      i += holds(step, value) ? step.if_true : step.if_false;
      break;
    case RETURN:
      value = step.operand >> 16;
      return value == ACTION_ALLOW || value == ACTION_LOG || value == ACTION_ERROR;
    default:
      return false;
    }
  }
  return false;
}
