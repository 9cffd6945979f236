#include "inspect/profile.h"

#include "inspect/text.h"
#include "support/format.h"
#include "support/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The summary is for a first look; the files have the whole stacks. */
enum { PRINTED_PROCESSES = 3 };

void profile_add_process(Profile *profile, const Process *process, const StackLog *log, size_t size,
                         const char *root) {
  *APPEND(profile->processes, profile->process_count) = (ProcessProfile){
      .process = *process, .log = {.log = log, .capacity = size, .root = must_copy(root)}};
}

void profile_catch_up(Profile *profile) {
  for (size_t i = 0; i < profile->process_count; i++) {
    ProcessProfile *process = &profile->processes[i];
    for (StackId id; (id = stack_log_next(&process->log)) != 0;) {
      *APPEND(process->sites, process->site_count) =
          (Site){.id = id, .stack = stack_log_stack(&process->log, id)};
    }
  }
}

static void add_amounts(Amount *sums, const Amount *parts) {
  for (size_t i = 0; i < MEASURE_COUNT; i++) {
    sums[i].bytes += parts[i].bytes;
    sums[i].blocks += parts[i].bytes == 0 ? 0 : parts[i].blocks; /* not what rounding left over */
  }
}

static int compare_amounts(const Amount *a, const Amount *b) {
  Measure by =
      a[MEASURE_AT_PEAK].bytes != b[MEASURE_AT_PEAK].bytes ? MEASURE_AT_PEAK : MEASURE_ALLOCATED;
  return (a[by].bytes < b[by].bytes) - (a[by].bytes > b[by].bytes);
}

static int compare_site_stacks(const void *a, const void *b) {
  return stack_compare(&((const Site *)a)->stack, &((const Site *)b)->stack);
}

static int compare_site_amounts(const void *a, const void *b) {
  return compare_amounts(((const Site *)a)->amounts, ((const Site *)b)->amounts);
}

static int compare_processes(const void *a, const void *b) {
  return compare_amounts(((const ProcessProfile *)a)->totals, ((const ProcessProfile *)b)->totals);
}

/* After a dlclose the process logs the same stacks afresh, so equal ones are joined here. */
static void finish_process(ProcessProfile *process) {
  if (process->site_count == 0) {
    return;
  }
  qsort(process->sites, process->site_count, sizeof(Site), compare_site_stacks);
  Site *kept = process->sites;
  for (Site *site = kept; site < process->sites + process->site_count; site++) {
    if (stack_compare(&kept->stack, &site->stack) != 0) {
      *++kept = *site;
    } else if (kept != site) {
      free(site->stack.locations);
    }
    const Usage *usage = stack_log_extra(&process->log, site->id, sizeof *usage);
    if (usage != NULL) {
      Amount amounts[MEASURE_COUNT] = {usage->allocated, usage->live,
                                       usage_at_peak(usage, process->log.log)};
      add_amounts(kept->amounts, amounts);
      add_amounts(process->totals, amounts);
    }
  }
  process->site_count = (size_t)(kept - process->sites) + 1;
  qsort(process->sites, process->site_count, sizeof(Site), compare_site_amounts);
  if (process->log.log->lost != 0) {
    complain("%s (pid %d) had no room for %" PRIu64 " samples; try a smaller --depth",
             process->process.program, process->process.pid, process->log.log->lost);
  }
}

void profile_finish(Profile *profile) {
  profile_catch_up(profile);
  for (size_t i = 0; i < profile->process_count; i++) {
    finish_process(&profile->processes[i]);
  }
  if (profile->process_count != 0) {
    qsort(profile->processes, profile->process_count, sizeof(ProcessProfile), compare_processes);
  }
}

static Formatted format_amount(Amount amount) {
  Formatted result;
  uint64_t blocks = (uint64_t)(amount.blocks + 0.5);
  snprintf(result.text, sizeof result.text, "%.12s in %.22s block%s",
           format_bytes((double)amount.bytes).text, format_count((double)blocks).text,
           plural(blocks));
  return result;
}

static void print_process(FILE *out, const ProcessProfile *process, size_t top) {
  Amount peak = process->totals[MEASURE_AT_PEAK];
  fprintf(out, "croft: heap profile of %s (pid %d)\n", process->process.program,
          process->process.pid);
  fprintf(out, "  allocated    %s\n", format_amount(process->totals[MEASURE_ALLOCATED]).text);
  fprintf(out, "  at the peak  %s\n", format_amount(peak).text);
  fprintf(out, "  at the end   %s\n\n", format_amount(process->totals[MEASURE_AT_END]).text);
  for (size_t i = 0; i < min_size(process->site_count, top); i++) {
    const Site *site = &process->sites[i];
    Amount amount = site->amounts[MEASURE_AT_PEAK];
    if (amount.bytes != 0) {
      fprintf(out, "  %.1f%% of the peak, %s, allocated at\n",
              100 * (double)amount.bytes / (double)peak.bytes, format_amount(amount).text);
      stack_print_summary(out, &site->stack);
      fputc('\n', out);
    }
  }
}

void profile_print(FILE *out, const Profile *profile, size_t top) {
  for (size_t i = 0; i < min_size(profile->process_count, PRINTED_PROCESSES); i++) {
    print_process(out, &profile->processes[i], top);
  }
  if (profile->process_count > PRINTED_PROCESSES) {
    fprintf(out, "croft: processes with lower peaks, not shown: %zu\n",
            profile->process_count - PRINTED_PROCESSES);
  }
}

static void write_folded_name(FILE *out, const char *name) {
  for (; *name != '\0'; name++) {
    fputc(*name == ';' ? ':' : *name, out);
  }
}

void profile_write_folded(FILE *out, const Profile *profile, Measure measure) {
  for (size_t i = 0; i < profile->process_count; i++) {
    const ProcessProfile *process = &profile->processes[i];
    for (const Site *site = process->sites; site < process->sites + process->site_count; site++) {
      if (site->amounts[measure].bytes == 0) {
        continue;
      }
      write_folded_name(out, process->process.program);
      for (size_t depth = site->stack.depth; depth-- > 0;) {
        const Location *location = site->stack.locations[depth];
        for (size_t frame = location->frame_count; frame-- > 0;) {
          fputc(';', out);
          write_folded_name(out, frame_label(location, &location->frames[frame]));
        }
      }
      fprintf(out, " %" PRIu64 "\n", site->amounts[measure].bytes);
    }
  }
}
