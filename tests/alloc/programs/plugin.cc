// A C++ plug-in, for a host that has no C++ runtime of its own.
#include <new>

extern "C" bool new_throws(std::size_t size) {
  try {
    operator delete(operator new(size));
  } catch (const std::bad_alloc &) {
    return operator new (size, std::align_val_t{64}, std::nothrow) == nullptr;
  }
  return false;
}
