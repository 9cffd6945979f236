/* Names neither Croft nor malloc, so only the way that it is linked can put it on Croft. */
#include <stdio.h>
#include <string.h>

int main(void) {
  return puts(strdup("allocated")) < 0;
}
