#include "process/pagemap.h"

#include "os/pagemap.h"

#include <unistd.h>

#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_SWAPPED (UINT64_C(1) << 62)

static bool visit_runs(int pagemap, AddressRange range, uint64_t bits, RangeVisitor *visit,
                       void *context) {
  uint64_t entries[8192], page = (uint64_t)getpagesize();
  for (uintptr_t base = align_down(range.start, page); base < range.end;
       base += G_N_ELEMENTS(entries) * page) {
    size_t count = MIN(G_N_ELEMENTS(entries), (align_up(range.end, page) - base) / page);
    size_t size = count * sizeof *entries;
    if (pread(pagemap, entries, size, (off_t)(base / page * sizeof *entries)) != (ssize_t)size) {
      visit(context, MAX(base, range.start), range.end);
      return false;
    }
    for (size_t first = 0, last; first < count; first = last + 1) {
      for (last = first; last < count && (entries[last] & bits) != 0;) {
        last++;
      }
      if (last != first) {
        visit(context, MAX(base + first * page, range.start), MIN(base + last * page, range.end));
      }
    }
  }
  return true;
}

void pagemap_visit_touched(const Target *target, AddressRange range, RangeVisitor *visit,
                           void *context) {
  visit_runs(target->pagemap, range, PAGE_PRESENT | PAGE_SWAPPED, visit, context);
}

static void add_bytes(void *bytes, uintptr_t start, uintptr_t end) {
  *(uint64_t *)bytes += end - start;
}

/* A page that has only been read is the zero page, which is present but not resident. */
static bool scan_range(int pagemap, AddressRange range, uint64_t *bytes) {
  ScanRegion regions[512];
  ScanRequest scan = {.size = sizeof scan,
                      .end = range.end,
                      .walk_end = range.start,
                      .regions = (uintptr_t)regions,
                      .region_count = G_N_ELEMENTS(regions),
                      .inverted = CATEGORY_FILE | CATEGORY_ZERO_PAGE,
                      .required = CATEGORY_PRESENT | CATEGORY_FILE | CATEGORY_ZERO_PAGE};
  for (uint64_t done = range.start; (scan.start = MAX(scan.walk_end, done)) < range.end;) {
    int count = ioctl(pagemap, REQUEST_SCAN, &scan);
    if (count < 0 || scan.walk_end <= scan.start) {
      return false;
    }
    for (int i = 0; i < count; i++) {
      *bytes += regions[i].end - regions[i].start;
      done = regions[i].end;
    }
  }
  return true;
}

/* A kernel before 6.7 cannot scan, and so its zero page counts too. */
bool pagemap_count_resident(const Target *target, GArray *ranges, uint64_t *bytes) {
  ranges_sort(ranges);
  *bytes = 0;
  bool is_known = true;
  for (size_t i = 0, done = 0, page = (size_t)getpagesize(); is_known && i < ranges->len; i++) {
    AddressRange range = g_array_index(ranges, AddressRange, i);
    range = (AddressRange){MAX(align_down(range.start, page), done), align_up(range.end, page)};
    is_known = scan_range(target->pagemap, range, bytes) ||
               visit_runs(target->pagemap, range, PAGE_PRESENT, add_bytes, bytes);
    done = MAX(done, range.end);
  }
  return is_known;
}
