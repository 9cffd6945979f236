/* The table holds addresses inverted, so that neither the collector nor the command takes them for
 * pointers. The collector's event takes the table's lock with the world stopped, so a thread blocks
 * signals while it holds that lock, and cannot be stopped meanwhile. */
#include "preload/profile/collected.h"

#include "preload/channel.h"
#include "preload/profile/census.h"
#include "preload/profile/collector.h"
#include "preload/profile/heap_profile.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What follows each stack in the log. */
typedef struct CollectedUsage {
  Usage usage;
  uint64_t explained; /* the most bytes that were live here during a census */
} CollectedUsage;

/* A census is due once sites that have doubled since their last one hold this part of the peak. So
 * all of them together cost a few times as much as the largest. */
enum { CENSUS_FRACTION = 16 };

/* A gauge costs two system calls here. */
enum { GAUGE_DENSITY = 2 };

__thread BlockChooser collected_chooser;

/* Set once. It is mapped, because the collector would scan it if it were a variable. */
static HeapProfile *profile;
static GC_on_collection_event_proc listener; /* anyone, atomically */
static bool is_exiting;                      /* set once */

static uint64_t set_signal_mask(uint64_t mask) {
  uint64_t before = 0;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &before, sizeof mask);
  return before;
}

static const void *hide(const void *object) {
  return (const void *)~(uintptr_t)object;
}

static bool is_marked(uintptr_t hidden) {
  void *base = collector.GC_base((void *)~hidden);
  return base != NULL && collector.GC_is_marked(base);
}

static CollectedUsage *usage_of(const Sample *sample) {
  return stack_depot_extra(&profile->samples.depot, sample->stack);
}

static void add_if_unexplained(const Sample *sample, void *sum) {
  const CollectedUsage *site = usage_of(sample);
  *(uint64_t *)sum += site->usage.live.bytes > 2 * site->explained ? sample->amount.bytes : 0;
}

static void note_explained(const Sample *sample, void *unused) {
  (void)unused;
  CollectedUsage *site = usage_of(sample);
  site->explained = max_size(site->explained, site->usage.live.bytes);
}

static NOINLINE void after_marking(uintptr_t stack) {
  SampleTable *samples = &profile->samples;
  samples_sweep(samples, is_marked);
  uint64_t unexplained = 0;
  samples_visit(samples, add_if_unexplained, &unexplained);
  if (unexplained >
      (load_relaxed(&is_exiting) ? 0 : samples->depot.log->peak_bytes / CENSUS_FRACTION)) {
    census_take(samples, stack);
    samples_visit(samples, note_explained, NULL);
  }
}

static void on_event(GC_EventType event) {
  if (event == GC_EVENT_MARK_END && profile != NULL &&
      load_acquire(&profile->state) == PROFILE_RUNNING) {
    __builtin_unwind_init(); /* the program's registers are then on the stack, above `event` */
    after_marking((uintptr_t)&event);
  }
  GC_on_collection_event_proc next = load_relaxed(&listener);
  if (next != NULL) {
    next(event);
  }
}

/* One last collection tells what is live at the end. It must run none of the program's finalizers.
 */
static void at_exit(void) {
  if (load_acquire(&profile->state) == PROFILE_RUNNING &&
      (collector.GC_thread_is_registered == NULL || collector.GC_thread_is_registered())) {
    store_relaxed(&is_exiting, true);
    collector.GC_set_finalizer_notifier(NULL);
    collector.GC_set_finalize_on_demand(true);
    collector.GC_gcollect();
  }
}

static void after_fork_in_child(void) {
  heap_profile_after_fork(profile);
  collected_chooser = (BlockChooser){0};
}

static void start(void) {
  char *memory = collector.is_complete ? os_map(sizeof *profile + LARGEST_PAGE) : NULL;
  if (memory == NULL) {
    channel_report_blind_spot(collector.is_complete ? BLIND_NO_LOG : BLIND_OLD_COLLECTOR);
    return;
  }
  store_release(&profile, (HeapProfile *)align_up((uintptr_t)memory, LARGEST_PAGE));
  heap_profile_wipe_on_fork(profile);
  pthread_atfork(NULL, NULL, after_fork_in_child);
  atexit(at_exit);
  GC_on_collection_event_proc earlier = collector.GC_get_on_collection_event();
  if (earlier != on_event) {
    collected_set_listener(earlier);
  }
}

void *collected_sample(void *object, size_t size) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  HeapProfile *started = load_acquire(&profile);
  const StackLog *log = started == NULL ? NULL : heap_profile_log(started);
  Sample taken = {.block = (uintptr_t)hide(object), .is_pending = true};
  if (object != NULL && chooser_weigh(&collected_chooser, size, log, GAUGE_DENSITY, &taken) &&
      pthread_once(&once, start) == 0 && profile != NULL &&
      heap_profile_prepare(profile, HEAP_COLLECTED, sizeof(CollectedUsage), &taken)) {
    uint64_t signals = set_signal_mask(UINT64_MAX);
    samples_remove(&profile->samples, hide(object)); /* in case it was freed unseen */
    samples_insert(&profile->samples, taken);
    set_signal_mask(signals);
  }
  __asm__ volatile("" : "+r"(object)); /* the collector must see the address as it is until here */
  return object;
}

void collected_forget(void *object) {
  HeapProfile *started = load_acquire(&profile);
  if (started != NULL && unlikely(samples_may_hold(&started->samples, hide(object)))) {
    uint64_t signals = set_signal_mask(UINT64_MAX);
    samples_remove(&started->samples, hide(object));
    set_signal_mask(signals);
  }
}

void collected_set_listener(GC_on_collection_event_proc function) {
  store_relaxed(&listener, function);
  collector.GC_set_on_collection_event(on_event);
}

GC_on_collection_event_proc collected_listener(void) {
  return load_relaxed(&listener);
}
