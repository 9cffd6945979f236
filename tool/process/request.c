#include "process/request.h"

#include "support/message.h"

bool request_read(const Target *target, uintptr_t allocator, PublishedAllocator *published) {
  return target_read(target, allocator, published, sizeof *published) &&
         published->header.layout == ALLOCATOR_LAYOUT;
}

static bool write_word(const Target *target, uintptr_t address, uint64_t value) {
  return target_write(target, address, &value, sizeof value);
}

bool request_set_at(const Target *target, uintptr_t allocator, size_t offset, uint64_t value) {
  PublishedAllocator published;
  return request_read(target, allocator, &published) &&
         write_word(target, allocator + offset, value) &&
         write_word(target, allocator + offsetof(PublishedAllocator, request.attention), 1) &&
         write_word(target, (uintptr_t)published.fast_limit, 0);
}

const void *remote_view(void *context, const void *address, size_t size) {
  RemoteSurvey *remote = context;
  void *copy = aligned_alloc(CACHE_LINE, align_up(size, CACHE_LINE));
  g_ptr_array_add(remote->copies, copy);
  return copy != NULL && target_read(remote->target, (uintptr_t)address, copy, size) ? copy : NULL;
}

void remote_note_range(void *context, uintptr_t start, uintptr_t end) {
  ranges_add(((RemoteSurvey *)context)->ranges, start, end);
}

uint64_t request_number(void) {
  return (uint64_t)g_get_real_time() * 1000;
}

void request_fail(const Target *target) {
  fail(EXIT_FAILURE, "%s has ended, or has become another program", target->label);
}
