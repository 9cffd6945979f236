#include "profile/profile.h"

#include "support/memory.h"

#include <stdlib.h>

ProcessProfile *profile_add_process(Profile *profile, const Process *process, const StackLog *log,
                                    size_t size) {
  ProcessProfile *added = APPEND(profile->processes, profile->process_count);
  *added = (ProcessProfile){.process = *process,
                            .log = {.log = log, .capacity = size, .pid = process->pid}};
  return added;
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

void amounts_add(Amount *sums, const Amount *parts) {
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
      if (site->held_bytes > kept->held_bytes) {
        kept->holders = site->holders;
        kept->holder_count = site->holder_count;
        kept->held_bytes = site->held_bytes;
      }
    }
    const Usage *usage = stack_log_extra(&process->log, site->id, sizeof *usage);
    if (usage != NULL) {
      Amount amounts[MEASURE_COUNT] = {usage->allocated, usage->live,
                                       usage_at_peak(usage, process->log.log)};
      amounts_add(kept->amounts, amounts);
      amounts_add(process->totals, amounts);
    }
  }
  process->site_count = (size_t)(kept - process->sites) + 1;
  qsort(process->sites, process->site_count, sizeof(Site), compare_site_amounts);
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
