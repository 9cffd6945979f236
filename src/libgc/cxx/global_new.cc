// The global `new` of libgccpp: memory that lasts until `delete`, and is searched for pointers.
#include <gc/gc_cpp.h>

#include <new>

void *operator new(size_t size) {
  return GC_new_placed(size, NoGC);
}

void *operator new[](size_t size) {
  return GC_new_placed(size, NoGC);
}

void operator delete(void *object) noexcept {
  GC_free(object);
}

void operator delete[](void *object) noexcept {
  GC_free(object);
}

void operator delete(void *object, size_t) noexcept {
  GC_free(object);
}

void operator delete[](void *object, size_t) noexcept {
  GC_free(object);
}
