#include "preload/profile/heap_profile.h"

#include "preload/capture.h"
#include "preload/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

HeapProfile malloc_profile;

/* Only the part in use is accessible, or mlockall would make all of it resident. */
static bool map_log(StackDepot *depot, int file, size_t capacity, size_t extra) {
  void *memory = ftruncate(file, (off_t)capacity) == 0
                     ? mmap(NULL, capacity, PROT_NONE, MAP_SHARED, file, 0)
                     : MAP_FAILED;
  if (memory == MAP_FAILED) {
    return false;
  }
  if (!os_commit(memory, LARGEST_PAGE)) {
    os_unmap(memory, capacity);
    return false;
  }
  madvise(memory, capacity, MADV_DONTDUMP);
  stack_depot_start(depot, memory, capacity, extra);
  depot->committed = LARGEST_PAGE;
  return true;
}

static bool share_log(StackDepot *depot, ProfiledHeap heap, size_t extra) {
  struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_FSIZE, &limit);
  size_t capacity = align_down(min_size(stack_depot_capacity(), limit.rlim_cur), LARGEST_PAGE);
  int file = memfd_create("croft-profile", MFD_CLOEXEC);
  if (file < 0) {
    return false;
  }
  while (capacity != 0 && !map_log(depot, file, capacity, extra)) {
    capacity = align_down(capacity / 4, LARGEST_PAGE); /* as under a limit on locked memory */
  }
  bool shared =
      capacity != 0 && channel_ask(TOPIC_PROFILE, &(struct iovec){&heap, sizeof heap}, 1, file);
  syscall(SYS_close, file); /* close is a cancellation point */
  return shared;
}

static COLD void start(HeapProfile *profile, ProfiledHeap heap, size_t extra) {
  int saved = errno;
  lock_acquire(&profile->lock);
  if (profile->state == PROFILE_NOT_STARTED) {
    bool shared = share_log(&profile->samples.depot, heap, extra);
    store_release(&profile->state, shared ? PROFILE_RUNNING : PROFILE_FAILED);
    if (!shared) {
      channel_report_blind_spot(BLIND_NO_LOG);
    }
  }
  lock_release(&profile->lock);
  errno = saved;
}

bool heap_profile_prepare(HeapProfile *profile, ProfiledHeap heap, size_t extra, Sample *sample) {
  if (load_acquire(&profile->state) == PROFILE_NOT_STARTED) {
    start(profile, heap, extra);
  }
  if (heap_profile_log(profile) == NULL) {
    return false;
  }
  sample->stack = sample->amount.blocks != 0 ? capture_stack(&profile->samples.depot) : 0;
  return true;
}

void heap_profile_wipe_on_fork(HeapProfile *profile) {
  int saved = errno;
  madvise(profile, sizeof *profile, MADV_WIPEONFORK);
  errno = saved;
}

void heap_profile_after_fork(HeapProfile *profile) {
  if (profile->state != PROFILE_NOT_STARTED || profile->lock.state != LOCK_FREE) {
    memset(profile, 0, sizeof *profile);
  }
}
