/* A conservative trace of a copy of the process's heap. Any aligned word that points into a block
 * keeps it. The blocks left over are then traced from one another, to tell the directly lost from
 * those that hang from them. */
#include "inspect/search.h"

#include "inspect/roots.h"
#include "preload/heap.h"
#include "support/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Slabs are copied whole until this much has been; after that, blocks are fetched one by one. */
#define COPY_BUDGET (512 * MIB)

/* The slab found last for each 64 KiB of address, modulo this. */
enum { HINT_COUNT = 1 << 14, HINT_SHIFT = 16 };

/* A block's verdict is one of these, or else the address of a lost block: its own while it counts
 * as directly lost, or that of one from which it was reached. */
enum { NO_BLOCK, UNSEEN, REACHABLE };

typedef struct SlabCopy {
  Extent cells; /* those that have been used */
  Slab *slab;
  uintptr_t *verdicts;
  char *contents; /* or NULL */
} SlabCopy;

typedef struct Block {
  SlabCopy *copy; /* NULL if there is no such block */
  size_t index;
} Block;

typedef struct Search {
  const LeakRequest *request;
  Findings *findings;
  const Tracee *tracee;
  Extent *regions;
  SlabCopy *slabs;
  size_t region_count, slab_count, copied;
  SlabCopy *hints[HINT_COUNT];
  uintptr_t verdict; /* for the blocks now being reached */
  Block *pending;
  size_t pending_count, pending_capacity;
} Search;

static const Record *record_of(Block block) {
  return &block.copy->slab->records[block.index];
}

static uintptr_t *verdict_of(Block block) {
  return &block.copy->verdicts[block.index];
}

static uintptr_t start_of(Block block) {
  return cell_block((Cell){block.copy->slab, &block.copy->slab->records[block.index]}, 0);
}

/* Both kinds of element begin with an Extent. */
static int compare_extents(const void *a, const void *b) {
  const Extent *left = a, *right = b;
  return (left->start >= right->end) - (left->end <= right->start);
}

static bool fetch(const Search *search, const void *address, void *buffer, size_t size) {
  return remote_read(search->tracee->id, (uintptr_t)address, buffer, size);
}

/* A record that makes no sense has been overwritten, and is passed over. */
static bool is_live(Block block) {
  const Record *record = record_of(block);
  size_t cell_size = block.copy->slab->cell_size;
  return record->state == CELL_LIVE && record->alignment < 64 && record->size < cell_size &&
         start_of(block) + record->size <= block.copy->cells.start + (block.index + 1) * cell_size;
}

static bool copy_slab(Search *search, const Slab *address, const Slab *head) {
  if (head->cell_size < CELL_ALIGNMENT || head->used > head->cell_count ||
      head->cell_count > MIB / CELL_ALIGNMENT) {
    return false;
  }
  if (head->used == 0) {
    return true;
  }
  SlabCopy *copy = APPEND(search->slabs, search->slab_count);
  size_t size = sizeof(Slab) + head->used * sizeof(Record);
  copy->cells = (Extent){head->start, head->start + head->used * head->cell_size};
  copy->slab = must_resize(NULL, size, 1);
  copy->verdicts = must_allocate(head->used, sizeof *copy->verdicts);
  bool fetched = fetch(search, address, copy->slab, size);
  *copy->slab = *head;
  for (Block block = {copy, 0}; block.index < head->used; block.index++) {
    *verdict_of(block) = is_live(block) ? UNSEEN : NO_BLOCK;
  }
  return fetched;
}

static bool copy_heap(Search *search) {
  Heap head;
  if (!fetch(search, (const void *)search->request->heap, &head, sizeof head)) {
    return false;
  }
  Region region;
  for (const Region *next = head.regions; next != NULL; next = region.next) {
    if (!fetch(search, next, &region, sizeof region)) {
      return false;
    }
    *APPEND(search->regions, search->region_count) =
        (Extent){(uintptr_t)next, (uintptr_t)next + region.size};
  }
  Slab slab;
  for (size_t shard = 0; shard < SHARD_COUNT; shard++) {
    for (const Slab *next = head.shards[shard].slabs; next != NULL; next = slab.next) {
      if (!fetch(search, next, &slab, sizeof slab) || !copy_slab(search, next, &slab)) {
        return false;
      }
    }
  }
  return true;
}

static Block find_block(Search *search, uintptr_t address) {
  SlabCopy **hint = &search->hints[(address >> HINT_SHIFT) % HINT_COUNT], *copy = *hint;
  if (copy == NULL || address < copy->cells.start || address >= copy->cells.end) {
    copy = bsearch(&(Extent){address, address + 1}, search->slabs, search->slab_count, sizeof *copy,
                   compare_extents);
    if (copy == NULL) {
      return (Block){NULL, 0};
    }
    *hint = copy;
  }
  return (Block){copy, (address - copy->cells.start) / copy->slab->cell_size};
}

static void push(Search *search, Block block) {
  if (search->pending_count == search->pending_capacity) {
    search->pending_capacity = 2 * search->pending_capacity + 1024;
    search->pending = must_resize(search->pending, search->pending_capacity, sizeof block);
  }
  *verdict_of(block) = search->verdict;
  search->pending[search->pending_count++] = block;
}

/* C++ keeps an array's length before it, so the pointer to an empty array is its block's end. */
static bool is_empty_array(const Search *search, Block block, uintptr_t address) {
  const Record *record = record_of(block);
  size_t length;
  return address == start_of(block) + record->size &&
         (record->size == sizeof length || record->size == (size_t)1 << record->alignment) &&
         fetch(search, (const size_t *)address - 1, &length, sizeof length) && length == 0;
}

static void follow(Search *search, uintptr_t address) {
  Block block = find_block(search, address);
  if (block.copy == NULL || *verdict_of(block) == NO_BLOCK || *verdict_of(block) == REACHABLE) {
    return;
  }
  uintptr_t start = start_of(block);
  if (address - start >= max_size(record_of(block)->size, 1) &&
      !is_empty_array(search, block, address)) {
    return;
  }
  if (*verdict_of(block) == UNSEEN) {
    push(search, block);
  } else if (*verdict_of(block) == start) {
    *verdict_of(block) = search->verdict; /* it only seemed to be directly lost */
  }
}

static void follow_words(void *context, uintptr_t address, const uintptr_t *words, size_t count) {
  (void)address;
  Search *search = context;
  uintptr_t low = search->slabs[0].cells.start;
  size_t size = search->slabs[search->slab_count - 1].cells.end - low;
  for (size_t i = 0; i < count; i++) {
    if (words[i] - low < size) {
      follow(search, words[i]);
    }
  }
}

static void scan(Search *search, Block block) {
  SlabCopy *copy = block.copy;
  size_t slab_size = copy->cells.end - copy->cells.start;
  if (copy->contents == NULL && copy->slab->cell_count > 1 && search->copied < COPY_BUDGET) {
    copy->contents = must_resize(NULL, slab_size, 1);
    fetch(search, (const void *)copy->cells.start, copy->contents, slab_size);
    search->copied += slab_size;
  }
  uintptr_t start = start_of(block);
  size_t size = record_of(block)->size;
  if (copy->contents != NULL) {
    const void *words = copy->contents + (start - copy->cells.start);
    follow_words(search, start, words, size / sizeof(uintptr_t));
  } else {
    tracee_visit(search->tracee, start, start + size, follow_words, search);
  }
}

static void drain(Search *search) {
  while (search->pending_count != 0) {
    scan(search, search->pending[--search->pending_count]);
  }
}

/* Leaves out the blocks that came through a fork, for which the parent answers. */
static void for_own_blocks(Search *search, void (*action)(Search *, Block)) {
  for (SlabCopy *copy = search->slabs; copy < search->slabs + search->slab_count; copy++) {
    for (Block block = {copy, 0}; block.index < copy->slab->used; block.index++) {
      if (*verdict_of(block) != NO_BLOCK &&
          record_of(block)->generation == search->request->generation) {
        action(search, block);
      }
    }
  }
}

static void trace_if_lost(Search *search, Block block) {
  if (*verdict_of(block) == UNSEEN) {
    search->verdict = start_of(block);
    push(search, block);
    drain(search);
  }
}

/* The directly lost block at the end of the chain, which is shortened for the next walk. */
static Block find_cause(Search *search, Block block) {
  while (*verdict_of(block) != start_of(block)) {
    *verdict_of(block) = *verdict_of(find_block(search, *verdict_of(block)));
    block = find_block(search, *verdict_of(block));
  }
  return block;
}

static int compare_losses(const void *a, const void *b) {
  const Loss *left = a, *right = b;
  if (left->stack != right->stack) {
    return left->stack < right->stack ? -1 : 1;
  }
  if (left->cause != right->cause) {
    return left->cause < right->cause ? -1 : 1;
  }
  return left->direct - right->direct;
}

/* Joins it to the last one if they are alike. */
static void add_loss(Findings *findings, Loss loss) {
  Loss *last = findings->loss_count == 0 ? NULL : &findings->losses[findings->loss_count - 1];
  if (last != NULL && compare_losses(last, &loss) == 0) {
    last->blocks += loss.blocks;
    last->bytes += loss.bytes;
  } else {
    *APPEND(findings->losses, findings->loss_count) = loss;
  }
}

static void count_block(Search *search, Block block) {
  const Record *record = record_of(block);
  if (*verdict_of(block) == REACHABLE) {
    search->findings->reachable_blocks++;
    search->findings->reachable_bytes += record->size;
    return;
  }
  const Record *cause = record_of(find_cause(search, block));
  add_loss(search->findings,
           (Loss){record->allocated, cause == record, cause->allocated, 1, record->size});
}

static void merge_losses(Findings *findings) {
  Loss *losses = findings->losses;
  size_t count = findings->loss_count;
  qsort(losses, count, sizeof *losses, compare_losses);
  findings->losses = NULL, findings->loss_count = 0;
  for (size_t i = 0; i < count; i++) {
    add_loss(findings, losses[i]);
  }
  free(losses);
}

static void copy_log(Search *search) {
  const StackLog *address;
  StackLog head;
  if (fetch(search, (const void *)search->request->log, &address, sizeof address) &&
      fetch(search, address, &head, sizeof head)) {
    size_t size = search->findings->log_size = min_size(head.used, GIB);
    search->findings->log = must_resize(NULL, size + 1, 1);
    fetch(search, address, search->findings->log, size);
  }
}

static int check_identity(pid_t id, const LeakRequest *request) {
  uint64_t identity;
  if (!remote_read(id, request->identity_at, &identity, sizeof identity) && errno != EFAULT) {
    return errno;
  }
  return identity == request->identity ? 0 : ESRCH;
}

static int inspect(const Tracee *tracee, void *context) {
  Search *search = context;
  search->tracee = tracee;
  int error = check_identity(tracee->id, search->request);
  if (error == 0 && !copy_heap(search)) {
    error = EBADMSG;
  }
  if (error == 0 && search->slab_count != 0) {
    qsort(search->slabs, search->slab_count, sizeof *search->slabs, compare_extents);
    qsort(search->regions, search->region_count, sizeof *search->regions, compare_extents);
    search->verdict = REACHABLE;
    roots_visit(tracee, search->regions, search->region_count, follow_words, search);
    drain(search);
    for_own_blocks(search, trace_if_lost);
    for_own_blocks(search, count_block);
  }
  if (search->findings->loss_count != 0) {
    merge_losses(search->findings);
    copy_log(search);
  }
  /* A process that was killed meanwhile reads as zeros, in which everything is lost. */
  int vanished = check_identity(tracee->id, search->request);
  return vanished != 0 ? vanished : error;
}

int search_process(pid_t pid, const LeakRequest *request, Findings *findings) {
  *findings = (Findings){0};
  /* Never stop a stranger that was given the process id. */
  int error = request->thread == 0 ? check_identity(tracee_live_thread(pid), request) : 0;
  if (error != 0) {
    return error;
  }
  Thread waiting = {.id = request->thread, .stack = request->stack};
  memcpy(waiting.words, request->registers, sizeof request->registers);
  Search *search = must_allocate(1, sizeof *search);
  search->request = request;
  search->findings = findings;
  error = tracee_hold(pid, request->thread == 0 ? NULL : &waiting, inspect, search);
  for (size_t i = 0; i < search->slab_count; i++) {
    free(search->slabs[i].slab);
    free(search->slabs[i].verdicts);
    free(search->slabs[i].contents);
  }
  free(search->slabs);
  free(search->regions);
  free(search->pending);
  free(search);
  return error;
}

void findings_free(Findings *findings) {
  free(findings->losses);
  free(findings->log);
}
