/* tuned STEP...: takes each step, and prints what it finds. A step is PARAMETER=VALUE for a call of
   mallopt, the name of an option, "mapped" or "kept". */
#include "croft/croft.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static croft_stats stats(void) {
  croft_stats now;
  croft_get_stats(&now, sizeof now);
  return now;
}

/* How many of a block of 1 MiB and one of 128 MiB get mappings. */
static size_t count_mapped(void) {
  void *small = malloc(1 << 20), *large = malloc(128 << 20);
  size_t mappings = stats().mappings;
  free(small);
  free(large);
  return mappings;
}

static bool keeps_a_large_block(void) {
  enum { SIZE = 128 << 20 };
  free(malloc(SIZE));
  return stats().idle >= SIZE;
}

int main(int count, char **words) {
  for (int i = 1; i < count; i++) {
    char value[32], *rest = NULL;
    long parameter = strtol(words[i], &rest, 10);
    if (*rest == '=') {
      printf("%d ", mallopt((int)parameter, (int)strtol(rest + 1, NULL, 10)));
    } else if (croft_get_option(words[i], value, sizeof value)) {
      printf("%s ", value);
    } else {
      printf("%zu ", strcmp(words[i], "mapped") == 0 ? count_mapped() : keeps_a_large_block());
    }
  }
  return 0;
}
