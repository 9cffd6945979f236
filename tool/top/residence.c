/* This reads /proc/PID/pagemap. Unlike smaps it can tell apart two owners of what the kernel has
 * merged into one mapping, and it keeps the process from mapping memory only for moments. */
#include "top/residence.h"

#include "os/pagemap.h"

#include <fcntl.h>
#include <unistd.h>

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)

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

/* For a kernel before 6.7, which does not tell the zero page from one that is shared. */
static bool read_range(int pagemap, AddressRange range, uint64_t *bytes) {
  uint64_t entries[4096], size = (uint64_t)getpagesize();
  for (uint64_t page = range.start / size, end = range.end / size; page < end;) {
    size_t wanted = MIN(end - page, G_N_ELEMENTS(entries)) * sizeof *entries;
    if (pread(pagemap, entries, wanted, (off_t)(page * sizeof *entries)) != (ssize_t)wanted) {
      return false;
    }
    for (size_t i = 0; i < wanted / sizeof *entries; i++, page++) {
      *bytes += entries[i] & PAGEMAP_PRESENT ? size : 0;
    }
  }
  return true;
}

static int compare_starts(const void *a, const void *b) {
  uintptr_t left = ((const AddressRange *)a)->start, right = ((const AddressRange *)b)->start;
  return (left > right) - (left < right);
}

bool residence_count(const Target *target, GArray *ranges, uint64_t *bytes) {
  int pagemap = open(proc_path(target_thread(target), "pagemap").text, O_RDONLY | O_CLOEXEC);
  if (pagemap < 0) {
    return false;
  }
  g_array_sort(ranges, compare_starts);
  *bytes = 0;
  bool is_known = true;
  for (size_t i = 0, done = 0, page = (size_t)getpagesize(); is_known && i < ranges->len; i++) {
    AddressRange range = g_array_index(ranges, AddressRange, i);
    range = (AddressRange){MAX(align_down(range.start, page), done), align_up(range.end, page)};
    is_known = scan_range(pagemap, range, bytes) || read_range(pagemap, range, bytes);
    done = MAX(done, range.end);
  }
  close(pagemap);
  return is_known;
}
