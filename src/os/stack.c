#include "os/stack.h"

#include "os/memory.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

/* The most that a coroutine's stack of unknown size is taken to hold: a thread's usual stack. */
#define UNKNOWN_STACK (8 * MIB)

/* The kernel keeps at least this much clear for the first thread's stack. A limit that the
   program has raised since it started proves no more. */
#define MAIN_STACK_GAP (128 * MIB)

/* The kernel puts its random bytes just above the arguments and the environment. */
static char *main_stack_end(void) {
  return (char *)align_down(getauxval(AT_RANDOM), sizeof(void *));
}

static Span main_stack(void) {
  struct rlimit limit = {0};
  getrlimit(RLIMIT_STACK, &limit);
  char *end = main_stack_end();
  return (Span){end - min_size(limit.rlim_cur, MAIN_STACK_GAP), end};
}

static Span find_own_stack(void) {
  /* After a fork, any thread can be the first. */
  if (probe_thread_id() == getpid() && span_contains(main_stack(), __builtin_frame_address(0))) {
    return main_stack();
  }
  pthread_attr_t attributes;
  void *start = NULL;
  size_t size = 0;
  if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstack(&attributes, &start, &size);
    pthread_attr_destroy(&attributes);
  }
  return (Span){start, (char *)start + size};
}

Span stack_of_this_thread(void) {
  static __thread Span known;
  if (known.end == NULL) {
    known = find_own_stack();
  }
  return known;
}

static StackMark mark_at(char *pointer) {
  stack_t alternate;
  bool on = sigaltstack(NULL, &alternate) == 0 && (alternate.ss_flags & SS_ONSTACK) != 0;
  return (StackMark){pointer, on ? (char *)alternate.ss_sp + alternate.ss_size : NULL};
}

static NOINLINE void *call_from_below(void *(*action)(StackMark, void *), void *context) {
  void *result = action((StackMark){__builtin_frame_address(0), NULL}, context);
  __asm__ volatile("" ::: "memory"); /* not a tail call: the frame must stay */
  return result;
}

NOINLINE void *stack_call_marked(void *(*action)(StackMark mark, void *context), void *context) {
  __builtin_unwind_init();
  void *result = call_from_below(action, context);
  __asm__ volatile("" ::: "memory");
  return result;
}

/* The kernel saves every register in or above the context, and below the red zone. */
StackMark stack_mark_in_handler(void *machine_context) {
  return mark_at(machine_context);
}

static bool is_one_stack(Span span) {
  return span.start < span.end && probe_readable_end(span) == span.end;
}

/* What lies above the stack is somebody else's, and may be unmapped at any moment. */
static NOINLINE void visit_until_gap(Span span, SpanVisitor *visit) {
  _Alignas(16) char copy[4 * KIB];
  span.start = (char *)align_down((uintptr_t)span.start, sizeof(void *));
  for (size_t size; (size = probe_copy(span, copy, sizeof copy)) != 0; span.start += size) {
    visit((Span){copy, copy + size}, NULL);
  }
  explicit_bzero(copy, sizeof copy);
}

/* The main stack may have grown beyond its limit at the start, but no other mapping touches it. */
static bool is_on_main_stack(Span used) {
  if (used.start >= used.end) {
    return false;
  }
  char *start = probe_mapped_start(used);
  return start != NULL ? start == used.start : is_one_stack(used);
}

/* All of a thread's own stack that may be in use. */
static Span whole_stack(Span native) {
  bool is_main = native.end == main_stack_end();
  char *start = probe_mapped_start((Span){is_main ? NULL : native.start, native.end});
  if (start == NULL && is_main) {
    start = (char *)min_size((uintptr_t)native.start, (uintptr_t)main_stack().start);
  }
  return (Span){start != NULL ? start : native.start, native.end};
}

/* How far a stack may reach that the program has not described. */
static char *furthest_end(const StackBounds *bounds, char *pointer) {
  if (span_contains(bounds->enclosing, pointer)) {
    return bounds->enclosing.end;
  }
  char *frame = span_contains(bounds->native, bounds->frame) ? NULL : bounds->frame;
  return (char *)max_size((uintptr_t)pointer + UNKNOWN_STACK, (uintptr_t)frame);
}

char *stack_visit_foreign(const StackBounds *bounds, StackMark mark, SpanVisitor *visit) {
  Span native = bounds->native;
  Span used = {mark.pointer, mark.signal_base};
  /* These two may lie inside the native stack, above frames that are in use. */
  if (used.end == NULL && span_contains(bounds->alternate, used.start)) {
    used.end = bounds->alternate.end;
  }
  if (used.end == NULL) {
    if (span_contains(native, used.start) ||
        (native.end == main_stack_end() && is_on_main_stack((Span){used.start, native.end}))) {
      return used.start;
    }
    used.end = bounds->base;
    if ((used.end < native.start || used.end > native.end) && is_one_stack(used)) {
      visit(used, NULL);
      return native.end;
    }
    used.end = furthest_end(bounds, used.start);
  }
  visit_until_gap(used, visit);
  return NULL;
}

void stack_visit_native(Span native, char *from, SpanVisitor *visit) {
  if (from != NULL) {
    visit((Span){from, native.end}, NULL);
    return;
  }
  for (Span rest = whole_stack(native); rest.start < rest.end;) {
    char *end = probe_readable_end(rest);
    visit((Span){rest.start, end}, NULL);
    rest.start = (char *)align_down((uintptr_t)end, os_page_size()) + os_page_size();
  }
}

NOINLINE void stack_wipe(void) {
  char unused[2048];
  memset(unused, 0, sizeof unused);
  __asm__ volatile("" : : "r"(unused) : "memory");
}
