#include "alloc/thread/local.h"

THREAD_LOCAL Local local = {.cache = (Cache *)&no_cache};
