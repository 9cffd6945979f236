/* Holds as many MiB at each of three places as its arguments say. With SHIFTED defined it stands
 * for a later version of itself, in which every line has moved. */
#include "scenario.h"

#ifdef SHIFTED
#line 100
#endif

static void *volatile sink;

static FRAME void oddly_named(int mib) {
  sink = malloc((size_t)mib << 20);
}

static FRAME void two_places(int first, int second) {
  sink = malloc((size_t)first << 20);
  sink = malloc((size_t)second << 20);
}

int main(int argc, char **argv) {
  REQUIRE(argc == 4);
  two_places(atoi(argv[1]), atoi(argv[2]));
  oddly_named(atoi(argv[3]));
  return 0;
}
