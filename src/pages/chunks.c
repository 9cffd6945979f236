#include "pages/chunks.h"

/* Each gap splits a mapping, of which a process may have only so many. So clean chunks are unmapped
   only when this many lie in a row, unless address space is limited. */
enum { GAP_CHUNKS = 16 };

static uint8_t *flags_of(const Pages *pages, size_t page) {
  const Range *range = space_range_of_page(&pages->space, page);
  return (uint8_t *)range->table[TABLE_CHUNKS] + (page - range->first_page) / CHUNK_PAGES;
}

bool chunk_has(const Pages *pages, size_t page, ChunkFlag flag) {
  return (load_relaxed(flags_of(pages, page)) & flag) != 0;
}

void chunks_mark(Pages *pages, Run run, unsigned flags) {
  for (size_t page = align_down(run.first, CHUNK_PAGES); page < run.end; page += CHUNK_PAGES) {
    __atomic_or_fetch(flags_of(pages, page), (uint8_t)flags, __ATOMIC_RELAXED);
  }
}

void chunks_unmark(Pages *pages, Run run, unsigned flags) {
  for (size_t page = align_down(run.first, CHUNK_PAGES); page < run.end; page += CHUNK_PAGES) {
    __atomic_and_fetch(flags_of(pages, page), (uint8_t)~flags, __ATOMIC_RELAXED);
  }
}

Run chunks_next(const Pages *pages, Run run, ChunkFlag flag, bool have) {
  size_t first = run.first < run.end ? align_down(run.first, CHUNK_PAGES) : run.end;
  while (first < run.end && chunk_has(pages, first, flag) != have) {
    first += CHUNK_PAGES;
  }
  size_t end = first;
  while (end < run.end && chunk_has(pages, end, flag) == have) {
    end += CHUNK_PAGES;
  }
  return (Run){first, end};
}

/* Huge pages are forbidden until they are asked for, whatever the kernel's mode. */
static void prepare(Pages *pages, Run chunks) {
  os_advise_huge(pages_address(pages, chunks.first), run_length(chunks) * PAGE, false);
  chunks_unmark(pages, chunks, ~(unsigned)CHUNK_CHOSEN);
}

static void note_mapped(Pages *pages, Run chunks) {
  prepare(pages, chunks);
  __atomic_add_fetch(&pages->mapped, run_length(chunks) * PAGE, __ATOMIC_RELAXED);
}

static bool add_space(Pages *pages, size_t first, size_t count, bool (*map)(Space *, size_t)) {
  /* Page 0 stands for none, and is where purging is tried out. */
  size_t reserved = first == 0 ? os_page_size() / PAGE : 0;
  Run run = {first, first + align_up(count + reserved, CHUNK_PAGES)};
  if (run.end >= MAX_PAGES || !run_set_reserve_under(&pages->idle, run.end, &pages->lock) ||
      !run_set_reserve_under(&pages->free, run.end, &pages->lock) ||
      !map(&pages->space, run_length(run) * PAGE)) {
    return false;
  }
  note_mapped(pages, run);
  pages_lock(pages);
  run_set_add(&pages->free, (Run){first + reserved, run.end});
  pages_unlock(pages);
  return true;
}

bool chunks_grow(Pages *pages, size_t first, size_t count) {
  Space *space = &pages->space;
  lock_acquire(&pages->growth);
  size_t top = space_end_page(space);
  if (top == 0) {
    space->table_bytes[TABLE_CHUNKS] = 1;
  }
  pages_lock(pages);
  size_t free_from = run_set_previous(&pages->free, (Run){excess_of(top, count), top}, false);
  pages_unlock(pages);
  size_t missing = count - (top - free_from);
  bool grown = false;
  if (first != NO_PAGE) {
    grown = first == free_from && missing != 0 && add_space(pages, top, missing, space_extend);
  } else {
    /* A few chunks at a time spare the locks and the kernel; just enough may still fit a limit. */
    size_t ample = max_size(missing, min_size(top, (size_t)4 * CHUNK_PAGES));
    grown = missing == 0 ||
            (top != 0 && (add_space(pages, top, ample, space_extend) ||
                          add_space(pages, top, missing, space_extend))) ||
            add_space(pages, space_next_first_page(space), count, space_open);
  }
  lock_release(&pages->growth);
  return grown;
}

Run chunks_fill_gaps(Pages *pages, Run claimed, bool *is_lost) {
  FOR_EACH_STRETCH(gap, pages, claimed, CHUNK_GAP, true) {
    ASSERT(gap.first >= claimed.first);
    size_t size = run_length(gap) * PAGE;
    if (!os_map_at(pages_address(pages, gap.first), size)) {
      void *elsewhere = os_map(size);
      *is_lost = elsewhere != NULL && os_unmap(elsewhere, size);
      return gap;
    }
    note_mapped(pages, gap);
  }
  return (Run){0};
}

void chunks_renew(Pages *pages, Run chunks) {
  char *start = pages_address(pages, chunks.first);
  if (pages->stays_mapped) {
    os_purge(start, run_length(chunks) * PAGE);
  } else if (os_renew(start, run_length(chunks) * PAGE)) {
    prepare(pages, chunks);
  }
}

static void unmap(Pages *pages, Run chunks) {
  FOR_EACH_STRETCH(run, pages, chunks, CHUNK_GAP, false) {
    /* They must stop being ours before the kernel can give them to somebody else. */
    chunks_mark(pages, run, CHUNK_GAP);
    if (os_unmap(pages_address(pages, run.first), run_length(run) * PAGE)) {
      __atomic_sub_fetch(&pages->mapped, run_length(run) * PAGE, __ATOMIC_RELAXED);
    } else {
      chunks_unmark(pages, run, CHUNK_GAP);
    }
  }
}

static void purge_tables(const Pages *pages, Run chunks) {
  const Space *space = &pages->space;
  const Range *range = space_range_of_page(space, chunks.first);
  for (size_t i = FIRST_OWNER_TABLE; i < RANGE_TABLES - pages->kept_tables; i++) {
    size_t from = (chunks.first - range->first_page) * space->table_bytes[i];
    size_t start = align_up(from, os_page_size());
    size_t end = align_down(from + run_length(chunks) * space->table_bytes[i], os_page_size());
    if (start < end) {
      os_purge((char *)range->table[i] + start, end - start);
    }
  }
}

/* The whole chunks of the clean stretch around `run`, no further than `reach` chunks from it. */
static Run clean_chunks_around(const Pages *pages, Run run, size_t reach) {
  Run below = {excess_of(run.first, reach * CHUNK_PAGES), run.first};
  Run above = {run.end, min_size(run.end + reach * CHUNK_PAGES, run_set_end(&pages->free))};
  below.first = run_set_previous(&pages->free, below, false);
  above.end = run_set_next(&pages->free, above, false);
  return (Run){align_up(run_set_previous(&pages->idle, below, true), CHUNK_PAGES),
               align_down(run_set_next(&pages->idle, above, true), CHUNK_PAGES)};
}

void chunks_free_purged(Pages *pages, Run run, bool must_unmap) {
  ASSERT(lock_is_held(&pages->lock) && run_set_count(&pages->idle, run) == 0);
  run_set_add(&pages->free, run);
  Run wide = clean_chunks_around(pages, run, GAP_CHUNKS);
  bool is_wide = wide.end >= wide.first + GAP_CHUNKS * CHUNK_PAGES;
  Run chunks = is_wide ? wide : clean_chunks_around(pages, run, 2);
  if (chunks.first >= min_size(chunks.end, run.end) || chunks.end <= run.first) {
    return;
  }
  run_set_remove(&pages->free, chunks);
  pages_unlock(pages);
  if (!pages->stays_mapped && (is_wide || must_unmap || os_address_space_is_limited()) &&
      !space_range_of_page(&pages->space, chunks.first)->reserved) {
    unmap(pages, chunks);
  }
  purge_tables(pages, chunks);
  pages_lock(pages);
  run_set_add(&pages->free, chunks);
}

void chunks_unmap_clean(Pages *pages) {
  enum { NAPS = 10000 }; /* about a second */
  for (int nap = 0; nap < NAPS && load_relaxed(&pages->purging) != 0; nap++) {
    os_nap();
  }
  pages_lock(pages);
  for (Run run = {0}; run.end < run_set_end(&pages->free);) {
    Run rest = {run.end, run_set_end(&pages->free)};
    rest.first = run.first = run_set_next(&pages->free, rest, true);
    rest.end = run_set_next(&pages->free, rest, false);
    run.end = run_set_next(&pages->idle, rest, true);
    if (run.first < run.end) {
      chunks_free_purged(pages, run, true);
    } else if (run.first < rest.end) {
      run.end = run_set_next(&pages->idle, rest, false);
    }
  }
  pages_unlock(pages);
}
