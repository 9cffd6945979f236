#include "profile/profile.h"

#include "profile/timeline.h"

Profile *profile_new(void) {
  Profile *profile = g_new0(Profile, 1);
  profile->heaps = g_ptr_array_new();
  profile->timeline = g_array_new(false, false, sizeof(TimelinePoint));
  return profile;
}

ProcessProfile *profile_add_heap(Profile *profile, const Process *process, ProfiledHeap heap) {
  ProcessProfile *added = g_new(ProcessProfile, 1);
  *added = (ProcessProfile){.process = *process,
                            .heap = heap,
                            .sites = g_ptr_array_new(),
                            .by_stack = g_hash_table_new(stack_hash, stack_equal),
                            .by_id = g_hash_table_new(NULL, NULL)};
  g_ptr_array_add(profile->heaps, added);
  return added;
}

Site *profile_site(ProcessProfile *heap, Stack stack) {
  Site *site = g_hash_table_lookup(heap->by_stack, &stack);
  if (site != NULL) {
    g_free(stack.locations);
    return site;
  }
  site = g_new0(Site, 1);
  site->stack = stack;
  g_hash_table_insert(heap->by_stack, &site->stack, site);
  g_ptr_array_add(heap->sites, site);
  return site;
}

Site *profile_site_of(const ProcessProfile *heap, StackId id) {
  return g_hash_table_lookup(heap->by_id, GUINT_TO_POINTER(id));
}

/* Several entries may give one site: after a dlclose a process logs the same stacks afresh. */
void profile_catch_up(ProcessProfile *heap) {
  for (StackId id; heap->log.log != NULL && (id = stack_log_after(&heap->log, heap->named)) != 0;
       heap->named = id) {
    Stack stack = stack_log_stack(&heap->log, id);
    if (heap->cut_depth != 0) {
      stack_cut_allocator(&stack, heap->cut_depth);
    }
    g_hash_table_insert(heap->by_id, GUINT_TO_POINTER(id), profile_site(heap, stack));
  }
}

static void add_usage(void *id, void *site, void *context) {
  const ProcessProfile *heap = context;
  const Usage *usage = stack_log_extra(&heap->log, GPOINTER_TO_UINT(id), sizeof *usage);
  if (usage != NULL) {
    amounts_add(((Site *)site)->amounts,
                (Amount[]){usage->allocated, usage->live, usage_at_peak(usage, &heap->head)});
  }
}

void profile_read_log(ProcessProfile *heap) {
  if (heap->log.log == NULL || heap->log.capacity < sizeof heap->head) {
    return;
  }
  profile_catch_up(heap);
  heap->head = *heap->log.log;
  FOR_EACH(Site, site, heap->sites) {
    memset(site->amounts, 0, sizeof site->amounts);
  }
  g_hash_table_foreach(heap->by_id, add_usage, heap);
}

/* Where no bytes are live, the blocks are what rounding has left over. */
void amounts_add(Amount *sums, const Amount *parts) {
  for (size_t i = 0; i < AMOUNT_COUNT; i++) {
    sums[i].bytes += parts[i].bytes;
    sums[i].blocks += parts[i].bytes != 0 || i == MEASURE_ALLOCATED ? parts[i].blocks : 0;
  }
}

uint64_t amounts_value(const Amount *amounts, Measure measure) {
  return measure == MEASURE_CALLS ? amount_blocks(amounts[MEASURE_ALLOCATED])
                                  : amounts[measure].bytes;
}

static int compare_amounts(const Amount *a, const Amount *b) {
  return DESCENDING(a[MEASURE_AT_PEAK].bytes, b[MEASURE_AT_PEAK].bytes) ?: DESCENDING(a[MEASURE_AT_END].bytes, b[MEASURE_AT_END].bytes) ?: DESCENDING(a[MEASURE_ALLOCATED].bytes, b[MEASURE_ALLOCATED].bytes);
}

DEFINE_ORDER(compare_sites, compare_amounts, Site *, (*item)->amounts)
DEFINE_ORDER(compare_heaps, compare_amounts, ProcessProfile *, (*item)->totals)

void profile_finish(Profile *profile) {
  GPtrArray *kept = g_ptr_array_new();
  FOR_EACH(ProcessProfile, heap, profile->heaps) {
    FOR_EACH(Site, site, heap->sites) {
      amounts_add(heap->totals, site->amounts);
      amounts_add(heap->base_totals, site->base);
    }
    g_ptr_array_sort(heap->sites, compare_sites);
    if (heap->sites->len != 0) {
      g_ptr_array_add(kept, heap);
    }
  }
  g_ptr_array_sort(kept, compare_heaps);
  g_ptr_array_unref(profile->heaps);
  profile->heaps = kept;
}

uint64_t site_change(const Site *site, Measure measure) {
  uint64_t before = amounts_value(site->base, measure), now = amounts_value(site->amounts, measure);
  return now > before ? now - before : before - now;
}

static int compare_changes(const void *a, const void *b, void *measure) {
  uint64_t left = site_change(*(Site *const *)a, *(Measure *)measure);
  uint64_t right = site_change(*(Site *const *)b, *(Measure *)measure);
  return DESCENDING(left, right);
}

GPtrArray *profile_rank_sites(const ProcessProfile *heap, Measure measure) {
  GPtrArray *sites = g_ptr_array_copy(heap->sites, NULL, NULL);
  g_ptr_array_sort_with_data(sites, compare_changes, &measure);
  return sites;
}
