/* A client of the collector that keeps 16 MiB, and collects for each line of its input. */
#include <gc/gc.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

void *kept[16384];

int main(void) {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* for machines with Yama */
  GC_INIT();
  for (size_t i = 0; i < sizeof kept / sizeof *kept; i++) {
    kept[i] = GC_MALLOC(1020);
  }
  for (char line[100]; fgets(line, sizeof line, stdin) != NULL;) {
    GC_gcollect();
    if (write(STDOUT_FILENO, "\n", 1) != 1) {
      return 1;
    }
  }
  return 0;
}
