#include "alloc/observe/recording.h"

#include "alloc/observe/survey_roots.h"
#include "alloc/observe/watch.h"
#include "os/options.h"
#include "recorder/recorder.h"

/* A reading looks at no more first-class heaps than this, to be quick. */
enum { HEAPS_SURVEYED = 128 };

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

void recording_poll(void) {
  recorder_poll(pages_held(&alloc_pages), os_coarse_now());
}
