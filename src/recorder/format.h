/* Version 1 of a record, the file that the recorder keeps. docs/record-format.md describes it.
   Users store these files, so nothing here may change without a new version. */
#pragma once

#include "os/base.h"

#define RECORD_MAGIC "CROFTREC"
#define RECORD_SUFFIX ".croft"

enum {
  RECORD_VERSION = 1,
  RECORD_SECTIONS = 3, /* malloc's heap, the collector's, and one more copy of either */
  RECORD_LEVELS = 32,
  RECORD_LEVEL_READINGS = 16,
  RECORD_LEADERS = 51, /* which makes a reading 512 bytes, so that it lies in one page */
  RECORD_SITES = 48 << 10,
  RECORD_LOG_BYTES = 4 << 20,
  RECORD_BUILD_ID_MAX = 32,
  RECORD_FIRST_REFUSALS = 8, /* are all noted, and then each whose number is a power of two */
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are stored as they are");

/* A number that changes: 48 bits of value under 16 that check them, replaced by one store. */
typedef uint64_t CheckedWord;

#define CHECKED_MAX ((UINT64_C(1) << 48) - 1)
#define RECORD_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

static inline CheckedWord checked_word(uint64_t value) {
  value = min_size(value, CHECKED_MAX);
  return value | ((value + 1) * RECORD_MULTIPLIER & ~CHECKED_MAX);
}

static inline uint64_t checked_value(CheckedWord word) {
  return word & CHECKED_MAX;
}

static inline bool checked_is_sound(CheckedWord word) {
  return checked_word(checked_value(word)) == word;
}

static inline uint64_t record_checksum_add(uint64_t sum, const void *words, size_t size) {
  for (size_t at = 0; at < size; at += sizeof sum) {
    uint64_t word;
    __builtin_memcpy(&word, (const char *)words + at, sizeof word);
    sum = (sum ^ word) * RECORD_MULTIPLIER;
    sum ^= sum >> 32;
  }
  return sum;
}

/* Of a structure of `size` bytes that begins with its checksum, which is left out. */
static inline uint64_t record_checksum(const void *structure, size_t size) {
  return record_checksum_add(size, (const uint64_t *)structure + 1, size - sizeof(uint64_t));
}

typedef struct RecordedProcess {
  uint64_t checksum;
  uint64_t pid;
  uint64_t started;       /* milliseconds since 1970; every other time counts from then */
  uint64_t machine_bytes; /* of memory */
  uint64_t address_limit; /* RLIMIT_AS, or zero */
  char program[64], version[16];
} RecordedProcess;

typedef enum RecordedHeap { RECORDED_NOTHING, RECORDED_MALLOC, RECORDED_COLLECTOR } RecordedHeap;

/* Each count is raised after what it counts is complete. */
typedef struct SectionHead {
  CheckedWord heap; /* a RecordedHeap */
  CheckedWord log_bytes, readings, refusals;
} SectionHead;

typedef struct RecordHead {
  char magic[8]; /* written last */
  uint64_t version;
  RecordedProcess process;
  CheckedWord updated;      /* the time of the last reading */
  CheckedWord exit;         /* one more than the status given to exit, or zero */
  CheckedWord is_cut_short; /* whether the disk would take no more */
  SectionHead sections[RECORD_SECTIONS];
} RecordHead;

/* Milliseconds since 1970. The kernel does not note the time of every store to a mapping, so the
   file's own time, in seconds, serves only for another version's record. */
static inline uint64_t record_last_change(const RecordHead *head, int64_t modified) {
  return head->version == RECORD_VERSION ? head->process.started + checked_value(head->updated)
                                         : (uint64_t)modified * 1000;
}

/* The stacks in a section's log are its sites, numbered from zero. */
typedef struct LeadingSite {
  uint32_t site, kib;
} LeadingSite;

/* Sizes are in bytes, and zero where they are unknown or unlimited. */
typedef struct RecordReading {
  uint64_t checksum;
  uint64_t number; /* from one */
  uint64_t time;
  uint64_t resident, anonymous, address_space; /* of the whole process */
  uint64_t group_limit, group_rest;            /* of its control group; what others hold there */
  uint64_t heap_limit, held, live;
  uint64_t sampled, interval;          /* the sum of all sites, and the bytes between samples */
  LeadingSite leaders[RECORD_LEADERS]; /* the largest sites, in no order; then zeros */
} RecordReading;

/* Half of the readings go to the first level, a quarter to the second, and so on, and each level
   keeps its newest. So the timeline covers the whole run, and grows coarser with age. */
static inline size_t record_reading_place(uint64_t number) {
  size_t level = min_size(lowest_bit(number), RECORD_LEVELS - 1);
  return level * RECORD_LEVEL_READINGS + (number >> (level + 1)) % RECORD_LEVEL_READINGS;
}

typedef struct SiteAmount {
  CheckedWord bytes, blocks; /* live */
} SiteAmount;

typedef enum RecordEntryKind {
  RECORD_MODULE = 1,
  RECORD_STACK,
  RECORD_REFUSAL,
  RECORD_MISUSE,
} RecordEntryKind;

typedef struct RecordEntry {
  uint64_t checksum;
  uint32_t size; /* in bytes, a multiple of eight */
  uint32_t kind;
  uint64_t time;
} RecordEntry;

/* A frame belongs to the module at its address that comes last in `order` before its stack. */
typedef struct RecordModule {
  RecordEntry entry;
  uint64_t order;
  uint64_t start, end, bias;
  uint64_t build_id_size;
  uint8_t build_id[RECORD_BUILD_ID_MAX];
  char path[];
} RecordModule;

typedef struct RecordStack {
  RecordEntry entry;
  uint64_t order;
  uint64_t frames[]; /* return addresses, innermost first */
} RecordStack;

#define RECORD_NO_SITE UINT64_MAX

typedef struct RecordRefusal {
  RecordEntry entry;
  uint64_t size, site;
} RecordRefusal;

typedef enum CaughtKind {
  CAUGHT_USE_AFTER_FREE,
  CAUGHT_OVERRUN,
  CAUGHT_UNDERRUN,
  CAUGHT_DOUBLE_FREE,
  CAUGHT_INVALID_POINTER,
  CAUGHT_KINDS,
} CaughtKind;

typedef enum MisuseRole { ROLE_TOUCHED, ROLE_FREED, ROLE_ALLOCATED, ROLE_COUNT } MisuseRole;

/* What the option `guard` caught. */
typedef struct RecordMisuse {
  RecordEntry entry;
  uint64_t kind;
  uint64_t is_found_later; /* a write was found when the block was given back, by ROLE_TOUCHED */
  uint64_t address, block, size;
  uint64_t threads[ROLE_COUNT], sites[ROLE_COUNT]; /* the thread is zero for a role not played */
} RecordMisuse;

typedef struct RecordSection {
  RecordReading timeline[RECORD_LEVELS * RECORD_LEVEL_READINGS];
  SiteAmount amounts[RECORD_SITES];
  uint64_t log[RECORD_LOG_BYTES / sizeof(uint64_t)];
} RecordSection;

typedef struct RecordLayout {
  union {
    RecordHead head;
    char first_pages[64 << 10];
  };
  RecordSection sections[RECORD_SECTIONS];
} RecordLayout;

_Static_assert(sizeof(RecordReading) == 512 && sizeof(RecordHead) == 256, "version 1 is fixed");
_Static_assert(sizeof(RecordLayout) == 15 * MIB + 64 * KIB, "version 1 is fixed");
