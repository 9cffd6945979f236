/* A libFuzzer target: whatever the bytes, reading them either fails with a message, or yields
 * events that agree with each other and with the totals. */
#include "trace/trace.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { FOLLOWED_SLOTS = 1 << 12 };

typedef struct Books {
  uint64_t sizes[FOLLOWED_SLOTS]; /* one more than the size; 0 if vacant */
  uint64_t live, peak, allocations, frees;
} Books;

static void follow(void *context, const Event *event) {
  Books *books = context;
  bool begins = event->kind <= EVENT_REALLOC;
  bool ends = event->kind >= EVENT_REALLOC;
  assert(event->size <= TRACE_MAX_SIZE && event->alignment_log <= TRACE_MAX_ALIGNMENT_LOG);
  if (event->slot < FOLLOWED_SLOTS) {
    assert(books->sizes[event->slot] == (ends ? event->old_size + 1 : 0));
    books->sizes[event->slot] = begins ? event->size + 1 : 0;
  }
  books->allocations += begins;
  books->frees += event->kind == EVENT_REALLOC || event->kind == EVENT_FREE;
  books->live += event->size - event->old_size;
  books->peak = books->live > books->peak ? books->live : books->peak;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  static Books books;
  memset(&books, 0, sizeof books);
  FILE *file = size == 0 ? fopen("/dev/null", "r") : fmemopen((void *)bytes, size, "r");
  Trace trace;
  if (trace_read(file, &(TraceRequest){.on_event = follow, .context = &books}, &trace)) {
    assert(trace.format != NULL);
  }
  const TraceTotals *totals = &trace.totals;
  assert(books.live == 0 && books.peak == totals->peak_live_bytes);
  assert(books.allocations == totals->allocations && books.frees == totals->frees);
  assert(totals->allocations == totals->frees + totals->missed_frees + totals->never_freed_blocks);
  free(trace.processes);
  fclose(file);
  return 0;
}
