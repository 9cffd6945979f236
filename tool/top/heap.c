#include "top/heap.h"

#include "process/request.h"
#include "support/message.h"

#include <glib.h>
#include <stdlib.h>

/* A survey of a running process may meet a list that is changing. */
enum { ATTEMPTS = 3 };

typedef struct RemoteViews {
  const Target *target;
  GPtrArray *copies;
} RemoteViews;

static const void *view_remote(void *context, const void *address, size_t size) {
  RemoteViews *views = context;
  void *copy = g_aligned_alloc(1, size, CACHE_LINE);
  g_ptr_array_add(views->copies, copy);
  return target_read(views->target, (uintptr_t)address, copy, size) ? copy : NULL;
}

static void add_to_reading(const Survey *survey, Reading *reading) {
  for (size_t i = 0; i < SIZE_SUMS; i++) {
    reading->sizes[i].size = survey->sizes[i].size;
    reading->sizes[i].bytes += survey->sizes[i].bytes;
  }
  reading->parts[PART_LIVE] += survey->sums.live;
  reading->parts[PART_CACHED] += survey->sums.cached;
  reading->parts[PART_HOLES] += survey->sums.holes;
  reading->parts[PART_IDLE] += survey->sums.idle;
  reading->parts[PART_METADATA] += survey->sums.metadata;
}

bool heap_add_figures(const Target *target, uintptr_t allocator, Reading *reading) {
  for (int attempt = 0;; attempt++) {
    PublishedAllocator published;
    if (!request_read(target, allocator, &published)) {
      return false;
    }
    if (attempt == ATTEMPTS) {
      fail(EXIT_FAILURE, "Croft's tables in %s are damaged, or are from an incompatible build",
           target->label);
    }
    g_autoptr(GPtrArray) copies = g_ptr_array_new_with_free_func(g_aligned_free);
    SizeSum sizes[SIZE_SUMS] = {0};
    RemoteViews views = {target, copies};
    Survey survey = {
        .roots = &published.roots, .view = view_remote, .context = &views, .sizes = sizes};
    if (survey_heap(&survey)) {
      add_to_reading(&survey, reading);
      reading->counted_bytes += published.reply.counted_bytes;
      return true;
    }
  }
}
