/* A profile as text, for a first look. */
#include "profile/profile.h"

#include "support/format.h"
#include "support/memory.h"

#include <math.h>
#include <stdlib.h>

enum { PRINTED_PROCESSES = 3 };

static const char *const moments[MEASURE_COUNT] = {[MEASURE_ALLOCATED] = "allocated",
                                                   [MEASURE_AT_END] = "at the end",
                                                   [MEASURE_AT_PEAK] = "at the peak"};

static Formatted format_amount(Amount amount) {
  Formatted result;
  uint64_t blocks = (uint64_t)(amount.blocks + 0.5);
  snprintf(result.text, sizeof result.text, "%.12s in %.22s block%s",
           format_bytes((double)amount.bytes).text, format_count((double)blocks).text,
           plural(blocks));
  return result;
}

static double change_of(Amount base, Amount now) {
  return (double)now.bytes - (double)base.bytes;
}

static void print_change(FILE *out, Amount base, Amount now) {
  double change = change_of(base, now);
  fprintf(out, "%c%s, from %s to %s", change < 0 ? '-' : '+', format_bytes(fabs(change)).text,
          format_bytes((double)base.bytes).text, format_bytes((double)now.bytes).text);
}

/* Outside a comparison the base is zero, and this is the site's size. */
static double weight_of(const Site *site, Measure measure) {
  return fabs(change_of(site->base[measure], site->amounts[measure]));
}

static int compare_weights(const void *a, const void *b, void *measure) {
  const Site *left = *(const Site *const *)a, *right = *(const Site *const *)b;
  double difference = weight_of(right, *(Measure *)measure) - weight_of(left, *(Measure *)measure);
  return difference != 0 ? (difference > 0) - (difference < 0) : (left > right) - (left < right);
}

static void print_holders(FILE *out, const Site *site) {
  for (const SiteHolder *holder = site->holders; holder < site->holders + site->holder_count;
       holder++) {
    fprintf(out, "  %.0f%% of it is held by %s%s\n", 100 * holder->share, holder->root,
            holder->path.count == 0 ? "" : ", through");
    for (size_t i = 0; i < holder->path.count; i++) {
      fprintf(out, "    %s\n", holder->path.items[i]);
    }
  }
}

static void print_site(FILE *out, const Profile *profile, const ProcessProfile *process,
                       const Site *site, Measure measure) {
  static const char *const wholes[MEASURE_COUNT] = {[MEASURE_ALLOCATED] = "all that was allocated",
                                                    [MEASURE_AT_END] = "the heap at the end",
                                                    [MEASURE_AT_PEAK] = "the peak"};
  Amount amount = site->amounts[measure];
  fputs("  ", out);
  if (profile->base_name != NULL) {
    print_change(out, site->base[measure], amount);
  } else {
    fprintf(out, "%.1f%% of %s, %s",
            100 * (double)amount.bytes / (double)process->totals[measure].bytes, wholes[measure],
            format_amount(amount).text);
  }
  fputs(", allocated at\n", out);
  stack_print_summary(out, &site->stack);
  print_holders(out, site);
  fputc('\n', out);
}

static void print_totals(FILE *out, const Profile *profile, const ProcessProfile *process,
                         Measure measure) {
  static const Measure order[] = {MEASURE_ALLOCATED, MEASURE_AT_PEAK, MEASURE_AT_END};
  const char *heap = process->heap == HEAP_COLLECTED ? "collected heap" : "heap";
  if (profile->base_name != NULL) {
    fprintf(out, "croft: changes in the %s of %s since %s\n  %-12s ", heap,
            process->process.program, profile->base_name, moments[measure]);
    print_change(out, process->base_totals[measure], process->totals[measure]);
    fputs("\n\n", out);
    return;
  }
  fprintf(out, "croft: %s profile of %s (pid %d)\n", heap, process->process.program,
          process->process.pid);
  for (size_t i = 0; i < COUNT_OF(order); i++) {
    fprintf(out, "  %-12s %s\n", moments[order[i]], format_amount(process->totals[order[i]]).text);
  }
  fputc('\n', out);
}

void profile_print(FILE *out, const Profile *profile, Measure measure, size_t top) {
  for (size_t i = 0; i < min_size(profile->process_count, PRINTED_PROCESSES); i++) {
    const ProcessProfile *process = &profile->processes[i];
    print_totals(out, profile, process, measure);
    const Site **sites = must_allocate(process->site_count, sizeof(const Site *));
    for (size_t j = 0; j < process->site_count; j++) {
      sites[j] = &process->sites[j];
    }
    qsort_r(sites, process->site_count, sizeof(const Site *), compare_weights, &measure);
    for (size_t j = 0; j < min_size(process->site_count, top) && weight_of(sites[j], measure) > 0;
         j++) {
      print_site(out, profile, process, sites[j], measure);
    }
    free(sites);
  }
  if (profile->process_count > PRINTED_PROCESSES) {
    fprintf(out, "croft: processes with lower peaks, not shown: %zu\n",
            profile->process_count - PRINTED_PROCESSES);
  }
}
