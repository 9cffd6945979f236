#include "why/answer.h"

#include "profile/summary.h"
#include "recorder/misuse_words.h"
#include "support/message.h"
#include "why/blame.h"

#include <inttypes.h>
#include <time.h>

/* A process that had less than this of its limit did not reach it alone. */
#define NEAR_SHARE 0.8

/* The first site's stack is shown this far, to get past a program's wrappers of malloc. */
enum { SUSPECT_DEPTH = 12 };

typedef struct TimeUnit {
  double seconds;
  const char *short_name, *one;
} TimeUnit;

static const char *const part_names[PART_COUNT] = {
    [PART_LIVE] = "live data",
    [PART_FREE] = "fragmentation, which is free space that Croft could not use or give back",
    [PART_OTHER] = "not Croft's, but thread stacks, mmap, shared memory or another allocator"};

static PRINTF_LIKE(2) void say(GPtrArray *sentences, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_ptr_array_add(sentences, g_strdup_vprintf(format, arguments));
  va_end(arguments);
}

#define BYTES(bytes) format_bytes((double)(bytes)).text

/* The largest of which there are two. */
static TimeUnit unit_for(double seconds) {
  static const TimeUnit units[] = {{1, "s", "a second"},
                                   {60, "minutes", "a minute"},
                                   {3600, "hours", "an hour"},
                                   {86400, "days", "a day"}};
  size_t unit = G_N_ELEMENTS(units) - 1;
  while (unit != 0 && seconds < 2 * units[unit].seconds) {
    unit--;
  }
  return units[unit];
}

static Formatted format_duration(double seconds) {
  TimeUnit unit = unit_for(seconds);
  Formatted result = format_seconds(seconds);
  if (unit.seconds != 1) {
    g_snprintf(result.text, sizeof result.text, "%s %s", format_number(seconds / unit.seconds).text,
               unit.short_name);
  }
  return result;
}

static double seconds_at(const Footprint *footprint) {
  return (double)footprint->reading->time / 1000;
}

static Formatted format_date(const Findings *findings, const Footprint *footprint) {
  uint64_t started = findings->source->record.head->process.started;
  time_t moment = (time_t)((started + footprint->reading->time) / 1000);
  struct tm local = {0};
  Formatted result = {""};
  localtime_r(&moment, &local);
  strftime(result.text, sizeof result.text, "%F %T %Z", &local);
  return result;
}

static void say_end(GPtrArray *sentences, const Findings *findings) {
  const Process *process = &findings->process;
  g_autofree char *who = process->pid != 0
                             ? g_strdup_printf("%s (pid %d)", process->program, process->pid)
                             : g_strdup("The process");
  if (findings->end == END_GUARD) {
    char misuse[256];
    misuse_describe(findings->misuse, misuse, sizeof misuse);
    say(sentences, "%s was stopped by the guard, which found this %s.", who, misuse);
  } else if (findings->end == END_EXITED) {
    say(sentences, "%s exited with status %d.", who, findings->exit_status);
  } else if (findings->end == END_KILLED) {
    say(sentences, "%s ended without calling exit, as a process does that is killed.", who);
  } else if (findings->source->pid != 0) {
    g_autofree char *status = proc_read(proc_live_thread(findings->source->pid), "status");
    say(sentences, "%s is running, and now has %s resident.", who,
        BYTES(proc_number(status, "\nVmRSS:", 10) * KIB));
  } else {
    say(sentences, "%s is running.", who);
  }
}

static void say_size(GPtrArray *sentences, const Findings *findings) {
  static const char *const words[][2] = {
      [LIMIT_MACHINE] = {"resident", "the machine's"},
      [LIMIT_GROUP] = {"resident", "its control group's limit of"},
      [LIMIT_HEAP] = {"in its heap", "that heap's limit of"},
      [LIMIT_ADDRESSES] = {"of address space", "its limit (ulimit -v) of"}};
  const Footprint *last = findings->course.last, *highest = findings->course.highest;
  MemoryLimit limit = findings->course.limit;
  say(sentences, "It had %s %s, which is %.*f%% of %s %s.", BYTES(limit.used), words[limit.kind][0],
      limit_share(limit) < 0.1, 100 * limit_share(limit), words[limit.kind][1], BYTES(limit.bytes));
  if (last->untouched > last->size / 32) {
    say(sentences, "Another %s was allocated but not yet resident, and counts in the sizes below.",
        BYTES(last->untouched));
  }
  if (highest->size - last->size > highest->size / 4) {
    say(sentences, "It had been larger: %s, %s after its start.", BYTES(highest->size),
        format_duration(seconds_at(highest)).text);
  }
}

/* What else explains a death, or could. */
static void say_room(GPtrArray *sentences, const Findings *findings) {
  const Footprint *last = findings->course.last;
  MemoryLimit limit = findings->course.limit;
  uint64_t others = last->reading->group_rest;
  if (limit.kind == LIMIT_GROUP && others > limit.bytes / 8) {
    say(sentences,
        "The rest of its control group, such as other processes or files in memory, had %s.",
        BYTES(others));
    limit.used += others;
  }
  limit.used += last->untouched;
  if (findings->refusal != NULL) {
    say(sentences,
        "It was refused memory %s time%s%s. The last request on record was for %s, at %s.",
        format_count((double)findings->refusal_count).text, plural(findings->refusal_count),
        findings->refusal_count < RECORD_FIRST_REFUSALS ? "" : " or more",
        BYTES(findings->refusal->size), stack_own_line(&findings->refused_at, 0));
  } else if (findings->end == END_KILLED && limit_share(limit) < NEAR_SHARE) {
    say(sentences,
        "That left room. If it was killed for memory, other processes took the rest, or it "
        "did so later without calling Croft.");
  }
}

static void say_parts(GPtrArray *sentences, const Footprint *last) {
  static const char *const briefly[PART_COUNT] = {"in live blocks", "free in the heap",
                                                  "outside the heap"};
  MemoryPart part = footprint_main_part(last, NULL);
  MemoryPart first = part == PART_LIVE ? PART_FREE : PART_LIVE;
  MemoryPart second = part == PART_OTHER ? PART_FREE : PART_OTHER;
  say(sentences, "The largest part of its memory, %s, was %s. It had %s %s, and %s %s.",
      BYTES(last->parts[part]), part_names[part], BYTES(last->parts[first]), briefly[first],
      BYTES(last->parts[second]), briefly[second]);
}

static void say_growth(GPtrArray *sentences, const Findings *findings) {
  const Course *course = &findings->course;
  const Footprint *start = course->rise_start, *end = course->rise_end;
  if (start == NULL) {
    say(sentences, "The timeline shows no steady growth since it begins, %s after the start.",
        format_duration(seconds_at(&g_array_index(course->footprints, Footprint, 0))).text);
    return;
  }
  double seconds = MAX(seconds_at(end) - seconds_at(start), 0.001);
  TimeUnit unit = unit_for(seconds);
  say(sentences, "It %s %s, %s after its start: from %s to %s in %s, or %s %s.",
      end == course->last ? "had been growing since" : "last grew from",
      format_date(findings, start).text, format_duration(seconds_at(start)).text,
      BYTES(start->size), BYTES(end->size), format_duration(seconds).text,
      BYTES(course_rate(course) * unit.seconds), unit.one);
  if (end != course->last) {
    say(sentences, "It then kept no more for %s.",
        format_duration(seconds_at(course->last) - seconds_at(end)).text);
  }
  MemoryPart part = footprint_main_part(end, start);
  if (part != footprint_main_part(course->last, NULL)) {
    say(sentences, "Most of that growth was %s.", part_names[part]);
  }
  if (findings->line != NULL && part == PART_LIVE) {
    say(sentences, "Look first at %s, which gained %s%s%s.", findings->line,
        BYTES(findings->line_gain), findings->through != NULL ? " through " : "",
        findings->through != NULL ? findings->through : "");
  }
}

GPtrArray *answer_sentences(const Findings *findings) {
  GPtrArray *sentences = g_ptr_array_new_with_free_func(g_free);
  const Footprint *last = findings->course.last;
  say_end(sentences, findings);
  if (last == NULL) {
    say(sentences, "Its record has no readings. Whenever Croft looked, it was under 16 MiB or had "
                   "not grown since it was forked; or else the disk was full.");
    return sentences;
  }
  say(sentences, "Its last reading is of %s, %s after its start.", format_date(findings, last).text,
      format_duration(seconds_at(last)).text);
  for (MisuseRole role = 0; findings->misuse != NULL && role < ROLE_COUNT; role++) {
    if (findings->misuse->threads[role] != 0) {
      say(sentences, "The block was %s at %s.", misuse_role_name(findings->misuse, role),
          stack_own_line(&findings->misused_at[role], 0));
    }
  }
  if (findings->misuse == NULL) {
    say_size(sentences, findings);
    say_room(sentences, findings);
    say_parts(sentences, last);
    say_growth(sentences, findings);
  }
  return sentences;
}

static void print_sites(FILE *out, const Findings *findings, const GPtrArray *trends, size_t top) {
  bool are_grown = trends == findings->grown;
  bool was_rising = findings->course.rise_end == findings->course.last;
  for (size_t i = 0; i < MIN(trends->len, top); i++) {
    const SiteTrend *trend = trends->pdata[i];
    if (i == 0) {
      fputs(are_grown ? "\nSites that grew:\n" : "\nSites that only hold memory:\n", out);
    }
    fputs("\n  ", out);
    if (are_grown) {
      fprintf(out, "+%s, %s ", BYTES(trend->gain),
              was_rising && trend_is_growing(trend) ? "still growing, to" : "levelled off at");
    }
    fprintf(out, "%s, allocated at\n", format_amount(trend->site->amounts[MEASURE_AT_END]).text);
    Stack stack = trend->site->stack;
    if (are_grown && i == 0) {
      stack_print(out, &(Stack){stack.locations, MIN(stack.depth, SUSPECT_DEPTH)});
      fputs(stack.depth > SUSPECT_DEPTH ? "    ...\n" : "", out);
    } else {
      stack_print_summary(out, &stack);
    }
  }
}

void answer_print(FILE *out, const Findings *findings, const GPtrArray *sentences, size_t top) {
  FOR_EACH(const char, sentence, sentences) {
    fprintf(out, "%s\n", sentence);
  }
  const RecordMisuse *misuse = findings->misuse;
  for (MisuseRole role = 0; misuse != NULL && role < ROLE_COUNT; role++) {
    if (misuse->threads[role] != 0) {
      fprintf(out, "\n  %s by thread %" PRIu64 " at\n", misuse_role_name(misuse, role),
              misuse->threads[role]);
      stack_print(out, &findings->misused_at[role]);
    }
  }
  if (misuse == NULL && findings->course.last != NULL) {
    print_sites(out, findings, findings->grown, top);
    print_sites(out, findings, findings->held, top);
  }
}
