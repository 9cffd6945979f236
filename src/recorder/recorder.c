#include "recorder/recorder.h"

#include "os/message.h"
#include "os/quota.h"

#include <errno.h>
#include <pthread.h>

/* A process that has never been this large is not recorded. Nor is a forked child until it has
   grown, or those that end by _exit or exec would push the records that matter out of the folder.
 */
#define SMALL_BYTES (16 * MIB)
#define SMALL_GROWTH (4 * MIB)

#define MILLISECOND UINT64_C(1000000)

/* Readings come this often, or when the heap has changed by a part of its size. They may take one
   part of the time, averaged over a short while, but one at a new peak is never left out. */
#define PERIOD (25 * MILLISECOND)
#define AVERAGED (250 * MILLISECOND)
#define GROUP_PERIOD (250 * MILLISECOND) /* the control group's figures are slow to make */
enum { CHANGE_PART = 32, TIME_PART = 400 };

/* How often a thread that has something to add tries for the lock. */
enum { LOCK_TRIES = 100 };

/* The lock's holder writes all of it. Anyone may read the figures. */
static struct {
  Lock lock;
  SectionWriter writer;
  HeapMeasurer *measure;
  uint64_t due, rested; /* the times of the next reading, and from which there is time for one */
  size_t held, sampled; /* at the last reading */
  size_t peak;          /* the most of either at any reading */
  size_t inherited;     /* its size when it was forked, or zero */
  uint64_t group_due, group_rest;
  uint64_t refusals; /* anyone, atomically */
} recorder;

static void join_file(void) {
  SectionWriter *old = &recorder.writer;
  *old = (SectionWriter){.file = old->file,
                         .table = old->table,
                         .heap = old->heap,
                         .generation = old->generation + 1,
                         .index = record_file_claim_section(old->file)};
}

/* Returns the size of the process. */
static size_t measure_all(RecordReading *reading) {
  recorder.measure(reading);
  record_file_measure(recorder.writer.file, reading);
  return max_size(reading->held, reading->anonymous);
}

static bool is_recording(void) {
  return load_acquire(&recorder.measure) != NULL && record_file_is_open(recorder.writer.file);
}

static void in_child(void) {
  int saved = errno;
  record_file_renew(recorder.writer.file);
  join_file();
  recorder.lock = (Lock){0};
  recorder.due = recorder.group_due = recorder.rested = recorder.peak = recorder.refusals = 0;
  recorder.inherited = is_recording() ? measure_all(&(RecordReading){0}) : 0;
  errno = saved;
}

SampleTable *recorder_start(const char *folder, RecordedHeap heap, HeapMeasurer *measure) {
  int saved = errno;
  RecordFile *file = record_file_open(folder);
  SampleTable *table =
      file != NULL ? samples_create(RECORDED_LOG_BYTES, sizeof(RecordedUsage)) : NULL;
  if (table != NULL) {
    recorder.writer = (SectionWriter){.file = file, .table = table, .heap = heap};
    join_file();
    pthread_atfork(NULL, NULL, in_child);
    store_release(&recorder.measure, measure);
  } else if (file != NULL) {
    message("the recorder has no memory; the program runs on without it");
  }
  errno = saved;
  return table;
}

void recorder_stop(void) {
  int saved = errno;
  if (is_recording() && record_file_is_shared(recorder.writer.file)) {
    section_abandon(&recorder.writer);
  }
  store_relaxed(&recorder.measure, NULL);
  record_file_close();
  errno = saved;
}

static size_t sampled_bytes(void) {
  return load_relaxed(&recorder.writer.table->live_bytes);
}

static size_t step_from(size_t size) {
  return max_size(size / CHANGE_PART, MIB);
}

static bool has_moved(size_t before, size_t now) {
  return excess_of(now, before) + excess_of(before, now) >= step_from(before);
}

static bool is_due(size_t held, uint64_t now) {
  size_t sampled = sampled_bytes(), peak = load_relaxed(&recorder.peak);
  bool is_rested = now >= load_relaxed(&recorder.rested);
  return max_size(held, sampled) >= peak + step_from(peak) ||
         (is_rested &&
          (now >= load_relaxed(&recorder.due) || has_moved(load_relaxed(&recorder.held), held) ||
           has_moved(load_relaxed(&recorder.sampled), sampled)));
}

static bool write_reading(RecordReading *reading, uint64_t now) {
  if (now >= recorder.group_due) {
    recorder.group_due = now + GROUP_PERIOD;
    recorder.group_rest = excess_of(quota_memory_used(), reading->resident);
  }
  reading->group_rest = recorder.group_rest;
  reading->group_limit = quota_memory_limit() != SIZE_MAX ? quota_memory_limit() : 0;
  return !section_begin(&recorder.writer, now) || section_add_reading(&recorder.writer, reading);
}

static NOINLINE void take_reading(size_t held, bool is_wanted) {
  uint64_t start = os_now();
  size_t sampled = sampled_bytes();
  RecordReading reading = {0};
  is_wanted |= measure_all(&reading) > max_size(SMALL_BYTES, recorder.inherited + SMALL_GROWTH);
  is_wanted |= recorder.writer.readings != 0;
  bool is_complete = !is_wanted || write_reading(&reading, start);
  /* A longer one has lost its processor meanwhile. */
  uint64_t end = os_now(), cost = min_size(end - start, MILLISECOND);
  store_relaxed(&recorder.rested,
                max_size(recorder.rested, excess_of(end, AVERAGED)) + cost * TIME_PART);
  store_relaxed(&recorder.rested, min_size(recorder.rested, end + MILLISECOND * TIME_PART));
  store_relaxed(&recorder.due, is_complete ? end + PERIOD : 0);
  store_relaxed(&recorder.held, held);
  store_relaxed(&recorder.sampled, sampled);
  store_relaxed(&recorder.peak, max_size(recorder.peak, max_size(held, sampled)));
}

/* A thread that finds the lock held has nothing to wait for: the holder looks again. */
void recorder_poll(size_t held, uint64_t now) {
  for (int round = 0;
       round < 2 && is_recording() && unlikely(is_due(held, now)) && lock_try(&recorder.lock);
       round++) {
    int saved = errno;
    take_reading(held, false);
    errno = saved;
    lock_release(&recorder.lock);
    now = 0;
  }
}

/* The holder may have been stopped by a collection, or be the thread that a signal interrupted. */
static bool begin_event(void) {
  for (int tries = 0; is_recording() && tries < LOCK_TRIES; tries++) {
    if (lock_try(&recorder.lock)) {
      take_reading(recorder.held, true);
      if (section_begin(&recorder.writer, os_now())) {
        return true;
      }
      lock_release(&recorder.lock);
    }
    os_nap();
  }
  return false;
}

void recorder_note_refusal(size_t size, StackId stack) {
  int saved = errno;
  uint64_t count = __atomic_add_fetch(&recorder.refusals, 1, __ATOMIC_RELAXED);
  if ((count <= RECORD_FIRST_REFUSALS || is_power_of_two(count)) && begin_event()) {
    RecordRefusal refusal = {.size = size, .site = section_site_of(&recorder.writer, stack)};
    section_add_entry(&recorder.writer, RECORD_REFUSAL, &refusal.entry, sizeof refusal);
    section_count_refusals(&recorder.writer, count);
    record_file_keep(recorder.writer.file);
    lock_release(&recorder.lock);
  }
  errno = saved;
}

const char *recorder_note_misuse(RecordMisuse *misuse, const StackId stacks[ROLE_COUNT]) {
  if (!begin_event()) {
    return NULL;
  }
  for (MisuseRole role = 0; role < ROLE_COUNT; role++) {
    misuse->sites[role] = section_site_of(&recorder.writer, stacks[role]);
  }
  section_add_entry(&recorder.writer, RECORD_MISUSE, &misuse->entry, sizeof *misuse);
  lock_release(&recorder.lock);
  return is_recording() ? record_file_path(recorder.writer.file) : NULL;
}
