#include "gc/heap/joinable.h"

#include "gc/base/locks.h"

static Table joinables = {.entry_size = sizeof(Joinable)};
static size_t last_serial;

Joinable *joinable_find(pthread_t thread) {
  ASSERT(heap_is_locked());
  return table_find(&joinables, (void *)thread);
}

bool joinable_add(pthread_t thread) {
  ASSERT(joinable_find(thread) == NULL);
  Joinable *record = table_add(&joinables, (void *)thread);
  if (record != NULL) {
    *record = (Joinable){.entry = record->entry, .serial = ++last_serial};
  }
  return record != NULL;
}

void joinable_remove(Joinable *record) {
  table_remove(&joinables, record);
}

void joinable_visit_results(void (*visit)(const void *result)) {
  for (size_t i = 0; i < joinables.entries.count; i++) {
    visit(((const Joinable *)table_entry(&joinables, i))->result);
  }
}
