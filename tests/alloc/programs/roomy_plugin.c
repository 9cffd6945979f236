/* A plug-in with far more thread-local data than dlopen has static room for. */
#include <croft/croft.h>

static _Thread_local volatile char scratch[256 << 10];

void *plugin_malloc(size_t size) {
  scratch[size % sizeof scratch]++;
  return croft_malloc(size);
}
