#include "trace/record/tap.h"

#include <limits.h>
#include <string.h>
#include <sys/shm.h>

/* A waiting program gets room in steps of this many entries. */
enum { RELEASE_STEP = RING_ENTRIES / 4 };

static void encode_allocation(Tap *tap, Encoder *encoder, const Entry *entry, CallKind kind) {
  if (entry->address == 0) {
    encoder_failed(encoder);
  } else {
    uint8_t alignment_log = entry->alignment_log < TRACE_MAX_ALIGNMENT_LOG
                                ? entry->alignment_log
                                : TRACE_MAX_ALIGNMENT_LOG;
    shadow_put(&tap->blocks, entry->address,
               encoder_allocate(encoder, kind, entry->size, alignment_log));
  }
}

static void encode_resize(Tap *tap, Encoder *encoder, const Entry *entry) {
  uint64_t pending = map_take(&tap->resizing, entry->thread);
  uint64_t block = pending != 0 ? pending - 1 : 0;
  if (entry->kind == ENTRY_RESIZED) {
    block = encoder_reallocate(encoder, block, entry->size);
  } else {
    encoder_failed(encoder);
  }
  if (block != 0) {
    shadow_put(&tap->blocks, entry->address, block);
  }
}

static void encode(Tap *tap, Encoder *encoder, const Entry *entry) {
  encoder_thread(encoder, tap->process, entry->thread);
  switch (entry->kind) {
  case ENTRY_MALLOC:
    encode_allocation(tap, encoder, entry, CALL_MALLOC);
    break;
  case ENTRY_CALLOC:
    encode_allocation(tap, encoder, entry, CALL_CALLOC);
    break;
  case ENTRY_ALIGNED:
    encode_allocation(tap, encoder, entry, CALL_ALIGNED);
    break;
  case ENTRY_FREE:
    encoder_free(encoder, shadow_take(&tap->blocks, entry->address));
    break;
  case ENTRY_RESIZING:
    map_put(&tap->resizing, entry->thread, shadow_take(&tap->blocks, entry->address) + 1);
    return;
  case ENTRY_RESIZED:
  case ENTRY_NOT_RESIZED:
    encode_resize(tap, encoder, entry);
    break;
  default: /* the program has scribbled on its ring */
    return;
  }
  tap->calls++;
}

static void announce(Tap *tap, Encoder *encoder) {
  char name[TRACE_MAX_NAME + 1] = "";
  _Static_assert(sizeof name == sizeof tap->ring->name, "a name fills a ring's");
  memcpy(name, tap->ring->name, TRACE_MAX_NAME);
  encoder_start(encoder, tap->process, tap->ring->pid, name);
  tap->is_announced = true;
}

static void give_room(Tap *tap) {
  Ring *ring = tap->ring;
  __atomic_store_n(&ring->drained, tap->position, __ATOMIC_SEQ_CST);
  if (__atomic_exchange_n(&ring->is_awaited, false, __ATOMIC_SEQ_CST)) {
    syscall(SYS_futex, &ring->is_awaited, FUTEX_WAKE, INT_MAX);
  }
}

bool tap_drain(Tap *tap, Encoder *encoder, bool is_last) {
  Ring *ring = tap->ring;
  uint64_t start = tap->position;
  uint64_t waiting = __atomic_load_n(&ring->reserved, __ATOMIC_RELAXED) - start;
  uint64_t end = start + (waiting < RING_ENTRIES ? waiting : RING_ENTRIES);
  while (tap->position < end) {
    const Entry *entry = &ring->entries[tap->position % RING_ENTRIES];
    if (__atomic_load_n(&entry->lap, __ATOMIC_ACQUIRE) == ring_lap(tap->position)) {
      if (!tap->is_announced) {
        announce(tap, encoder);
      }
      encode(tap, encoder, entry);
    } else if (!is_last) {
      break;
    }
    if (++tap->position % RELEASE_STEP == 0) {
      give_room(tap);
    }
  }
  if (tap->position != start) {
    give_room(tap);
  }
  return tap->position - start == waiting;
}

void tap_close(Tap *tap, Encoder *encoder) {
  if (tap->is_announced) {
    encoder_exit(encoder, tap->process);
  }
  shadow_clear(&tap->blocks);
  map_clear(&tap->resizing);
  shmdt(tap->ring);
}
