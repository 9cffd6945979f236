/* Preloaded into the command: prints how often it read another process's memory. */
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static long reads;

ssize_t pread(int file, void *bytes, size_t size, off_t offset) {
  reads++;
  return syscall(SYS_pread64, file, bytes, size, offset);
}

__attribute__((destructor)) static void print_reads(void) {
  if (reads != 0) {
    dprintf(STDOUT_FILENO, "%ld\n", reads);
  }
}
