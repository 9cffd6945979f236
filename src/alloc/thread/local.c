#include "alloc/thread/local.h"

THREAD_LOCAL Local local = {.cache = (Cache *)&no_cache};

size_t alloc_fast_limit = ALLOC_FAST_LIMIT;
