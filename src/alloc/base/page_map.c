#include "alloc/base/page_map.h"

Pages alloc_pages;

void page_map_start(PagesRecall *recall) {
  alloc_pages.recall = recall;
  alloc_pages.space.table_bytes[TABLE_ENTRIES] = sizeof(PageEntry);
  alloc_pages.space.table_bytes[TABLE_PAGES] = sizeof(Page);
}
