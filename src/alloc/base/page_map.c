#include "alloc/base/page_map.h"

Source page_source;

void page_map_start(void) {
  page_source.space.table_bytes[TABLE_ENTRIES] = sizeof(PageEntry);
  page_source.space.table_bytes[TABLE_PAGES] = sizeof(Page);
}
