/* Holds as many MiB as its arguments say: in each of two static functions that are both called
 * `grow`, and in `shared` for each of two callers. A fifth argument starts so many workers, which
 * each hold 3 MiB. */
#include "scenario.h"

#include <sys/wait.h>
#include <unistd.h>

static void *volatile sink;

static FRAME void shared(int mib) {
  sink = mib == 0 ? NULL : malloc((size_t)mib << 20);
}

static FRAME void first_caller(int mib) {
  shared(mib);
  STAY();
}

static FRAME void second_caller(int mib) {
  shared(mib);
  STAY();
}

static FRAME void worker(void) {
  sink = malloc(3 << 20);
}

extern void (*grow_one)(int), (*grow_other)(int);

int main(int argc, char **argv) {
  void (*volatile growers[])(int) = {grow_one, grow_other};
  for (volatile int i = 0; i < 2; i++) {
    growers[i](atoi(argv[1 + i]));
  }
  first_caller(atoi(argv[3]));
  second_caller(atoi(argv[4]));
  for (int i = argc > 5 ? atoi(argv[5]) : 0; i > 0; i--) {
    if (fork() == 0) {
      worker();
      _exit(0);
    }
    wait(NULL);
  }
  return 0;
}
