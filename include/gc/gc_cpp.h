/* The collector for C++ classes.
 *
 *   class Node : public gc {...};          new Node is collected
 *   class File : public gc_cleanup {...};  and its destructor runs when it is
 *   new (UseGC) T, new (NoGC) T            any type; see GCPlacement
 *
 * `delete` frees such a class at once. Link with -lgctba, or with -lgccpp to make the global `new`
 * return memory that is searched for pointers. GC_NAMESPACE puts the names in `boehmgc`. */
#ifndef GC_CPP_H
#define GC_CPP_H

#include "gc.h"

#define GC_cdecl GC_CALLBACK
#define GC_PLACEMENT_DELETE
#if !defined(GC_OPERATOR_NEW_ARRAY) && !defined(GC_NO_OPERATOR_NEW_ARRAY)
#define GC_OPERATOR_NEW_ARRAY
#endif

#if defined(GC_NEW_ABORTS_ON_OOM)
#define GC_NEW_FAILS() GC_abort_on_oom()
#elif defined(GC_INCLUDE_NEW)
#include <new>
#define GC_NEW_FAILS() throw std::bad_alloc()
#else
GC_API void GC_throw_bad_alloc();
#define GC_NEW_FAILS() GC_throw_bad_alloc()
#endif
#define GC_OP_NEW_OOM_CHECK(object) ((object) ? (void)0 : GC_NEW_FAILS())

#ifdef GC_NAMESPACE
#define GC_NS_QUALIFY(name) boehmgc::name
namespace boehmgc {
#else
#define GC_NS_QUALIFY(name) name
#endif

enum GCPlacement {
  UseGC, /* collected and searched */
#ifndef GC_NAME_CONFLICT
  GC = UseGC,
#endif
  NoGC,         /* searched only */
  PointerFreeGC /* collected only */
#ifdef GC_ATOMIC_UNCOLLECTABLE
  ,
  PointerFreeNoGC /* neither */
#endif
};

extern "C" {
typedef void (*GCCleanUpFunc)(void *object, void *data);
}

inline void *GC_new_placed(size_t size, GCPlacement placement) {
  void *object = placement == UseGC           ? GC_MALLOC(size)
                 : placement == PointerFreeGC ? GC_MALLOC_ATOMIC(size)
                 : placement == NoGC          ? GC_MALLOC_UNCOLLECTABLE(size)
                                              : GC_MALLOC_ATOMIC_UNCOLLECTABLE(size);
  GC_OP_NEW_OOM_CHECK(object);
  return object;
}

/* Each `delete` with a placement runs only when a constructor throws. */
class gc {
public:
  void *operator new(size_t size) {
    return GC_new_placed(size, UseGC);
  }
  void *operator new(size_t size, GCPlacement placement) {
    return GC_new_placed(size, placement);
  }
  void *operator new(size_t, void *place) GC_NOEXCEPT {
    return place;
  }
  void operator delete(void *object) GC_NOEXCEPT {
    GC_FREE(object);
  }
  void operator delete(void *object, GCPlacement) GC_NOEXCEPT {
    GC_FREE(object);
  }
  void operator delete(void *, void *) GC_NOEXCEPT {}

#ifdef GC_OPERATOR_NEW_ARRAY
  void *operator new[](size_t size) {
    return GC_new_placed(size, UseGC);
  }
  void *operator new[](size_t size, GCPlacement placement) {
    return GC_new_placed(size, placement);
  }
  void *operator new[](size_t, void *place) GC_NOEXCEPT {
    return place;
  }
  void operator delete[](void *object) GC_NOEXCEPT {
    GC_FREE(object);
  }
  void operator delete[](void *object, GCPlacement) GC_NOEXCEPT {
    GC_FREE(object);
  }
  void operator delete[](void *, void *) GC_NOEXCEPT {}
#endif
};

/* An object has one finalizer. Where several of its parts derive from this class, the one that is
 * constructed first gets it. */
class gc_cleanup : virtual public gc {
public:
  gc_cleanup() {
    char *self = reinterpret_cast<char *>(this);
    char *start = static_cast<char *>(GC_base(self));
    if (start) {
      /* An offset, because `this` as the finalizer's data would keep the object alive. */
      void *offset = reinterpret_cast<void *>(self - start);
      GC_finalization_proc earlier = GC_finalization_proc();
      void *earlier_data = offset;
      GC_register_finalizer_ignore_self(start, GC_destroy, offset, &earlier, &earlier_data);
      if (earlier) {
        GC_register_finalizer_ignore_self(start, earlier, earlier_data, NULL, NULL);
      }
    }
  }

  virtual ~gc_cleanup() {
    if (void *start = GC_base(this)) {
      GC_register_finalizer_ignore_self(start, NULL, NULL, NULL, NULL);
    }
  }

private:
  static void GC_destroy(void *start, void *offset) {
    void *self = static_cast<char *>(start) + reinterpret_cast<ptrdiff_t>(offset);
    static_cast<gc_cleanup *>(self)->~gc_cleanup();
  }
};

#ifdef GC_NAMESPACE
}
#endif

/* With UseGC, `cleanup` becomes the object's finalizer. */
inline void *operator new(size_t size, GC_NS_QUALIFY(GCPlacement) placement,
                          GC_NS_QUALIFY(GCCleanUpFunc) cleanup = NULL, void *data = NULL) {
  void *object = GC_NS_QUALIFY(GC_new_placed)(size, placement);
  if (cleanup && placement == GC_NS_QUALIFY(UseGC)) {
    GC_REGISTER_FINALIZER_IGNORE_SELF(object, cleanup, data, NULL, NULL);
  }
  return object;
}

inline void operator delete(void *object, GC_NS_QUALIFY(GCPlacement),
                            GC_NS_QUALIFY(GCCleanUpFunc) cleanup, void *) GC_NOEXCEPT {
  if (cleanup) {
    GC_REGISTER_FINALIZER_IGNORE_SELF(object, NULL, NULL, NULL, NULL);
  }
  GC_FREE(object);
}

#ifdef GC_OPERATOR_NEW_ARRAY
inline void *operator new[](size_t size, GC_NS_QUALIFY(GCPlacement) placement,
                            GC_NS_QUALIFY(GCCleanUpFunc) cleanup = NULL, void *data = NULL) {
  return operator new(size, placement, cleanup, data);
}

inline void operator delete[](void *object, GC_NS_QUALIFY(GCPlacement) placement,
                              GC_NS_QUALIFY(GCCleanUpFunc) cleanup, void *data) GC_NOEXCEPT {
  operator delete(object, placement, cleanup, data);
}
#endif

#endif
