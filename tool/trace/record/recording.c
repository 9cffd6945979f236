#include "trace/record/recording.h"

#include "support/environment.h"
#include "support/message.h"
#include "trace/record/ring_reader.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <time.h>

enum {
  IDLE_NANOSECONDS = 50 * 1000 * 1000, /* how long the calls of a quiet program stay in its ring */
  RETRY_NANOSECONDS = 500 * 1000,      /* for a thread that was preempted amid an entry */
};

struct Recording {
  RingPool *pool;
  uint64_t token;
  FILE *file;
  Encoder *encoder;
  GThread *drainer; /* has all that follows to itself, until it is joined */
  int has_ended;    /* but the main thread sets this, atomically */
  /* Offers from `adopted` to `offered` are still open. The pool's copies are not trusted. */
  RingReader offers[POOL_OFFERS];
  uint32_t adopted, offered;
  GArray *readers; /* in the order of their claims, so a program ends before what it execs */
  bool has_leftovers;
  RecordingTotals totals;
};

/* Returns NULL and errno on failure. */
static void *make_segment(size_t size, uint64_t token, int *id) {
  *id = shmget(IPC_PRIVATE, size, IPC_CREAT | SHM_NORESERVE | 0600);
  if (*id < 0) {
    return NULL;
  }
  uint64_t *segment = shmat(*id, NULL, 0);
  int error = errno;
  shmctl(*id, IPC_RMID, NULL);
  if (segment == (void *)-1) {
    errno = error;
    return NULL;
  }
  *segment = token;
  return segment;
}

static void make_offers(Recording *recording) {
  RingPool *pool = recording->pool;
  bool is_out_of_rings = false;
  while (recording->offered - recording->adopted < POOL_OFFERS) {
    uint32_t place = recording->offered % POOL_OFFERS;
    RingReader reader = {.process = (uint64_t)recording->offered + 1};
    reader.ring = make_segment(sizeof *reader.ring, recording->token, &reader.segment);
    is_out_of_rings = reader.ring == NULL;
    if (is_out_of_rings) {
      break;
    }
    recording->offers[place] = reader;
    __atomic_store_n(&pool->offers[place], reader.segment, __ATOMIC_RELEASE);
    __atomic_store_n(&pool->offered, ++recording->offered, __ATOMIC_RELEASE);
  }
  __atomic_store_n(&pool->is_out_of_rings, is_out_of_rings, __ATOMIC_RELAXED);
}

static void adopt_claimed_offers(Recording *recording) {
  for (; recording->adopted != recording->offered; recording->adopted++) {
    const RingReader *offer = &recording->offers[recording->adopted % POOL_OFFERS];
    if (__atomic_load_n(&offer->ring->pid, __ATOMIC_ACQUIRE) == 0) {
      break;
    }
    /* The queue must be past an offer before its place is used again. */
    __sync_bool_compare_and_swap(&recording->pool->taken, recording->adopted,
                                 recording->adopted + 1);
    g_array_append_vals(recording->readers, offer, 1);
    recording->totals.was_joined = true;
  }
}

static bool process_is_gone(const RingReader *reader) {
  struct shmid_ds status;
  return shmctl(reader->segment, IPC_STAT, &status) == 0 && status.shm_nattch == 1;
}

static void drain_readers(Recording *recording, bool is_closing) {
  guint kept = 0;
  recording->has_leftovers = false;
  for (guint i = 0; i < recording->readers->len; i++) {
    RingReader *reader = &g_array_index(recording->readers, RingReader, i);
    bool is_gone = process_is_gone(reader);
    recording->has_leftovers |= !ring_reader_drain(reader, recording->encoder, is_gone);
    if (is_gone || is_closing) {
      recording->totals.calls += reader->calls;
      recording->totals.processes += reader->is_announced;
      recording->totals.still_running += !is_gone;
      ring_reader_close(reader, recording->encoder);
    } else {
      g_array_index(recording->readers, RingReader, kept++) = *reader;
    }
  }
  g_array_set_size(recording->readers, kept);
}

static void *drain_rings(void *argument) {
  Recording *recording = argument;
  uint32_t *wakeups = &recording->pool->wakeups, seen = 0;
  for (time_t synced = 0; !g_atomic_int_get(&recording->has_ended);) {
    long pause = recording->has_leftovers ? RETRY_NANOSECONDS : IDLE_NANOSECONDS;
    syscall(SYS_futex, wakeups, FUTEX_WAIT, seen, &(struct timespec){.tv_nsec = pause});
    seen = __atomic_load_n(wakeups, __ATOMIC_ACQUIRE);
    adopt_claimed_offers(recording);
    make_offers(recording);
    drain_readers(recording, false);
    /* So that a trace can be read while it is being made, or after the command was killed. */
    if (time(NULL) != synced) {
      synced = time(NULL);
      encoder_sync(recording->encoder);
    }
    if (encoder_error(recording->encoder) != 0) {
      complain("the trace cannot be written any further, and the program runs on");
      break;
    }
  }
  recording->totals.unrecorded = __atomic_load_n(&recording->pool->unrecorded, __ATOMIC_RELAXED);
  __atomic_store_n(&recording->pool->is_closed, true, __ATOMIC_RELAXED);
  return NULL;
}

Recording *recording_open(GStrv *environment, const char *path) {
  Recording *recording = g_new0(Recording, 1);
  recording->readers = g_array_new(FALSE, FALSE, sizeof(RingReader));
  recording->token = (uint64_t)time(NULL) << 32 | (uint64_t)getpid();
  int id;
  recording->pool = make_segment(sizeof *recording->pool, recording->token, &id);
  if (recording->pool != NULL) {
    make_offers(recording);
  }
  if (recording->pool == NULL || recording->offered == 0) {
    fail(EXIT_FAILURE, "cannot get the System V shared memory that recording needs: %s",
         strerror(errno));
  }
  recording->file = fopen(path, "we");
  if (recording->file == NULL ||
      encoder_error(recording->encoder = encoder_open(recording->file))) {
    fail(EXIT_USAGE, "cannot write '%s': %s", path, strerror(errno));
  }
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&recording->pool->presence, &attributes);
  pthread_mutexattr_destroy(&attributes);
  pthread_mutex_lock(&recording->pool->presence);

  g_autofree char *address = g_strdup_printf("%d:%" PRIu64, id, recording->token);
  environment_set(environment, POOL_VARIABLE, address);

  /* With all signals blocked, since the session takes its own through a descriptor. */
  sigset_t all, former;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &former);
  recording->drainer = g_thread_try_new("drain", drain_rings, recording, NULL);
  pthread_sigmask(SIG_SETMASK, &former, NULL);
  if (recording->drainer == NULL) {
    fail(EXIT_FAILURE, "cannot start the thread that writes the trace");
  }
  return recording;
}

RecordingTotals recording_close(Recording *recording) {
  RingPool *pool = recording->pool;
  g_atomic_int_set(&recording->has_ended, true);
  pool_wake_command(pool);
  g_thread_join(recording->drainer);
  adopt_claimed_offers(recording);
  drain_readers(recording, true);
  for (uint32_t turn = recording->adopted; turn != recording->offered; turn++) {
    shmdt(recording->offers[turn % POOL_OFFERS].ring);
  }
  pthread_mutex_unlock(&pool->presence);
  shmdt(pool);
  RecordingTotals totals = recording->totals;
  totals.error = encoder_close(recording->encoder);
  totals.error = fclose(recording->file) != 0 && totals.error == 0 ? errno : totals.error;
  g_array_unref(recording->readers);
  free(recording);
  return totals;
}
