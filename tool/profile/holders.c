#include "profile/holders.h"

#include "profile/root_paths.h"
#include "support/format.h"

#include <errno.h>
#include <inttypes.h>

/* Beyond its first holder, a site shows none with less than this share. */
enum { MIN_SHARE_PERCENT = 5 };

/* A longer path shows this many steps at each of its ends. */
enum { END_STEPS = 3 };

/* A sampled object. */
typedef struct SampledObject {
  Site *site;
  uint64_t bytes;
  GraphNode node;
  uint32_t depth;
  const char *root;
} SampledObject;

typedef struct HolderSearch {
  ProcessProfile *heap;
  const HeapCensus *census;
  RootPaths root_paths;
  char **root_names; /* for each RootWord, made on first need */
  SampledObject *held, *by_node;
  size_t held_count;
} HolderSearch;

static char *describe_root(const RootWord *root, pid_t process) {
  if (root->kind == ROOT_VARIABLE) {
    Binary *binary = binary_of_mapping(process, root->object);
    g_autofree char *name = binary_variable_at(binary, root->place);
    return name != NULL
               ? g_strdup_printf("the variable %s in %s", name, binary->name)
               : g_strdup_printf("a variable at %s+0x%" PRIxPTR, binary->name, root->place);
  }
  if (root->kind == ROOT_ADDED) {
    return g_strdup_printf("the range at 0x%" PRIxPTR " that was given to GC_add_roots",
                           root->place);
  }
  if (root->kind == ROOT_UNCOLLECTABLE) {
    return g_strdup("objects that were allocated as uncollectable");
  }
  pid_t thread = (pid_t)root->place;
  g_autofree char *name = thread_name(thread);
  return thread == process ? g_strdup("the stack of the main thread")
                           : g_strdup_printf("the stack of thread %d (%s)", thread, name);
}

static const char *root_name(HolderSearch *search, const PathLink *link) {
  if (link == NULL || link->depth == 0) {
    return "something that only the collector sees: a finalizer, a mark procedure, or roots that "
           "the program pushes itself";
  }
  char **name = &search->root_names[link->root];
  if (*name == NULL) {
    *name = describe_root(&g_array_index(search->root_paths.roots, RootWord, link->root),
                          search->heap->process.pid);
  }
  return *name;
}

static void list_held(HolderSearch *search) {
  search->held = g_new(SampledObject, search->census->sample_count);
  for (size_t i = 0; i < search->census->sample_count; i++) {
    const CensusSample *sample = &census_samples(search->census)[i];
    Site *site = profile_site_of(search->heap, (StackId)sample->stack);
    GraphNode node = heap_graph_find(&search->root_paths.graph, sample->address);
    const PathLink *link = node == NO_GRAPH_NODE ? NULL : &search->root_paths.nodes[node];
    if (site != NULL) {
      search->held[search->held_count++] = (SampledObject){
          site, sample->bytes, node, link ? link->depth : 0, root_name(search, link)};
    }
  }
}

DEFINE_ORDER(by_node, ASCENDING, SampledObject, item->node)
DEFINE_ORDER(by_bytes, DESCENDING, SampledObject, item->bytes)

/* Each site's objects together, those of each root together, and the nearest to it first. */
static int compare_held(const void *a, const void *b) {
  const SampledObject *left = a, *right = b;
  return ASCENDING(left->site, right->site) ?: strcmp(left->root, right->root) ?: ASCENDING(left->depth, right->depth);
}

/* Objects of one size that follow each other on a path, like those of a list. */
typedef struct PathStep {
  size_t size, count;
  const Site *site; /* of one of them, if one was sampled */
} PathStep;

static char *describe_step(const PathStep *step) {
  const char *from = step->site == NULL ? "" : " from ";
  const char *site = step->site == NULL ? "" : stack_site_label(&step->site->stack);
  Formatted size = format_bytes((double)step->size);
  return step->count == 1
             ? g_strdup_printf("an object of %s%s%s", size.text, from, site)
             : g_strdup_printf("a chain of %s objects of %s%s%s",
                               format_count((double)step->count).text, size.text, from, site);
}

static GStrv describe_path(const HolderSearch *search, const SampledObject *held) {
  const RootPaths *root_paths = &search->root_paths;
  g_autoptr(GArray) steps = g_array_new(false, true, sizeof(PathStep));
  PathStep *step = NULL;
  for (GraphNode node = held->depth == 0 ? NO_GRAPH_NODE : root_paths->nodes[held->node].parent;
       node != NO_GRAPH_NODE; node = root_paths->nodes[node].parent) {
    size_t size = heap_graph_row(&root_paths->graph, node)->cell_size;
    const SampledObject *sampled = bsearch(&(SampledObject){.node = node}, search->by_node,
                                           search->held_count, sizeof *sampled, by_node);
    if (step == NULL || step->size != size) {
      g_array_set_size(steps, steps->len + 1);
      step = &g_array_index(steps, PathStep, steps->len - 1);
    }
    *step = (PathStep){size, step->count + 1, sampled != NULL ? sampled->site : step->site};
  }
  GStrv path = g_new0(char *, 2 * END_STEPS + 2);
  for (size_t count = steps->len, i = count, length = 0; i-- > 0; length++) {
    if (count > 2 * END_STEPS + 1 && length == END_STEPS) {
      path[length] =
          g_strdup_printf("... %s more steps", format_count((double)count - 2 * END_STEPS).text);
      i = END_STEPS;
    } else {
      path[length] = describe_step(&g_array_index(steps, PathStep, i));
    }
  }
  return path;
}

static void drop_holders(Site *site) {
  for (size_t i = 0; i < site->holder_count; i++) {
    g_free(site->holders[i].root);
    g_strfreev(site->holders[i].path);
  }
  site->holder_count = 0;
}

/* `held` are one site's objects. They are summed up in place, one for each root: the one at the
 * median distance, since the nearest is often just the newest, still on a stack. */
static void explain_site(const HolderSearch *search, SampledObject *held, size_t count) {
  Site *site = held->site;
  uint64_t total = 0;
  size_t roots = 0;
  for (size_t first = 0, end; first < count; first = end) {
    uint64_t bytes = 0;
    for (end = first; end < count && strcmp(held[end].root, held[first].root) == 0; end++) {
      bytes += held[end].bytes;
    }
    held[roots] = held[(first + end) / 2];
    held[roots++].bytes = bytes;
    total += bytes;
  }
  if (total <= site->held_bytes) {
    return;
  }
  drop_holders(site);
  site->held_bytes = total;
  qsort(held, roots, sizeof *held, by_bytes);
  for (size_t i = 0; i < min_size(roots, MAX_HOLDERS); i++) {
    double share = (double)held[i].bytes / (double)total;
    if (i == 0 || 100 * share >= MIN_SHARE_PERCENT) {
      site->holders[site->holder_count++] =
          (SiteHolder){g_strdup(held[i].root), describe_path(search, &held[i]), share};
    }
  }
}

static void explain_sites(HolderSearch *search) {
  size_t count = search->held_count;
  SampledObject *held = search->held;
  search->by_node = g_memdup2(held, count * sizeof *held);
  qsort(search->by_node, count, sizeof *held, by_node);
  qsort(held, count, sizeof *held, compare_held);
  for (size_t first = 0, end; first < count; first = end) {
    for (end = first; end < count && held[end].site == held[first].site;) {
      end++;
    }
    explain_site(search, held + first, end - first);
  }
}

static int inquire(const Tracee *tracee, void *context) {
  HolderSearch *search = context;
  if (!root_paths_trace(&search->root_paths, tracee, search->census)) {
    return EBADMSG;
  }
  search->root_names = g_new0(char *, search->root_paths.roots->len);
  list_held(search);
  if (search->held_count != 0) {
    explain_sites(search);
  }
  return 0;
}

static bool is_whole(const HeapCensus *census, size_t length) {
  return length >= sizeof *census &&
         (census->run_count | census->sample_count | census->root_count) <= UINT32_MAX &&
         (const char *)(census_roots(census) + census->root_count) == (const char *)census + length;
}

int holders_find(ProcessProfile *heap, const Message *message) {
  HolderSearch search = {.heap = heap, .census = message->bytes};
  if (!is_whole(search.census, message->length)) {
    return EBADMSG;
  }
  Thread waiting = {.id = (pid_t)search.census->thread, .stack = search.census->stack};
  int error = tracee_hold(message->sender.pid, &waiting, NULL, inquire, &search);
  for (size_t i = 0; search.root_names != NULL && i < search.root_paths.roots->len; i++) {
    g_free(search.root_names[i]);
  }
  g_free(search.root_names);
  g_free(search.held);
  g_free(search.by_node);
  root_paths_free(&search.root_paths);
  return error;
}
