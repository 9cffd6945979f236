#include "alloc/arena/metadata.h"

#include "alloc/arena/extent.h"
#include "alloc/arena/slab.h"

void *metadata_take(size_t size) {
  void *record = NULL;
  if (size > SLAB_MAX) {
    return extent_take(&metadata_arena, request_of(align_up(size, PAGE), PAGE, false));
  }
  slab_take(&metadata_arena, class_of(size), &record, 1, 0);
  return record;
}

void metadata_give(void *record) {
  PageEntry entry = entry_read(entry_of(record));
  if (entry_class(entry) == CLASS_UNCACHED) {
    extent_give(&record, 1);
  } else {
    slab_give(page_of((char *)record - entry_offset(entry, record))->size_class, &record, 1);
  }
}

size_t metadata_bytes(size_t *in_extents) {
  arena_lock(&metadata_arena);
  *in_extents = metadata_arena.out;
  for (SizeClass size_class = 1; size_class < SLAB_CLASSES_END; size_class++) {
    *in_extents -= metadata_arena.classes[size_class].out;
  }
  arena_unlock(&metadata_arena);
  return *in_extents + load_relaxed(&metadata_arena.slab_bytes);
}
