/* Buffers of which only the first byte is touched. Each scenario checks the resident size. */
#include "scenario.h"

enum { COUNT = 400, LIMIT_KIB = 16 << 10 };

static char *buffers[COUNT];

static void require_small(void) {
  FILE *status = fopen("/proc/self/status", "r");
  char line[256];
  long kib = LIMIT_KIB;
  while (fgets(line, sizeof line, status) != NULL) {
    sscanf(line, "VmHWM: %ld", &kib);
  }
  fclose(status);
  REQUIRE(kib < LIMIT_KIB);
}

static void fill(size_t size) {
  for (int i = 0; i < COUNT; i++) {
    free(buffers[i]);
    buffers[i] = i % 2 ? malloc(size) : calloc(1, size);
    REQUIRE(i % 2 || (buffers[i][0] == 0 && buffers[i][size - 1] == 0));
    buffers[i][0] = 1;
  }
}

static void reused(void) {
  for (int round = 0; round < 3; round++) {
    fill(200000);
  }
  require_small();
}

static void grown(void) {
  fill(100000);
  for (int i = 0; i < COUNT; i++) {
    buffers[i] = realloc(realloc(buffers[i], 110000), 300000);
    REQUIRE(buffers[i][0] == 1);
  }
  require_small();
}

static void huge(void) {
  char *volatile buffer = malloc(400 << 20);
  for (int i = 0; i < 100; i++) {
    buffer[i << 22] = 1;
  }
  free(buffer);
  require_small();
}

static void written_after_free(void) {
  char *volatile buffer = malloc(100000);
  free(buffer);
  buffer[50000] = 1;
}

static void vast_written_after_free(void) {
  char *volatile buffer = malloc(1 << 30);
  free(buffer);
  buffer[900000000] = 1;
}

SCENARIOS(SCENARIO(vast_written_after_free), SCENARIO(reused), SCENARIO(grown), SCENARIO(huge),
          SCENARIO(written_after_free))
