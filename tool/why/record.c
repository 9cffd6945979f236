#include "why/record.h"

#include "stack/log.h"
#include "support/lists.h"

#include <string.h>

static bool is_zero(const char *bytes, size_t size) {
  return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static bool has_checksum(const void *structure, size_t size) {
  return *(const uint64_t *)structure == record_checksum(structure, size);
}

static bool is_within(CheckedWord word, uint64_t most) {
  return checked_is_sound(word) && checked_value(word) <= most;
}

static bool is_head_sound(const RecordHead *head) {
  bool is_sound = head->version == RECORD_VERSION &&
                  has_checksum(&head->process, sizeof head->process) &&
                  checked_is_sound(head->updated) && is_within(head->exit, 1 + UINT8_MAX) &&
                  is_within(head->is_cut_short, true);
  for (const SectionHead *each = head->sections; each < head->sections + RECORD_SECTIONS; each++) {
    is_sound &= is_within(each->heap, RECORDED_COLLECTOR) &&
                is_within(each->log_bytes, RECORD_LOG_BYTES) && checked_is_sound(each->readings) &&
                checked_is_sound(each->refusals);
  }
  return is_sound;
}

static bool is_site(const HeapRecord *heap, uint64_t site) {
  return site == RECORD_NO_SITE || site < heap->stacks->len;
}

static bool is_misuse_sound(const HeapRecord *heap, const RecordMisuse *misuse) {
  bool is_sound = misuse->kind < CAUGHT_KINDS;
  for (MisuseRole role = 0; role < ROLE_COUNT; role++) {
    is_sound &= is_site(heap, misuse->sites[role]);
  }
  return is_sound;
}

static bool add_entry(HeapRecord *heap, const RecordEntry *entry) {
  switch (entry->kind) {
  case RECORD_MODULE:
    g_ptr_array_add(heap->modules, (void *)entry);
    return entry->size > sizeof(RecordModule) && ((const char *)entry)[entry->size - 1] == '\0' &&
           ((const RecordModule *)entry)->build_id_size <= RECORD_BUILD_ID_MAX;
  case RECORD_STACK:
    g_ptr_array_add(heap->stacks, (void *)entry);
    return entry->size >= sizeof(RecordStack) && heap->stacks->len <= RECORD_SITES &&
           entry->size <= sizeof(RecordStack) + MAX_STACK_DEPTH * sizeof(uint64_t);
  case RECORD_REFUSAL:
    heap->refusal = (const RecordRefusal *)entry;
    return entry->size == sizeof(RecordRefusal) && is_site(heap, heap->refusal->site);
  case RECORD_MISUSE:
    heap->misuse = (const RecordMisuse *)entry;
    return entry->size == sizeof(RecordMisuse) && is_misuse_sound(heap, heap->misuse);
  default:
    return false;
  }
}

static bool read_log(HeapRecord *heap, const char *log, size_t size) {
  for (size_t at = 0; at < size;) {
    const RecordEntry *entry = (const RecordEntry *)(log + at);
    if (size - at < sizeof *entry || entry->size < sizeof *entry || entry->size > size - at ||
        entry->size % sizeof(uint64_t) != 0 || !has_checksum(entry, entry->size) ||
        !add_entry(heap, entry)) {
      return false;
    }
    at += entry->size;
  }
  return true;
}

static bool are_amounts_sound(const HeapRecord *heap) {
  bool are_sound = true;
  for (size_t i = 0; i < heap->stacks->len; i++) {
    are_sound &=
        checked_is_sound(heap->amounts[i].bytes) && checked_is_sound(heap->amounts[i].blocks);
  }
  return are_sound;
}

size_t reading_leader_count(const RecordReading *reading) {
  size_t count = 0;
  while (count < RECORD_LEADERS && reading->leaders[count].kib != 0) {
    count++;
  }
  return count;
}

/* The process may have died as it wrote the reading after the last, over an old one. In a copy
 * that was made while it ran, still later ones may have taken the places of others. */
static bool add_reading(HeapRecord *heap, const RecordSection *section, uint64_t number,
                        uint64_t count) {
  size_t place = record_reading_place(number);
  const RecordReading *reading = &section->timeline[place];
  if (!has_checksum(reading, sizeof *reading)) {
    return place == record_reading_place(count + 1);
  }
  if (reading->number != number) {
    return reading->number > count;
  }
  for (size_t i = reading_leader_count(reading); i-- > 0;) {
    if (!is_site(heap, reading->leaders[i].site)) {
      return false;
    }
  }
  g_ptr_array_add(heap->readings, (void *)reading);
  return true;
}

DEFINE_ORDER(compare_numbers, ASCENDING, RecordReading *, (*item)->number)

/* A level holds the last odd multiples of its power of two. */
static bool read_timeline(HeapRecord *heap, const RecordSection *section, uint64_t count) {
  for (size_t level = 0; level < RECORD_LEVELS - 1; level++) {
    uint64_t total = ((count >> level) + 1) / 2;
    for (uint64_t i = excess_of(total, RECORD_LEVEL_READINGS); i < total; i++) {
      if (!add_reading(heap, section, (2 * i + 1) << level, count)) {
        return false;
      }
    }
  }
  g_ptr_array_sort(heap->readings, compare_numbers);
  return heap->readings->len != 0;
}

static const char *add_section(Recorded *record, const SectionHead *head,
                               const RecordSection *section) {
  if (checked_value(head->readings) == 0) {
    return NULL;
  }
  HeapRecord *heap = &record->heaps[record->heap_count++];
  *heap = (HeapRecord){.heap = (RecordedHeap)checked_value(head->heap),
                       .readings = g_ptr_array_new(),
                       .modules = g_ptr_array_new(),
                       .stacks = g_ptr_array_new(),
                       .amounts = section->amounts,
                       .refusal_count = checked_value(head->refusals)};
  if (!read_log(heap, (const char *)section->log, checked_value(head->log_bytes))) {
    return "is damaged in its log of stacks";
  }
  if (!are_amounts_sound(heap)) {
    return "is damaged in the sizes of its sites";
  }
  return read_timeline(heap, section, checked_value(head->readings)) ? NULL
                                                                     : "is damaged in its timeline";
}

const char *record_parse(const void *bytes, size_t size, Recorded *record) {
  const RecordLayout *layout = bytes;
  const RecordHead *head = bytes;
  *record = (Recorded){0};
  if (size == sizeof *layout && is_zero(head->magic, sizeof head->magic)) {
    return is_zero((const char *)(head + 1), size - sizeof *head) ? NULL : "is damaged in its head";
  }
  if (size == 0) {
    return "is empty";
  }
  if (memcmp(bytes, RECORD_MAGIC, MIN(size, sizeof head->magic)) != 0) {
    return "is not a record from CROFT_OPTIONS=recorder";
  }
  if (size >= offsetof(RecordHead, process) && head->version > RECORD_VERSION &&
      head->version <= UINT16_MAX) {
    return "has a later version of the format than 1; it needs a newer croft";
  }
  if (size != sizeof *layout) {
    return size < sizeof *layout ? "has been cut short; copy it again"
                                 : "is damaged: it is longer than a record";
  }
  record->head = head;
  const char *problem = is_head_sound(head) ? NULL : "is damaged in its head";
  for (size_t i = 0; i < RECORD_SECTIONS && problem == NULL; i++) {
    problem = add_section(record, &head->sections[i], &layout->sections[i]);
  }
  return problem;
}

void record_clear(Recorded *record) {
  for (HeapRecord *heap = record->heaps; heap < record->heaps + record->heap_count; heap++) {
    g_ptr_array_unref(heap->readings);
    g_ptr_array_unref(heap->modules);
    g_ptr_array_unref(heap->stacks);
  }
  *record = (Recorded){0};
}
