/* Reading .eh_frame: where a function's caller has its registers, at one instruction. */
#pragma once

#include "os/frame.h"

typedef enum RegisterRuleKind {
  REGISTER_RULE_SAME,      /* still in the register */
  REGISTER_RULE_UNDEFINED, /* lost, or described in a way that this reader does not follow */
  REGISTER_RULE_SUM,       /* the value is base + offset */
  REGISTER_RULE_MEMORY,    /* the value is stored at base + offset */
} RegisterRuleKind;

/* As a base: the canonical frame address, which is the caller's stack pointer. */
enum { BASE_CFA = REGISTER_COUNT };

typedef struct RegisterRule {
  int32_t offset;
  uint8_t kind; /* a RegisterRuleKind */
  uint8_t base; /* a register, or BASE_CFA */
} RegisterRule;

typedef struct FrameRow {
  RegisterRule cfa;
  RegisterRule registers[REGISTER_COUNT];
  uint8_t return_register;
  bool is_signal;     /* the caller was interrupted, so its program counter is no return address */
  uintptr_t function; /* its first instruction */
} FrameRow;

/* `index` is the .eh_frame_hdr of the loaded object that holds `address`. */
bool cfi_find_row(const uint8_t *index, uintptr_t address, FrameRow *row);
