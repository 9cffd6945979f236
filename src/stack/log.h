/* How a process lays out its stacks for the command to read: a log of entries that only grows.
 * An object's entry comes before the first stack that passes through it, and supersedes earlier
 * ones at the same addresses. */
#pragma once

#include "os/base.h"

enum { MAX_STACK_DEPTH = 128, BUILD_ID_MAX = 32 };

/* An entry's distance from the log's start, in words. Zero stands for an unknown stack. */
typedef uint32_t StackId;

typedef struct StackLog {
  uint64_t used;       /* bytes, these included; raised after an entry is complete */
  uint64_t lost;       /* stacks that found no room */
  uint64_t peak_count; /* profile: how often the live bytes have set a record */
  uint64_t peak_bytes; /* profile: that record, by the samples' gauges */
  uint64_t peak_time;  /* profile: when it was set, by os_now */
  uint64_t gauged;     /* profile: how many blocks have been counted, with a stack or without */
} StackLog;

typedef enum LogEntryKind { ENTRY_OBJECT, ENTRY_STACK } LogEntryKind;

typedef struct LogEntry {
  uint32_t size; /* in bytes, a multiple of eight */
  uint16_t kind;
  uint16_t depth; /* of a stack */
} LogEntry;

typedef struct ObjectEntry {
  LogEntry entry;
  uint64_t start, end, bias;
  uint8_t build_id[BUILD_ID_MAX];
  uint64_t build_id_size; /* zero if it has none */
  char path[];            /* absolute, where that can be had */
} ObjectEntry;

typedef struct StackEntry {
  LogEntry entry;
  uintptr_t frames[]; /* return addresses, innermost first; in a profile a Usage follows */
} StackEntry;

/* These three read a log of `capacity` bytes that may still be growing, and trust nothing in it.
 * The first returns NULL unless a whole entry lies at the position. */
static inline const LogEntry *log_entry_at(const StackLog *log, size_t capacity, size_t position) {
  size_t used = capacity < sizeof *log ? 0 : min_size(load_acquire(&log->used), capacity);
  if (position < sizeof *log || position + sizeof(LogEntry) > used) {
    return NULL;
  }
  const LogEntry *entry = (const LogEntry *)((const char *)log + position);
  bool is_sound = entry->size >= sizeof *entry && entry->size % sizeof(uint64_t) == 0 &&
                  entry->size <= used - position;
  return is_sound ? entry : NULL;
}

/* The stack after `id`, or after zero the first; zero if there is none yet. */
static inline StackId log_stack_after(const StackLog *log, size_t capacity, StackId id) {
  size_t position = id != 0 ? id * sizeof(uint64_t) : sizeof *log;
  for (const LogEntry *entry; (entry = log_entry_at(log, capacity, position)) != NULL;
       position += entry->size) {
    if (entry->kind == ENTRY_STACK && position != id * sizeof(uint64_t)) {
      return (StackId)(position / sizeof(uint64_t));
    }
  }
  return 0;
}

/* NULL unless it is a stack, with `extra` bytes after its frames. */
static inline const StackEntry *log_stack_at(const StackLog *log, size_t capacity, StackId id,
                                             size_t extra) {
  const LogEntry *entry = log_entry_at(log, capacity, id * sizeof(uint64_t));
  bool is_sound = entry != NULL && entry->kind == ENTRY_STACK &&
                  entry->size >= sizeof(StackEntry) + entry->depth * sizeof(uintptr_t) + extra;
  return is_sound ? (const StackEntry *)entry : NULL;
}
