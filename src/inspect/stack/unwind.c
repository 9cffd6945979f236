/* Nearly every frame is left the same way: add a constant to the stack or frame pointer, then load
 * two words. That much is cached for each return address. The few others, such as signal frames,
 * are read from the tables each time. */
#include "inspect/stack/unwind.h"

#include "inspect/stack/cfi.h"
#include "os/code.h"

#include <string.h>

enum {
  RULE_FROM_FP = 1, /* the frame's address is counted from the frame pointer */
  RULE_HIDDEN = 2,  /* one of this library's own frames */
  RULE_LAST = 4,
  RULE_COMPLEX = 8,
};

typedef union Rule {
  struct {
    int32_t cfa_offset : 28;
    uint32_t flags : 4;
    int16_t return_slot, fp_slot; /* words from the frame's address; zero if fp was not saved */
  };
  uint64_t bits;
} Rule;

/* Anyone writes both words, unlocked. A torn pair fails the comparison like any other miss. */
typedef struct CachedRule {
  uint64_t address_xor_rule, rule;
} CachedRule;

/* clang allocates below some 20,000 distinct calls. */
enum { CACHE_SIZE = 1 << 16 };

static CachedRule cache[CACHE_SIZE];

/* The smallest page size; and how far the range below will reach to take in a new address. */
enum { PROBE_STEP = 4096, PROBE_REACH = 256 * PROBE_STEP };

/* The part of its stack that this thread has found to be readable. */
static __thread struct { uintptr_t start, size; } readable;

static COLD bool extend_readable(uintptr_t address) {
  uintptr_t page = align_down(address, PROBE_STEP);
  if (!os_readable(page)) {
    return false;
  }
  uintptr_t start = readable.start, end = start + readable.size;
  while (page > end && page - end < PROBE_REACH && os_readable(end)) {
    end += PROBE_STEP;
  }
  while (page + PROBE_STEP < start && start - page < PROBE_REACH &&
         os_readable(start - PROBE_STEP)) {
    start -= PROBE_STEP;
  }
  bool adjoins = page == end || page + PROBE_STEP == start;
  readable.start = adjoins ? min_size(start, page) : page;
  readable.size = adjoins ? end - start + PROBE_STEP : PROBE_STEP;
  return true;
}

ALWAYS_INLINE bool load_word(uintptr_t address, uintptr_t *word) {
  address = align_down(address, sizeof(uintptr_t));
  if (unlikely(address - readable.start >= readable.size) && !extend_readable(address)) {
    return false;
  }
  *word = *(const uintptr_t *)address;
  return true;
}

static bool signal_row(uintptr_t address, FrameRow *row) {
  size_t offset = 0;
  if (address % sizeof(uint32_t) == 0 && os_readable(address)) {
    offset = frame_signal_registers((const uint32_t *)address);
  }
  if (offset == 0) {
    return false;
  }
  *row = (FrameRow){.return_register = REGISTER_PC, .is_signal = true};
  for (size_t i = 0; i < REGISTER_COUNT; i++) {
    row->registers[i] = (Place){(int32_t)(offset + i * sizeof address), PLACE_MEMORY, REGISTER_SP};
  }
  row->cfa = row->registers[REGISTER_SP];
  return true;
}

/* A return address may lie just past its function, so the row is that of the byte before. */
static bool find_row(uintptr_t return_address, FrameRow *row) {
  CodeObject object;
  bool found = code_find(return_address - 1, &object) && object.unwind_index != NULL &&
               cfi_find_row(object.unwind_index, return_address - 1, row);
  return ((!found || row->is_signal) && signal_row(return_address, row)) || found;
}

static bool evaluate(Place place, const Registers *registers, uintptr_t cfa, uintptr_t *value) {
  if (place.kind == PLACE_UNDEFINED ||
      (place.base != BASE_CFA && !(registers->known >> place.base & 1))) {
    return false;
  }
  *value = (place.base == BASE_CFA ? cfa : registers->values[place.base]) + (uintptr_t)place.offset;
  return place.kind == PLACE_SUM || load_word(*value, value);
}

/* Turns a function's registers into its caller's. */
static bool apply_row(const FrameRow *row, Registers *registers) {
  uintptr_t cfa;
  if (!evaluate(row->cfa, registers, 0, &cfa) ||
      (!row->is_signal && cfa < registers->values[REGISTER_SP])) {
    return false;
  }
  Registers caller = {.known = 0};
  for (uint8_t i = 0; i < REGISTER_COUNT; i++) {
    Place place = row->registers[i];
    if (place.kind == PLACE_SAME) {
      place = (Place){0, PLACE_SUM, i};
    }
    caller.known |= (uint64_t)evaluate(place, registers, cfa, &caller.values[i]) << i;
  }
  uintptr_t pc = frame_strip(caller.values[row->return_register]);
  if (!(caller.known >> row->return_register & 1) || pc == 0) {
    return false;
  }
  caller.values[REGISTER_SP] = cfa;
  caller.values[REGISTER_PC] = pc + row->is_signal; /* as if the instruction there were a call */
  caller.known &= row->is_signal ? UINT64_MAX : REGISTERS_PRESERVED;
  caller.known |= (uint64_t)1 << REGISTER_SP;
  *registers = caller;
  return true;
}

static bool slot_of(Place place, int16_t *slot) {
  *slot = (int16_t)(place.offset / 8);
  return place.kind == PLACE_MEMORY && place.base == BASE_CFA && *slot != 0 &&
         *slot * 8 == place.offset;
}

static Rule rule_from_row(const FrameRow *row) {
  Place cfa = row->cfa, fp = row->registers[REGISTER_FP];
  Place return_address = row->registers[row->return_register];
  if (return_address.kind == PLACE_UNDEFINED) {
    return (Rule){.flags = RULE_LAST};
  }
  Rule rule = {.flags = cfa.base == REGISTER_FP ? RULE_FROM_FP : 0};
  bool simple = !row->is_signal && cfa.kind == PLACE_SUM &&
                (cfa.base == REGISTER_SP || cfa.base == REGISTER_FP) && cfa.offset >= 0 &&
                cfa.offset < 1 << 27 && slot_of(return_address, &rule.return_slot) &&
                (fp.kind == PLACE_SAME || slot_of(fp, &rule.fp_slot));
  rule.cfa_offset = cfa.offset & ((1 << 27) - 1);
  return simple ? rule : (Rule){.flags = RULE_COMPLEX};
}

static CachedRule *cache_entry(uintptr_t address) {
  return &cache[address % CACHE_SIZE];
}

static COLD Rule learn_rule(uintptr_t address) {
  FrameRow row;
  Rule rule = find_row(address, &row) ? rule_from_row(&row) : (Rule){.flags = RULE_LAST};
  CodeObject self;
  if (code_find((uintptr_t)learn_rule, &self) && address > self.start && address <= self.end) {
    rule.flags |= RULE_HIDDEN;
  }
  store_relaxed(&cache_entry(address)->rule, rule.bits);
  store_relaxed(&cache_entry(address)->address_xor_rule, address ^ rule.bits);
  return rule;
}

ALWAYS_INLINE Rule rule_at(uintptr_t address) {
  CachedRule *entry = cache_entry(address);
  Rule rule = {.bits = load_relaxed(&entry->rule)};
  bool hit = (load_relaxed(&entry->address_xor_rule) ^ rule.bits) == address;
  return likely(hit) ? rule : learn_rule(address);
}

/* Leaves one complex frame. After a signal frame it leaves the interrupted one too, which may need
 * any register. Returns false at the end of the stack. */
static COLD bool leave_slowly(Registers *registers, uintptr_t *interrupted) {
  registers->known = (uint64_t)1 << REGISTER_SP | (uint64_t)1 << REGISTER_FP;
  FrameRow row;
  *interrupted = 0;
  if (!find_row(registers->values[REGISTER_PC], &row) || !apply_row(&row, registers)) {
    return false;
  }
  if (!row.is_signal) {
    return true;
  }
  *interrupted = registers->values[REGISTER_PC];
  return find_row(*interrupted, &row) && apply_row(&row, registers);
}

size_t unwind(uintptr_t *frames, size_t capacity) {
  Registers registers;
  uintptr_t *values = registers.values;
  frame_capture(values);
  uintptr_t pc = values[REGISTER_PC], sp = values[REGISTER_SP], fp = values[REGISTER_FP];
  size_t count = 0;
  while (count < capacity && pc != 0) {
    Rule rule = rule_at(pc);
    frames[count] = pc;
    count += !(rule.flags & RULE_HIDDEN);
    if (unlikely(rule.flags & (RULE_LAST | RULE_COMPLEX))) {
      uintptr_t interrupted = 0;
      values[REGISTER_PC] = pc, values[REGISTER_SP] = sp, values[REGISTER_FP] = fp;
      bool more = (rule.flags & RULE_COMPLEX) && leave_slowly(&registers, &interrupted);
      if (interrupted != 0 && count < capacity) {
        frames[count++] = interrupted;
      }
      pc = more ? values[REGISTER_PC] : 0, sp = values[REGISTER_SP], fp = values[REGISTER_FP];
      continue;
    }
    uintptr_t cfa = (rule.flags & RULE_FROM_FP ? fp : sp) + (uintptr_t)rule.cfa_offset;
    if (cfa <= sp || !load_word(cfa + (uintptr_t)rule.return_slot * 8, &pc) ||
        (rule.fp_slot != 0 && !load_word(cfa + (uintptr_t)rule.fp_slot * 8, &fp))) {
      break;
    }
    pc = frame_strip(pc);
    sp = cfa;
  }
  return count;
}

void unwind_forget(void) {
  for (size_t i = 0; i < CACHE_SIZE; i++) {
    if (load_relaxed(&cache[i].address_xor_rule) != 0) {
      store_relaxed(&cache[i].address_xor_rule, 0);
      store_relaxed(&cache[i].rule, 0);
    }
  }
}

/* Only a damaged stack needs this limit: the callers look a few frames up. */
enum { MAX_STEPS = 64 };

NOINLINE bool unwind_to_caller_of(uintptr_t function, Registers *registers) {
  *registers = (Registers){.known = REGISTERS_PRESERVED | (uint64_t)1 << REGISTER_SP};
  frame_capture_all(registers->values);
  FrameRow row;
  for (int step = 0; step < MAX_STEPS; step++) {
    if (!find_row(registers->values[REGISTER_PC], &row) || !apply_row(&row, registers)) {
      break;
    }
    if (row.function == function) {
      return true;
    }
  }
  return false;
}
