#include "trace/record/ring_reader.h"

#include <limits.h>
#include <sys/shm.h>

/* A waiting program gets room in steps of this many entries. */
enum { RELEASE_STEP = RING_ENTRIES / 4 };

static void encode(RingReader *reader, Encoder *encoder, const RingEntry *entry) {
  static const CallKind kinds[] = {
      [ENTRY_MALLOC] = CALL_MALLOC,   [ENTRY_CALLOC] = CALL_CALLOC,
      [ENTRY_ALIGNED] = CALL_ALIGNED, [ENTRY_FREE] = CALL_FREE,
      [ENTRY_RESIZED] = CALL_REALLOC, [ENTRY_NOT_RESIZED] = CALL_FAILED};
  uint8_t kind = entry->kind;
  if (kind == ENTRY_RESIZING) {
    map_put(reader->resizing, entry->thread,
            shadow_exchange(&reader->blocks, entry->address, 0) + 1);
  }
  if (kind == ENTRY_RESIZING || kind >= G_N_ELEMENTS(kinds)) { /* or the program has scribbled */
    return;
  }
  TraceCall call = {kind < ENTRY_FREE && entry->address == 0 ? CALL_FAILED : kinds[kind],
                    .alignment_log = entry->alignment_log, .process = reader->process,
                    .thread = entry->thread, .size = entry->size};
  if (kind == ENTRY_FREE) {
    call.old_block = shadow_exchange(&reader->blocks, entry->address, 0);
  } else if (kind > ENTRY_RESIZING) {
    uint64_t pending = map_take(reader->resizing, entry->thread);
    call.old_block = pending != 0 ? pending - 1 : 0;
  }
  uint64_t newest = encoder_put(encoder, &call);
  if (call.kind <= CALL_REALLOC || kind == ENTRY_NOT_RESIZED) {
    shadow_exchange(&reader->blocks, entry->address,
                    kind == ENTRY_NOT_RESIZED ? call.old_block : newest);
  }
  reader->calls++;
}

static void announce(RingReader *reader, Encoder *encoder) {
  _Static_assert(sizeof reader->ring->name > TRACE_MAX_NAME, "the encoder stays within it");
  encoder_put(encoder, &(TraceCall){CALL_START, .process = reader->process,
                                    .pid = reader->ring->pid, .name = reader->ring->name});
  reader->blocks = shadow_new();
  reader->resizing = map_new();
  reader->is_announced = true;
}

static void give_room(RingReader *reader) {
  Ring *ring = reader->ring;
  __atomic_store_n(&ring->drained, reader->position, __ATOMIC_SEQ_CST);
  if (__atomic_exchange_n(&ring->is_awaited, false, __ATOMIC_SEQ_CST)) {
    syscall(SYS_futex, &ring->is_awaited, FUTEX_WAKE, INT_MAX);
  }
}

bool ring_reader_drain(RingReader *reader, Encoder *encoder, bool is_last) {
  Ring *ring = reader->ring;
  uint64_t start = reader->position;
  uint64_t waiting = __atomic_load_n(&ring->reserved, __ATOMIC_RELAXED) - start;
  uint64_t end = start + MIN(waiting, RING_ENTRIES);
  while (reader->position < end) {
    const RingEntry *entry = &ring->entries[reader->position % RING_ENTRIES];
    if (__atomic_load_n(&entry->lap, __ATOMIC_ACQUIRE) == ring_lap(reader->position)) {
      if (!reader->is_announced) {
        announce(reader, encoder);
      }
      encode(reader, encoder, entry);
    } else if (!is_last) {
      break;
    }
    if (++reader->position % RELEASE_STEP == 0) {
      give_room(reader);
    }
  }
  if (reader->position != start) {
    give_room(reader);
  }
  return reader->position - start == waiting;
}

void ring_reader_close(RingReader *reader, Encoder *encoder) {
  if (reader->is_announced) {
    encoder_put(encoder, &(TraceCall){CALL_EXIT, .process = reader->process});
    shadow_free(&reader->blocks);
    g_hash_table_unref(reader->resizing);
  }
  shmdt(reader->ring);
}
