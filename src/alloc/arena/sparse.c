#include "alloc/arena/sparse.h"

#include "alloc/arena/mixed.h"
#include "alloc/arena/slab.h"

/* Slabs that are looked at in one visit to an arena. */
enum { SLABS_A_VISIT = 32 };

static bool has_empty_page(const Page *slab, ClassInfo info) {
  for (size_t page = 0; page < info.pages; page++) {
    size_t index = page * PAGE / info.size;
    size_t end = min_size(((page + 1) * PAGE - 1) / info.size + 1, info.blocks);
    while (index < end && slab_block_is_free(slab, index)) {
      index++;
    }
    if (index == end) {
      return true;
    }
  }
  return false;
}

static bool has_unseen(const SharedArena *shared, SizeClass size_class, bool for_holes) {
  return load_relaxed(&shared->arena.classes[size_class].unseen) != 0 &&
         (for_holes || class_info[size_class].pages > 1);
}

/* Slabs that are passed over go to the back of their list. Returns the bytes of the pages that were
   emptied. The arena is locked on entry, and is left unlocked. */
static size_t visit_and_unlock(SharedArena *shared, SizeClass size_class, bool for_holes) {
  SlabClass *slabs = &shared->arena.classes[size_class];
  ClassInfo info = class_info[size_class];
  size_t unseen = min_size(slabs->unseen, slabs->listed);
  size_t emptied = 0;
  for (size_t looks = 0; looks < SLABS_A_VISIT && unseen != 0; looks++, unseen--) {
    PageId id = slabs->partial;
    Page *slab = page_at(id);
    if ((for_holes && slab->count >= info.blocks / 2) || has_empty_page(slab, info)) {
      slab_remove(&shared->arena, id, slab);
      emptied += mixed_absorb_slab(shared, id);
    } else {
      slabs->partial = slab->next;
    }
  }
  store_relaxed(&slabs->unseen, (uint32_t)unseen);
  arena_unlock(&shared->arena);
  return emptied;
}

/* A third of its space is free, and that is more than the slabs that it is filling. */
static bool is_sparse(const Arena *arena, SizeClass size_class) {
  return slab_spare_bytes(arena, size_class) > load_relaxed(&arena->classes[size_class].out) / 2 +
                                                   (size_t)4 * class_info[size_class].pages * PAGE;
}

/* Only whole pages help a larger block, and the search goes on until there are enough of those. */
void sparse_make_room(size_t size) {
  bool for_holes = size <= SLAB_MAX;
  size_t emptied = 0;
  Deadline deadline = 0;
  for (bool goes_on = true; goes_on; goes_on &= !for_holes && emptied < size) {
    goes_on = false;
    FOR_EACH_SHARED_ARENA(shared) {
      for (SizeClass size_class = SLAB_CLASSES_END; size_class-- > MIXED_CLASS_LEAST;) {
        if (!has_unseen(shared, size_class, for_holes) || !is_sparse(&shared->arena, size_class)) {
          continue;
        }
        /* It may take as long as the faults of the block would in huge pages: 8 bytes a nanosecond.
         */
        deadline = deadline != 0 ? deadline : deadline_for_a_step() + size / 8;
        if (deadline_has_passed(deadline)) {
          return;
        }
        if (arena_try_lock(&shared->arena, true)) {
          emptied += visit_and_unlock(shared, size_class, for_holes);
          goes_on = true;
        }
      }
    }
  }
}

void sparse_advance(Tick ticks) {
  FOR_EACH_SHARED_ARENA(shared) {
    for (SizeClass size_class = 1; size_class < SLAB_CLASSES_END; size_class++) {
      uint8_t *warmth = &shared->arena.classes[size_class].warmth;
      if (load_relaxed(warmth) != 0) { /* A lost update makes a class seem colder for a moment. */
        store_relaxed(warmth, (uint8_t)excess_of(load_relaxed(warmth), ticks));
      }
    }
  }
}

bool sparse_free_pages(bool all, Deadline deadline) {
  FOR_EACH_SHARED_ARENA(shared) {
    for (SizeClass size_class = MIXED_CLASS_LEAST; size_class < SLAB_CLASSES_END; size_class++) {
      const SlabClass *slabs = &shared->arena.classes[size_class];
      /* Other threads' frees must not keep it going for ever. */
      size_t visits = (load_relaxed(&slabs->unseen) + SLABS_A_VISIT - 1) / SLABS_A_VISIT;
      for (; visits != 0 && has_unseen(shared, size_class, false) &&
             (all || load_relaxed(&slabs->warmth) == 0);
           visits--) {
        if (all) {
          arena_lock(&shared->arena);
        } else if (deadline_has_passed(deadline)) {
          return false;
        } else if (!arena_try_lock(&shared->arena, true)) {
          break;
        }
        visit_and_unlock(shared, size_class, false);
      }
    }
  }
  return true;
}

bool sparse_may_free_pages(void) {
  FOR_EACH_SHARED_ARENA(shared) {
    for (SizeClass size_class = MIXED_CLASS_LEAST; size_class < SLAB_CLASSES_END; size_class++) {
      if (has_unseen(shared, size_class, false)) {
        return true;
      }
    }
  }
  return false;
}
