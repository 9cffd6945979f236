/* What a seccomp filter would do with a system call, found by running its program here. */
#pragma once

#include "os/base.h"

/* The kernel's struct sock_filter and struct sock_fprog, whose headers musl lacks. */
typedef struct SeccompStep {
  uint16_t code;
  uint8_t if_true, if_false;
  uint32_t operand;
} SeccompStep;

typedef struct SeccompProgram {
  unsigned short length;
  const SeccompStep *steps;
} SeccompProgram;

/* Whether the call would be made or fail with an error, its other arguments being zero. False too
   if the program does more than mask and compare. The kernel must have accepted the program. */
bool seccomp_spares(const SeccompProgram *program, long call, uint32_t first_argument);
