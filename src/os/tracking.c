#include "os/tracking.h"

#include "os/file.h"
#include "os/memory.h"
#include "os/pagemap.h"
#include "os/protection.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's ABI, which is newer than many systems' headers. */
typedef struct FaultsHandshake {
  uint64_t api, features, requests;
} FaultsHandshake;

typedef struct FaultsRegistration {
  uint64_t start, length, mode, requests;
} FaultsRegistration;

typedef struct FaultsProtection {
  uint64_t start, length, mode;
} FaultsProtection;

enum {
  FAULTS_API = 0xAA,
  FAULTS_USER_MODE_ONLY = 1,
  FEATURE_WP_UNPOPULATED = 1 << 13,
  FEATURE_WP_ASYNC = 1 << 15,
  REGISTER_MODE_WP = 1 << 1,
  PROTECT_MODE_WP = 1 << 0,
  PROTECT_MODE_DONT_WAKE = 1 << 1,
  ADVICE_WIPE_ON_FORK = 18,
};

#define REQUEST_HANDSHAKE _IOWR(FAULTS_API, 0x3F, FaultsHandshake)
#define REQUEST_REGISTER _IOWR(FAULTS_API, 0x00, FaultsRegistration)
#define REQUEST_PROTECT _IOWR(FAULTS_API, 0x06, FaultsProtection)

/* The program may open its own pagemap under our old number. It will not be at this offset. */
#define PAGEMAP_SIGNATURE ((off_t)0x43726f6674 * 8)

static long request(const KeptDescriptor *descriptor, unsigned long what, void *argument) {
  int saved = errno;
  long result = syscall(SYS_ioctl, descriptor->number, (unsigned)what, argument);
  errno = saved;
  return result;
}

static bool adopt(KeptDescriptor *descriptor, int opened) {
  *descriptor = descriptor_keep(opened);
  file_close(opened);
  return descriptor->number != 0;
}

static bool pagemap_is_own(const Tracker *tracker) {
  return descriptor_is_intact(&tracker->pagemap) &&
         lseek(tracker->pagemap.number, 0, SEEK_CUR) == PAGEMAP_SIGNATURE;
}

static bool seccomp_is_off(void) {
  char mode[8];
  return probe_thread_status(probe_thread_id(), "Seccomp", mode, sizeof mode) && mode[0] == '0';
}

static const char *open_kernel(Tracker *tracker, bool insist) {
  if (!insist && !seccomp_is_off()) {
    return "a seccomp filter may forbid userfaultfd";
  }
  if (!adopt(&tracker->faults, (int)syscall(SYS_userfaultfd, O_CLOEXEC | FAULTS_USER_MODE_ONLY))) {
    return "the kernel refused userfaultfd";
  }
  FaultsHandshake handshake = {FAULTS_API, FEATURE_WP_ASYNC | FEATURE_WP_UNPOPULATED, 0};
  if (request(&tracker->faults, REQUEST_HANDSHAKE, &handshake) != 0) {
    return "the kernel cannot track writes, which takes Linux 6.7";
  }
  if (!adopt(&tracker->pagemap, file_open("/proc/self/pagemap"))) {
    return "/proc/self/pagemap cannot be opened";
  }
  lseek(tracker->pagemap.number, PAGEMAP_SIGNATURE, SEEK_SET);
  tracker->same_process = os_map(os_page_size());
  if (tracker->same_process == NULL ||
      madvise(tracker->same_process, os_page_size(), ADVICE_WIPE_ON_FORK) != 0) {
    return "a fork could not be detected";
  }
  *tracker->same_process = true;
  return NULL;
}

const char *tracking_open(Tracker *tracker, TrackingSource source, bool insist) {
  int saved = errno;
  tracker->source = source;
  const char *obstacle = source == TRACKING_KERNEL ? open_kernel(tracker, insist) : NULL;
  if (obstacle != NULL) {
    tracking_close(tracker);
  }
  errno = saved;
  return obstacle;
}

const char *tracking_check(const Tracker *tracker) {
  if (tracker->source == TRACKING_PROTECTION && !protection_is_intact()) {
    return "the program has replaced the handler for SIGSEGV";
  }
  if (tracker->source != TRACKING_KERNEL) {
    return NULL;
  }
  /* A child's descriptors still address its parent, whose record a scan would disturb. */
  if (!*tracker->same_process) {
    return "tracking was lost in a fork";
  }
  int saved = errno;
  bool intact = descriptor_is_intact(&tracker->faults) && pagemap_is_own(tracker);
  errno = saved;
  return intact ? NULL : "tracking was lost when the program closed its descriptor";
}

void tracking_close(Tracker *tracker) {
  int saved = errno;
  descriptor_close(&tracker->faults);
  if (pagemap_is_own(tracker)) {
    syscall(SYS_close, tracker->pagemap.number);
  }
  if (tracker->same_process != NULL) {
    os_unmap(tracker->same_process, os_page_size());
  }
  *tracker = (Tracker){0};
  errno = saved;
}

static size_t span_size(Span span) {
  return (size_t)(span.end - span.start);
}

bool tracking_cover(const Tracker *tracker, Span span) {
  FaultsRegistration registration = {(uintptr_t)span.start, span_size(span), REGISTER_MODE_WP, 0};
  return tracker->source != TRACKING_KERNEL ||
         request(&tracker->faults, REQUEST_REGISTER, &registration) == 0;
}

static bool scan_written(const Tracker *tracker, Span span, uint8_t *map, uint64_t flags) {
  ScanRegion regions[128];
  uintptr_t start = (uintptr_t)span.start;
  while (start < (uintptr_t)span.end) {
    /* Without the check, memory that is no longer tracked would look clean. */
    ScanRequest scan = {.size = sizeof scan,
                        .flags = SCAN_CHECK_WPASYNC | flags,
                        .start = start,
                        .end = (uintptr_t)span.end,
                        .regions = (uintptr_t)regions,
                        .region_count = COUNT_OF(regions),
                        .required = CATEGORY_WRITTEN,
                        .returned = CATEGORY_WRITTEN};
    long count = request(&tracker->pagemap, REQUEST_SCAN, &scan);
    if (count < 0 || scan.walk_end <= start) {
      return false;
    }
    for (long i = 0; i < count; i++) {
      memset(map + (regions[i].start - (uintptr_t)span.start) / TRACKING_UNIT, WATCH_WRITTEN,
             (regions[i].end - regions[i].start) / TRACKING_UNIT);
    }
    start = scan.walk_end;
  }
  return true;
}

bool tracking_harvest(const Tracker *tracker, Span span, uint8_t *map) {
  if (tracker->source == TRACKING_PROTECTION) {
    protection_settle();
  }
  return tracker->source != TRACKING_KERNEL || scan_written(tracker, span, map, 0);
}

bool tracking_rearm(const Tracker *tracker, Span span, uint8_t *map, uint8_t *before) {
  ASSERT(tracker->source == TRACKING_KERNEL || tracker->source == TRACKING_PROTECTION);
  if (tracker->source == TRACKING_KERNEL && !scan_written(tracker, span, map, SCAN_ARM_MATCHING)) {
    return false;
  }
  size_t first = SIZE_MAX;
  size_t end = 0;
  for (size_t i = 0; i < span_size(span) / TRACKING_UNIT; i++) {
    before[i] = load_relaxed(&map[i]);
    if (before[i] != WATCH_CLEAN) {
      store_relaxed(&map[i], WATCH_CLEAN);
      first = min_size(first, i);
      end = i + 1;
    }
  }
  return tracker->source == TRACKING_KERNEL || end == 0 ||
         protection_apply((Span){span.start + align_down(first * TRACKING_UNIT, os_page_size()),
                                 span.start + align_up(end * TRACKING_UNIT, os_page_size())});
}

static bool protect(const Tracker *tracker, Span span, uint64_t mode) {
  uintptr_t start = align_down((uintptr_t)span.start, os_page_size());
  uintptr_t end = align_up((uintptr_t)span.end, os_page_size());
  FaultsProtection protection = {start, end - start, mode};
  return tracker->source != TRACKING_KERNEL ||
         request(&tracker->faults, REQUEST_PROTECT, &protection) == 0;
}

bool tracking_arm(const Tracker *tracker, Span span) {
  ASSERT(tracker->source != TRACKING_PROTECTION);
  return protect(tracker, span, PROTECT_MODE_WP);
}

bool tracking_disarm(const Tracker *tracker, Span span) {
  return tracker->source == TRACKING_PROTECTION ? protection_lift(span)
                                                : protect(tracker, span, PROTECT_MODE_DONT_WAKE);
}
