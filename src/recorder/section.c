#include "recorder/section.h"

#include "os/system.h"

#include <string.h>

/* After this long, only the sites that hold a large share are still written. */
enum { PATIENCE_NANOSECONDS = 300000, LARGE_SHARE = 32 };

_Static_assert(RECORDED_LOG_BYTES /
                       (sizeof(StackEntry) + sizeof(uintptr_t) + sizeof(RecordedUsage)) <=
                   RECORD_SITES,
               "every stack has a site");
_Static_assert((int)BUILD_ID_MAX == RECORD_BUILD_ID_MAX, "a build id is copied whole");

static SectionHead *head_of(const SectionWriter *writer) {
  return &writer->access.layout->head.sections[writer->index];
}

static RecordSection *section_of(const SectionWriter *writer) {
  return &writer->access.layout->sections[writer->index];
}

static void set_in_head(SectionWriter *writer, CheckedWord *word, uint64_t value) {
  record_file_put_checked(&writer->access, word, value);
}

bool section_begin(SectionWriter *writer, uint64_t now) {
  if (writer->index == RECORD_SECTIONS || !record_file_begin(writer->file, &writer->access)) {
    return false;
  }
  writer->time = record_file_time(writer->file, now);
  if (writer->readings == 0) {
    set_in_head(writer, &head_of(writer)->heap, writer->heap);
  }
  return true;
}

/* Appends the `fixed_size` bytes that begin with `entry`, and then `rest`. */
static bool append(SectionWriter *writer, RecordEntryKind kind, RecordEntry *entry,
                   size_t fixed_size, const void *rest, size_t rest_size) {
  size_t size = fixed_size + rest_size;
  *entry = (RecordEntry){.size = (uint32_t)size, .kind = kind, .time = writer->time};
  uint64_t sum = record_checksum_add(size, &entry->size, fixed_size - sizeof entry->checksum);
  entry->checksum = record_checksum_add(sum, rest, rest_size);
  char *place = (char *)section_of(writer)->log + writer->log_bytes;
  bool is_added = size <= RECORD_LOG_BYTES - writer->log_bytes &&
                  record_file_put(&writer->access, place, entry, fixed_size) &&
                  record_file_put(&writer->access, place + fixed_size, rest, rest_size);
  writer->log_bytes += is_added ? size : 0;
  return is_added;
}

static void publish_log(SectionWriter *writer) {
  set_in_head(writer, &head_of(writer)->log_bytes, writer->log_bytes);
}

void section_add_entry(SectionWriter *writer, RecordEntryKind kind, RecordEntry *entry,
                       size_t size) {
  append(writer, kind, entry, size, "", 0);
  publish_log(writer);
}

static const LogEntry *logged_at(const SectionWriter *writer, size_t position) {
  return (const LogEntry *)((const char *)writer->table->depot.log + position);
}

static void copy_modules(SectionWriter *writer, size_t end) {
  size_t at = max_size(writer->modules_seen, sizeof(StackLog));
  for (; at < end; at += logged_at(writer, at)->size) {
    const ObjectEntry *object = (const ObjectEntry *)logged_at(writer, at);
    if (object->entry.kind == ENTRY_OBJECT) {
      RecordModule module = {.order = at,
                             .start = object->start,
                             .end = object->end,
                             .bias = object->bias,
                             .build_id_size = object->build_id_size};
      memcpy(module.build_id, object->build_id, sizeof module.build_id);
      append(writer, RECORD_MODULE, &module.entry, sizeof module, object->path,
             object->entry.size - sizeof *object);
    }
  }
  writer->modules_seen = at;
}

static RecordedUsage *usage_at(const SectionWriter *writer, size_t position) {
  return stack_depot_extra(&writer->table->depot, (StackId)(position / sizeof(uint64_t)));
}

static bool set_amount(SectionWriter *writer, size_t site, uint64_t bytes, double blocks) {
  SiteAmount amount = {checked_word(bytes),
                       checked_word(bytes != 0 && blocks > 0 ? (uint64_t)(blocks + 0.5) : 0)};
  return record_file_put(&writer->access, &section_of(writer)->amounts[site], &amount,
                         sizeof amount);
}

/* A stack is copied only once there is something to say of it. */
static bool need_site(SectionWriter *writer, size_t position) {
  RecordedUsage *recorded = usage_at(writer, position);
  if (recorded->generation == writer->generation) {
    return true;
  }
  const StackEntry *stack = (const StackEntry *)logged_at(writer, position);
  RecordStack copy = {.order = position};
  copy_modules(writer, position);
  if (writer->sites == RECORD_SITES || !set_amount(writer, writer->sites, 0, 0) ||
      !append(writer, RECORD_STACK, &copy.entry, sizeof copy, stack->frames,
              stack->entry.depth * sizeof *stack->frames)) {
    return false;
  }
  recorded->written = 0;
  recorded->generation = writer->generation;
  recorded->site = (uint32_t)writer->sites++;
  return true;
}

uint64_t section_site_of(SectionWriter *writer, StackId stack) {
  size_t position = stack * sizeof(uint64_t);
  return stack != 0 && need_site(writer, position) ? usage_at(writer, position)->site
                                                   : RECORD_NO_SITE;
}

static void write_site(SectionWriter *writer, size_t position, uint64_t bytes) {
  RecordedUsage *recorded = usage_at(writer, position);
  double blocks = 0;
  __atomic_load(&recorded->usage.live.blocks, &blocks, __ATOMIC_RELAXED);
  if (need_site(writer, position) && set_amount(writer, recorded->site, bytes, blocks)) {
    recorded->written = bytes;
  }
}

/* Puts the site in the place of the smallest leader, and returns the new smallest. */
static LeadingSite *promote(RecordReading *reading, LeadingSite *least, LeadingSite site) {
  *least = site;
  for (LeadingSite *other = reading->leaders + RECORD_LEADERS; other-- > reading->leaders;) {
    least = other->kib <= least->kib ? other : least;
  }
  return least;
}

/* It reads the table without its lock, so no thread that allocates has to wait. */
static bool write_sites(SectionWriter *writer, RecordReading *reading) {
  uint64_t deadline = os_now() + PATIENCE_NANOSECONDS;
  bool is_late = false, is_complete = true;
  LeadingSite *least = reading->leaders;
  size_t used = load_acquire(&writer->table->depot.log->used);
  for (size_t at = sizeof(StackLog); at < used; at += logged_at(writer, at)->size) {
    if (logged_at(writer, at)->kind != ENTRY_STACK) {
      continue;
    }
    const RecordedUsage *recorded = usage_at(writer, at);
    uint64_t bytes = load_relaxed(&recorded->usage.live.bytes);
    uint64_t written = recorded->generation == writer->generation ? recorded->written : 0;
    if (bytes != written && is_late && max_size(bytes, written) < reading->held / LARGE_SHARE) {
      is_complete = false;
    } else if (bytes != written) {
      write_site(writer, at, bytes);
      is_late = os_now() > deadline;
    }
    reading->sampled += bytes;
    uint32_t kib = (uint32_t)min_size(bytes / KIB, UINT32_MAX);
    if (kib > least->kib && recorded->generation == writer->generation) {
      least = promote(reading, least, (LeadingSite){recorded->site, kib});
    }
  }
  return is_complete;
}

bool section_add_reading(SectionWriter *writer, RecordReading *reading) {
  bool is_complete = write_sites(writer, reading);
  publish_log(writer);
  reading->number = writer->readings + 1;
  reading->time = writer->time;
  reading->checksum = record_checksum(reading, sizeof *reading);
  RecordReading *place = &section_of(writer)->timeline[record_reading_place(reading->number)];
  if (record_file_put(&writer->access, place, reading, sizeof *reading)) {
    set_in_head(writer, &head_of(writer)->readings, ++writer->readings);
    set_in_head(writer, &writer->access.layout->head.updated, writer->time);
  }
  return is_complete;
}

void section_count_refusals(SectionWriter *writer, uint64_t count) {
  set_in_head(writer, &head_of(writer)->refusals, count);
}

void section_abandon(SectionWriter *writer) {
  if (writer->readings != 0 && section_begin(writer, 0)) {
    set_in_head(writer, &head_of(writer)->readings, 0);
    set_in_head(writer, &head_of(writer)->log_bytes, 0);
    set_in_head(writer, &head_of(writer)->refusals, 0);
  }
  record_file_release_section(writer->file, writer->index);
}
