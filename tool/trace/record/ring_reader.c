#include "trace/record/ring_reader.h"

#include <limits.h>
#include <string.h>
#include <sys/shm.h>

/* A waiting program gets room in steps of this many entries. */
enum { RELEASE_STEP = RING_ENTRIES / 4 };

static void encode_allocation(RingReader *reader, Encoder *encoder, const RingEntry *entry,
                              CallKind kind) {
  if (entry->address == 0) {
    encoder_failed(encoder);
  } else {
    uint8_t alignment_log = entry->alignment_log < TRACE_MAX_ALIGNMENT_LOG
                                ? entry->alignment_log
                                : TRACE_MAX_ALIGNMENT_LOG;
    shadow_put(&reader->blocks, entry->address,
               encoder_allocate(encoder, kind, entry->size, alignment_log));
  }
}

static void encode_resize(RingReader *reader, Encoder *encoder, const RingEntry *entry) {
  uint64_t pending = map_take(&reader->resizing, entry->thread);
  uint64_t block = pending != 0 ? pending - 1 : 0;
  if (entry->kind == ENTRY_RESIZED) {
    block = encoder_reallocate(encoder, block, entry->size);
  } else {
    encoder_failed(encoder);
  }
  if (block != 0) {
    shadow_put(&reader->blocks, entry->address, block);
  }
}

static void encode(RingReader *reader, Encoder *encoder, const RingEntry *entry) {
  encoder_thread(encoder, reader->process, entry->thread);
  switch (entry->kind) {
  case ENTRY_MALLOC:
    encode_allocation(reader, encoder, entry, CALL_MALLOC);
    break;
  case ENTRY_CALLOC:
    encode_allocation(reader, encoder, entry, CALL_CALLOC);
    break;
  case ENTRY_ALIGNED:
    encode_allocation(reader, encoder, entry, CALL_ALIGNED);
    break;
  case ENTRY_FREE:
    encoder_free(encoder, shadow_take(&reader->blocks, entry->address));
    break;
  case ENTRY_RESIZING:
    map_put(&reader->resizing, entry->thread, shadow_take(&reader->blocks, entry->address) + 1);
    return;
  case ENTRY_RESIZED:
  case ENTRY_NOT_RESIZED:
    encode_resize(reader, encoder, entry);
    break;
  default: /* the program has scribbled on its ring */
    return;
  }
  reader->calls++;
}

static void announce(RingReader *reader, Encoder *encoder) {
  char name[TRACE_MAX_NAME + 1] = "";
  _Static_assert(sizeof name == sizeof reader->ring->name, "a name fills a ring's");
  memcpy(name, reader->ring->name, TRACE_MAX_NAME);
  encoder_start(encoder, reader->process, reader->ring->pid, name);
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
  uint64_t end = start + (waiting < RING_ENTRIES ? waiting : RING_ENTRIES);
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
    encoder_exit(encoder, reader->process);
  }
  shadow_clear(&reader->blocks);
  map_clear(&reader->resizing);
  shmdt(reader->ring);
}
