/* Uses a fifth of a second of CPU time, so that it is plainly the busiest program of a run. */

#include <time.h>

int main(void) {
  while (clock() < CLOCKS_PER_SEC / 5) {
  }
  return 0;
}
