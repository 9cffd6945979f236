#include "gc/base/locks.h"

Lock heap_mutex;
__thread unsigned heap_lock_depth;
