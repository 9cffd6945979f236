/* The kernel's PAGEMAP_SCAN, from Linux 6.7, which is newer than many systems' headers. */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>

typedef struct ScanRegion {
  uint64_t start, end, categories;
} ScanRegion;

typedef struct ScanRequest {
  uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
  uint64_t inverted, required, any_of, returned;
} ScanRequest;

enum { SCAN_ARM_MATCHING = 1 << 0, SCAN_CHECK_WPASYNC = 1 << 1 };

enum {
  CATEGORY_WRITTEN = 1 << 1,
  CATEGORY_FILE = 1 << 2,
  CATEGORY_PRESENT = 1 << 3,
  CATEGORY_ZERO_PAGE = 1 << 5,
};

#define REQUEST_SCAN _IOWR('f', 16, ScanRequest)
