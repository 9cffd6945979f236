/* A growing buffer that uses all of each block it pays for, and the allocator's figures. */
#include <croft/croft.h>

#include <stdio.h>

int main(void) {
  char *text = NULL;
  size_t length = 0;
  size_t capacity = 0;
  while (length < 100000) {
    if (length == capacity) {
      capacity = croft_good_size(capacity + capacity / 2 + 1);
      char *larger = croft_realloc(text, capacity);
      if (larger == NULL) {
        croft_free(text);
        return 1;
      }
      text = larger;
    }
    text[length++] = 'x';
  }
  printf("%zu bytes in a block of %zu\n", length, croft_usable_size(text));
  croft_free_sized(text, capacity);

  croft_stats stats;
  croft_trim(0);
  croft_get_stats(&stats, sizeof stats);
  printf("held %zu bytes at the peak, and %zu after trimming\n", stats.peak_held, stats.held);
  return 0;
}
