/* What an inspected process and the command say to each other.
 *
 * The command listens on an abstract Unix socket. A process connects for one message and closes
 * again, so it keeps no descriptor, and needs no access to any file. Both sides come from one
 * build, which the header checks; nothing here is stored. */
#pragma once

#include "os/frame.h"
#include "preload/entry/hooks.h"
#include "stack/log.h"

#include <string.h>
#include <sys/socket.h>

/* Its value is "SOCKET TOKEN PID DEPTH PARAMETER": the socket's name, a secret that other users
 * cannot read, the command's process, the most frames to keep, and the tool's own number. */
#define SESSION_VARIABLE "CROFT_INSPECT"

enum { SOCKET_NAME_LENGTH = 22, TOKEN_LENGTH = 32, PROGRAM_NAME_SIZE = 64 };

/* LeakSanitizer keeps 30 frames, and its users' suppressions rely on that. */
enum { DEFAULT_DEPTH = 32 };

/* The sender waits until the command has dealt with a message and replied with 64 bits, except
 * where noted. At each topic up to TOPIC_EXITING, the command looks at what code it maps; where an
 * address is sent, only as far as that. */
typedef enum Topic {
  TOPIC_LOADED,    /* nothing: a program is starting. With the reply comes a file to map, in which a
                      process that can no longer reach the command puts its name */
  TOPIC_OPENED,    /* an address: it has loaded a library there */
  TOPIC_UNLOADING, /* an address: a library may be about to go */
  TOPIC_EXECUTING, /* an Execution, and a descriptor of the program's file */
  TOPIC_EXITING,   /* nothing */
  TOPIC_BLIND,     /* a BlindSpot */
  TOPIC_SEARCHABLE,        /* a LeakRequest, for later; the child of a fork does not wait */
  TOPIC_SEARCH,            /* a LeakRequest */
  TOPIC_FIND_SUPPRESSIONS, /* nothing; the reply is __lsan_default_suppressions's address in the
                              program's file, or zero */
  TOPIC_MISUSE,            /* a Misuse, then the stack log */
  TOPIC_PROFILE,           /* a ProfiledHeap, and a descriptor whose file is the stack log */
  TOPIC_CENSUS,            /* a HeapCensus, with the collector's world stopped */
} Topic;

typedef struct Execution {
  uint8_t replaces_sender; /* by exec, and not in a new process */
  uint8_t keeps_inspector; /* its environment still asks for the inspector */
} Execution;

/* Why an inspector misses some of its process's blocks. */
typedef enum BlindSpot {
  BLIND_OWN_MALLOC,    /* the program's malloc does not lead to it */
  BLIND_DIRECT_LIBC,   /* something has called the C library's allocator around it */
  BLIND_NO_LOG,        /* it could not share a stack log with the command */
  BLIND_OLD_COLLECTOR, /* the collector lacks functions that profiling needs */
  BLIND_SPOT_COUNT
} BlindSpot;

typedef enum ProfiledHeap { HEAP_MALLOC, HEAP_COLLECTED, PROFILED_HEAP_COUNT } ProfiledHeap;

typedef struct MessageHeader {
  char token[TOKEN_LENGTH];
  char version[16]; /* CROFT_VERSION */
  char program[PROGRAM_NAME_SIZE];
  uint64_t topic;
  uint64_t length; /* of what follows */
} MessageHeader;

/* The control data with which a descriptor travels. Receiving none leaves it as it was. */
typedef struct DescriptorControl {
  _Alignas(struct cmsghdr) char header[CMSG_LEN(0)];
  int descriptor, padding;
} DescriptorControl;

_Static_assert(sizeof(DescriptorControl) == CMSG_SPACE(sizeof(int)), "room for one descriptor");

static inline DescriptorControl control_with(int descriptor) {
  struct cmsghdr header = {
      .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  DescriptorControl control = {.descriptor = descriptor};
  memcpy(control.header, &header, sizeof header);
  return control;
}

typedef struct LeakRequest {
  uint64_t identity;     /* a random number, which an exec or a reused process id would not have */
  uintptr_t identity_at; /* where the process keeps it */
  uintptr_t heap, log; /* the addresses of its InspectedHeap, and of its pointer to the StackLog */
  uintptr_t dead_stacks;  /* of DEAD_STACK_SLOTS pointers, each to a DeadStack or null */
  uintptr_t suppressions; /* the text that __lsan_default_suppressions returned */
  size_t suppressions_size;
  uint32_t generation; /* blocks of any other were inherited through fork */
  int32_t thread;      /* the one that is ending the process, as it knows itself; or zero */
  uintptr_t stack, thread_pointer; /* its stack pointer and registers as it called exit */
  uintptr_t registers[REGISTER_COUNT];
} LeakRequest;

/* The objects that a collection has marked. Three arrays follow, in the order of their counts. */
typedef struct HeapCensus {
  uint64_t run_count, sample_count, root_count;
  uintptr_t collector, inspector; /* an address in each library; their variables are no roots */
  uintptr_t stack;                /* of the sender, above the inspector's own frames */
  int64_t thread;
} HeapCensus;

/* Marked objects of one size and kind, side by side. */
typedef struct CensusRun {
  uint64_t start, object_size;
  uint32_t count;
  uint8_t has_pointers, is_uncollectable;
} CensusRun;

typedef struct CensusSample {
  uint64_t address, bytes, stack;
} CensusSample;

/* A range that the program gave to GC_add_roots. */
typedef struct CensusRoot {
  uint64_t start, end;
} CensusRoot;

/* What a thread leaves in its thread-local storage, above its stack, as it ends. */
typedef struct DeadStack {
  uintptr_t seal;       /* its own address, exclusive-or DEAD_STACK_SEAL */
  uintptr_t dead_below; /* the stack holds nothing under this address */
  uintptr_t thread_pointer;
} DeadStack;

/* Far more stacks than the C library keeps for reuse. */
enum { DEAD_STACK_SLOTS = 4096 };

#define DEAD_STACK_SEAL ((uintptr_t)0xc7a5e1d04b9f3268)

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
