#include "gc/weak/finalizers.h"

#include "gc/heap/metadata.h"
#include "gc/heap/table.h"
#include "os/probe.h"

#include <string.h>

typedef struct Finalizer {
  Entry entry; /* its key is the object, and its tag an Ordering */
  Closure closure;
} Finalizer;

typedef struct Ready {
  void *object;
  Closure closure;
} Ready;

/* Written under the lock. */
static UNSCANNED struct {
  Table table;
  Array ready;      /* those before `next` have been run */
  size_t next;      /* anyone may peek at this and at ready.count */
  size_t announced; /* the ready ones before this are not news */
  GC_word notified; /* the last collection that the client was told of; anyone, atomically */
  void *in_cycle;   /* an object to warn about, or NULL; anyone, atomically */
  bool have_run;    /* anyone, atomically */
} finalizers = {.table.entry_size = sizeof(Finalizer)};

/* The innermost run of finalizers that an allocation has begun on this thread. A finalizer may
   leave by longjmp or an exception, so that run may be over without anyone knowing. */
typedef struct ImplicitRun {
  unsigned depth; /* zero for none */
  uintptr_t frame;
  GC_word collection;
} ImplicitRun;

static __thread ImplicitRun implicit_run;

bool finalizers_register(void *object, Ordering ordering, Closure closure, Closure *previous) {
  heap_lock();
  Finalizer *finalizer = table_find(&finalizers.table, object);
  *previous = finalizer != NULL ? finalizer->closure : (Closure){0};
  /* New data makes the entry young again. */
  if (finalizer != NULL) {
    table_remove(&finalizers.table, finalizer);
  }
  bool wanted = closure.call != NULL && heap_object(object).start != NULL;
  /* With no queue at all, a heap full of such objects could never be emptied. */
  finalizer = wanted && metadata_reserve(&finalizers.ready, sizeof(Ready))
                  ? table_add(&finalizers.table, object)
                  : NULL;
  if (finalizer != NULL) {
    finalizer->entry.tag = ordering;
    finalizer->closure = closure;
  }
  heap_unlock();
  return finalizer != NULL || !wanted;
}

bool finalizers_are_ready(void) {
  return load_relaxed(&finalizers.next) < load_relaxed(&finalizers.ready.count);
}

static bool take_ready(Ready *ready) {
  heap_lock();
  bool any = finalizers_are_ready();
  if (any) {
    *ready = ((Ready *)finalizers.ready.items)[finalizers.next];
    store_relaxed(&finalizers.next, finalizers.next + 1);
    store_relaxed(&finalizers.have_run, true); /* in case it leaves by longjmp */
  }
  heap_unlock();
  return any;
}

int finalizers_run(unsigned most) {
  unsigned count = 0;
  for (Ready ready; (most == 0 || count < most) && finalizers_are_ready() && take_ready(&ready);
       count++) {
    ready.closure.call(ready.object, ready.closure.data);
    store_relaxed(&finalizers.have_run, true);
    /* Both stay alive until here, and no longer. */
    __asm__ volatile("" : : "r"(&ready) : "memory");
    explicit_bzero(&ready, sizeof ready);
  }
  return (int)count;
}

/* A caller whose frame is not below the run's is not inside it. One that may be inside waits for
   another collection, and twice as many at each level, which keeps the stack short. */
static void run_implicitly(void) {
  uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
  GC_word collection = load_relaxed(&GC_gc_no);
  ImplicitRun outer = frame < implicit_run.frame ? implicit_run : (ImplicitRun){0};
  if (outer.depth == 0 || (collection - outer.collection) >> (outer.depth - 1) != 0) {
    implicit_run = (ImplicitRun){outer.depth + 1, frame, collection};
    finalizers_run(settings.finalizers_per_call);
    implicit_run = outer;
  }
}

void finalizers_notify(void) {
  if (load_relaxed(&finalizers.in_cycle) != NULL) {
    void *object = __atomic_exchange_n(&finalizers.in_cycle, NULL, __ATOMIC_RELAXED);
    if (object != NULL) {
      settings_warn("GC Warning: Finalization cycle involving %p\n", (GC_word)object);
    }
  }
  if (!finalizers_are_ready()) {
    return;
  }
  if (GC_finalize_on_demand) {
    GC_word collection = load_relaxed(&GC_gc_no);
    GC_finalizer_notifier_proc notifier = load_relaxed(&GC_finalizer_notifier);
    if (notifier != NULL &&
        __atomic_exchange_n(&finalizers.notified, collection, __ATOMIC_RELAXED) != collection) {
      notifier();
    }
  } else {
    run_implicitly();
  }
}

static bool enqueue(const Finalizer *finalizer) {
  Ready *ready = metadata_push(&finalizers.ready, sizeof *ready);
  if (ready != NULL) {
    *ready = (Ready){finalizer->entry.key, finalizer->closure};
  }
  return ready != NULL;
}

static bool cannot_enqueue(void *entry) {
  return !enqueue(entry);
}

bool finalizers_ready_all(void) {
  heap_lock();
  size_t before = finalizers.table.entries.count;
  table_filter(&finalizers.table, 0, cannot_enqueue);
  bool any = finalizers.table.entries.count != before;
  heap_unlock();
  return any;
}

size_t finalizers_count(void) {
  return finalizers.table.entries.count;
}

size_t finalizers_young_count(void) {
  return finalizers.table.entries.count - finalizers.table.old;
}

bool finalizers_take_have_run(void) {
  return __atomic_exchange_n(&finalizers.have_run, false, __ATOMIC_RELAXED);
}

static void drop_those_run(void) {
  Ready *ready = finalizers.ready.items;
  size_t left = finalizers.ready.count - finalizers.next;
  if (finalizers.next != 0) {
    memmove(ready, ready + finalizers.next, left * sizeof *ready);
    finalizers.next = 0;
    finalizers.ready.count = left;
    metadata_trim(&finalizers.ready, left * sizeof *ready);
  }
  finalizers.announced = left;
}

void finalizers_keep_ready(const Tracer *tracer) {
  drop_those_run();
  const Ready *ready = finalizers.ready.items;
  for (size_t i = 0; i < finalizers.ready.count; i++) {
    tracer->keep(ready[i].object);
    tracer->keep(ready[i].closure.data);
  }
}

void finalizers_keep_data(const Tracer *tracer, bool minor) {
  for (size_t i = minor ? finalizers.table.old : 0; i < finalizers.table.entries.count; i++) {
    const Finalizer *finalizer = table_entry(&finalizers.table, i);
    if (finalizer->closure.data != NULL) {
      tracer->keep(finalizer->closure.data);
    }
  }
}

/* The object, if it is allocated and unmarked. */
static Cell unreached(const Finalizer *finalizer) {
  Cell cell = heap_object(finalizer->entry.key);
  return cell.start != NULL && !heap_is_marked(cell) ? cell : (Cell){0};
}

static void keep_all_but_self(const Tracer *tracer, Cell cell) {
  Span self = {cell.start, cell.start + block_cell_size(cell.home.block)};
  for (void **word = (void **)self.start; word < (void **)self.end; word++) {
    if (!span_contains(self, *word)) {
      tracer->keep_target(word);
    }
  }
}

/* What an ordered object leads to must wait for its finalizer. */
static void hold_back_successors(const Tracer *tracer, const Finalizer *finalizer) {
  Cell cell = unreached(finalizer);
  if (cell.start == NULL || finalizer->entry.tag == ORDER_NONE ||
      !kinds.all[cell.home.block->kind].scanned) {
    return;
  }
  if (finalizer->entry.tag == ORDER_IGNORE_SELF) {
    keep_all_but_self(tracer, cell);
  } else {
    tracer->keep_contents(cell);
  }
  tracer->finish();
  if (heap_is_marked(cell)) {
    store_relaxed(&finalizers.in_cycle, cell.start);
  }
}

/* Keeps in the table those that are reachable, or that the queue has no room for. */
static bool stays(const Finalizer *finalizer, bool may_go) {
  Cell cell = heap_object(finalizer->entry.key);
  if (cell.start == NULL) {
    return false; /* the client has freed it */
  }
  return heap_is_marked(cell) || !may_go || !enqueue(finalizer);
}

static bool stays_in_first_round(void *entry) {
  return stays(entry, ((const Entry *)entry)->tag != ORDER_UNREACHABLE);
}

static bool stays_in_second_round(void *entry) {
  return stays(entry, true);
}

/* Marks nothing until it has chosen them all, so that objects in one unordered cycle go together.
   What they lead to is always kept, whatever GC_java_finalization says. */
static void queue_round(const Tracer *tracer, size_t first, bool (*keep)(void *)) {
  size_t queued = finalizers.ready.count;
  table_filter(&finalizers.table, first, keep);
  for (; queued < finalizers.ready.count; queued++) {
    tracer->keep(((Ready *)finalizers.ready.items)[queued].object);
  }
  tracer->finish();
}

void finalizers_find_ready(const Tracer *tracer, bool minor) {
  ASSERT(heap.phase == PHASE_PAUSED);
  Table *table = &finalizers.table;
  size_t first = minor ? table->old : 0;
  bool second_round = false;
  for (size_t i = first; i < table->entries.count; i++) {
    const Finalizer *finalizer = table_entry(table, i);
    second_round |= finalizer->entry.tag == ORDER_UNREACHABLE;
    hold_back_successors(tracer, finalizer);
  }
  queue_round(tracer, first, stays_in_first_round);
  if (second_round) {
    queue_round(tracer, first, stays_in_second_round);
  }
  for (size_t i = first; i < table->entries.count; i++) {
    tracer->keep(((const Entry *)table_entry(table, i))->key);
  }
  tracer->finish();
  table_age(table);
}

void finalizers_announce(void) {
  for (; settings.on_finalizable != NULL && finalizers.announced < finalizers.ready.count;
       finalizers.announced++) {
    settings.on_finalizable(((Ready *)finalizers.ready.items)[finalizers.announced].object);
  }
}
