#include "why/blame.h"

#include "symbols/names.h"

/* A site is listed as grown if it has gained this part of what all that grew have. */
enum { LISTED_PART = 100 };

static const char *describe_frame(const Location *location, const Frame *frame) {
  g_autofree char *name = name_shorten(frame_label(location, frame));
  g_autofree char *line =
      frame->file != NULL ? g_strdup_printf("%s (%s:%d)", name, basename(frame->file), frame->line)
                          : NULL;
  return g_intern_string(line != NULL ? line : name);
}

const char *stack_own_line(const Stack *stack, size_t index) {
  size_t count, left = index;
  g_autofree FlatFrame *frames = stack_flatten(stack, &count);
  for (const FlatFrame *at = frames; at < frames + count; at++) {
    if (!frame_is_standard(at->location, at->frame) && left-- == 0) {
      return describe_frame(at->location, at->frame);
    }
  }
  return index == 0 ? g_intern_string(stack_site_label(stack)) : NULL;
}

/* Its growth, and what that would have been at its last pace. So a leak comes before a larger cache
 * that was filled earlier, but not after the one request that was too many. */
static double suspicion(const SiteTrend *trend) {
  return trend->gain + LATE_PART * MAX(trend->late_gain, 0);
}

DEFINE_ORDER(compare_suspicions, DESCENDING, SiteTrend *, suspicion(*item))
DEFINE_ORDER(compare_sizes, DESCENDING, SiteTrend *, (*item)->site->amounts[MEASURE_AT_END].bytes)

/* The sites whose stacks are alike up to a line. */
typedef struct Branch {
  const char *line;
  GPtrArray *trends;
  SiteTrend sum;   /* of those that gained */
  bool has_others; /* that did not */
} Branch;

static void free_branch(void *branch) {
  g_ptr_array_unref(((Branch *)branch)->trends);
  g_free(branch);
}

/* Divides the sites by their lines at a depth. The caller frees the `trends` of the result. */
static Branch likeliest_branch(const GPtrArray *trends, size_t depth) {
  g_autoptr(GHashTable) branches = g_hash_table_new_full(NULL, NULL, NULL, free_branch);
  const Branch *best = NULL;
  FOR_EACH(SiteTrend, trend, trends) {
    const char *line = stack_own_line(&trend->site->stack, depth);
    Branch *branch = g_hash_table_lookup(branches, line);
    if (branch == NULL) {
      branch = g_memdup2(&(Branch){.line = line, .trends = g_ptr_array_new()}, sizeof *branch);
      g_hash_table_insert(branches, (void *)line, branch);
    }
    g_ptr_array_add(branch->trends, trend);
    branch->has_others |= trend->gain <= 0;
    branch->sum.gain += MAX(trend->gain, 0);
    branch->sum.late_gain += trend->gain > 0 ? MAX(trend->late_gain, 0) : 0;
    best = best == NULL || suspicion(&branch->sum) > suspicion(&best->sum) ? branch : best;
  }
  if (best == NULL) {
    return (Branch){.trends = g_ptr_array_new()};
  }
  g_ptr_array_ref(best->trends);
  return *best;
}

static bool is_named_like_a_wrapper(const char *line) {
  return g_regex_match_simple("^[^ ]*([mc]alloc|realloc|strn?dup)", line, G_REGEX_CASELESS, 0);
}

/* Goes outward for as long as one caller explains most of the growth. */
static void choose_line(Findings *findings, const GPtrArray *trends, double least) {
  Branch branch = likeliest_branch(trends, 0);
  double most = suspicion(&branch.sum);
  findings->line = branch.sum.gain > least ? branch.line : NULL;
  findings->line_gain = branch.sum.gain;
  for (size_t depth = 1; findings->line != NULL; depth++) {
    g_autoptr(GPtrArray) sharing = branch.trends;
    bool had_others = branch.has_others;
    double before = branch.sum.gain;
    branch = likeliest_branch(sharing, depth);
    if (branch.line == NULL || suspicion(&branch.sum) <= most / 2) {
      break;
    }
    bool sheds_others = had_others && branch.trends->len < sharing->len;
    if (sheds_others || is_named_like_a_wrapper(findings->line) ||
        branch.sum.gain < before * (LATE_PART - 1) / LATE_PART) {
      findings->through = findings->through != NULL ? findings->through : findings->line;
      findings->line = branch.line;
      findings->line_gain = branch.sum.gain;
    }
  }
  g_ptr_array_unref(branch.trends);
}

void blame_sites(Findings *findings, const GPtrArray *trends) {
  double total = 0, one_sample = (double)findings->profile->interval;
  FOR_EACH(const SiteTrend, trend, trends) {
    total += MAX(trend->gain, 0);
  }
  findings->grown = g_ptr_array_new();
  findings->held = g_ptr_array_new();
  FOR_EACH(SiteTrend, trend, trends) {
    if (trend->gain > MAX(one_sample, total / LISTED_PART)) {
      g_ptr_array_add(findings->grown, trend);
    } else if (trend->site->amounts[MEASURE_AT_END].bytes != 0) {
      g_ptr_array_add(findings->held, trend);
    }
  }
  g_ptr_array_sort(findings->grown, compare_suspicions);
  g_ptr_array_sort(findings->held, compare_sizes);
  choose_line(findings, trends, one_sample);
}
