/* Loses some blocks, under the leak-detecting header. */
#include <gc/leak_detector.h>

int main(void) {
  GC_set_find_leak(1);
  for (int i = 0; i < 10; i++) {
    free(strdup("freed"));
    *(volatile char *)calloc(3, 11) = 1;
  }
  CHECK_LEAKS();
  return 0;
}
