/* What an inspected process and the command say to each other.
 *
 * The command listens on an abstract Unix socket. A process connects for one message and closes
 * again, so it keeps no descriptor, and needs no access to any file. Both sides come from one
 * build, which the greeting checks; nothing here is stored. */
#pragma once

#include "inspect/entry/hooks.h"
#include "os/frame.h"

/* Its value is "SOCKET TOKEN PID DEPTH PARAMETER": the socket's name, a secret that other users
 * cannot read, the command's process, the most frames to keep, and the tool's own number. */
#define SESSION_VARIABLE "CROFT_INSPECT"

enum { SOCKET_NAME_LENGTH = 22, TOKEN_LENGTH = 32, PROGRAM_NAME_SIZE = 64 };
enum { DEFAULT_DEPTH = 16, MAX_DEPTH = 128 };

typedef enum Topic {
  TOPIC_STARTED,  /* a LeakRequest: the process can be searched from now on */
  TOPIC_ENDING,   /* a LeakRequest: the process waits to be searched */
  TOPIC_MISUSE,   /* a Misuse, then the depot: the process waits for it to be reported */
  TOPIC_PROFILE,  /* nothing but a descriptor, whose file is the depot */
  TOPIC_BYPASSED, /* nothing: the program has a malloc of its own */
} Topic;

typedef struct Greeting {
  char token[TOKEN_LENGTH];
  char version[16]; /* CROFT_VERSION */
  char program[PROGRAM_NAME_SIZE];
  uint64_t topic;
  uint64_t length; /* of what follows */
} Greeting;

/* The depot is a log of entries that only grows. An object's entry comes before the first stack
 * that passes through it, and supersedes earlier ones at the same addresses. */

/* An entry's distance from the depot's start, in words. Zero stands for an unknown stack. */
typedef uint32_t StackId;

typedef struct Depot {
  uint64_t used;       /* bytes, these included; raised after an entry is complete */
  uint64_t lost;       /* stacks that found no room */
  uint64_t peak_count; /* profile: how often the live bytes have set a record */
} Depot;

typedef enum EntryKind { ENTRY_OBJECT, ENTRY_STACK } EntryKind;

typedef struct Entry {
  uint32_t size; /* in bytes, a multiple of eight */
  uint16_t kind;
  uint16_t depth; /* of a stack */
} Entry;

typedef struct ObjectEntry {
  Entry entry;
  uint64_t start, end, bias;
  char path[];
} ObjectEntry;

typedef struct StackEntry {
  Entry entry;
  uintptr_t frames[]; /* return addresses, innermost first; in a profile a Usage follows */
} StackEntry;

/* Estimates. */
typedef struct Amount {
  double blocks;
  uint64_t bytes;
} Amount;

/* Saving every stack's `live` at each new peak would be slow. Instead a stack saves it just before
 * its first change after a peak; until then `live` is still what it was at that peak. */
typedef struct Usage {
  Amount allocated, live, saved;
  uint64_t saved_at; /* the depot's peak_count */
} Usage;

static inline Amount usage_at_peak(const Usage *usage, const Depot *depot) {
  return usage->saved_at == depot->peak_count ? usage->saved : usage->live;
}

typedef struct LeakRequest {
  uint64_t identity;     /* a random number, which an exec or a reused process id would not have */
  uintptr_t identity_at; /* where the process keeps it */
  uintptr_t heap, depot; /* the addresses of the process's Heap, and of its pointer to the Depot */
  uint32_t generation;   /* blocks of any other were inherited through fork */
  int32_t thread;        /* the one that is ending the process, or zero */
  uintptr_t stack;       /* its stack pointer and registers as it called exit */
  uintptr_t registers[REGISTER_COUNT];
} LeakRequest;

/* What a thread leaves in its thread-local storage, above its stack, as it ends. */
typedef struct Epitaph {
  uintptr_t seal;       /* its own address, exclusive-or EPITAPH_SEAL */
  uintptr_t dead_below; /* the stack holds nothing under this address */
} Epitaph;

#define EPITAPH_SEAL ((uintptr_t)0xc7a5e1d04b9f3268)

typedef enum MisuseKind {
  MISUSE_DOUBLE_FREE,
  MISUSE_INVALID_FREE,
  MISUSE_MISMATCH,
  MISUSE_OVERFLOW,
  MISUSE_UNDERFLOW,
  MISUSE_WRITE_AFTER_FREE,
  MISUSE_KIND_COUNT
} MisuseKind;

/* What the program was doing. The first three match the families that they suit. */
typedef enum Action {
  ACTION_FREE = FAMILY_MALLOC,
  ACTION_DELETE = FAMILY_NEW,
  ACTION_DELETE_ARRAY = FAMILY_NEW_ARRAY,
  ACTION_REALLOC,
  ACTION_ALLOCATE,
  ACTION_EXIT,
  ACTION_COUNT
} Action;

typedef struct Misuse {
  uint8_t kind, action;
  uint8_t family;    /* the block's */
  uintptr_t address; /* the pointer that was passed, or the first damaged byte */
  uintptr_t block;   /* zero if the address is in none */
  uint64_t size;
  StackId allocated, freed, noticed;
} Misuse;
