#include "os/pins.h"

#include "os/message.h"
#include "os/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Rings are among the few files that have no type. */
static bool is_ring(int descriptor) {
  static const char ring[] = "anon_inode:[io_uring]";
  struct stat status;
  if (fstat(descriptor, &status) != 0 || (status.st_mode & S_IFMT) != 0) {
    return false;
  }
  char path[64];
  char target[sizeof ring] = "";
  text_format(path, sizeof path, "/proc/thread-self/fd/%d", descriptor);
  return readlinkat(AT_FDCWD, path, target, sizeof target - 1) > 0 && strcmp(target, ring) == 0;
}

/* A ring that is busy may not say. */
static bool may_have_buffers(int ring) {
  char path[64];
  char count[8];
  text_format(path, sizeof path, "/proc/thread-self/fdinfo/%d", ring);
  return !probe_field(path, "UserBufs", count, sizeof count) || count[0] != '0';
}

/* Recent kernels leave out of VmPin the buffers of a ring that was made with CAP_IPC_LOCK. */
Pins pins_find(RingDescriptors *rings, bool search) {
  char value[16];
  if (!probe_thread_status(probe_thread_id(), "VmPin", value, sizeof value)) {
    return PINS_UNKNOWN;
  }
  bool pinned = value[0] != '0';
  int saved = errno;
  RingDescriptors among = *rings;
  if (search && probe_thread_status(probe_thread_id(), "FDSize", value, sizeof value)) {
    among = (RingDescriptors){0, (int)strtol(value, NULL, 10)};
  }
  *rings = (RingDescriptors){0};
  for (int descriptor = among.first; descriptor < among.end; descriptor++) {
    if (is_ring(descriptor)) {
      *rings = (RingDescriptors){rings->end != 0 ? rings->first : descriptor, descriptor + 1};
      pinned = pinned || may_have_buffers(descriptor);
    }
  }
  errno = saved;
  return pinned ? PINS_SOME : PINS_NONE;
}
