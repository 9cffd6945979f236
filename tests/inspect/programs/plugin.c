#include <stdlib.h>

void NAME(size_t size) {
  *(volatile char *)malloc(size) = 1;
}
