#include "os/descriptor.h"

#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Above the descriptors that programs and shells choose for themselves. */
enum { FIRST_CHOICE = 256 };

KeptDescriptor descriptor_keep(int number) {
  int saved = errno;
  struct stat file;
  int copy = fstat(number, &file) == 0 ? fcntl(number, F_DUPFD_CLOEXEC, FIRST_CHOICE) : -1;
  if (copy < 0 && errno == EINVAL) { /* the limit is lower */
    copy = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  }
  errno = saved;
  return copy >= 0 ? (KeptDescriptor){copy, file.st_dev, file.st_ino} : (KeptDescriptor){0};
}

KeptDescriptor descriptor_open(const char *path) {
  int file = file_open(path);
  KeptDescriptor kept = file >= 0 ? descriptor_keep(file) : (KeptDescriptor){0};
  file_close(file);
  return kept;
}

bool descriptor_is_intact(const KeptDescriptor *kept) {
  int saved = errno;
  struct stat file;
  bool is_same = kept->number != 0 && fstat(kept->number, &file) == 0 &&
                 file.st_dev == kept->device && file.st_ino == kept->inode;
  errno = saved;
  return is_same;
}

bool descriptor_read(const KeptDescriptor *kept, char *text, size_t capacity) {
  int saved = errno;
  long length =
      descriptor_is_intact(kept) ? syscall(SYS_pread64, kept->number, text, capacity - 1, 0) : 0;
  text[length > 0 ? length : 0] = '\0';
  errno = saved;
  return length > 0;
}

void descriptor_close(KeptDescriptor *kept) {
  file_close(descriptor_is_intact(kept) ? kept->number : -1);
  *kept = (KeptDescriptor){0};
}
