/* A client of the collector that keeps 16 MiB, and obeys each line of its input: "drop" drops
   that and collects, "allocate" makes one object, and any other collects. */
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
    if (line[0] == 'd') {
      for (size_t i = 0; i < sizeof kept / sizeof *kept; i++) {
        kept[i] = NULL;
      }
    }
    if (line[0] == 'a') {
      kept[0] = GC_MALLOC(30000);
    } else {
      GC_gcollect();
    }
    if (write(STDOUT_FILENO, "\n", 1) != 1) {
      return 1;
    }
  }
  return 0;
}
