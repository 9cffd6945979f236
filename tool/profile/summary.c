#include "profile/summary.h"

#include "support/message.h"

enum { PRINTED_HEAPS = 3 };

static const struct {
  const char *moment, *whole, *rank;
} wording[MEASURE_COUNT] = {
    [MEASURE_ALLOCATED] = {"allocated", "all that was allocated", "that allocated less"},
    [MEASURE_AT_END] = {"at the end", "the heap at the end", "with less at the end"},
    [MEASURE_AT_PEAK] = {"at the peak", "the peak", "with lower peaks"},
    [MEASURE_CALLS] = {"calls", "the calls", "with fewer calls"},
};

Formatted format_amount(Amount amount) {
  Formatted result;
  uint64_t blocks = amount_blocks(amount);
  snprintf(result.text, sizeof result.text, "%.12s in %.22s block%s",
           format_bytes((double)amount.bytes).text, format_count((double)blocks).text,
           plural(blocks));
  return result;
}

static void print_change(FILE *out, const Amount *base, const Amount *now, Measure measure) {
  Formatted (*format)(double) = measure == MEASURE_CALLS ? format_count : format_bytes;
  double before = (double)amounts_value(base, measure), after = (double)amounts_value(now, measure);
  fprintf(out, "%c%s, from %s to %s", after < before ? '-' : '+', format(ABS(after - before)).text,
          format(before).text, format(after).text);
}

static void print_site(FILE *out, const Profile *profile, const ProcessProfile *heap,
                       const Site *site, Measure measure) {
  uint64_t value = amounts_value(site->amounts, measure);
  fputs("  ", out);
  if (profile->base_name != NULL) {
    print_change(out, site->base, site->amounts, measure);
  } else {
    fprintf(out, "%.1f%% of %s, ",
            100 * (double)value / (double)amounts_value(heap->totals, measure),
            wording[measure].whole);
    if (measure == MEASURE_CALLS) {
      fprintf(out, "%s call%s for %s", format_count((double)value).text, plural(value),
              format_bytes((double)site->amounts[MEASURE_ALLOCATED].bytes).text);
    } else {
      fputs(format_amount(site->amounts[measure]).text, out);
    }
  }
  fputs(", allocated at\n", out);
  stack_print_summary(out, &site->stack);
  for (const SiteHolder *holder = site->holders; holder < site->holders + site->holder_count;
       holder++) {
    fprintf(out, "  %.0f%% of it is held by %s%s\n", 100 * holder->share, holder->root,
            holder->path[0] == NULL ? "" : ", through");
    for (GStrv step = holder->path; *step != NULL; step++) {
      fprintf(out, "    %s\n", *step);
    }
  }
  fputc('\n', out);
}

static void print_totals(FILE *out, const Profile *profile, const ProcessProfile *heap,
                         Measure measure) {
  static const Measure order[] = {MEASURE_ALLOCATED, MEASURE_AT_PEAK, MEASURE_AT_END};
  const char *kind = heap->heap == HEAP_COLLECTED ? "collected heap" : "heap";
  if (profile->base_name != NULL) {
    fprintf(out, "croft: changes in the %s of %s since %s\n  %-12s ", kind, heap->process.program,
            profile->base_name, wording[measure].moment);
    print_change(out, heap->base_totals, heap->totals, measure);
    fputs("\n\n", out);
    return;
  }
  fprintf(out, "croft: %s profile of %s (pid %d)\n", kind, heap->process.program,
          heap->process.pid);
  for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
    fprintf(out, "  %-12s %s\n", wording[order[i]].moment,
            format_amount(heap->totals[order[i]]).text);
  }
  fputc('\n', out);
}

static int compare_heaps(const void *a, const void *b, void *measure) {
  uint64_t left = amounts_value((*(ProcessProfile *const *)a)->totals, *(Measure *)measure);
  uint64_t right = amounts_value((*(ProcessProfile *const *)b)->totals, *(Measure *)measure);
  return DESCENDING(left, right);
}

void summary_print(FILE *out, const Profile *profile, Measure measure, size_t top) {
  g_autoptr(GPtrArray) heaps = g_ptr_array_copy(profile->heaps, NULL, NULL);
  g_ptr_array_sort_with_data(heaps, compare_heaps, &measure);
  g_ptr_array_set_size(heaps, MIN((int)heaps->len, PRINTED_HEAPS));
  FOR_EACH(const ProcessProfile, heap, heaps) {
    print_totals(out, profile, heap, measure);
    g_autoptr(GPtrArray) sites = profile_rank_sites(heap, measure);
    for (size_t i = 0; i < MIN(sites->len, top) && site_change(sites->pdata[i], measure) != 0;
         i++) {
      print_site(out, profile, heap, sites->pdata[i], measure);
    }
  }
  if (profile->heaps->len > PRINTED_HEAPS) {
    fprintf(out, "croft: processes %s, not shown: %u\n", wording[measure].rank,
            profile->heaps->len - PRINTED_HEAPS);
  }
}

void summary_print_interval(const Profile *profile) {
  if (profile->heaps->len != 0 && profile->interval > 1) {
    complain("these are estimates, from a sample for every %s allocated",
             format_bytes((double)profile->interval).text);
  }
}
