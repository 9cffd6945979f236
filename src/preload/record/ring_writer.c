#include "preload/record/ring_writer.h"

#include "preload/channel.h"
#include "preload/entry/functions.h"
#include "preload/lifecycle.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <time.h>

enum { STAGE_NEW, STAGE_JOINING, STAGE_SETTLED };

/* A wait for room ends this soon even without a wake-up, to see whether the command still lives. */
enum { NAP_NANOSECONDS = 200 * 1000, PATIENCE_NANOSECONDS = 20 * 1000 * 1000 };

const char inspector_file_name[] = "libcroft-record.so";

static RingWriter first_writer;
RingWriter *writer = &first_writer;

/* Written once, by the thread that first joins. A child inherits both. */
static RingPool *pool;
static bool fork_wipes_writer;

/* Not through libc, where this is a cancellation point. */
static void nap(void) {
  syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
}

/* False if the command has finished or died. */
static bool alert_command(void) {
  int result = pthread_mutex_trylock(&pool->presence);
  if (result != EBUSY) {
    store_relaxed(&pool->is_closed, true);
    if (result == 0 || result == EOWNERDEAD) {
      pthread_mutex_unlock(&pool->presence);
    }
  }
  if (load_relaxed(&pool->is_closed)) {
    return false;
  }
  pool_wake_command(pool);
  return true;
}

/* Both kinds of segment start with the token. */
static void *attach(int id, uint64_t token) {
  uint64_t *segment = shmat(id, NULL, 0);
  if (segment == (void *)-1) {
    return NULL;
  }
  if (*segment != token) {
    shmdt(segment);
    return NULL;
  }
  return segment;
}

/* Whoever finds an offer claimed moves the queue on, so a process may die at any point of this. */
static Ring *claim_ring(pid_t pid) {
  while (!load_relaxed(&pool->is_closed)) {
    uint32_t turn = load_acquire(&pool->taken);
    if (turn == load_acquire(&pool->offered)) {
      if (load_relaxed(&pool->is_out_of_rings) || !alert_command()) {
        break;
      }
      nap();
      continue;
    }
    Ring *ring = attach(load_acquire(&pool->offers[turn % POOL_OFFERS]), pool->token);
    if (load_acquire(&pool->taken) == turn) {
      if (ring == NULL) {
        break;
      }
      bool is_won = __sync_bool_compare_and_swap(&ring->pid, 0, (uint32_t)pid);
      __sync_bool_compare_and_swap(&pool->taken, turn, turn + 1);
      if (is_won) {
        return ring;
      }
    }
    if (ring != NULL) {
      shmdt(ring);
    }
  }
  __atomic_fetch_add(&pool->unrecorded, 1, __ATOMIC_RELAXED);
  return NULL;
}

static void take_ring(RingWriter *mine) {
  mine->pid = getpid();
  Ring *ring = claim_ring(mine->pid);
  if (ring == NULL) {
    return;
  }
  if (fork_wipes_writer) {
    madvise(ring, sizeof *ring, MADV_DONTFORK);
  }
  madvise(ring, sizeof *ring, MADV_DONTDUMP);
  const char *name = program_invocation_short_name;
  memcpy(ring->name, name, strnlen(name, sizeof ring->name - 1));
  store_release(&mine->ring, ring);
}

/* Moves the writer to a page that fork wipes: _Fork and clone run no handlers. */
static RingWriter *move_writer(void) {
  RingWriter *page =
      mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page != MAP_FAILED) {
    fork_wipes_writer = madvise(page, sizeof *page, MADV_WIPEONFORK) == 0;
    page->stage = STAGE_JOINING;
    store_release(&writer, page);
  }
  return writer;
}

static RingPool *find_pool(void) {
  char *text = getauxval(AT_SECURE) ? NULL : getenv(POOL_VARIABLE);
  if (text == NULL) {
    return NULL;
  }
  long id = strtol(text, &text, 10);
  return *text == ':' ? attach((int)id, strtoull(text + 1, NULL, 10)) : NULL;
}

Ring *ring_writer_join(void) {
  RingWriter *mine = load_acquire(&writer);
  if (load_acquire(&mine->stage) == STAGE_SETTLED || (pool == NULL && environ == NULL)) {
    return load_acquire(&mine->ring);
  }
  int saved_errno = errno;
  if (__sync_bool_compare_and_swap(&mine->stage, STAGE_NEW, STAGE_JOINING)) {
    if (pool == NULL && (pool = find_pool()) != NULL) {
      mine = move_writer();
    }
    if (pool != NULL) {
      take_ring(mine);
    }
    store_release(&mine->stage, STAGE_SETTLED);
  }
  while (mine = load_acquire(&writer), load_acquire(&mine->stage) != STAGE_SETTLED) {
    nap();
  }
  errno = saved_errno;
  return load_acquire(&mine->ring);
}

static uint64_t end_of_room(const Ring *ring) {
  return __atomic_load_n(&ring->drained, __ATOMIC_SEQ_CST) + RING_ENTRIES;
}

static bool wait_for_room(Ring *ring, uint64_t position) {
  while (position >= end_of_room(ring)) {
    if (!alert_command()) {
      return false;
    }
    __atomic_store_n(&ring->is_awaited, true, __ATOMIC_SEQ_CST);
    if (position >= end_of_room(ring)) {
      syscall(SYS_futex, &ring->is_awaited, FUTEX_WAIT, true,
              &(struct timespec){.tv_nsec = PATIENCE_NANOSECONDS});
    }
  }
  return !load_relaxed(&pool->is_closed);
}

bool ring_writer_make_room(Ring *ring, uint64_t position) {
  int saved_errno = errno;
  bool is_open = wait_for_room(ring, position);
  if (is_open) {
    store_release(&writer->limit, min_size(end_of_room(ring), position + RING_BATCH));
    pool_wake_command(pool);
  } else {
    store_relaxed(&writer->ring, NULL); /* it stays mapped, since other threads may be writing */
  }
  errno = saved_errno;
  return is_open;
}

/* Joins at once, because the child may be about to give up the right to. */
static void after_fork_in_child(void) {
  if (writer->stage != STAGE_NEW && writer->pid != getpid()) {
    if (writer->ring != NULL) {
      shmdt(writer->ring);
    }
    *writer = (RingWriter){0};
  }
  ring_writer_join();
}

__attribute__((constructor)) static void start(void) {
  lifecycle_start(entry_serves_program(), NULL);
  ring_writer_join();
  if (pool != NULL) {
    pthread_atfork(NULL, NULL, after_fork_in_child);
  }
}
