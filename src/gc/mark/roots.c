#include "gc/mark/roots.h"

#include "gc/heap/joinable.h"
#include "gc/heap/metadata.h"
#include "gc/heap/mutator.h"
#include "gc/heap/span_set.h"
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
  Array pushed_spans; /* of Span */
  Array pushed_words; /* copies, made before the marks were ready */
  void (*on_stack_words)(const uintptr_t *words, size_t count); /* NULL if pushes are refused */
  size_t bytes;                                                 /* scanned in this pause */
} roots;

static void require_recorded(bool recorded, Span span) {
  if (!recorded) {
    settings_abort("there is no memory to record the range %p to %p", span.start, span.end);
  }
}

static Span whole_words(Span span) {
  return (Span){(char *)align_up((uintptr_t)span.start, sizeof(void *)),
                (char *)align_down((uintptr_t)span.end, sizeof(void *))};
}

void roots_add(Span span) {
  require_recorded(span_set_add(&roots.added, whole_words(span)), span);
}

void roots_exclude(Span span) {
  require_recorded(span_set_add(&roots.excluded, span), span);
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

void roots_start(void) {
  array_reserve(&roots.segments.data, PAGE);
  array_reserve(&roots.segments.tls_modules, PAGE);
}

bool roots_list_libraries(void) {
  return segments_list(&roots.segments, GC_no_dls ? want_no_segment : settings.segment_filter);
}

static void scan_span(Span span, Reach reach) {
  ASSERT(heap.phase == PHASE_PAUSED);
  span = whole_words(span);
  for (const uintptr_t *word = (uintptr_t *)span.start, *end = (uintptr_t *)span.end; word < end;) {
    size_t count = min_size((size_t)(end - word), PIECE_WORDS);
    scan_words(parallel_leader(), word, count, reach);
    if (reach == REACH_STACK) {
      roots.on_stack_words(word, count);
    }
    parallel_overlap_roots();
    roots.bytes += count * sizeof *word;
    word += count;
  }
}

void roots_accept_pushes(void (*on_stack_words)(const uintptr_t *words, size_t count)) {
  roots.on_stack_words = on_stack_words;
  roots.bytes = 0;
}

void roots_refuse_pushes(void) {
  roots.on_stack_words = NULL;
  roots.pushed_spans.count = roots.pushed_words.count = 0;
}

static bool accepts_pushes(void) {
  return heap_is_locked() && roots.on_stack_words != NULL;
}

void roots_push(Span span) {
  if (accepts_pushes() && parallel_is_tracing()) {
    scan_span(span, REACH_HEAP);
  } else if (accepts_pushes()) {
    Span *pushed = metadata_push(&roots.pushed_spans, sizeof *pushed);
    require_recorded(pushed != NULL, span);
    *pushed = span;
  }
}

static void copy_words(Span span) {
  span = whole_words(span);
  for (const uintptr_t *word = (uintptr_t *)span.start; word < (uintptr_t *)span.end; word++) {
    uintptr_t *copy = metadata_push(&roots.pushed_words, sizeof *copy);
    require_recorded(copy != NULL, span);
    *copy = load_relaxed(word);
  }
}

void roots_push_now(Span span, Reach reach) {
  if (accepts_pushes() && heap.phase == PHASE_PAUSED) {
    scan_span(span, reach);
  } else if (accepts_pushes()) {
    copy_words(span);
  }
}

void roots_scan_pushed(void) {
  ASSERT(parallel_is_tracing());
  while (roots.pushed_spans.count != 0) {
    scan_span(((Span *)roots.pushed_spans.items)[--roots.pushed_spans.count], REACH_HEAP);
  }
  char *copies = roots.pushed_words.items;
  if (copies != NULL) {
    scan_span((Span){copies, copies + roots.pushed_words.count * sizeof(uintptr_t)}, REACH_STACK);
  }
  roots.pushed_words.count = 0;
}

void roots_keep(const void *address) {
  Marker *leader = parallel_leader();
  scan_address(leader, address);
  parallel_relieve(leader);
}

static void visit_data(Span span, void *context) {
  (void)context;
  Span own = {__start_croft_unscanned, __stop_croft_unscanned};
  if (span.start < own.end && own.start < span.end) {
    scan_span((Span){span.start, own.start}, REACH_HEAP);
    span.start = own.end;
  }
  scan_span(span, REACH_HEAP);
}

static void visit_stack(Span span, void *context) {
  (void)context;
  scan_span(span, REACH_STACK);
}

static void scan_data(const Array *list) {
  const Span *spans = list->items;
  for (size_t i = 0; i < list->count; i++) {
    span_set_visit_outside(&roots.excluded, spans[i], visit_data, NULL);
  }
}

bool roots_scan_libraries(void) {
  /* Threads that are not stopped may have unloaded one. */
  if (segments_are_stale(&roots.segments) && !roots_list_libraries()) {
    return false;
  }
  span_set_merge(&roots.excluded);
  scan_data(&roots.segments.data);
  return true;
}

/* A client may know of more on the thread's own stack than its stack pointer shows. */
static void scan_corrected(const Mutator *mutator, StackMark mark) {
  void *pointer = mark.pointer;
  settings.correct_stack_pointer(&pointer, (void *)mutator->handle);
  Span stack = {pointer, mutator->thread.stack.end};
  if (pointer != mark.pointer && span_contains(mutator->thread.stack, pointer)) {
    char *mapped = probe_mapped_start(stack);
    stack.start = mapped != NULL ? mapped : stack.start;
    visit_stack((Span){stack.start, probe_readable_end(stack)}, NULL);
  }
}

/* Scans the frames above a mark, or notes that they are on the thread's own stack. */
static void follow_mark(Mutator *mutator, StackMark mark, char *base, char *frame) {
  StackBounds bounds = {mutator->thread.stack, mutator->alternate_stack, .base = base,
                        .frame = frame};
  Cell object = heap_object(mark.pointer);
  if (object.start != NULL) {
    bounds.enclosing = (Span){object.start, object.start + block_cell_size(object.home.block)};
    roots_keep(object.start);
  }
  char *from = stack_visit_foreign(&bounds, mark, visit_stack);
  mutator->scan_from = from < mutator->scan_from ? from : mutator->scan_from;
  if (settings.correct_stack_pointer != NULL) {
    scan_corrected(mutator, mark);
  }
}

static void scan_threads(StackMark own) {
  for (Mutator *mutator = mutator_first(); mutator != NULL; mutator = mutator_next(mutator)) {
    mutator->scan_from = mutator->thread.stack.end;
  }
  for (size_t i = 0; i < blocking_calls.entries.count; i++) {
    const BlockingCall *call = table_entry(&blocking_calls, i);
    if (!call->mutator->thread.gone) {
      follow_mark(call->mutator, (StackMark){call->entry.key, NULL}, call->stack_base,
                  call->active_frame);
    }
  }
  for (Mutator *mutator = mutator_first(); mutator != NULL; mutator = mutator_next(mutator)) {
    const WorldThread *thread = &mutator->thread;
    if (thread->gone) {
      continue;
    }
    if (mutator == mutator_self || !thread->blocking) {
      follow_mark(mutator, mutator == mutator_self ? own : thread->mark,
                  *mutator_stack_base(mutator), mutator->active_frame);
    }
    stack_visit_native(thread->stack, mutator->scan_from, visit_stack);
    segments_visit_tls(&roots.segments, thread->thread_pointer, visit_stack, NULL);
  }
}

size_t roots_scan(StackMark own, Span native) {
  roots_scan_pushed();
  joinable_visit_results(roots_keep);
  scan_data(&roots.added.spans);
  scan_threads(own);
  if (mutator_self == NULL) {
    char *from = stack_visit_foreign(&(StackBounds){.native = native}, own, visit_stack);
    stack_visit_native(native, from, visit_stack);
    segments_visit_tls(&roots.segments, segments_thread_pointer(), visit_stack, NULL);
  }
  return roots.bytes;
}
