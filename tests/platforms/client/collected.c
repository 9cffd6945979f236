/* Keeps a cord in static data through collections, beside names that the collector uses inside. */
#include <gc.h>
#include <gc/cord.h>

#include <string.h>

int heap = 1, settings = 2, collect = 3;
static CORD kept;

int main(void) {
  GC_INIT();
  for (int i = 0; i < 10000; i++) {
    kept = CORD_cat(kept, CORD_from_char_star("0123456789"));
    memset(GC_MALLOC(1000), 0xff, 1000);
  }
  GC_gcollect();
  const char *text = CORD_to_char_star(kept);
  return strspn(text, "0123456789") == 100000 && heap + settings + collect == 6 ? 0 : 1;
}
