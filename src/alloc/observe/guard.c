#include "alloc/observe/guard.h"

#include "alloc/base/size_class.h"
#include "alloc/observe/guard_report.h"
#include "alloc/observe/watch.h"
#include "os/code.h"
#include "os/faults.h"
#include "os/memory.h"
#include "os/message.h"
#include "os/options.h"
#include "os/system.h"
#include "stack/pace.h"

#include <string.h>

/* The pages that hold blocks. With their stacks, that is under 2 MiB. */
#define POOL_BYTES MIB

/* The rest of a block's page holds this, which shows a write that did not reach a guard page. */
enum { FILLER = 0xcb };

/* A guarded block takes up to 30 microseconds where mprotect must interrupt other threads. */
static const PaceRule pace_rule = {16 << 10, GIB, 3, 125};

typedef enum SlotState { SLOT_UNUSED, SLOT_CHANGING, SLOT_LIVE, SLOT_FREED } SlotState;

/* The thread that has made it SLOT_CHANGING writes the rest. */
typedef struct GuardSlot {
  uint32_t state; /* anyone, atomically */
  uint64_t site;  /* anyone, atomically: a hash of the stack while the block is live, or zero */
  GuardedBlock block;
} GuardSlot;

GuardPool guard;

static GuardSlot *slots;
static size_t slot_count;
static size_t turn; /* anyone, atomically. Going round leaves a freed page closed for long. */

/* Guard pages and slots' pages alternate, with a guard page at each end. */
static char *page_of_slot(const GuardSlot *slot) {
  return (char *)guard.start + (2 * (size_t)(slot - slots) + 1) * os_page_size();
}

/* A guard page belongs to the block that runs up to it, if there has been one. */
static GuardSlot *slot_near(uintptr_t address) {
  size_t page = (address - guard.start) / os_page_size();
  bool is_after =
      page % 2 == 0 && page != 0 &&
      (page / 2 == slot_count || load_acquire(&slots[page / 2 - 1].state) != SLOT_UNUSED);
  return &slots[page / 2 - is_after];
}

static void on_fault(uintptr_t address, uintptr_t instruction) {
  const GuardSlot *slot = guard_owns((void *)address) ? slot_near(address) : NULL;
  uint32_t state = slot != NULL ? load_acquire(&slot->state) : SLOT_UNUSED;
  if (state != SLOT_UNUSED) {
    bool is_in_page = address - (uintptr_t)page_of_slot(slot) < os_page_size();
    CaughtKind kind = state != SLOT_LIVE || is_in_page ? CAUGHT_USE_AFTER_FREE
                      : address < slot->block.start    ? CAUGHT_UNDERRUN
                                                       : CAUGHT_OVERRUN;
    /* The unwinder gives an interrupted instruction as if it were a call. */
    guard_report(&slot->block, kind, address, false, instruction + 1);
  }
}

void guard_start(void) {
  CodeObject self;
  if (code_find((uintptr_t)on_fault, &self) && !code_stays_loaded(&self)) {
    return; /* its signal handler would outlive it */
  }
  size_t count = POOL_BYTES / os_page_size(), size = (2 * count + 1) * os_page_size();
  slots = os_map(count * sizeof *slots);
  void *pages = slots != NULL ? os_reserve(size) : NULL;
  if (pages == NULL) {
    message("there is no memory for the option guard; the program runs on without it");
    return;
  }
  slot_count = count;
  guard.start = (uintptr_t)pages;
  guard.size = size;
  alloc_published.reply.guard_start = guard.start;
  alloc_published.reply.guard_end = guard.start + size;
  guard.interval = options.guard_interval != 0 ? options.guard_interval : pace_rule.least;
}

void guard_note_choice(void) {
  static SamplePace pace;
  if (load_relaxed(&options.guard_interval) == 0) {
    uint64_t interval = load_relaxed(&guard.interval);
    uint64_t next = pace_next_interval(&pace, pace_rule, interval, os_now());
    if (next != interval) {
      store_relaxed(&guard.interval, next);
    }
  }
}

/* Blocks that are never freed would take every slot in the end. So past a quarter, each must come
   from a stack of its own; and the last quarter is left for freed ones. */
static bool has_room_for(uint64_t site) {
  size_t live = 0;
  bool is_covered = false;
  for (const GuardSlot *slot = slots; slot < slots + slot_count; slot++) {
    uint64_t other = load_relaxed(&slot->site);
    live += other != 0;
    is_covered |= other == site;
  }
  return live < (is_covered ? slot_count / 4 : slot_count - slot_count / 4);
}

static bool change_state(GuardSlot *slot, uint32_t from) {
  return __atomic_compare_exchange_n(&slot->state, &from, SLOT_CHANGING, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED);
}

static GuardSlot *take_slot(void) {
  for (size_t tries = 0; tries < slot_count; tries++) {
    GuardSlot *slot = &slots[__atomic_fetch_add(&turn, 1, __ATOMIC_RELAXED) % slot_count];
    uint32_t state = load_relaxed(&slot->state);
    if ((state == SLOT_FREED || state == SLOT_UNUSED) && change_state(slot, state)) {
      if (os_commit(page_of_slot(slot), os_page_size())) {
        return slot;
      }
      store_release(&slot->state, state);
      break;
    }
  }
  return NULL;
}

static uint64_t site_of(const GuardTrace *trace) {
  uint64_t hash = 0;
  for (size_t i = 0; i < trace->depth; i++) {
    hash = (hash ^ trace->frames[i]) * 0x9e3779b97f4a7c15;
  }
  return hash | 1;
}

void *guard_allocate(Request request, uintptr_t caller) {
  if (request.size == 0 || request.size > SLAB_MAX || request_alignment(request) > SLAB_MAX) {
    return NULL;
  }
  GuardTrace allocated;
  guard_trace(&allocated, caller);
  uint64_t site = site_of(&allocated);
  GuardSlot *slot = has_room_for(site) && faults_watch(on_fault) ? take_slot() : NULL;
  if (slot == NULL) {
    return NULL;
  }
  char *page = memset(page_of_slot(slot), FILLER, os_page_size());
  size_t usable = rounded_size(request.size);
  char *block = page + align_down(os_page_size() - usable, request_alignment(request));
  memset(block, 0, request.zeroed ? request.size : 0);
  slot->block = (GuardedBlock){(uintptr_t)block, request.size, request.size, allocated, {0}};
  store_relaxed(&slot->site, site);
  store_release(&slot->state, SLOT_LIVE);
  return block;
}

static const char *first_written(const char *start, const char *end) {
  if (start == end ||
      (*start == (char)FILLER && memcmp(start, start + 1, (size_t)(end - start) - 1) == 0)) {
    return NULL;
  }
  while (*start == (char)FILLER) {
    start++;
  }
  return start;
}

static void check_filler(const GuardSlot *slot, uintptr_t caller) {
  const GuardedBlock *block = &slot->block;
  const char *page = page_of_slot(slot), *start = (const char *)block->start;
  size_t allowed = load_relaxed(&guard.is_slack_known) ? rounded_size(block->size)
                                                       : load_relaxed(&block->allowed);
  const char *over = first_written(start + allowed, page + os_page_size());
  const char *under = first_written(page, start);
  if (over != NULL || under != NULL) {
    guard_report(block, over != NULL ? CAUGHT_OVERRUN : CAUGHT_UNDERRUN,
                 (uintptr_t)(over != NULL ? over : under), true, caller);
  }
}

static GuardSlot *live_slot_of(const void *block, CaughtKind if_freed, uintptr_t caller) {
  GuardSlot *slot = slot_near((uintptr_t)block);
  if (slot->block.start != (uintptr_t)block || load_acquire(&slot->state) != SLOT_LIVE) {
    guard_report(&slot->block,
                 slot->block.start == (uintptr_t)block ? if_freed : CAUGHT_INVALID_POINTER,
                 (uintptr_t)block, false, caller);
  }
  check_filler(slot, caller);
  return slot;
}

NOINLINE void guard_free(void *block) {
  uintptr_t caller = (uintptr_t)__builtin_return_address(0);
  GuardSlot *slot = live_slot_of(block, CAUGHT_DOUBLE_FREE, caller);
  if (!change_state(slot, SLOT_LIVE)) {
    guard_report(&slot->block, CAUGHT_DOUBLE_FREE, (uintptr_t)block, false, caller);
  }
  guard_trace(&slot->block.freed, caller);
  faults_watch(on_fault);
  os_forbid(page_of_slot(slot), os_page_size());
  store_relaxed(&slot->site, 0);
  store_release(&slot->state, SLOT_FREED);
}

NOINLINE size_t guard_usable_size(const void *block) {
  GuardSlot *slot =
      live_slot_of(block, CAUGHT_USE_AFTER_FREE, (uintptr_t)__builtin_return_address(0));
  store_relaxed(&slot->block.allowed, rounded_size(slot->block.size));
  return rounded_size(slot->block.size);
}
