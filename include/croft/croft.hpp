// Croft for C++17 containers: standard allocators and memory resources, for the default heap and
// for a heap of one's own. docs/api.md is the guide.
#ifndef CROFT_CROFT_HPP
#define CROFT_CROFT_HPP

#include "croft.h"

#include <cstddef>
#include <limits>
#include <memory_resource>
#include <new>
#include <type_traits>

namespace croft {

namespace detail {

inline constexpr std::size_t natural_alignment = 16;

// A null `from` is the default heap.
inline void *allocate(croft_heap *from, std::size_t size, std::size_t alignment) {
  void *block = from == nullptr && alignment <= natural_alignment
                    ? croft_malloc(size)
                    : croft_heap_aligned_alloc(from, alignment, size);
  if (block == nullptr) {
    throw std::bad_alloc();
  }
  return block;
}

template <class T> T *allocate_array(croft_heap *from, std::size_t count) {
  if (count > std::numeric_limits<std::size_t>::max() / sizeof(T)) {
    throw std::bad_array_new_length();
  }
  return static_cast<T *>(allocate(from, count * sizeof(T), alignof(T)));
}

inline void deallocate(void *block, std::size_t size, std::size_t alignment) noexcept {
  if (alignment <= natural_alignment) {
    croft_free_sized(block, size);
  } else {
    croft_free_aligned_sized(block, alignment, size);
  }
}

class resource : public std::pmr::memory_resource {
public:
  explicit resource(croft_heap *from) noexcept : from_(from) {}
  resource(const resource &) = delete;
  resource &operator=(const resource &) = delete;

protected:
  croft_heap *from_;

private:
  void *do_allocate(std::size_t size, std::size_t alignment) override {
    return detail::allocate(from_, size, alignment);
  }
  void do_deallocate(void *block, std::size_t size, std::size_t alignment) override {
    detail::deallocate(block, size, alignment);
  }
  bool do_is_equal(const memory_resource &other) const noexcept override {
    return this == &other;
  }
};

} // namespace detail

// A standard allocator on the default heap. Failure throws std::bad_alloc.
template <class T> struct allocator {
  using value_type = T;
  using is_always_equal = std::true_type;

  allocator() noexcept = default;
  template <class U> allocator(const allocator<U> & /*other*/) noexcept {}

  [[nodiscard]] T *allocate(std::size_t count) {
    return detail::allocate_array<T>(nullptr, count);
  }
  void deallocate(T *block, std::size_t count) noexcept {
    detail::deallocate(block, count * sizeof(T), alignof(T));
  }
};

template <class T, class U> bool operator==(allocator<T> /*a*/, allocator<U> /*b*/) noexcept {
  return true;
}
template <class T, class U> bool operator!=(allocator<T> /*a*/, allocator<U> /*b*/) noexcept {
  return false;
}

// The default heap as a memory resource. It is never destroyed, so static containers may use it.
inline std::pmr::memory_resource *default_resource() noexcept {
  alignas(detail::resource) static unsigned char storage[sizeof(detail::resource)];
  static auto *const instance = new (storage) detail::resource(nullptr);
  return instance;
}

// Owns a croft_heap, and is a memory resource. Destroying it frees all of its blocks at once,
// without running their destructors.
class heap : public detail::resource {
public:
  heap() : resource(croft_heap_create()) {
    if (from_ == nullptr) {
      throw std::bad_alloc();
    }
  }
  ~heap() override {
    croft_heap_destroy(from_);
  }

  croft_heap *get() const noexcept {
    return from_;
  }
  std::size_t used() const noexcept {
    return croft_heap_used(from_);
  }
  void set_limit(std::size_t limit) noexcept {
    croft_heap_set_limit(from_, limit);
  }
};

// A standard allocator on a heap, which must outlive the containers that use it.
template <class T> class heap_allocator {
public:
  using value_type = T;
  using propagate_on_container_move_assignment = std::true_type;
  using propagate_on_container_swap = std::true_type;

  heap_allocator(heap &from) noexcept : from_(from.get()) {}
  explicit heap_allocator(croft_heap *from) noexcept : from_(from) {}
  template <class U> heap_allocator(const heap_allocator<U> &other) noexcept : from_(other.get()) {}

  [[nodiscard]] T *allocate(std::size_t count) {
    return detail::allocate_array<T>(from_, count);
  }
  void deallocate(T *block, std::size_t count) noexcept {
    detail::deallocate(block, count * sizeof(T), alignof(T));
  }
  croft_heap *get() const noexcept {
    return from_;
  }

private:
  croft_heap *from_;
};

template <class T, class U>
bool operator==(const heap_allocator<T> &a, const heap_allocator<U> &b) noexcept {
  return a.get() == b.get();
}
template <class T, class U>
bool operator!=(const heap_allocator<T> &a, const heap_allocator<U> &b) noexcept {
  return a.get() != b.get();
}

} // namespace croft

#endif
