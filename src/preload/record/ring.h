/* The memory that recorded processes share with `croft record`.
 *
 * Each process writes its calls to a ring of its own, which the command drains while the program
 * runs; so however the process ends, its last call is not lost. Rings are on offer in the pool.
 *
 * Both are System V segments. Those need no descriptor, take no room on a disk, ignore the limit on
 * file sizes, and tell the command when their process has gone, by exit or by exec. The command
 * marks each as removed as soon as it has made it, so none outlives its users. */
#pragma once

#include <linux/futex.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Its value is the pool's id, a colon and the token, in decimal. */
#define POOL_VARIABLE "CROFT_RECORD"

enum {
  RING_ENTRIES = 1 << 18, /* 6 MiB: some 10 ms of a busy program, which outlasts a time slice */
  RING_BATCH = 1 << 14,   /* the command is woken each time this many more have been written */
  POOL_OFFERS = 16,       /* this many processes can start before the command has to act */
};

/* A block is logged after it is allocated and before it is freed, so the ring's order never has two
 * live blocks at one address. A realloc does both, and so takes two entries. */
typedef enum RingEntryKind {
  ENTRY_MALLOC, /* in these three, a null address is a failure */
  ENTRY_CALLOC,
  ENTRY_ALIGNED,
  ENTRY_FREE,
  ENTRY_RESIZING,
  ENTRY_RESIZED,
  ENTRY_NOT_RESIZED,
} RingEntryKind;

typedef struct RingEntry {
  uint64_t address, size;
  uint32_t thread;
  uint8_t kind, alignment_log;
  uint16_t lap; /* written last, with release: the entry is whole if this is ring_lap(position) */
} RingEntry;

typedef struct Ring {
  uint64_t token;                /* the command, before offering it */
  uint32_t pid;                  /* the process that claims it, atomically; 0 until then */
  char name[64];                 /* that process, before its first entry */
  alignas(64) uint64_t reserved; /* that process's threads, atomically: the next position */
  alignas(64) uint64_t drained;  /* the command: positions before this may be overwritten */
  uint32_t is_awaited; /* a futex, set by threads that want room and cleared by the command */
  alignas(64) RingEntry entries[RING_ENTRIES];
} Ring;

typedef struct RingPool {
  uint64_t token;           /* the command, at the start: tells these segments from strangers' */
  pthread_mutex_t presence; /* robust, and held by the command for as long as it lives */
  uint32_t is_closed;       /* anyone: nothing more will be drained */
  uint32_t is_out_of_rings; /* the command: waiting for an offer is of no use */
  uint32_t wakeups;         /* anyone, atomically: a futex that changes when there is work */
  uint32_t unrecorded;      /* processes, atomically: how many could get no ring */
  uint32_t offered;         /* the command: offer n is `offers[n % POOL_OFFERS]` */
  uint32_t taken;           /* processes, atomically: the offers before this one are claimed */
  int offers[POOL_OFFERS];  /* the command: segment ids */
} RingPool;

static inline uint16_t ring_lap(uint64_t position) {
  return (uint16_t)(position / RING_ENTRIES + 1);
}

static inline void pool_wake_command(RingPool *pool) {
  __atomic_fetch_add(&pool->wakeups, 1, __ATOMIC_RELEASE);
  syscall(SYS_futex, &pool->wakeups, FUTEX_WAKE, 1);
}
