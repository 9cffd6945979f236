#include "alloc/observe/guard_report.h"

#include "alloc/observe/watch.h"
#include "os/code.h"
#include "os/message.h"
#include "os/probe.h"
#include "recorder/misuse_words.h"
#include "recorder/recorder.h"
#include "stack/unwind.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/* How long a second thread waits for the first one's report. */
#define TURN_NANOSECONDS UINT64_C(5000000000)

void guard_trace(GuardTrace *trace, uintptr_t caller) {
  trace->thread = (uint32_t)probe_thread_id();
  trace->depth = (uint32_t)unwind_from(caller, trace->frames, GUARD_DEPTH);
}

/* The reporting thread's. A signal stack may be small. */
static struct {
  GuardTrace traces[ROLE_COUNT];
  RecordMisuse misuse;
  char path[PATH_MAX], line[PATH_MAX + 64];
} report;

static void print_line(size_t length) {
  text_write(STDERR_FILENO, report.line, length);
}

/* Each frame is given as addr2line takes it. The byte before a return address is in the call. */
static void print_trace(const char *heading, const GuardTrace *trace) {
  print_line(text_format(report.line, sizeof report.line, "  %s by thread %u at\n", heading,
                         trace->thread));
  for (size_t i = 0; i < trace->depth; i++) {
    CodeObject object = {0};
    size_t length = code_find(trace->frames[i] - 1, &object) ? code_path(&object, report.path) : 0;
    for (char *at = report.path; at < report.path + length; at++) {
      *at = (unsigned char)*at < ' ' || *at == '\x7f' ? '?' : *at;
    }
    print_line(text_format(report.line, sizeof report.line, "    %.*s+0x%zx\n", (int)length,
                           report.path, trace->frames[i] - 1 - object.bias));
  }
}

static const char *add_to_record(void) {
  StackId stacks[ROLE_COUNT] = {0};
  for (MisuseRole role = 0; role < ROLE_COUNT; role++) {
    const GuardTrace *trace = &report.traces[role];
    if (trace->thread != 0) {
      stacks[role] = stack_depot_put(&watch.samples->depot, trace->frames, trace->depth);
    }
  }
  return recorder_note_misuse(&report.misuse, stacks);
}

void guard_report(const GuardedBlock *block, CaughtKind kind, uintptr_t address,
                  bool is_found_later, uintptr_t caller) {
  static uint32_t is_reporting;
  if (__atomic_exchange_n(&is_reporting, true, __ATOMIC_ACQUIRE)) {
    futex_wait(&is_reporting, true, TURN_NANOSECONDS);
    abort();
  }
  report.traces[ROLE_ALLOCATED] = block->allocated;
  report.traces[ROLE_FREED] = block->freed;
  report.misuse = (RecordMisuse){.kind = kind,
                                 .is_found_later = is_found_later,
                                 .address = address,
                                 .block = block->start,
                                 .size = block->size};
  guard_trace(&report.traces[ROLE_TOUCHED], caller);
  misuse_describe(&report.misuse, report.line, sizeof report.line);
  message("%s", report.line);
  for (MisuseRole role = 0; role < ROLE_COUNT; role++) {
    report.misuse.threads[role] = report.traces[role].thread;
    if (report.traces[role].thread != 0) {
      print_trace(misuse_role_name(&report.misuse, role), &report.traces[role]);
    }
  }
  const char *path = watch.is_recording ? add_to_record() : NULL;
  if (path != NULL) {
    message("for functions and lines, run: croft why %s", path);
  } else {
    message("for functions and lines, run: addr2line -fipCe FILE OFFSET");
  }
  abort();
}
