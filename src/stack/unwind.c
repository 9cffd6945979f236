/* Nearly every frame is left the same way: add a constant to the stack or frame pointer, then load
 * two words. That much is cached for each return address. The few others, such as signal frames,
 * are read from the tables each time. */
#include "stack/unwind.h"

#include "os/code.h"
#include "os/memory.h"
#include "stack/cfi.h"

#include <string.h>

enum {
  RULE_FROM_FP = 1, /* the frame starts at the frame pointer, and not at the stack pointer */
  RULE_SAVES_FP = 2,
  RULE_OWN = 4, /* one of this library's own frames */
  RULE_LAST = 8,
  RULE_COMPLEX = 16,
};

/* In words from the frame's start. Both slots lie within its size, which is zero for a last or
 * complex frame. */
typedef union FrameRule {
  struct {
    uint16_t return_slot, size, flags, fp_slot;
  };
  uint64_t bits;
} FrameRule;

/* Anyone writes both words, unlocked. A torn pair fails the comparison like any other miss. */
typedef struct CachedRule {
  uint64_t address_xor_rule, rule;
} CachedRule;

/* Only the pages that a program's return addresses fall on are ever touched. */
enum { CACHE_SIZE = 1 << 15 };

/* Set once, atomically. It is mapped, since a collector would scan it if it were a variable. */
static CachedRule *cache;

static bool need_cache(void) {
  if (unlikely(load_acquire(&cache) == NULL)) {
    CachedRule *none = NULL, *rules = os_map(CACHE_SIZE * sizeof *rules);
    if (rules != NULL && !__atomic_compare_exchange_n(&cache, &none, rules, false, __ATOMIC_RELEASE,
                                                      __ATOMIC_ACQUIRE)) {
      os_unmap(rules, CACHE_SIZE * sizeof *rules);
    }
  }
  return load_relaxed(&cache) != NULL;
}

/* The smallest page size; and the widest gap that is probed to join two readable ranges. */
enum { PROBE_STEP = 4096, PROBE_REACH = 256 * PROBE_STEP };

/* The part of its stack that this thread has found to be readable. */
static THREAD_LOCAL struct { uintptr_t start, end; } readable;

/* Widens that part to take in a range, or moves it there if the range is on another stack. */
static COLD bool extend_readable(uintptr_t from, uintptr_t to) {
  uintptr_t start = readable.start, end = readable.end;
  if (from + PROBE_REACH < start || from > end + PROBE_REACH) {
    start = end = align_down(from, PROBE_STEP);
  }
  for (int attempt = 0; attempt < 2 && from < to; attempt++) {
    while (start > from && os_readable(start - PROBE_STEP)) {
      start -= PROBE_STEP;
    }
    while (end < to && os_readable(end)) {
      end += PROBE_STEP;
    }
    if (start <= from && to <= end) {
      readable.start = start, readable.end = end;
      return true;
    }
    start = end = align_down(from, PROBE_STEP);
  }
  return false;
}

static bool is_readable(uintptr_t from, uintptr_t to) {
  return (readable.start <= from && from < to && to <= readable.end) || extend_readable(from, to);
}

static bool load_word(uintptr_t address, uintptr_t *word) {
  if (!is_readable(address, address + sizeof *word)) {
    return false;
  }
  memcpy(word, (const void *)address, sizeof *word);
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
    row->registers[i] =
        (RegisterRule){(int32_t)(offset + i * sizeof address), REGISTER_RULE_MEMORY, REGISTER_SP};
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

static bool evaluate(RegisterRule place, const Registers *registers, uintptr_t cfa,
                     uintptr_t *value) {
  if (place.kind == REGISTER_RULE_UNDEFINED ||
      (place.base != BASE_CFA && !(registers->known >> place.base & 1))) {
    return false;
  }
  *value = (place.base == BASE_CFA ? cfa : registers->values[place.base]) + (uintptr_t)place.offset;
  return place.kind == REGISTER_RULE_SUM || load_word(*value, value);
}

/* Turns a function's registers into its caller's. */
static bool apply_row(const FrameRow *row, Registers *registers) {
  uintptr_t cfa;
  if (!evaluate(row->cfa, registers, 0, &cfa) ||
      (!row->is_signal && cfa < registers->values[REGISTER_SP])) {
    return false;
  }
  Registers caller = {.known = 0};
  for (unsigned i = 0; i < REGISTER_COUNT; i++) {
    RegisterRule place = row->registers[i];
    if (place.kind == REGISTER_RULE_SAME) {
      place = (RegisterRule){0, REGISTER_RULE_SUM, (uint8_t)i};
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

static bool slot_of(RegisterRule place, uint16_t size, uint16_t *slot) {
  int32_t word = size + place.offset / 8;
  *slot = (uint16_t)word;
  return place.kind == REGISTER_RULE_MEMORY && place.base == BASE_CFA && place.offset % 8 == 0 &&
         word >= 0 && word < size;
}

static FrameRule rule_from_row(const FrameRow *row) {
  RegisterRule cfa = row->cfa, fp = row->registers[REGISTER_FP];
  RegisterRule return_address = row->registers[row->return_register];
  if (return_address.kind == REGISTER_RULE_UNDEFINED) {
    return (FrameRule){.flags = RULE_LAST};
  }
  FrameRule rule = {.size = (uint16_t)(cfa.offset / 8)};
  rule.flags |= cfa.base == REGISTER_FP ? RULE_FROM_FP : 0;
  rule.flags |= fp.kind != REGISTER_RULE_SAME ? RULE_SAVES_FP : 0;
  bool simple = !row->is_signal && cfa.kind == REGISTER_RULE_SUM && cfa.offset == rule.size * 8 &&
                (cfa.base == REGISTER_SP || cfa.base == REGISTER_FP) &&
                slot_of(return_address, rule.size, &rule.return_slot) &&
                (fp.kind == REGISTER_RULE_SAME || slot_of(fp, rule.size, &rule.fp_slot));
  return simple ? rule : (FrameRule){.flags = RULE_COMPLEX};
}

static CachedRule *cache_entry(uintptr_t address) {
  return &load_folded(&cache)[address % CACHE_SIZE];
}

static COLD FrameRule learn_rule(uintptr_t address) {
  FrameRow row;
  FrameRule rule = find_row(address, &row) ? rule_from_row(&row) : (FrameRule){.flags = RULE_LAST};
  CodeObject self;
  if (code_find((uintptr_t)learn_rule, &self) && address > self.start && address <= self.end) {
    rule.flags |= RULE_OWN;
  }
  store_relaxed(&cache_entry(address)->rule, rule.bits);
  store_relaxed(&cache_entry(address)->address_xor_rule, address ^ rule.bits);
  return rule;
}

ALWAYS_INLINE bool find_cached(uintptr_t address, FrameRule *rule) {
  CachedRule *entry = cache_entry(address);
  rule->bits = load_relaxed(&entry->rule);
  return (load_relaxed(&entry->address_xor_rule) ^ rule->bits) == address;
}

typedef struct Cursor {
  uintptr_t pc, sp, fp;  /* the first is zero at the end of the stack */
  uintptr_t *next, *end; /* room for return addresses */
  uint16_t skipped;      /* frames whose rules have one of these flags are not stored */
} Cursor;

ALWAYS_INLINE uintptr_t frame_start(const Cursor *cursor, FrameRule rule) {
  return rule.flags & RULE_FROM_FP ? cursor->fp : cursor->sp;
}

ALWAYS_INLINE void leave_by_rule(Cursor *cursor, FrameRule rule) {
  const uintptr_t *frame = (const uintptr_t *)frame_start(cursor, rule);
  uintptr_t saved_fp = frame[rule.fp_slot];
  cursor->pc = frame_strip(frame[rule.return_slot]);
  cursor->fp = rule.flags & RULE_SAVES_FP ? saved_fp : cursor->fp;
  cursor->sp = (uintptr_t)(frame + rule.size);
}

/* After a signal frame this leaves the interrupted one too, which may need any register. */
static void leave_by_tables(Cursor *cursor) {
  Registers registers = {.known = (uint64_t)1 << REGISTER_SP | (uint64_t)1 << REGISTER_FP};
  uintptr_t *values = registers.values;
  values[REGISTER_SP] = cursor->sp, values[REGISTER_FP] = cursor->fp;
  FrameRow row;
  bool left = find_row(cursor->pc, &row) && apply_row(&row, &registers);
  if (left && row.is_signal && cursor->next != cursor->end) {
    *cursor->next++ = values[REGISTER_PC];
    left = find_row(values[REGISTER_PC], &row) && apply_row(&row, &registers);
  }
  cursor->pc = left ? values[REGISTER_PC] : 0;
  cursor->sp = values[REGISTER_SP], cursor->fp = values[REGISTER_FP];
}

/* Leaves a frame of any kind. */
static NOINLINE void step(Cursor *cursor) {
  FrameRule rule;
  if (!find_cached(cursor->pc, &rule)) {
    rule = learn_rule(cursor->pc);
  }
  *cursor->next = cursor->pc;
  cursor->next += !(rule.flags & cursor->skipped);
  uintptr_t start = frame_start(cursor, rule);
  if (rule.flags & RULE_COMPLEX) {
    leave_by_tables(cursor);
  } else if (!(rule.flags & RULE_LAST) && start >= cursor->sp &&
             is_readable(start, start + rule.size * sizeof start)) {
    leave_by_rule(cursor, rule);
  } else {
    cursor->pc = 0;
  }
}

/* Leaves the frames whose rules are simple and cached, and whose memory is known to be readable. */
ALWAYS_INLINE void run(Cursor *shared) {
  Cursor cursor = *shared;
  uintptr_t limit = readable.end;
  FrameRule rule;
  while (cursor.next != cursor.end && find_cached(cursor.pc, &rule) && rule.size != 0) {
    if (unlikely(rule.flags & RULE_FROM_FP) && (cursor.fp < cursor.sp || cursor.fp > limit)) {
      break;
    }
    if (frame_start(&cursor, rule) + rule.size * sizeof limit > limit) {
      break;
    }
    *cursor.next = cursor.pc;
    cursor.next += !(rule.flags & cursor.skipped);
    leave_by_rule(&cursor, rule);
  }
  *shared = cursor;
}

ALWAYS_INLINE Cursor cursor_here(void) {
  RegisterFile registers;
  frame_capture(registers);
  return (Cursor){
      .pc = registers[REGISTER_PC], .sp = registers[REGISTER_SP], .fp = registers[REGISTER_FP]};
}

ALWAYS_INLINE size_t walk(Cursor *cursor, uintptr_t *frames, size_t capacity) {
  cursor->next = frames;
  cursor->end = frames + capacity;
  for (;;) {
    if (cursor->sp >= readable.start) {
      run(cursor);
    }
    if (cursor->next == cursor->end || cursor->pc == 0) {
      return (size_t)(cursor->next - frames);
    }
    step(cursor);
  }
}

size_t unwind(uintptr_t *frames, size_t capacity, OwnFrames own) {
  Cursor cursor = cursor_here();
  cursor.skipped = own == OWN_FRAMES_SKIPPED ? RULE_OWN : 0;
  return need_cache() ? walk(&cursor, frames, capacity) : 0;
}

/* More frames than lie between an allocator's entry or a signal, and the unwinder. */
enum { INNER_FRAMES_MAX = 24 };

size_t unwind_from(uintptr_t caller, uintptr_t *frames, size_t capacity) {
  Cursor cursor = cursor_here();
  size_t left = need_cache() ? INNER_FRAMES_MAX : 0;
  frames[0] = caller;
  for (; left != 0 && cursor.pc != caller && cursor.pc != 0; left--) {
    uintptr_t passed[2] = {0}; /* a step over a signal's frame leaves the interrupted one too */
    cursor.next = passed;
    cursor.end = passed + COUNT_OF(passed);
    step(&cursor);
    if (passed[1] == caller) {
      return 1 + walk(&cursor, frames + 1, capacity - 1);
    }
  }
  return left != 0 && cursor.pc == caller ? walk(&cursor, frames, capacity) : 1;
}

void unwind_forget(void) {
  CachedRule *rules = load_acquire(&cache);
  for (size_t i = 0; rules != NULL && i < CACHE_SIZE; i++) {
    if (load_relaxed(&rules[i].address_xor_rule) != 0) {
      store_relaxed(&rules[i].address_xor_rule, 0);
      store_relaxed(&rules[i].rule, 0);
    }
  }
}

void unwind_close(void) {
  if (cache != NULL) {
    os_unmap(cache, CACHE_SIZE * sizeof *cache);
  }
}

/* Only a damaged stack needs this limit: the callers look a few frames up. */
enum { MAX_STEPS = 64 };

NOINLINE bool unwind_to_caller_of(uintptr_t function, Registers *registers) {
  registers->known = REGISTERS_PRESERVED | (uint64_t)1 << REGISTER_SP;
  frame_capture_all(registers->values);
  FrameRow row;
  for (int steps = 0; steps < MAX_STEPS; steps++) {
    if (!find_row(registers->values[REGISTER_PC], &row) || !apply_row(&row, registers)) {
      break;
    }
    if (row.function == function) {
      return true;
    }
  }
  return false;
}
