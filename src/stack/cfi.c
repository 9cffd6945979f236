/* The formats are those of DWARF 5, section 6.4, with the Linux Standard Base's extensions. The
 * tables are trusted as far as the C++ runtime trusts them; the stack that they describe is not. */
#include "stack/cfi.h"

#include <string.h>

enum {
  ENCODING_ULEB = 0x01,
  ENCODING_U16 = 0x02,
  ENCODING_U32 = 0x03,
  ENCODING_SLEB = 0x09,
  ENCODING_S16 = 0x0a,
  ENCODING_S32 = 0x0b,
  ENCODING_FORMAT = 0x0f,
  ENCODING_PC_RELATIVE = 0x10,
  ENCODING_DATA_RELATIVE = 0x30,
  ENCODING_BASE = 0x70,
};

enum {
  CFA_NOP,
  CFA_SET_LOC,
  CFA_ADVANCE_LOC1,
  CFA_ADVANCE_LOC2,
  CFA_ADVANCE_LOC4,
  CFA_OFFSET_EXTENDED,
  CFA_RESTORE_EXTENDED,
  CFA_UNDEFINED,
  CFA_SAME_VALUE,
  CFA_REGISTER,
  CFA_REMEMBER_STATE,
  CFA_RESTORE_STATE,
  CFA_DEF_CFA,
  CFA_DEF_CFA_REGISTER,
  CFA_DEF_CFA_OFFSET,
  CFA_DEF_CFA_EXPRESSION,
  CFA_EXPRESSION,
  CFA_OFFSET_EXTENDED_SF,
  CFA_DEF_CFA_SF,
  CFA_DEF_CFA_OFFSET_SF,
  CFA_VAL_OFFSET,
  CFA_VAL_OFFSET_SF,
  CFA_VAL_EXPRESSION,
  CFA_NEGATE_RA_STATE = 0x2d,
  CFA_GNU_ARGS_SIZE = 0x2e,
  /* These three carry an operand in their low six bits. */
  CFA_ADVANCE_LOC = 0x40,
  CFA_OFFSET = 0x80,
  CFA_RESTORE = 0xc0,
};

enum { OP_DEREF = 0x06, OP_BREG0 = 0x70, OP_BREG31 = 0x8f };

/* Compilers nest one deep, around an epilogue. */
enum { MAX_REMEMBERED = 3 };

typedef struct Machine {
  const uint8_t *next, *end;
  uintptr_t location;
  uint64_t code_factor;
  int64_t data_factor;
  uint8_t address_encoding;
  bool has_augmentation;
  unsigned remembered_count;
  FrameRow row, initial, remembered[MAX_REMEMBERED];
} Machine;

static uint64_t read_fixed(Machine *machine, size_t size) {
  uint64_t value = 0;
  memcpy(&value, machine->next, size);
  machine->next += size;
  return value;
}

static uint64_t read_leb(Machine *machine, bool is_signed) {
  uint64_t value = 0;
  unsigned shift = 0;
  uint8_t byte;
  do {
    byte = *machine->next++;
    value |= shift < 64 ? (uint64_t)(byte & 0x7f) << shift : 0;
    shift += 7;
  } while (byte & 0x80);
  return is_signed && (byte & 0x40) && shift < 64 ? value | UINT64_MAX << shift : value;
}

static uint64_t read_unsigned(Machine *machine) {
  return read_leb(machine, false);
}

static int64_t read_signed(Machine *machine) {
  return (int64_t)read_leb(machine, true);
}

static int64_t read_factored(Machine *machine, bool is_signed) {
  return (int64_t)read_leb(machine, is_signed) * machine->data_factor;
}

static uintptr_t read_encoded(Machine *machine, uint8_t encoding) {
  uintptr_t base =
      (encoding & ENCODING_BASE) == ENCODING_PC_RELATIVE ? (uintptr_t)machine->next : 0;
  switch (encoding & ENCODING_FORMAT) {
  case ENCODING_ULEB:
    return base + read_unsigned(machine);
  case ENCODING_SLEB:
    return base + (uintptr_t)read_signed(machine);
  case ENCODING_U16:
    return base + read_fixed(machine, 2);
  case ENCODING_S16:
    return base + (uintptr_t)(int16_t)read_fixed(machine, 2);
  case ENCODING_U32:
    return base + read_fixed(machine, 4);
  case ENCODING_S32:
    return base + (uintptr_t)(int32_t)read_fixed(machine, 4);
  default:
    return base + read_fixed(machine, 8);
  }
}

static const RegisterRule undefined = {.kind = REGISTER_RULE_UNDEFINED};

static RegisterRule in_frame(RegisterRuleKind kind, int64_t offset) {
  return offset == (int32_t)offset ? (RegisterRule){(int32_t)offset, (uint8_t)kind, BASE_CFA}
                                   : undefined;
}

static RegisterRule from_register(RegisterRuleKind kind, uint64_t base, int64_t offset) {
  RegisterRule place = in_frame(kind, offset);
  place.base = (uint8_t)base;
  return base < REGISTER_COUNT ? place : undefined;
}

/* Follows "register + offset", perhaps dereferenced: all that signal frames and realigned stacks
 * use. `is_address` says that the expression yields where the value is, and not the value. */
static RegisterRule read_expression(Machine *machine, bool is_address) {
  uint64_t length = read_unsigned(machine);
  const uint8_t *end = machine->next + length;
  RegisterRule place = undefined;
  if (length != 0 && *machine->next >= OP_BREG0 && *machine->next <= OP_BREG31) {
    uint64_t base = read_fixed(machine, 1) - OP_BREG0;
    int64_t offset = read_signed(machine);
    if (machine->next == end) {
      place = from_register(is_address ? REGISTER_RULE_MEMORY : REGISTER_RULE_SUM, base, offset);
    } else if (!is_address && machine->next + 1 == end && *machine->next == OP_DEREF) {
      place = from_register(REGISTER_RULE_MEMORY, base, offset);
    }
  }
  machine->next = end;
  return place;
}

static void set_place(Machine *machine, uint64_t number, RegisterRule place) {
  if (number < REGISTER_COUNT) {
    machine->row.registers[number] = place;
  }
}

static RegisterRule initial_place(const Machine *machine, uint64_t number) {
  return number < REGISTER_COUNT ? machine->initial.registers[number] : undefined;
}

/* The instructions whose first operand is the register that they describe. */
static bool describe_register(Machine *machine, uint8_t opcode) {
  uint64_t number = read_unsigned(machine);
  RegisterRule place;
  switch (opcode) {
  case CFA_OFFSET_EXTENDED:
  case CFA_OFFSET_EXTENDED_SF:
    place =
        in_frame(REGISTER_RULE_MEMORY, read_factored(machine, opcode == CFA_OFFSET_EXTENDED_SF));
    break;
  case CFA_VAL_OFFSET:
  case CFA_VAL_OFFSET_SF:
    place = in_frame(REGISTER_RULE_SUM, read_factored(machine, opcode == CFA_VAL_OFFSET_SF));
    break;
  case CFA_EXPRESSION:
  case CFA_VAL_EXPRESSION:
    place = read_expression(machine, opcode == CFA_EXPRESSION);
    break;
  case CFA_REGISTER:
    place = from_register(REGISTER_RULE_SUM, read_unsigned(machine), 0);
    break;
  case CFA_RESTORE_EXTENDED:
    place = initial_place(machine, number);
    break;
  case CFA_SAME_VALUE:
    place = (RegisterRule){.kind = REGISTER_RULE_SAME};
    break;
  case CFA_UNDEFINED:
    place = undefined;
    break;
  default:
    return false;
  }
  set_place(machine, number, place);
  return true;
}

static bool describe_frame(Machine *machine, uint8_t opcode) {
  RegisterRule *cfa = &machine->row.cfa;
  uint64_t base = cfa->base;
  switch (opcode) {
  case CFA_DEF_CFA:
    base = read_unsigned(machine);
    /* fall through */
  case CFA_DEF_CFA_OFFSET:
    *cfa = from_register(REGISTER_RULE_SUM, base, (int64_t)read_unsigned(machine));
    return true;
  case CFA_DEF_CFA_SF:
    base = read_unsigned(machine);
    /* fall through */
  case CFA_DEF_CFA_OFFSET_SF:
    *cfa = from_register(REGISTER_RULE_SUM, base, read_factored(machine, true));
    return true;
  case CFA_DEF_CFA_REGISTER:
    *cfa = from_register(REGISTER_RULE_SUM, read_unsigned(machine), cfa->offset);
    return true;
  case CFA_DEF_CFA_EXPRESSION:
    *cfa = read_expression(machine, false);
    return true;
  default:
    return describe_register(machine, opcode);
  }
}

static bool execute(Machine *machine, uint8_t opcode) {
  uint8_t operand = opcode & 0x3f;
  switch (opcode >= CFA_ADVANCE_LOC ? opcode - operand : opcode) {
  case CFA_ADVANCE_LOC:
    machine->location += operand * machine->code_factor;
    return true;
  case CFA_ADVANCE_LOC1:
  case CFA_ADVANCE_LOC2:
  case CFA_ADVANCE_LOC4:
    machine->location +=
        read_fixed(machine, (size_t)1 << (opcode - CFA_ADVANCE_LOC1)) * machine->code_factor;
    return true;
  case CFA_SET_LOC:
    machine->location = read_encoded(machine, machine->address_encoding);
    return true;
  case CFA_OFFSET:
    set_place(machine, operand, in_frame(REGISTER_RULE_MEMORY, read_factored(machine, false)));
    return true;
  case CFA_RESTORE:
    set_place(machine, operand, initial_place(machine, operand));
    return true;
  case CFA_REMEMBER_STATE:
    if (machine->remembered_count == MAX_REMEMBERED) {
      return false;
    }
    machine->remembered[machine->remembered_count++] = machine->row;
    return true;
  case CFA_RESTORE_STATE:
    if (machine->remembered_count == 0) {
      return false;
    }
    machine->row = machine->remembered[--machine->remembered_count];
    return true;
  case CFA_GNU_ARGS_SIZE:
    read_unsigned(machine);
    return true;
  case CFA_NEGATE_RA_STATE: /* every return address is stripped, signed or not */
  case CFA_NOP:
    return true;
  default:
    return describe_frame(machine, opcode);
  }
}

static bool run_until(Machine *machine, uintptr_t address) {
  while (machine->next < machine->end && machine->location <= address) {
    if (!execute(machine, *machine->next++)) {
      return false;
    }
  }
  return true;
}

/* Moves into a CIE or an FDE, past its length. */
static bool enter(Machine *machine, const uint8_t *entry) {
  machine->next = entry;
  uint64_t length = read_fixed(machine, 4);
  machine->end = machine->next + length;
  return length != 0 && length != UINT32_MAX;
}

static void read_augmentation(Machine *machine, const char *letters) {
  uint64_t length = read_unsigned(machine);
  const uint8_t *end = machine->next + length;
  for (; *letters != '\0'; letters++) {
    if (*letters == 'R') {
      machine->address_encoding = *machine->next++;
    } else if (*letters == 'P') {
      read_encoded(machine, *machine->next++);
    } else if (*letters == 'L') {
      machine->next++;
    } else if (*letters == 'S') {
      machine->row.is_signal = true;
    }
  }
  machine->next = end;
}

static bool run_cie(Machine *machine, const uint8_t *cie) {
  if (!enter(machine, cie) || read_fixed(machine, 4) != 0) {
    return false;
  }
  uint8_t version = *machine->next++;
  const char *augmentation = (const char *)machine->next;
  machine->next += strlen(augmentation) + 1;
  machine->has_augmentation = augmentation[0] == 'z';
  if (version > 3 || (!machine->has_augmentation && augmentation[0] != '\0')) {
    return false;
  }
  machine->code_factor = read_unsigned(machine);
  machine->data_factor = read_signed(machine);
  uint64_t return_register = version == 1 ? read_fixed(machine, 1) : read_unsigned(machine);
  machine->row.return_register = (uint8_t)return_register;
  if (machine->has_augmentation) {
    read_augmentation(machine, augmentation + 1);
  }
  return return_register < REGISTER_COUNT && run_until(machine, UINTPTR_MAX);
}

/* The last FDE that starts at or before `address`, from the sorted table that linkers write. */
static const uint8_t *find_fde(Machine *machine, const uint8_t *index, uintptr_t address) {
  if (index[0] != 1 || index[3] != (ENCODING_DATA_RELATIVE | ENCODING_S32)) {
    return NULL;
  }
  machine->next = index + 4;
  read_encoded(machine, index[1]);
  size_t low = 0, high = read_encoded(machine, index[2]);
  const struct { int32_t start, fde; } *table = (const void *)machine->next;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if ((uintptr_t)index + (uintptr_t)table[middle].start <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low == 0 ? NULL : index + table[low - 1].fde;
}

bool cfi_find_row(const uint8_t *index, uintptr_t address, FrameRow *row) {
  Machine machine = {.row.cfa = undefined};
  const uint8_t *fde = find_fde(&machine, index, address);
  if (fde == NULL || !enter(&machine, fde)) {
    return false;
  }
  if (!run_cie(&machine, fde + 4 - read_fixed(&machine, 4))) {
    return false;
  }
  machine.initial = machine.row;
  enter(&machine, fde);
  machine.next += 4;
  uintptr_t function = read_encoded(&machine, machine.address_encoding);
  if (address - function >= read_encoded(&machine, machine.address_encoding & ENCODING_FORMAT)) {
    return false;
  }
  if (machine.has_augmentation) {
    uint64_t length = read_unsigned(&machine);
    machine.next += length;
  }
  machine.location = function;
  if (!run_until(&machine, address)) {
    return false;
  }
  *row = machine.row;
  row->function = function;
  return true;
}
