#include "alloc/base/page_map.h"

Pages alloc_pages;

void page_map_start(PagesRecall *recall) {
  alloc_pages.recall = recall;
  alloc_pages.space.table_bytes[TABLE_ENTRIES] = sizeof(PageEntry);
  alloc_pages.space.table_bytes[TABLE_PAGES] = sizeof(Page);
}

const Range *range_of_page_slowly(size_t id) {
  return space_range_of_page(&alloc_pages.space, id);
}

Position position_of_slowly(const void *address) {
  const Range *range = range_of(address);
  return range != NULL ? (Position)page_id_in(range, address) * PAGE + (uintptr_t)address % PAGE
                       : 0;
}
