/* Preloaded into the command: prints how often it read another process's memory, or a line. */
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static long reads;

ssize_t pread(int file, void *bytes, size_t size, off_t offset) {
  reads++;
  return syscall(SYS_pread64, file, bytes, size, offset);
}

ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
                         const struct iovec *remote, unsigned long remote_count,
                         unsigned long flags) {
  reads++;
  return syscall(SYS_process_vm_readv, pid, local, local_count, remote, remote_count, flags);
}

ssize_t __getdelim(char **line, size_t *size, int end, FILE *file) {
  reads++;
  return getdelim(line, size, end, file);
}

__attribute__((destructor)) static void print_reads(void) {
  if (reads != 0) {
    dprintf(STDOUT_FILENO, "%ld\n", reads);
  }
}
