#include "alloc/slabs.h"

enum {
  /* Slabs are carved several at a time, so that they sit together and leave few odd gaps. */
  CARVED_MAX = 16,
  PLOT_BYTES_A_CARVED_SLAB = 32 << 10,
  /* Empty slabs kept for any class to reuse. */
  SPARES_MAX = 2 * CARVED_MAX,
};

static const Range *range_of_id(SlabId id) {
  return space_range_of_page(&supply_pages.space, (id - 1) / SLABS_A_PAGE);
}

static size_t index_of_id(const Range *range, SlabId id) {
  return id - 1 - range->first_page * SLABS_A_PAGE;
}

static Slab *slab_of_id(SlabId id) {
  const Range *range = range_of_id(id);
  return (Slab *)range->table[TABLE_SLAB] + index_of_id(range, id);
}

static char *start_of_id(SlabId id) {
  const Range *range = range_of_id(id);
  return (char *)range->base + index_of_id(range, id) * SLAB;
}

static SlabId id_at(const Range *range, const void *address) {
  return (SlabId)(range->first_page * SLABS_A_PAGE + slab_index(range, address) + 1);
}

static uint8_t place_of(const Block *block) {
  return (uint8_t)((uintptr_t)block % SLAB / ALIGNMENT);
}

/* A slab joins at the back, so that by its turn it has gathered more free blocks, or all. */
static void join_ring(SlabId *ring, SlabId id, Slab *slab) {
  if (*ring == 0) {
    *ring = slab->previous = slab->next = id;
    return;
  }
  Slab *oldest = slab_of_id(*ring);
  slab->next = *ring;
  slab->previous = oldest->previous;
  slab_of_id(oldest->previous)->next = id;
  oldest->previous = id;
}

static void leave_ring(SlabId *ring, SlabId id, const Slab *slab) {
  slab_of_id(slab->previous)->next = slab->next;
  slab_of_id(slab->next)->previous = slab->previous;
  if (*ring == id) {
    *ring = slab->next != id ? slab->next : 0;
  }
}

static void push_spare(Slabs *slabs, const Range *range, char *start) {
  *kind_at(range, start) = KIND_SPARE;
  slab_at(range, start)->next = slabs->spare;
  slabs->spare = id_at(range, start);
  slabs->spares++;
}

static SlabId pop_spare(Slabs *slabs) {
  SlabId id = slabs->spare;
  slabs->spare = slab_of_id(id)->next;
  slabs->spares--;
  return id;
}

static bool find_spares(Slabs *slabs, Plot *plot) {
  Span span =
      plot_take_slabs(plot, clamp_size(plot->size / PLOT_BYTES_A_CARVED_SLAB, 1, CARVED_MAX));
  for (char *end = span.end; end != span.start; end -= SLAB) {
    push_spare(slabs, supply_range(span.start), end - SLAB);
  }
  return span.start != NULL;
}

/* Cuts a spare slab into free blocks, and puts it in its class's ring. */
static bool open_slab(Slabs *slabs, Plot *plot, SizeClass size_class) {
  if (slabs->spare == 0 && !find_spares(slabs, plot)) {
    return false;
  }
  SlabId id = pop_spare(slabs);
  char *start = start_of_id(id);
  size_t size = small_size(size_class);
  size_t count = slab_capacity(size_class);
  char *last = start + (count - 1) * size;
  for (char *block = start; block <= last; block += size) {
    block_link((Block *)block, (Block *)(block + size));
  }
  *kind_at(range_of_id(id), start) = (Kind)(slabs->first_kind + size_class);
  Slab *slab = slab_of_id(id);
  *slab = (Slab){.last = place_of((Block *)last), .free = (uint8_t)count};
  join_ring(&slabs->partial[size_class], id, slab);
  return true;
}

/* Takes the first `count` of the slab's free blocks, which are not all. Returns the last one. */
static Block *take_some(Slab *slab, Block *first, size_t count) {
  Block *last = first;
  for (size_t i = 1; i < count; i++) {
    last = block_follow(last);
  }
  slab->first = place_of(block_follow(last));
  slab->free = (uint8_t)(slab->free - count);
  return last;
}

Batch slabs_take(Slabs *slabs, Plot *plot, SizeClass size_class, size_t wanted) {
  SlabId *ring = &slabs->partial[size_class];
  Block head;
  Block *last = &head;
  size_t count = 0;
  while (count < wanted) {
    if (*ring == 0 && ((count != 0 && count + slab_capacity(size_class) > wanted) ||
                       !open_slab(slabs, plot, size_class))) {
      break;
    }
    Slab *slab = slab_of_id(*ring);
    char *start = start_of_id(*ring);
    block_link(last, slab_first_free(slab, start));
    if (count + slab->free > wanted) {
      /* Only a batch's first slab is split: a round number of blocks ends on a cache line. */
      if (count == 0) {
        last = take_some(slab, slab_first_free(slab, start), wanted);
        count = wanted;
      }
      break;
    }
    last = (Block *)(start + slab->last * ALIGNMENT);
    count += slab->free;
    slab->free = 0;
    leave_ring(ring, *ring, slab);
  }
  block_link(last, LIST_END);
  return (Batch){block_next(&head), (uint32_t)count, (uint32_t)small_size(size_class)};
}

void slabs_give(Slabs *slabs, Plot *plot, const Range *range, Block *first, Block *last,
                size_t count) {
  Kind kind = *kind_at(range, first);
  SizeClass size_class = kind_class(kind);
  Slab *slab = slab_at(range, first);
  char *start = slab_start(first);
  size_t free = slab->free + count;
  if (unlikely(kind == KIND_MEDIUM || kind == KIND_SPARE || free * small_size(size_class) > SLAB)) {
    block_damaged(first);
  }
  if ((free + 1) * small_size(size_class) <= SLAB) {
    if (slab->free == 0) {
      slab->last = place_of(last);
      join_ring(&slabs->partial[size_class], id_at(range, first), slab);
    }
    block_link(last, slab_first_free(slab, start));
    slab->first = place_of(first);
    slab->free = (uint8_t)free;
    return;
  }
  if (slab->free != 0) {
    leave_ring(&slabs->partial[size_class], id_at(range, first), slab);
  }
  if (slabs->spares < SPARES_MAX) {
    push_spare(slabs, range, start);
  } else {
    plot_give_slab(plot, start);
  }
}

void slabs_trim(Slabs *slabs, Plot *plot) {
  while (slabs->spare != 0) {
    plot_give_slab(plot, start_of_id(pop_spare(slabs)));
  }
}

size_t slabs_ring_length(const Slabs *slabs, SizeClass size_class) {
  size_t length = 0;
  SlabId oldest = slabs->partial[size_class];
  for (SlabId id = oldest; id != 0 && (length == 0 || id != oldest); length++) {
    const Slab *slab = slab_of_id(id);
    if (slab->free == 0 || slab_of_id(slab->next)->previous != id) {
      return SIZE_MAX;
    }
    id = slab->next;
  }
  return length;
}
