/* libgc's calls that say what is reachable: roots, kinds, mark procedures and mark bits. */

#include "libgc/internal.h"

#include "gc/cycle/cycle.h"
#include "gc/heap/metadata.h"
#include "gc/heap/verify.h"
#include "gc/mark/parallel.h"
#include "gc/mark/roots.h"

static void change_roots(void (*change)(Span), void *start, void *end) {
  heap_lock();
  change((Span){start, end});
  heap_unlock();
}

void GC_add_roots(void *start, void *end) {
  change_roots(roots_add, start, end);
}

void GC_remove_roots(void *start, void *end) {
  change_roots(roots_remove, start, end);
}

void GC_exclude_static_roots(void *start, void *end) {
  change_roots(roots_exclude, start, end);
}

void GC_clear_roots(void) {
  heap_lock();
  roots_clear();
  heap_unlock();
}

void GC_clear_exclusion_table(void) {
  heap_lock();
  roots_clear_exclusions();
  heap_unlock();
}

void GC_register_displacement(size_t offset) {
  if (offset > MAX_DISPLACEMENT) {
    settings_abort("GC_register_displacement(%zu): the most is %d", offset, MAX_DISPLACEMENT);
  }
  heap_lock();
  if (!kinds_displacement_is_registered(offset)) {
    __atomic_fetch_or(&kinds.displacements[offset / 64], (uint64_t)1 << offset % 64,
                      __ATOMIC_RELAXED);
  }
  heap_unlock();
}

bool libgc_displacement_is_valid(size_t offset) {
  return GC_all_interior_pointers || kinds_displacement_is_registered(offset);
}

void GC_push_all(void *start, void *end) {
  roots_push((Span){start, end});
}

void GC_push_all_eager(void *start, void *end) {
  roots_push_now((Span){start, end}, REACH_STACK);
}

void GC_push_conditional(void *start, void *end, int all) {
  (void)all;
  GC_push_all(start, end);
}

struct GC_ms_entry *GC_mark_and_push(void *object, struct GC_ms_entry *stack,
                                     struct GC_ms_entry *limit, void **source) {
  (void)limit, (void)source;
  if (likely(load_relaxed(&heap.phase) == PHASE_PAUSED)) {
    Marker *leader = parallel_leader();
    scan_word(leader, &object);
    parallel_relieve(leader);
  } else {
    roots_push_now((Span){(char *)&object, (char *)(&object + 1)}, REACH_HEAP);
  }
  return stack;
}

/* Croft keeps no free lists. Clients only hand this back, to GC_new_kind. */
void **GC_new_free_list_inner(void) {
  heap_lock();
  void **lists = metadata_map(PAGE);
  heap_unlock();
  if (lists == NULL) {
    settings_abort("GC_new_free_list: there is no memory");
  }
  return lists;
}

void **GC_new_free_list(void) {
  return GC_new_free_list_inner();
}

unsigned GC_new_kind(void **free_list, GC_word descriptor, int add_size, int clear) {
  (void)free_list;
  heap_lock();
  unsigned kind = kinds_add(descriptor, add_size != 0, clear != 0);
  heap_unlock();
  return kind;
}

unsigned GC_new_kind_inner(void **free_list, GC_word descriptor, int add_size, int clear) {
  return GC_new_kind(free_list, descriptor, add_size, clear);
}

unsigned GC_new_proc(GC_mark_proc procedure) {
  heap_lock();
  unsigned number = kinds_add_procedure(procedure);
  heap_unlock();
  return number;
}

unsigned GC_new_proc_inner(GC_mark_proc procedure) {
  return GC_new_proc(procedure);
}

void libgc_set_reserved_proc(unsigned index, GC_mark_proc procedure) {
  store_release(&kinds.procedures[index], procedure);
}

void GC_register_disclaim_proc(int kind, GC_disclaim_proc disclaim, int mark_from_all) {
  if (!kinds_exists((unsigned)kind)) {
    settings_abort("GC_register_disclaim_proc: there is no object kind %d", kind);
  }
  heap_lock();
  kinds.all[kind].disclaim = disclaim;
  kinds.all[kind].scan_if_dead = mark_from_all != 0 && !GC_find_leak;
  heap_unlock();
}

int GC_is_marked(const void *object) {
  Cell cell = heap_object(object);
  return cell.start != NULL && heap_is_marked(cell);
}

/* Only a mark that a hook sets leaves the marks fit for a minor collection to build on. */
static void set_colour(const void *object, unsigned colour) {
  heap_lock();
  Cell cell = heap_object(object);
  if (cell.start != NULL) {
    store_relaxed(cell.state, state_with_colour(*cell.state, colour));
    verify_exempt((Span){cell.start, cell.start + 1});
    if (heap.phase != PHASE_PAUSED || colour == COLOUR_YOUNG) {
      cell.home.block->young = true;
      cycle_distrust_marks();
    }
  }
  heap_unlock();
}

/* Before the world has stopped, a collection has yet to clear the marks, so a push stands in. */
void GC_set_mark_bit(const void *object) {
  if (load_relaxed(&heap.phase) != PHASE_PAUSED) {
    roots_push_now((Span){(char *)&object, (char *)(&object + 1)}, REACH_STACK);
  }
  set_colour(object, heap.colour);
}

void GC_clear_mark_bit(const void *object) {
  set_colour(object, COLOUR_YOUNG);
}

void GC_enumerate_reachable_objects_inner(GC_reachable_object_proc visit, void *context) {
  PageRef home;
  for (BlockWalk walk = {0}; heap_walk(&walk, &home);) {
    size_t size = block_cell_size(home.block);
    bool uncollectable = kinds.all[home.block->kind].uncollectable;
    for (size_t offset = 0, end = block_cells(home.block) * size; offset < end; offset += size) {
      Cell cell = block_cell(home, offset);
      if (uncollectable ? state_is_allocated(load_relaxed(cell.state)) : heap_is_marked(cell)) {
        visit(cell.start, size, context);
      }
    }
  }
}
