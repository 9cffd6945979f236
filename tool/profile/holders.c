#include "profile/holders.h"

#include "profile/root_paths.h"
#include "support/format.h"
#include "support/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A site shows at most this many holders, and beyond the first none with less than this share. */
enum { MAX_HOLDERS = 3, MIN_SHARE_PERCENT = 5 };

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

static char *describe_variable(const RootWord *root, pid_t process) {
  Binary *binary = binary_of_mapping(process, root->object);
  char *name = binary_variable_at(binary, root->place);
  char *text = name != NULL
                   ? must_format("the variable %s in %s", name, binary->name)
                   : must_format("a variable at %s+0x%" PRIxPTR, binary->name, root->place);
  free(name);
  return text;
}

static char *describe_root(const RootWord *root, pid_t process) {
  if (root->kind == ROOT_VARIABLE) {
    return describe_variable(root, process);
  }
  if (root->kind == ROOT_ADDED) {
    return must_format("the range at 0x%" PRIxPTR " that was given to GC_add_roots", root->place);
  }
  if (root->kind == ROOT_UNCOLLECTABLE) {
    return must_copy("objects that were allocated as uncollectable");
  }
  pid_t thread = (pid_t)root->place;
  char *name = thread_name(thread);
  char *text = thread == process ? must_copy("the stack of the main thread")
                                 : must_format("the stack of thread %d (%s)", thread, name);
  free(name);
  return text;
}

static const char *root_name(HolderSearch *search, const PathLink *link) {
  if (link == NULL || link->depth == 0) {
    return "something that only the collector sees: a finalizer, a mark procedure, or roots that "
           "the program pushes itself";
  }
  char **name = &search->root_names[link->root];
  if (*name == NULL) {
    *name = describe_root(&search->root_paths.roots[link->root], search->heap->process.pid);
  }
  return *name;
}

static int compare_site_id(const void *id, const void *site) {
  uint64_t left = *(const uint64_t *)id, right = ((const Site *)site)->id;
  return (left > right) - (left < right);
}

static void list_held(HolderSearch *search) {
  for (size_t i = 0; i < search->census->sample_count && search->heap->site_count != 0; i++) {
    const CensusSample *sample = &census_samples(search->census)[i];
    Site *site = bsearch(&sample->stack, search->heap->sites, search->heap->site_count,
                         sizeof *site, compare_site_id);
    GraphNode node = heap_graph_find(&search->root_paths.graph, sample->address);
    const PathLink *link = node == NO_GRAPH_NODE ? NULL : &search->root_paths.nodes[node];
    if (site != NULL) {
      *APPEND(search->held, search->held_count) = (SampledObject){
          site, sample->bytes, node, link ? link->depth : 0, root_name(search, link)};
    }
  }
}

static int compare_nodes(const void *a, const void *b) {
  GraphNode left = ((const SampledObject *)a)->node, right = ((const SampledObject *)b)->node;
  return (left > right) - (left < right);
}

/* Each site's objects together, those of each root together, and the nearest to it first. */
static int compare_held(const void *a, const void *b) {
  const SampledObject *left = a, *right = b;
  int order = (left->site > right->site) - (left->site < right->site);
  order = order != 0 ? order : strcmp(left->root, right->root);
  return order != 0 ? order : (left->depth > right->depth) - (left->depth < right->depth);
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
             ? must_format("an object of %s%s%s", size.text, from, site)
             : must_format("a chain of %s objects of %s%s%s",
                           format_count((double)step->count).text, size.text, from, site);
}

static Words describe_path(const HolderSearch *search, const SampledObject *held) {
  const RootPaths *root_paths = &search->root_paths;
  PathStep *steps = NULL;
  size_t count = 0;
  for (GraphNode node = held->depth == 0 ? NO_GRAPH_NODE : root_paths->nodes[held->node].parent;
       node != NO_GRAPH_NODE; node = root_paths->nodes[node].parent) {
    size_t size = heap_graph_row(&root_paths->graph, node)->cell_size;
    const SampledObject *sampled = bsearch(&(SampledObject){.node = node}, search->by_node,
                                           search->held_count, sizeof *sampled, compare_nodes);
    PathStep *step =
        count != 0 && steps[count - 1].size == size ? &steps[count - 1] : APPEND(steps, count);
    *step = (PathStep){size, step->count + 1, sampled != NULL ? sampled->site : step->site};
  }
  Words path = {0};
  for (size_t i = count; i-- > 0;) {
    char *text;
    if (count > 2 * END_STEPS + 1 && i == count - END_STEPS - 1) {
      text = must_format("... %s more steps", format_count((double)count - 2 * END_STEPS).text);
      i = END_STEPS;
    } else {
      text = describe_step(&steps[i]);
    }
    words_add(&path, text);
    free(text);
  }
  free(steps);
  return path;
}

static void drop_holders(Site *site) {
  for (size_t i = 0; i < site->holder_count; i++) {
    free(site->holders[i].root);
    words_free(&site->holders[i].path);
  }
  free(site->holders);
  site->holders = NULL, site->holder_count = 0;
}

static int compare_bytes(const void *a, const void *b) {
  uint64_t left = ((const SampledObject *)a)->bytes, right = ((const SampledObject *)b)->bytes;
  return (left < right) - (left > right);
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
  qsort(held, roots, sizeof *held, compare_bytes);
  for (size_t i = 0; i < min_size(roots, MAX_HOLDERS); i++) {
    double share = (double)held[i].bytes / (double)total;
    if (i == 0 || 100 * share >= MIN_SHARE_PERCENT) {
      *APPEND(site->holders, site->holder_count) =
          (SiteHolder){must_copy(held[i].root), describe_path(search, &held[i]), share};
    }
  }
}

static void explain_sites(HolderSearch *search) {
  size_t count = search->held_count;
  SampledObject *held = search->held;
  search->by_node = memcpy(must_allocate(count, sizeof *held), held, count * sizeof *held);
  qsort(search->by_node, count, sizeof *held, compare_nodes);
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
  search->root_names = must_allocate(search->root_paths.root_count, sizeof(char *));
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
  int error = tracee_hold(message->sender.pid, &waiting, inquire, &search);
  for (size_t i = 0; search.root_names != NULL && i < search.root_paths.root_count; i++) {
    free(search.root_names[i]);
  }
  free(search.root_names);
  free(search.held);
  free(search.by_node);
  root_paths_free(&search.root_paths);
  return error;
}
