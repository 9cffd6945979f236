// What <gc/gc_cpp.h> calls when `new` fails, so that the header need not include <new>.
#include <gc/gc_cpp.h>

#include <new>

void GC_throw_bad_alloc() {
  throw std::bad_alloc();
}
