#include "preload/entry/heaps.h"

#include "os/lock.h"
#include "os/memory.h"

#include <errno.h>
#include <pthread.h>

/* A block's place in a heap. */
typedef struct Member {
  struct Member *next_in_bucket;  /* under the table's lock */
  struct Member *previous, *next; /* under the heaps' lock: a ring through the heap's `members` */
  croft_heap *heap;
  uintptr_t hidden_block; /* inverted, so that the leak search does not take it for a pointer */
  size_t size;
} Member;

/* Under the heaps' lock. */
struct croft_heap {
  Member members;
  size_t used, limit;
};

/* Buckets are touched only when used, and keep chains short up to some millions of blocks. */
enum { BUCKET_BITS = 20, MEMBER_BATCH = 4096 };

bool heaps_exist;

/* A walk holds the first while its visitor frees blocks of no heap, which takes the second. */
static Lock heaps_lock, table_lock;
static Member **buckets, *spare; /* under the table's lock */

static void *block_of(const Member *member) {
  return (void *)~member->hidden_block;
}

static Member **bucket_of(const void *block) {
  return &buckets[(uintptr_t)block * 0x9e3779b97f4a7c15 >> (64 - BUCKET_BITS)];
}

static Member *new_member(void) {
  lock_acquire(&table_lock);
  Member *batch = spare == NULL ? os_map(MEMBER_BATCH * sizeof *batch) : NULL;
  for (size_t i = 0; batch != NULL && i < MEMBER_BATCH; i++) {
    batch[i].next_in_bucket = spare;
    spare = &batch[i];
  }
  Member *member = spare;
  spare = member == NULL ? NULL : member->next_in_bucket;
  lock_release(&table_lock);
  return member;
}

static void push(Member **list, Member *member) {
  lock_acquire(&table_lock);
  member->next_in_bucket = *list;
  *list = member;
  lock_release(&table_lock);
}

static void join(croft_heap *heap, Member *member, void *block) {
  *member = (Member){.heap = heap, .hidden_block = ~(uintptr_t)block};
  member->size = hook_usable_size(block);
  member->previous = &heap->members;
  member->next = heap->members.next;
  member->previous->next = member->next->previous = member;
  store_relaxed(&heap->used, heap->used + member->size);
  push(bucket_of(block), member);
}

/* Under the table's lock. */
static Member **link_to(const void *block) {
  Member **link = bucket_of(block);
  while (*link != NULL && block_of(*link) != block) {
    link = &(*link)->next_in_bucket;
  }
  return link;
}

/* Takes the block out of the table. Returns NULL if it is in no heap. */
static Member *take(const void *block) {
  lock_acquire(&table_lock);
  Member **link = link_to(block);
  Member *member = *link;
  if (member != NULL) {
    *link = member->next_in_bucket;
  }
  lock_release(&table_lock);
  return member;
}

static void leave(Member *member) {
  member->previous->next = member->next;
  member->next->previous = member->previous;
  store_relaxed(&member->heap->used, member->heap->used - member->size);
}

static bool has_room(const croft_heap *heap, size_t size) {
  return heap->limit == 0 || (heap->used <= heap->limit && size <= heap->limit - heap->used);
}

static void before_fork(void) {
  lock_before_fork(&heaps_lock);
  lock_before_fork(&table_lock);
}

static void after_fork(void) {
  lock_after_fork(&table_lock);
  lock_after_fork(&heaps_lock);
}

/* Later than the inspector's own handlers, so that a fork takes these locks before its. */
static void start(void) {
  buckets = os_map(sizeof *buckets << BUCKET_BITS);
  if (buckets != NULL && pthread_atfork(before_fork, after_fork, after_fork) == 0) {
    store_release(&heaps_exist, true);
  }
}

croft_heap *heaps_create(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start);
  croft_heap *heap = heaps_exist ? os_map(sizeof *heap) : NULL;
  if (heap == NULL) {
    errno = ENOMEM;
    return NULL;
  }
  heap->members.previous = heap->members.next = &heap->members;
  return heap;
}

void heaps_destroy(croft_heap *heap) {
  while (heap->members.next != &heap->members) {
    heaps_release(block_of(heap->members.next), FAMILY_MALLOC);
  }
  os_unmap(heap, sizeof *heap);
}

/* A member that is out of the table is being freed or resized by another thread, which needs the
 * heaps' lock to finish. */
void heaps_abandon(croft_heap *heap) {
  for (bool is_empty = false; !is_empty;) {
    lock_acquire(&heaps_lock);
    is_empty = heap->members.next == &heap->members;
    Member *member = is_empty ? NULL : take(block_of(heap->members.next));
    if (member != NULL) {
      leave(member);
      push(&spare, member);
    }
    lock_release(&heaps_lock);
  }
  os_unmap(heap, sizeof *heap);
}

croft_heap *heaps_find(const void *block) {
  if (!load_acquire(&heaps_exist)) {
    return NULL;
  }
  lock_acquire(&table_lock);
  const Member *member = *link_to(block);
  croft_heap *heap = member != NULL ? member->heap : NULL;
  lock_release(&table_lock);
  return heap;
}

size_t heaps_used(const croft_heap *heap) {
  return load_relaxed(&heap->used);
}

void heaps_set_limit(croft_heap *heap, size_t limit) {
  lock_acquire(&heaps_lock);
  heap->limit = limit;
  lock_release(&heaps_lock);
}

bool heaps_walk(croft_heap *heap, croft_visitor *visit, void *context) {
  lock_acquire(&heaps_lock);
  Member *member = heap->members.next;
  while (member != &heap->members && visit(block_of(member), member->size, context)) {
    member = member->next;
  }
  lock_release(&heaps_lock);
  return member == &heap->members;
}

void *heaps_adopt(croft_heap *heap, void *block) {
  if (heap == NULL || block == NULL) {
    return block;
  }
  lock_acquire(&heaps_lock);
  Member *member = has_room(heap, hook_usable_size(block)) ? new_member() : NULL;
  if (member != NULL) {
    join(heap, member, block);
  }
  lock_release(&heaps_lock);
  if (member == NULL) {
    hook_release(block, FAMILY_MALLOC);
    errno = ENOMEM;
    return NULL;
  }
  return block;
}

void heaps_release(void *block, Family family) {
  Member *member = take(block);
  if (member != NULL) {
    lock_acquire(&heaps_lock);
    leave(member);
    lock_release(&heaps_lock);
    push(&spare, member);
  }
  hook_release(block, family);
}

void *heaps_resize(void *block, size_t size) {
  Member *member = take(block);
  if (member == NULL) {
    return hook_resize(block, size);
  }
  lock_acquire(&heaps_lock);
  leave(member);
  bool fits = size <= member->size || has_room(member->heap, size);
  void *resized = fits ? hook_resize(block, size) : NULL;
  join(member->heap, member, resized != NULL ? resized : block);
  lock_release(&heaps_lock);
  if (resized == NULL) {
    errno = ENOMEM;
  }
  return resized;
}
