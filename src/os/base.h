/* Compiler hints and arithmetic that every layer uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((cold, noinline))
#define EXPORT __attribute__((visibility("default")))
/* On a variable's declaration, so that other files address it directly and not through the GOT. */
#define HIDDEN __attribute__((visibility("hidden")))

/* For a thread-local variable, in code that may be built for plug-ins. */
#if defined(CROFT_DYNAMIC_TLS)
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("local-dynamic")))
#else
#define THREAD_LOCAL _Thread_local
#endif

/* For a plain field that one thread writes while others read it. */
#define load_relaxed(place) __atomic_load_n(place, __ATOMIC_RELAXED)
#define load_acquire(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
#define store_relaxed(place, value) __atomic_store_n(place, value, __ATOMIC_RELAXED)
#define store_release(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)

/* For a counter that one thread at a time changes while others read it. */
#define counter_add(place, change) store_relaxed(place, (__typeof__(*(place)))(*(place) + (change)))

/* Relaxed accesses that the compiler may fold into other instructions, for fast paths. They suit an
   aligned word whose every recent value would do. */
#if defined(__SANITIZE_THREAD__) || defined(CROFT_THREAD_SANITIZER)
#define load_folded(place) load_relaxed(place)
#define store_folded(place, value) store_relaxed(place, value)
#else
#define load_folded(place) (*(place))
#define store_folded(place, value) (*(place) = (value))
#endif

/* A release store that the compiler also keeps ahead of what follows, and can fold. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(CROFT_THREAD_SANITIZER)
#define store_ordered(place, value)                                                                \
  __asm__ volatile("movq %1, %0" : "=m"(*(place)) : "er"(value) : "memory")
#else
#define store_ordered(place, value)                                                                \
  (store_release(place, value), __atomic_signal_fence(__ATOMIC_SEQ_CST))
#endif

/* States an invariant. It is checked in the tests' build, and costs nothing in a release. */
#if defined(CROFT_ASSERTIONS)
#define ASSERT(condition)                                                                          \
  (likely(condition) ? (void)0 : assertion_failed(#condition, __FILE__, __LINE__))
#else
#define ASSERT(condition) ((void)sizeof(!(condition)))
#endif
__attribute__((cold, noreturn)) void assertion_failed(const char *text, const char *file, int line);

/* The value of a call that might have set errno, which needs <errno.h>. */
#define KEEPING_ERRNO(call)                                                                        \
  ({                                                                                               \
    int saved_errno = errno;                                                                       \
    __typeof__(call) call_result = call;                                                           \
    errno = saved_errno;                                                                           \
    call_result;                                                                                   \
  })

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

enum { CACHE_LINE = 64 };

static inline size_t min_size(size_t a, size_t b) {
  return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b) {
  return a > b ? a : b;
}

/* a - b, or zero. */
static inline size_t excess_of(size_t a, size_t b) {
  return a - min_size(a, b);
}

static inline size_t clamp_size(size_t value, size_t low, size_t high) {
  return min_size(max_size(value, low), high);
}

static inline bool is_power_of_two(size_t value) {
  return value != 0 && (value & (value - 1)) == 0;
}

/* In both, `unit` is a power of two. */
static inline size_t align_down(size_t value, size_t unit) {
  return value & ~(unit - 1);
}

static inline size_t align_up(size_t value, size_t unit) {
  return align_down(value + unit - 1, unit);
}

/* In both, `value` is not zero. */
static inline unsigned highest_bit(uint64_t value) {
  return 63 ^ (unsigned)__builtin_clzll(value);
}

static inline unsigned lowest_bit(uint64_t value) {
  return (unsigned)__builtin_ctzll(value);
}
