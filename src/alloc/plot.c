#include "alloc/plot.h"

#include "os/memory.h"

#include <string.h>

enum {
  /* A plot grows by an eighth, within these bounds. */
  GROWTH_MIN = 32 << 10,
  GROWTH_MAX = 256 << 10,
  /* Wide holes that any plot may keep: enough that one step of growth is not handed back. */
  KEPT = 2 * GROWTH_MAX,
};

static bool holds_medium_blocks(const Plot *plot, const Range *range, const char *address) {
  return range_contains(range, address) && owner_at(range, address) == plot->owner &&
         *kind_at(range, address) == KIND_MEDIUM;
}

static Hole *adopt(Plot *plot, Span span) {
  const Range *range = supply_range(span.start);
  return fit_adopt(&plot->fit, span, holds_medium_blocks(plot, range, span.start - 1),
                   holds_medium_blocks(plot, range, span.end));
}

static Hole *adopt_grant(Plot *plot, Grant grant, size_t count) {
  Span span = {grant.start, grant.start + count * PAGE};
  size_t first = space_page(&supply_pages.space, span.start);
  plot->extent.first = plot->extent.end != 0 ? min_size(plot->extent.first, first) : first;
  plot->extent.end = max_size(plot->extent.end, first + count);
  plot->size += span_size(span);
  if (plot->released != 0) {
    /* It has handed back what it still needed, so from now on it may keep more. */
    size_t regretted = min_size(plot->released, span_size(span));
    plot->borrowed = supply_lend(plot->borrowed, plot->borrowed + regretted);
    plot->released -= regretted;
  }
  Hole *hole = adopt(plot, span);
  fit_note_zero(&plot->fit, (Span){span.start, grant.stale_start});
  fit_note_zero(&plot->fit, (Span){grant.stale_end, span.end});
  return hole;
}

static void release(Plot *plot, Hole *hole) {
  Span span = fit_carvable(hole, PAGE);
  if (span_size(span) != 0) {
    fit_carve(&plot->fit, hole, span);
    plot->size -= span_size(span);
    supply_give(span.start, span_size(span) / PAGE);
  }
}

static void release_wide_holes(Plot *plot, size_t keep) {
  while (plot->fit.wide_bytes > keep) {
    release(plot, fit_largest(&plot->fit));
  }
}

static size_t growth_step(const Plot *plot) {
  return clamp_size(plot->size / 8, GROWTH_MIN, GROWTH_MAX);
}

/* A new hole of at least `size` bytes, or NULL. */
static NOINLINE Hole *grow(Plot *plot, size_t size) {
  if (size > GROWTH_MAX) {
    /* These are too small for it, but may be large enough once joined to free pages. */
    release_wide_holes(plot, 0);
  }
  size_t least = align_up(size + STRETCH_OVERHEAD, PAGE) / PAGE;
  size_t count = max_size(least, growth_step(plot) / PAGE);
  Grant grant = supply_take(plot->owner, least, &count);
  return grant.start != NULL ? adopt_grant(plot, grant, count) : NULL;
}

void *plot_take(Plot *plot, size_t size, size_t alignment, Span *zero) {
  size_t padded = size + alignment - ALIGNMENT;
  Hole *hole = fit_find(&plot->fit, padded);
  if (unlikely(hole == NULL) && (hole = grow(plot, padded)) == NULL) {
    return NULL;
  }
  if (zero != NULL) {
    *zero = plot->fit.zero;
  }
  return fit_cut(&plot->fit, hole, -(uintptr_t)hole & (alignment - 1), size);
}

Span plot_take_row(Plot *plot, size_t size, size_t most) {
  Hole *hole = fit_find(&plot->fit, size);
  if (unlikely(hole == NULL) && (hole = grow(plot, size)) == NULL) {
    return (Span){0};
  }
  size_t bytes = hole_size(hole) < 2 * size
                     ? size
                     : size * min_size(most, (uint32_t)hole_size(hole) / (uint32_t)size);
  char *first = fit_cut(&plot->fit, hole, 0, bytes);
  if (bytes != size) {
    fit_divide(&plot->fit, first, size);
  }
  return (Span){first, first + bytes};
}

/* Tries to add `missing` bytes where the block's stretch ends. */
static void extend(Plot *plot, const void *block, size_t missing) {
  char *end = fit_open_end(&plot->fit, block);
  if (end == NULL || (uintptr_t)end % PAGE != 0) {
    return;
  }
  const Range *range = supply_range(block);
  if (range_contains(range, end) && owner_at(range, end) != 0) {
    return;
  }
  size_t count = align_up(missing, PAGE) / PAGE;
  Grant grant = supply_take_at(plot->owner, end, count);
  if (grant.start != NULL) {
    adopt_grant(plot, grant, count);
  }
}

bool plot_resize(Plot *plot, void *block, size_t least, size_t wanted) {
  size_t room = fit_room(&plot->fit, block);
  if (room < least) {
    extend(plot, block, wanted - room);
    room = fit_room(&plot->fit, block);
  }
  if (room < least) {
    return false;
  }
  fit_resize(&plot->fit, block, min_size(wanted, room));
  return true;
}

static void set_kinds(Span span, Kind kind) {
  memset(kind_at(supply_range(span.start), span.start), kind, span_size(span) / SLAB);
}

Span plot_take_slabs(Plot *plot, size_t most) {
  Hole *hole = fit_find_aligned(&plot->fit, SLAB);
  if (hole == NULL && (hole = grow(plot, SLAB)) == NULL) {
    return (Span){0};
  }
  Span span = fit_carvable(hole, SLAB);
  span.end = span.start + min_size(span_size(span), most * SLAB);
  fit_carve(&plot->fit, hole, span);
  set_kinds(span, KIND_SPARE);
  return span;
}

void plot_give_slab(Plot *plot, char *slab) {
  *kind_at(supply_range(slab), slab) = KIND_MEDIUM;
  adopt(plot, (Span){slab, slab + SLAB});
}

static void stop_borrowing(Plot *plot) {
  if (plot->borrowed != 0) {
    plot->borrowed = supply_lend(plot->borrowed, 0);
  }
}

/* Hands back every whole free page. */
static void sweep(Plot *plot) {
  /* What a release leaves behind is less than a page, and so lands in bins already passed. */
  for (Hole *hole = fit_first_from(&plot->fit, ROOMY_HOLE); hole != NULL;) {
    Hole *next = fit_after(&plot->fit, hole);
    release(plot, hole);
    hole = next;
  }
}

static NOINLINE void shrink(Plot *plot, size_t allowance) {
  size_t size = plot->size;
  if (plot->fit.wide_bytes > allowance) {
    release_wide_holes(plot, allowance / 2);
  } else {
    sweep(plot);
    plot->stuck = plot->fit.roomy_bytes;
  }
  plot->released += size - plot->size;
  if (plot->released > 8 * allowance) {
    /* The program is shrinking, and no allowance would have covered this. */
    stop_borrowing(plot);
  }
}

void plot_settle(Plot *plot, size_t used) {
  size_t allowance = KEPT + plot->borrowed;
  size_t free = plot->fit.roomy_bytes;
  plot->stuck = min_size(plot->stuck, free);
  /* Narrow holes are left alone until they outweigh the blocks between them. */
  if (unlikely(plot->fit.wide_bytes > allowance ||
               free - plot->stuck > 2 * allowance + max_size(used, plot->stuck / 4))) {
    shrink(plot, allowance);
  }
}

void plot_trim(Plot *plot) {
  sweep(plot);
  stop_borrowing(plot);
  plot->released = 0;
}

Span plot_next_pages(const Plot *plot, size_t *from) {
  const Space *space = &supply_pages.space;
  size_t ranges = load_acquire(&space->count);
  for (const Range *range = space->ranges; range < space->ranges + ranges; range++) {
    size_t page = max_size(max_size(*from, plot->extent.first), range->first_page);
    size_t end = min_size(plot->extent.end, range_end_page(range));
    while (page < end && owner_at(range, range_address(range, page)) != plot->owner) {
      page++;
    }
    size_t first = page;
    while (page < end && owner_at(range, range_address(range, page)) == plot->owner) {
      page++;
    }
    if (first < page) {
      *from = page;
      return (Span){range_address(range, first), range_address(range, page)};
    }
  }
  return (Span){0};
}

void plot_abandon(Plot *plot) {
  size_t from = 0;
  for (Span span; span_size(span = plot_next_pages(plot, &from)) != 0;) {
    set_kinds(span, KIND_MEDIUM);
    supply_give(span.start, span_size(span) / PAGE);
  }
  stop_borrowing(plot);
  *plot = (Plot){.owner = plot->owner};
}
