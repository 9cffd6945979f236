#include "process/reading.h"

#include "process/descendants.h"
#include "process/pace.h"
#include "process/pagemap.h"

/* A survey of a running process may meet a list that is changing. */
enum { ATTEMPTS = 3 };

/* Counting pages takes at most this part of the time. */
#define PAGE_COUNT_LOAD 0.05

void reading_add(Reading *sum, const Reading *part) {
  for (TopFigure i = 0; i < TOP_FIGURE_COUNT; i++) {
    sum->figures[i] = i >= TOP_GC_PAUSE_LONGEST ? MAX(sum->figures[i], part->figures[i])
                                                : sum->figures[i] + part->figures[i];
  }
  for (size_t i = 0; i < SIZE_SUMS; i++) {
    sum->sizes[i].size = MAX(sum->sizes[i].size, part->sizes[i].size);
    sum->sizes[i].bytes += part->sizes[i].bytes;
  }
  sum->time = MAX(sum->time, part->time);
  sum->has_allocator |= part->has_allocator;
  sum->has_collector |= part->has_collector;
  sum->counted_bytes += part->counted_bytes;
  sum->paused_part = MAX(sum->paused_part, part->paused_part);
}

static ReadingResult add_allocator(RemoteSurvey *remote, uintptr_t address, Reading *reading) {
  for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
    PublishedAllocator published;
    if (!request_read(remote->target, address, &published)) {
      return READING_GONE;
    }
    Reading part = {.has_allocator = true, .counted_bytes = published.reply.counted_bytes};
    Survey survey = {
        .roots = &published.roots, .view = remote_view, .context = remote, .sizes = part.sizes};
    if (survey_heap(&survey) && survey_ranges(&survey, remote_note_range)) {
      part.figures[TOP_LIVE] = part.figures[TOP_MALLOC_LIVE] = survey.sums.live;
      part.figures[TOP_CACHED] = survey.sums.cached;
      part.figures[TOP_HOLES] = survey.sums.holes;
      part.figures[TOP_IDLE] = survey.sums.idle;
      part.figures[TOP_METADATA] = survey.sums.metadata;
      reading_add(reading, &part);
      return READING_TAKEN;
    }
  }
  return READING_SENSELESS;
}

static ReadingResult add_collector(RemoteSurvey *remote, uintptr_t address, Reading *reading) {
  PublishedCollector collector;
  if (!target_read(remote->target, address, &collector, sizeof collector)) {
    return READING_GONE;
  }
  reading_add(reading, &(Reading){.has_collector = true,
                                  .figures = {[TOP_LIVE] = collector.live_bytes,
                                              [TOP_COLLECTED] = collector.heap_bytes,
                                              [TOP_GC_HEAP] = collector.heap_bytes,
                                              [TOP_GC_LIVE] = collector.live_bytes,
                                              [TOP_GC_ALLOCATED] = collector.allocated_bytes,
                                              [TOP_GC_COLLECTIONS] = collector.collections,
                                              [TOP_GC_PAUSES] = collector.pauses,
                                              [TOP_GC_PAUSE_TOTAL] = collector.pause_total,
                                              [TOP_GC_PAUSE_LONGEST] = collector.pause_longest,
                                              [TOP_GC_PAUSE_LAST] = collector.pause_last}});
  Survey survey = {.view = remote_view, .context = remote};
  bool is_sound =
      collector.space == NULL || survey_space(&survey, collector.space, remote_note_range);
  return is_sound ? READING_TAKEN : READING_SENSELESS;
}

static uint64_t held_bytes(const Reading *reading) {
  uint64_t held = 0;
  for (TopFigure part = TOP_MALLOC_LIVE; part < TOP_OTHER; part++) {
    held += reading->figures[part];
  }
  return held;
}

static void count_pages(const RemoteSurvey *remote, const Residency *residency, bool is_in_tree,
                        Reading *reading) {
  double start = pace_now();
  uint64_t resident;
  bool is_known = pagemap_count_resident(remote->target, remote->ranges, &resident);
  reading->untouched_bytes = is_known ? (int64_t)(held_bytes(reading) - resident) : 0;
  Descendant process = {.id = proc_live_thread(remote->target->pid),
                        .resident_bytes = residency->anonymous + residency->files};
  reading->figures[TOP_PROPORTIONAL] = is_in_tree ? descendant_proportional_bytes(&process) : 0;
  reading->pages_due = start + (pace_now() - start) / PAGE_COUNT_LOAD;
}

/* Makes the parts add up. What is resident in Croft's ranges beyond what it holds is free. */
static void balance(Reading *reading, const Residency *residency) {
  uint64_t *figures = reading->figures, held = held_bytes(reading);
  uint64_t present =
      (uint64_t)CLAMP((int64_t)held - reading->untouched_bytes, 0, (int64_t)residency->anonymous);
  figures[reading->has_allocator ? TOP_IDLE : TOP_COLLECTED] += excess_of(present, held);
  figures[TOP_ABSENT] = excess_of(held, present);
  figures[TOP_OTHER] = residency->anonymous - present;
  figures[TOP_FILES] = residency->files;
  figures[TOP_RESIDENT] = residency->anonymous + residency->files;
  figures[TOP_SWAPPED] = residency->swapped;
  figures[TOP_THREADS] = residency->threads;
}

static uint64_t per_second(uint64_t before, uint64_t after, double seconds) {
  return (uint64_t)MIN((double)excess_of(after, before) / seconds + 0.5, 0x1p62);
}

static void add_rates(Reading *now, const Reading *before) {
  double seconds = now->time - before->time;
  now->figures[TOP_RATE] = per_second(before->counted_bytes, now->counted_bytes, seconds);
  now->figures[TOP_GC_RATE] =
      per_second(before->figures[TOP_GC_ALLOCATED], now->figures[TOP_GC_ALLOCATED], seconds);
  now->paused_part = 1e-9 * (double)per_second(before->figures[TOP_GC_PAUSE_TOTAL],
                                               now->figures[TOP_GC_PAUSE_TOTAL], seconds);
}

ReadingResult reading_take(const Target *target, const CroftInstances *croft, bool is_in_tree,
                           Reading *reading) {
  g_autoptr(GPtrArray) copies = g_ptr_array_new_with_free_func(free);
  g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(AddressRange));
  RemoteSurvey remote = {target, copies, ranges};
  Reading now = {.time = pace_now(),
                 .pages_due = reading->pages_due,
                 .untouched_bytes = reading->untouched_bytes,
                 .figures[TOP_PROPORTIONAL] = reading->figures[TOP_PROPORTIONAL]};
  ReadingResult result = READING_TAKEN;
  for (size_t i = 0; result == READING_TAKEN && i < croft->allocators.count; i++) {
    result = add_allocator(&remote, croft->allocators.addresses[i], &now);
  }
  for (size_t i = 0; result == READING_TAKEN && i < croft->collectors.count; i++) {
    result = add_collector(&remote, croft->collectors.addresses[i], &now);
  }
  Residency residency;
  if (!target_residency(target, &residency)) {
    return READING_GONE;
  }
  if (result == READING_TAKEN) {
    if (now.time >= now.pages_due) {
      count_pages(&remote, &residency, is_in_tree, &now);
    }
    balance(&now, &residency);
    if (reading->time != 0) {
      add_rates(&now, reading);
    }
    *reading = now;
  }
  return result;
}

DEFINE_ORDER(by_bytes, DESCENDING, SizeSum *, (*item)->bytes)

GPtrArray *reading_rank_sizes(const Reading *reading) {
  GPtrArray *ranked = g_ptr_array_new();
  for (size_t i = 0; i < SIZE_SUMS; i++) {
    if (reading->sizes[i].bytes != 0) {
      g_ptr_array_add(ranked, (void *)&reading->sizes[i]);
    }
  }
  g_ptr_array_sort(ranked, by_bytes);
  return ranked;
}
