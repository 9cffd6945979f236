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

void pins_prepare(PinSearch *state) {
  if (state->process != getpid() || !descriptor_is_intact(&state->status)) {
    descriptor_close(&state->status);
    state->status = descriptor_open("/proc/self/status");
    state->process = getpid();
  }
}

/* The process's file has no VmPin, and an FDSize of 0, once its first thread has ended. */
static bool read_status(const PinSearch *state, const char *field, char *value, size_t capacity) {
  return (state->process == getpid() && descriptor_is_intact(&state->status) &&
          probe_open_field(state->status.number, field, value, capacity) &&
          strcmp(value, "0") != 0) ||
         probe_thread_status(probe_thread_id(), field, value, capacity);
}

/* Recent kernels leave out of VmPin the buffers of a ring that was made with CAP_IPC_LOCK. */
Pins pins_find(PinSearch *state, bool search) {
  char value[16];
  if (!read_status(state, "VmPin", value, sizeof value)) {
    return PINS_UNKNOWN;
  }
  bool pinned = value[0] != '0';
  int saved = errno;
  int first = state->first;
  int end = state->end;
  if (search && read_status(state, "FDSize", value, sizeof value)) {
    first = 0;
    end = (int)strtol(value, NULL, 10);
  }
  state->first = state->end = 0;
  for (int descriptor = first; descriptor < end; descriptor++) {
    if (is_ring(descriptor)) {
      state->first = state->end != 0 ? state->first : descriptor;
      state->end = descriptor + 1;
      pinned = pinned || may_have_buffers(descriptor);
    }
  }
  errno = saved;
  return pinned ? PINS_SOME : PINS_NONE;
}
