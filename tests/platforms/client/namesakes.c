/* Defines names that Croft uses inside. It must still link, and be served by Croft. */
#include <croft/croft.h>

#include <stdlib.h>
#include <string.h>

int options = 1, message = 2, os_map = 3;

static size_t in_use(void) {
  croft_stats stats;
  croft_get_stats(&stats, sizeof stats);
  return stats.in_use;
}

int main(void) {
  size_t before = in_use();
  char *copy = strdup("allocated inside the C library");
  int served = in_use() > before;
  free(copy);
  return served && options + message + os_map == 6 ? 0 : 1;
}
