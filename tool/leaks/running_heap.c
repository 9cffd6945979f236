/* Searching the heap of Croft's own allocator, in a process that was not prepared for it. */
#include "leaks/leak_run.h"

#include "alloc/observe/walk.h"
#include "leaks/roots.h"
#include "leaks/search.h"
#include "stack/samples.h"
#include "symbols/process_tree.h"

#include <errno.h>
#include <sys/wait.h>

/* A row's detail is its bitmap of free cells, or NULL. */
typedef struct RunningHeap {
  RemoteSurvey remote; /* first, so that the survey's context is the whole */
  SearchedHeap searched;
  uintptr_t allocator;
  GArray *rows;
  GHashTable *busy, *stacks; /* the second from a sampled block to its StackId */
} RunningHeap;

#define HEAP_OF(member) ((RunningHeap *)((char *)(member)-offsetof(RunningHeap, searched)))

static void note_busy(void *heap, uintptr_t thread_pointer) {
  g_hash_table_add(((RunningHeap *)heap)->busy, (void *)thread_pointer);
}

static void find_busy(void *searched, GHashTable *busy) {
  RunningHeap *heap = HEAP_OF(searched);
  PublishedAllocator published;
  heap->busy = busy;
  if (request_read(heap->remote.target, heap->allocator, &published)) {
    walk_busy_threads(&(Survey){&published.roots, .view = remote_view, .context = heap}, note_busy);
  }
  g_ptr_array_set_size(heap->remote.copies, 0);
}

static void add_row(void *heap, BlockRow blocks) {
  CellRow row = {blocks.start,
                 blocks.size,
                 blocks.count,
                 .has_pointers = true,
                 .has_keys = blocks.is_cacheable,
                 .detail = blocks.free_bits};
  g_array_append_val(((RunningHeap *)heap)->rows, row);
}

/* The table points to its blocks, but keeps none. */
static void read_samples(RunningHeap *heap, uintptr_t table) {
  const Sample *next = NULL;
  target_read(heap->remote.target, table + offsetof(SampleTable, batch), &next, sizeof next);
  for (const Sample *batch; next != NULL && g_hash_table_insert(heap->stacks, (void *)next, NULL) &&
                            (batch = remote_view(heap, next, SAMPLE_BATCH * sizeof *batch)) != NULL;
       next = batch->next) {
    remote_note_range(heap, (uintptr_t)next, (uintptr_t)(next + SAMPLE_BATCH));
    for (const Sample *sample = batch + 1; sample < batch + SAMPLE_BATCH; sample++) {
      g_hash_table_insert(heap->stacks, (void *)sample->block, GUINT_TO_POINTER(sample->stack));
    }
  }
}

static int read_heap(SearchedHeap *searched, const Tracee *tracee, GArray *rows, GArray *excluded) {
  RunningHeap *heap = HEAP_OF(searched);
  PublishedAllocator published;
  if (!request_read(heap->remote.target, heap->allocator, &published)) {
    return ESRCH;
  }
  heap->rows = rows;
  heap->remote.ranges = excluded;
  searched->log = published.reply.log;
  read_samples(heap, published.reply.samples);
  roots_add_unused_stacks(tracee, excluded);
  Survey survey = {&published.roots, .view = remote_view, .context = heap};
  return walk_blocks(&survey, add_row, remote_note_range, &searched->graph.free_key) ? 0 : EBADMSG;
}

static CellUse use_of(const SearchedHeap *searched, const CellRow *row, uint32_t index) {
  (void)searched;
  const uint64_t *free_bits = row->detail;
  return free_bits != NULL && free_bits[index / 64] >> index % 64 & 1 ? USE_NONE : USE_OWN;
}

static LiveBlock block_in(const SearchedHeap *searched, const CellRow *row, uint32_t index) {
  void *block = (void *)(row->start + index * row->cell_size);
  return (LiveBlock){row->cell_size,
                     GPOINTER_TO_UINT(g_hash_table_lookup(HEAP_OF(searched)->stacks, block)),
                     ROUTINE_MALLOC};
}

static void prepare(RunningHeap *heap) {
  g_autoptr(GArray) ranges = heap->remote.ranges = g_array_new(false, false, sizeof(AddressRange));
  PublishedAllocator published;
  if (request_read(heap->remote.target, heap->allocator, &published) &&
      survey_ranges(&(Survey){&published.roots, .view = remote_view, .context = heap},
                    remote_note_range)) {
    heap_graph_prepare(&heap->searched.graph, heap->remote.target, ranges);
  }
}

static int search_member(LeakSettings *settings, const TreeMember *member, LeakReport *report) {
  int error = 0;
  for (size_t i = 0; error == 0 && i < member->croft.allocators.count; i++) {
    g_autoptr(GPtrArray) copies = g_ptr_array_new_with_free_func(free);
    g_autoptr(GHashTable) stacks = g_hash_table_new(NULL, NULL);
    RunningHeap heap = {
        {&member->target, .copies = copies},
        {read_heap, use_of, block_in, find_busy, .sampled_depth = settings->session.depth},
        member->croft.allocators.addresses[i],
        .stacks = stacks};
    prepare(&heap);
    error = search_heap(&heap.searched, NULL, settings->suppressions, report);
  }
  return error;
}

void leak_search_running(LeakSettings *settings, pid_t pid, bool is_tree) {
  /* The search takes memory beside the process's. If that runs out, let the kernel end this one. */
  g_file_set_contents_full("/proc/self/oom_score_adj", "1000", -1, G_FILE_SET_CONTENTS_NONE, 0,
                           NULL);
  ProcessTree *tree = process_tree_open(pid, is_tree, true);
  BlindSpots *spots = &settings->session.blind_spots;
  GPtrArray *reports = g_ptr_array_new();
  FOR_EACH(const TreeMember, member, tree->members) {
    LeakReport *report = g_new0(LeakReport, 1);
    report->process.pid = member->target.pid;
    g_strlcpy(report->process.program, member->target.name, sizeof report->process.program);
    leak_report_clear(report);
    int error = search_member(settings, member, report);
    if (error == 0) {
      g_ptr_array_add(reports, report);
    } else if (!is_tree) {
      fail(EXIT_FAILURE, "cannot search %s: %s", member->target.label, tracee_explain(error));
    } else if (error != ESRCH) {
      blind_spots_add(spots, "cannot search %s: %s", member->target.label, tracee_explain(error));
    }
  }
  bool leaks = leak_reports_write(reports, spots, &settings->output);
  process_tree_warn_of_others(tree);
  session_exit(&settings->session, leaks ? W_EXITCODE((int)settings->exit_code, 0) : 0,
               !settings->output.has_failed && reports->len != 0);
}
