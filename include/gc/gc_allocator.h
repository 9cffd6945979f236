/* Allocators for standard containers whose elements point to collected objects.
 *
 *   gc_allocator<T>                  collected, and searched unless T is declared pointer-free
 *   gc_allocator_ignore_off_page<T>  the same, with the promise of GC_malloc_ignore_off_page
 *   traceable_allocator<T>           searched, but lasts until the container frees it */
#ifndef GC_ALLOCATOR_H
#define GC_ALLOCATOR_H

#include "gc.h"

#include <new>

#ifdef GC_NEW_ABORTS_ON_OOM
#define GC_ALLOCATOR_THROW_OR_ABORT() GC_abort_on_oom()
#else
#define GC_ALLOCATOR_THROW_OR_ABORT() throw std::bad_alloc()
#endif

#ifdef GC_NAMESPACE_ALLOCATOR
namespace boehmgc {
#endif

struct GC_true_type {};
struct GC_false_type {};

template <class GC_T> struct GC_type_traits { GC_false_type GC_is_ptr_free; };

/* For a type that never holds a pointer to a collected object. Use it at global scope, or in
 * `boehmgc` if GC_NAMESPACE_ALLOCATOR has put the names there. */
#define GC_DECLARE_PTRFREE(type)                                                                   \
  template <> struct GC_type_traits<type> { GC_true_type GC_is_ptr_free; }

GC_DECLARE_PTRFREE(char);
GC_DECLARE_PTRFREE(signed char);
GC_DECLARE_PTRFREE(unsigned char);
GC_DECLARE_PTRFREE(short);
GC_DECLARE_PTRFREE(unsigned short);
GC_DECLARE_PTRFREE(int);
GC_DECLARE_PTRFREE(unsigned);
GC_DECLARE_PTRFREE(long);
GC_DECLARE_PTRFREE(unsigned long);
GC_DECLARE_PTRFREE(float);
GC_DECLARE_PTRFREE(double);
GC_DECLARE_PTRFREE(long double);

inline void *GC_allocated_or_throw(void *object) {
  if (!object) {
    GC_ALLOCATOR_THROW_OR_ABORT();
  }
  return object;
}

template <class GC_Tag> inline void *GC_selective_alloc(size_t size, GC_Tag, bool ignore_off_page) {
  return GC_allocated_or_throw(ignore_off_page ? GC_MALLOC_IGNORE_OFF_PAGE(size) : GC_MALLOC(size));
}

inline void *GC_selective_alloc(size_t size, GC_true_type, bool ignore_off_page) {
  return GC_allocated_or_throw(ignore_off_page ? GC_MALLOC_ATOMIC_IGNORE_OFF_PAGE(size)
                                               : GC_MALLOC_ATOMIC(size));
}

/* All of an allocator but `allocate`. GC_Family is the template that derives from it. */
template <template <class> class GC_Family, class GC_T> class GC_allocator_base {
public:
  typedef GC_T value_type;
  typedef GC_T *pointer;
  typedef const GC_T *const_pointer;
  typedef GC_T &reference;
  typedef const GC_T &const_reference;
  typedef size_t size_type;
  typedef ptrdiff_t difference_type;
  template <class GC_U> struct rebind { typedef GC_Family<GC_U> other; };

  void deallocate(pointer elements, size_type) GC_NOEXCEPT {
    GC_FREE(elements);
  }
  size_type max_size() const GC_NOEXCEPT {
    return (~static_cast<size_type>(0) >> 1) / sizeof(GC_T);
  }
  pointer address(reference element) const {
    return &element;
  }
  const_pointer address(const_reference element) const {
    return &element;
  }
#if __cplusplus >= 201103L
  template <class GC_U, class... GC_Args> void construct(GC_U *place, GC_Args &&...arguments) {
    ::new (const_cast<void *>(static_cast<const void *>(place)))
        GC_U(static_cast<GC_Args &&>(arguments)...);
  }
#else
  void construct(pointer place, const_reference value) {
    ::new (static_cast<void *>(place)) GC_T(value);
  }
#endif
  template <class GC_U> void destroy(GC_U *element) {
    element->~GC_U();
  }

protected:
  size_type GC_bytes_for(size_type count) const {
    if (count > max_size()) {
      GC_ALLOCATOR_THROW_OR_ABORT();
    }
    return count * sizeof(GC_T);
  }
};

template <template <class> class GC_Family> class GC_allocator_base<GC_Family, void> {
public:
  typedef void value_type;
  typedef void *pointer;
  typedef const void *const_pointer;
  typedef size_t size_type;
  typedef ptrdiff_t difference_type;
  template <class GC_U> struct rebind { typedef GC_Family<GC_U> other; };
};

template <template <class> class GC_Family, class GC_T, class GC_U>
inline bool operator==(const GC_allocator_base<GC_Family, GC_T> &,
                       const GC_allocator_base<GC_Family, GC_U> &) GC_NOEXCEPT {
  return true;
}

template <template <class> class GC_Family, class GC_T, class GC_U>
inline bool operator!=(const GC_allocator_base<GC_Family, GC_T> &,
                       const GC_allocator_base<GC_Family, GC_U> &) GC_NOEXCEPT {
  return false;
}

template <class GC_T> class gc_allocator : public GC_allocator_base<gc_allocator, GC_T> {
public:
  gc_allocator() GC_NOEXCEPT {}
  template <class GC_U> gc_allocator(const gc_allocator<GC_U> &) GC_NOEXCEPT {}

  GC_T *allocate(size_t count, const void * = NULL) {
    return static_cast<GC_T *>(GC_selective_alloc(this->GC_bytes_for(count),
                                                  GC_type_traits<GC_T>().GC_is_ptr_free, false));
  }
};

template <class GC_T>
class gc_allocator_ignore_off_page : public GC_allocator_base<gc_allocator_ignore_off_page, GC_T> {
public:
  gc_allocator_ignore_off_page() GC_NOEXCEPT {}
  template <class GC_U>
  gc_allocator_ignore_off_page(const gc_allocator_ignore_off_page<GC_U> &) GC_NOEXCEPT {}

  GC_T *allocate(size_t count, const void * = NULL) {
    return static_cast<GC_T *>(
        GC_selective_alloc(this->GC_bytes_for(count), GC_type_traits<GC_T>().GC_is_ptr_free, true));
  }
};

template <class GC_T>
class traceable_allocator : public GC_allocator_base<traceable_allocator, GC_T> {
public:
  traceable_allocator() GC_NOEXCEPT {}
  template <class GC_U> traceable_allocator(const traceable_allocator<GC_U> &) GC_NOEXCEPT {}

  GC_T *allocate(size_t count, const void * = NULL) {
    return static_cast<GC_T *>(
        GC_allocated_or_throw(GC_MALLOC_UNCOLLECTABLE(this->GC_bytes_for(count))));
  }
};

#ifdef GC_NAMESPACE_ALLOCATOR
}
#endif

#endif
