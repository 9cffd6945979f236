/* The switches that a client sets before including <gc/gc.h>, and the attributes of declarations.
 * Like every header in this folder, it is valid C89 and C++98. */
#ifndef GC_CONFIG_MACROS_H
#define GC_CONFIG_MACROS_H

#include <stddef.h>

/* Any one of these three asks for threads; the rest then follow. */
#if defined(GC_THREADS) || defined(GC_LINUX_THREADS) || defined(LINUX_THREADS)
#ifndef GC_THREADS
#define GC_THREADS
#endif
#ifndef GC_LINUX_THREADS
#define GC_LINUX_THREADS
#endif
#ifndef GC_PTHREADS
#define GC_PTHREADS
#endif
#ifndef GC_HAVE_PTHREAD_EXIT
#define GC_HAVE_PTHREAD_EXIT
#define GC_PTHREAD_EXIT_ATTRIBUTE __attribute__((__noreturn__))
#endif
#ifndef _REENTRANT
#define _REENTRANT 1
#endif
#else
#undef GC_PTHREADS
#endif

#if defined(USE_LD_WRAP) && !defined(GC_USE_LD_WRAP)
#define GC_USE_LD_WRAP
#endif

#define __GC
#define GC_GNUC_PREREQ(major, minor)                                                               \
  (__GNUC__ > (major) || (__GNUC__ == (major) && __GNUC_MINOR__ >= (minor)))

#define GC_SIZEOF_PTR __SIZEOF_POINTER__
#define GC_PTHREAD_CREATE_CONST const
#define GC_VERSION_VAL_T unsigned
#define GC_ADDR_LT(low, high) ((GC_word)(low) < (GC_word)(high))
#define GC_CAST_AWAY_CONST_PVOID(pointer) ((void *)(GC_word)(pointer))

/* GC_BUILD is defined while the collector itself is compiled. */
#ifndef GC_API
#ifdef GC_BUILD
#define GC_API extern __attribute__((__visibility__("default")))
#else
#define GC_API extern
#endif
#endif

/* Calling conventions, which clients put on their callbacks. Linux has only one. */
#ifndef GC_CALL
#define GC_CALL
#endif
#ifndef GC_CALLBACK
#define GC_CALLBACK GC_CALL
#endif

#ifndef GC_ATTR_MALLOC
#ifdef GC_OOM_FUNC_RETURNS_ALIAS
#define GC_ATTR_MALLOC
#else
#define GC_ATTR_MALLOC __attribute__((__malloc__))
#endif
#endif
#ifndef GC_ATTR_ALLOC_SIZE
#define GC_ATTR_ALLOC_SIZE(position) __attribute__((__alloc_size__(position)))
#endif
#ifndef GC_ATTR_CALLOC_SIZE
#define GC_ATTR_CALLOC_SIZE(count, size) __attribute__((__alloc_size__(count, size)))
#endif
#ifndef GC_ATTR_NONNULL
#define GC_ATTR_NONNULL(position) __attribute__((__nonnull__(position)))
#endif
#ifndef GC_ATTR_CONST
#define GC_ATTR_CONST __attribute__((__const__))
#endif
#ifndef GC_ATTR_NORETURN
#define GC_ATTR_NORETURN __attribute__((__noreturn__))
#endif
#ifndef GC_ATTR_DEPRECATED
#define GC_ATTR_DEPRECATED __attribute__((__deprecated__))
#endif

/* Opens the declaration of a call that returns a new object as big as its first argument. The
 * collector looks past that size, so its own build must not be told about it. */
#ifdef GC_BUILD
#define GC_ALLOCATES GC_API
#else
#define GC_ALLOCATES GC_API GC_ATTR_MALLOC GC_ATTR_ALLOC_SIZE(1)
#endif

#ifdef __cplusplus
#define GC_BEGIN_DECLARATIONS extern "C" {
#define GC_END_DECLARATIONS }
#ifndef GC_NOEXCEPT
#if __cplusplus >= 201103L
#define GC_NOEXCEPT noexcept
#else
#define GC_NOEXCEPT throw()
#endif
#endif
#ifndef GC_ATTR_EXPLICIT
#define GC_ATTR_EXPLICIT
#endif
#if !defined(__EXCEPTIONS) && !defined(GC_NEW_ABORTS_ON_OOM)
#define GC_NEW_ABORTS_ON_OOM
#endif
#else
#define GC_BEGIN_DECLARATIONS
#define GC_END_DECLARATIONS
#endif

#endif
