#include "preload/collect/descriptors.h"

#include "os/message.h"
#include "os/proc.h"
#include "preload/collect/pointers.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char unreadable[] = "/proc/thread-self/fdinfo cannot be read";
static const char device[] = "it has a device open that keeps pointers for it";

/* Files whose requests carry a pointer of the caller's, which the kernel does not show. */
static const struct {
  const char *prefix, *obstacle;
} opaque[] = {{"anon_inode:[io_uring]", "it uses io_uring"},
              {"/dev/binder", device},
              {"/dev/bus/usb/", device},
              {"/dev/dri/card", device},
              {"/dev/infiniband/", device},
              {"/dev/kvm", device},
              {"/dev/sg", device},
              {"/dev/vfio/", device},
              {"/dev/vhost", device},
              {"/dev/video", device}};

/* `line` is like "tfd: 5 events: 19 data: 7f00 pos:0 ino:2 sdev:3". */
static void push_entry(const char *line, void *unused) {
  (void)unused;
  const char *data = strstr(line, "data:");
  if (data != NULL) {
    pointers_push_one(strtoull(proc_value(data, "data"), NULL, 16));
  }
}

static void examine(int number, void *context) {
  const char **obstacle = context;
  char path[48];
  char target[32] = {0};
  text_format(path, sizeof path, "/proc/thread-self/fd/%d", number);
  if (readlink(path, target, sizeof target - 1) < 0) {
    return; /* it has been closed, by a call that was under way */
  }
  if (strcmp(target, "anon_inode:[eventpoll]") == 0) {
    text_format(path, sizeof path, "/proc/thread-self/fdinfo/%d", number);
    *obstacle = proc_lines(path, push_entry, NULL) ? *obstacle : unreadable;
  }
  for (size_t i = 0; i < COUNT_OF(opaque); i++) {
    if (strncmp(target, opaque[i].prefix, strlen(opaque[i].prefix)) == 0) {
      *obstacle = opaque[i].obstacle;
    }
  }
}

const char *descriptors_push(void) {
  const char *obstacle = NULL;
  return proc_numbers("/proc/thread-self/fd", examine, &obstacle) ? obstacle : unreadable;
}
