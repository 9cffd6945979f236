#include "gc/mark/roots.h"

#include "gc/base/span_set.h"
#include "gc/cycle/remembered.h"
#include "gc/heap/mutator.h"
#include "gc/mark/parallel.h"
#include "os/segments.h"

/* Words scanned between looks at how much work has piled up. */
enum { PIECE_WORDS = 2048 };

/* The linker defines these around the UNSCANNED variables. */
extern HIDDEN char __start_croft_unscanned[], __stop_croft_unscanned[];

static struct {
  SpanSet added;
  SpanSet excluded;
  Segments segments;
  size_t bytes; /* scanned in this pause */
} roots;

static void add_or_abort(SpanSet *set, Span span) {
  if (!span_set_add(set, span)) {
    settings_abort("there is no memory to record the range %p to %p", span.start, span.end);
  }
}

void roots_add(Span span) {
  add_or_abort(&roots.added, span);
}

void roots_exclude(Span span) {
  add_or_abort(&roots.excluded, span);
}

void roots_remove(Span outer) {
  span_set_remove_within(&roots.added, outer);
}

void roots_clear(void) {
  span_set_clear(&roots.added);
}

void roots_clear_exclusions(void) {
  span_set_clear(&roots.excluded);
}

static int want_no_segment(const char *name, void *start, size_t size) {
  (void)name, (void)start, (void)size;
  return false;
}

bool roots_prepare(void) {
  if (!span_set_add(&roots.excluded, (Span){__start_croft_unscanned, __stop_croft_unscanned})) {
    return false;
  }
  span_set_merge(&roots.excluded);
  return segments_list(&roots.segments, GC_no_dls ? want_no_segment : settings.segment_filter);
}

void roots_scan_span(Span span, Reach reach) {
  const uintptr_t *word = (uintptr_t *)align_up((uintptr_t)span.start, sizeof *word);
  const uintptr_t *end = (uintptr_t *)align_down((uintptr_t)span.end, sizeof *word);
  while (word < end) {
    size_t count = min_size((size_t)(end - word), PIECE_WORDS);
    marker_scan(parallel_leader(), word, count, reach);
    if (reach == REACH_STACK) {
      remembered_note_stack(word, count);
    }
    parallel_relieve();
    roots.bytes += count * sizeof *word;
    word += count;
  }
}

void roots_keep(const void *address) {
  uintptr_t word = (uintptr_t)address;
  marker_scan(parallel_leader(), &word, 1, REACH_STACK);
  parallel_relieve();
}

static void visit_data(Span span, void *context) {
  (void)context;
  roots_scan_span(span, REACH_HEAP);
}

static void visit_stack(Span span, void *context) {
  (void)context;
  roots_scan_span(span, REACH_STACK);
}

static void scan_data(const Array *list) {
  const Span *spans = list->items;
  for (size_t i = 0; i < list->count; i++) {
    span_set_visit_outside(&roots.excluded, spans[i], visit_data, NULL);
  }
}

/* A client may know of more on the thread's own stack than its stack pointer shows. */
static void scan_corrected(const Mutator *mutator, StackMark mark) {
  void *pointer = mark.pointer;
  settings.correct_stack_pointer(&pointer, (void *)mutator->handle);
  Span stack = {pointer, mutator->thread.stack.end};
  if (pointer != mark.pointer && span_contains(mutator->thread.stack, pointer)) {
    stack.start = probe_mapped_start(stack);
    visit_stack((Span){stack.start, probe_readable_end(stack)}, NULL);
  }
}

static void scan_thread(Mutator *mutator, StackMark mark) {
  const WorldThread *thread = &mutator->thread;
  stack_visit(thread->stack, mark, *mutator_stack_base(mutator), visit_stack, NULL);
  if (settings.correct_stack_pointer != NULL) {
    scan_corrected(mutator, mark);
  }
  segments_visit_tls(&roots.segments, thread->thread_pointer, visit_stack, NULL);
}

size_t roots_scan(StackMark own, Span native) {
  roots.bytes = 0;
  /* The hook comes first: it may mark objects to keep them from being scanned, and say where the
     stacks end. */
  if (GC_push_other_roots != NULL) {
    GC_push_other_roots();
  }
  scan_data(&roots.segments.data);
  scan_data(&roots.added.spans);
  for (Mutator *mutator = mutator_first(); mutator != NULL; mutator = mutator_next(mutator)) {
    if (!mutator->thread.gone) {
      scan_thread(mutator, mutator == mutator_self ? own : mutator->thread.mark);
    }
  }
  if (mutator_self == NULL) {
    stack_visit(native, own, native.end, visit_stack, NULL);
    segments_visit_tls(&roots.segments, segments_thread_pointer(), visit_stack, NULL);
  }
  return roots.bytes;
}
