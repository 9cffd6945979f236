#include "alloc/observe/recording.h"

#include "alloc/observe/survey_roots.h"
#include "alloc/observe/watch.h"
#include "os/options.h"
#include "recorder/recorder.h"

/* A reading looks at no more first-class heaps than this, to be quick. */
enum { HEAPS_SURVEYED = 128 };

/* A process whose growth is not Croft's may allocate very little, and still needs readings. */
enum { STRIDE_LEAST = 64, STRIDE_MOST = 1 << 20 };
#define QUIET_NANOSECONDS UINT64_C(200000000)

/* Anyone. A lost update costs a poll. */
static size_t stride = STRIDE_LEAST;
static uint64_t last_poll;

static bool survey_without_waiting(Survey *survey) {
  if (local.depth != 0 || !gate_try_enter()) {
    return false;
  }
  bool is_done = lock_try(&arenas_lock);
  if (is_done) {
    size_t end = arenas_end();
    is_done = end <= METADATA_ARENA + HEAPS_SURVEYED && survey_arenas(survey, end);
    lock_release(&arenas_lock);
  }
  gate_leave();
  return is_done;
}

/* Cached blocks count as live. Failing a survey, free space is taken to be what it was. */
static void measure(RecordReading *reading) {
  static size_t free_bytes; /* the recorder's lock */
  Survey survey = {.roots = &alloc_published.roots};
  bool is_surveyed = survey_without_waiting(&survey);
  survey_finish(&survey);
  free_bytes = is_surveyed ? survey.sums.held - survey.sums.live : free_bytes;
  reading->held = survey.sums.held + survey.sums.metadata;
  reading->live = excess_of(survey.sums.held, free_bytes);
  reading->heap_limit = load_relaxed(&options.limit);
  reading->interval = load_relaxed(&alloc_published.reply.interval);
}

SampleTable *recording_start(const char *folder) {
  return recorder_start(folder, RECORDED_MALLOC, measure);
}

size_t recording_poll(void) {
  uint64_t now = os_coarse_now(), last = load_relaxed(&last_poll);
  size_t bytes = load_relaxed(&stride);
  if (now != last) {
    store_relaxed(&last_poll, now);
    if (now - last > QUIET_NANOSECONDS) {
      store_relaxed(&stride, bytes = STRIDE_LEAST);
    }
  } else if (bytes < STRIDE_MOST) {
    store_relaxed(&stride, bytes *= 2);
  }
  recorder_poll(pages_held(&alloc_pages), now);
  return bytes;
}
