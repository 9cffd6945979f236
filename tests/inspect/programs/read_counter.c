/* Preloaded into the command: prints how often it read another process's memory. */
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static long reads;

ssize_t process_vm_readv(pid_t pid, const struct iovec *here, unsigned long here_count,
                         const struct iovec *there, unsigned long there_count,
                         unsigned long flags) {
  reads++;
  return syscall(SYS_process_vm_readv, pid, here, here_count, there, there_count, flags);
}

__attribute__((destructor)) static void print_reads(void) {
  if (reads != 0) {
    dprintf(STDOUT_FILENO, "%ld\n", reads);
  }
}
