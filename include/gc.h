/* The short spelling of <gc/gc.h>. */
#include "gc/gc.h"
