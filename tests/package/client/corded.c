/* A user of libgc and its cords that can be linked statically. */
#define GC_THREADS
#include <gc.h>
#include <gc/cord.h>

/* A program may use the names that the collector has for its own parts. */
int heap, settings, message;

static __thread CORD text;

static void *build(void *unused) {
  for (int i = 0; i < 100000; i++) {
    text = CORD_cat_char(text, (char)('a' + i % 26));
    if (i % 20000 == 0) {
      GC_gcollect();
    }
  }
  return CORD_str(text, 99980, "xyzabcd") == 99993 ? &text : unused;
}

int main(void) {
  GC_INIT();
  pthread_t thread;
  void *result = NULL;
  if (pthread_create(&thread, NULL, build, NULL) != 0 || build(NULL) == NULL ||
      pthread_join(thread, &result) != 0 || result == NULL) {
    return 1;
  }
  return CORD_printf("%r\n", GC_croft_version()) < 0;
}
