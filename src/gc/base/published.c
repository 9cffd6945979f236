#include "gc/base/published.h"

__attribute__((used))
PublishedCollector gc_published = {.header = {CROFT_VERSION, COLLECTOR_LAYOUT}};
PUBLISH(PUBLISHED_COLLECTOR, gc_published);
