#include "why/findings.h"

#include "profile/timeline.h"
#include "support/text.h"
#include "why/blame.h"

/* A limit that is further above the process than this would flatten the timeline. */
#define LEAST_DRAWN_SHARE 0.25

/* One heap, as the record has it and as the profile does. */
typedef struct NamedHeap {
  const HeapRecord *record;
  ProcessProfile *profile;
  StackId *ids; /* of each site, in the profile's log */
} NamedHeap;

/* A module, or the stack of a site. */
typedef struct OrderedEntry {
  uint64_t order;
  const RecordModule *module;
  size_t site;
} OrderedEntry;

DEFINE_ORDER(compare_orders, ASCENDING, OrderedEntry, item->order)

static GArray *order_entries(const HeapRecord *heap) {
  GArray *entries = g_array_new(false, false, sizeof(OrderedEntry));
  FOR_EACH(const RecordModule, module, heap->modules) {
    g_array_append_vals(entries, &(OrderedEntry){module->order, module, 0}, 1);
  }
  for (size_t site = 0; site < heap->stacks->len; site++) {
    const RecordStack *stack = heap->stacks->pdata[site];
    g_array_append_vals(entries, &(OrderedEntry){stack->order, NULL, site}, 1);
  }
  g_array_sort(entries, compare_orders);
  return entries;
}

static const LeadingSite *find_leader(const RecordReading *reading, size_t site) {
  for (size_t i = reading_leader_count(reading); i-- > 0;) {
    if (reading->leaders[i].site == site) {
      return &reading->leaders[i];
    }
  }
  return NULL;
}

/* A reading lists only the largest sites. Any other had less than they, and is taken not to have
 * grown within that bound, unless it was first seen later. */
static uint64_t bytes_at(const HeapRecord *heap, size_t site, const RecordReading *reading) {
  const RecordStack *stack = heap->stacks->pdata[site];
  const LeadingSite *leader = reading != NULL ? find_leader(reading, site) : NULL;
  if (leader != NULL) {
    return leader->kib * KIB;
  }
  if (reading == NULL || reading_leader_count(reading) < RECORD_LEADERS ||
      stack->entry.time > reading->time) {
    return 0;
  }
  uint64_t bytes = checked_value(heap->amounts[site].bytes);
  for (size_t i = 0; i < RECORD_LEADERS; i++) {
    bytes = MIN(bytes, reading->leaders[i].kib * KIB);
  }
  return bytes;
}

/* NULL if that is the last. */
static const RecordReading *highest_reading(const HeapRecord *heap) {
  const RecordReading *last = heap->readings->pdata[heap->readings->len - 1], *highest = last;
  FOR_EACH(const RecordReading, reading, heap->readings) {
    highest = reading->sampled > highest->sampled ? reading : highest;
  }
  return highest != last ? highest : NULL;
}

static Usage usage_of(const HeapRecord *heap, size_t site, const RecordReading *peak) {
  Amount live = {(double)checked_value(heap->amounts[site].blocks),
                 checked_value(heap->amounts[site].bytes)};
  uint64_t then = peak != NULL ? bytes_at(heap, site, peak) : live.bytes;
  return (Usage){.live = live,
                 .saved = {live.blocks * (double)then / (double)MAX(live.bytes, 1), then}};
}

static void append(GByteArray *log, const void *bytes, size_t size) {
  g_byte_array_append(log, bytes, (guint)size);
}

static void log_module(GByteArray *log, const RecordModule *module) {
  uint32_t path_size = module->entry.size - (uint32_t)sizeof *module;
  ObjectEntry object = {.entry = {(uint32_t)sizeof object + path_size, ENTRY_OBJECT, 0},
                        .start = module->start,
                        .end = module->end,
                        .bias = module->bias,
                        .build_id_size = module->build_id_size};
  memcpy(object.build_id, module->build_id, sizeof object.build_id);
  append(log, &object, sizeof object);
  append(log, module->path, path_size);
}

static void log_stack(GByteArray *log, const RecordStack *stack, Usage usage) {
  size_t size = stack->entry.size - sizeof *stack;
  LogEntry entry = {(uint32_t)(sizeof entry + size + sizeof usage), ENTRY_STACK,
                    (uint16_t)(size / sizeof *stack->frames)};
  append(log, &entry, sizeof entry);
  append(log, stack->frames, size);
  append(log, &usage, sizeof usage);
}

/* The process's log of stacks is made again, so that it is read as a living process's is. */
static NamedHeap name_heap(Findings *findings, const HeapRecord *record) {
  ProfiledHeap kind = record->heap == RECORDED_COLLECTOR ? HEAP_COLLECTED : HEAP_MALLOC;
  NamedHeap heap = {record, profile_add_heap(findings->profile, &findings->process, kind),
                    g_new(StackId, record->stacks->len)};
  g_autoptr(GArray) entries = order_entries(record);
  const RecordReading *peak = highest_reading(record);
  GByteArray *log = g_byte_array_new();
  append(log, &(StackLog){0}, sizeof(StackLog));
  FOR_EACH_ITEM(const OrderedEntry, entry, entries) {
    if (entry->module != NULL) {
      log_module(log, entry->module);
    } else {
      heap.ids[entry->site] = log->len / sizeof(uint64_t);
      log_stack(log, record->stacks->pdata[entry->site], usage_of(record, entry->site, peak));
    }
  }
  size_t size = ((StackLog *)log->data)->used = log->len;
  heap.profile->log = (StackLogReader){.log = (StackLog *)g_byte_array_free(log, false),
                                       .capacity = size,
                                       .pid = findings->source->pid};
  heap.profile->cut_depth = MAX_STACK_DEPTH;
  profile_read_log(heap.profile);
  return heap;
}

static Stack stack_of(const NamedHeap *heap, uint64_t site) {
  return site != RECORD_NO_SITE ? profile_site_of(heap->profile, heap->ids[site])->stack
                                : (Stack){0};
}

static void note_events(Findings *findings, const NamedHeap *heap) {
  const RecordRefusal *refusal = heap->record->refusal;
  findings->refusal_count += MAX(heap->record->refusal_count, refusal != NULL);
  if (refusal != NULL &&
      (findings->refusal == NULL || refusal->entry.time > findings->refusal->entry.time)) {
    findings->refusal = refusal;
    findings->refused_at = stack_of(heap, refusal->site);
  }
  for (MisuseRole role = 0; heap->record->misuse != NULL && role < ROLE_COUNT; role++) {
    findings->misuse = heap->record->misuse;
    findings->misused_at[role] = stack_of(heap, findings->misuse->sites[role]);
  }
}

/* Samples may add up to more than the exact figure, which they are then made to fit. */
static void add_point(Profile *profile, const NamedHeap *heaps, const Footprint *footprint) {
  const uint64_t *parts = footprint->parts;
  timeline_add_point(profile, (TimelinePoint){.seconds = (double)footprint->reading->time / 1000,
                                              .live_bytes = parts[PART_LIVE],
                                              .held_bytes = parts[PART_LIVE] + parts[PART_FREE],
                                              .resident_bytes = footprint->reading->resident});
  for (size_t i = 0; i < RECORD_SECTIONS; i++) {
    const RecordReading *reading = footprint->heaps[i];
    for (size_t j = reading != NULL ? reading_leader_count(reading) : 0; j-- > 0;) {
      double fit = MIN(1, (double)reading->live / (double)MAX(reading->sampled, 1));
      timeline_add_share(profile, heaps[i].profile, heaps[i].ids[reading->leaders[j].site],
                         (uint64_t)(fit * reading->leaders[j].kib) * KIB);
    }
  }
}

/* Several sites of the record may be one of the profile. */
static void add_trends(GPtrArray *trends, const NamedHeap *heap, const Course *course,
                       size_t index) {
  g_autoptr(GHashTable) by_site = g_hash_table_new(NULL, NULL);
  FOR_EACH(const Site, site, heap->profile->sites) {
    SiteTrend *trend = g_memdup2(&(SiteTrend){.site = site}, sizeof *trend);
    g_hash_table_insert(by_site, (void *)site, trend);
    g_ptr_array_add(trends, trend);
  }
  const HeapRecord *record = heap->record;
  for (size_t site = 0; course->rise_start != NULL && site < record->stacks->len; site++) {
    SiteTrend *trend =
        g_hash_table_lookup(by_site, profile_site_of(heap->profile, heap->ids[site]));
    double now = (double)align_down(checked_value(record->amounts[site].bytes), KIB);
    trend->gain += now - (double)bytes_at(record, site, course->rise_start->heaps[index]);
    trend->late_gain += now - (double)bytes_at(record, site, course->rise_late->heaps[index]);
  }
}

static void read_heaps(Findings *findings, const Recorded *record) {
  const Course *course = &findings->course;
  Profile *profile = findings->profile;
  g_autoptr(GPtrArray) trends = g_ptr_array_new();
  NamedHeap heaps[RECORD_SECTIONS] = {0};
  for (size_t i = 0; i < record->heap_count; i++) {
    heaps[i] = name_heap(findings, &record->heaps[i]);
    note_events(findings, &heaps[i]);
    add_trends(trends, &heaps[i], course, i);
    profile->interval = MAX(profile->interval, course->last->heaps[i]->interval);
  }
  FOR_EACH_ITEM(const Footprint, footprint, course->footprints) {
    add_point(profile, heaps, footprint);
  }
  for (size_t i = 0; i < record->heap_count; i++) {
    g_free(heaps[i].ids);
  }
  profile->start = record->head->process.started * 1000000;
  profile->duration = course->last->reading->time * 1000000;
  profile->limit_bytes = limit_share(course->limit) >= LEAST_DRAWN_SHARE ? course->limit.bytes : 0;
  profile_finish(profile);
  blame_sites(findings, trends);
}

Findings findings_of(const RecordSource *source) {
  const RecordHead *head = source->record.head;
  Findings findings = {.source = source, .profile = profile_new()};
  g_autofree char *name = source->pid != 0 ? thread_name(source->pid) : NULL;
  if (head != NULL) {
    g_autofree char *raw = g_strndup(head->process.program, sizeof head->process.program);
    g_free(name);
    name = text_line(raw);
  }
  g_strlcpy(findings.process.program, name != NULL ? name : "", sizeof findings.process.program);
  findings.process.pid = source->pid != 0 || head == NULL ? source->pid : (pid_t)head->process.pid;
  if (source->record.heap_count != 0) {
    findings.course = course_of(&source->record);
    read_heaps(&findings, &source->record);
  }
  findings.exit_status = head != NULL ? (int)checked_value(head->exit) - 1 : -1;
  findings.end = findings.misuse != NULL     ? END_GUARD
                 : source->is_running        ? END_RUNNING
                 : findings.exit_status >= 0 ? END_EXITED
                                             : END_KILLED;
  return findings;
}
