/* Thread calls that keep the collector informed. Under GC_THREADS, <gc/gc.h> includes this header
 * and the usual names lead to them, unless GC_NO_THREAD_REDIRECTS is defined. */
#if defined(GC_H) && defined(GC_PTHREADS) && !defined(GC_PTHREAD_REDIRECTS_H)
#define GC_PTHREAD_REDIRECTS_H

#ifndef GC_PTHREAD_REDIRECTS_ONLY
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

#ifndef GC_SUSPEND_THREAD_ID
#define GC_SUSPEND_THREAD_ID pthread_t
#endif

GC_BEGIN_DECLARATIONS

/* The new thread is registered from its first instruction to its last destructor. */
GC_API int GC_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                             void *(*start)(void *), void *argument);
GC_API int GC_pthread_join(pthread_t thread, void **result);
GC_API int GC_pthread_detach(pthread_t thread);
GC_API int GC_pthread_cancel(pthread_t thread);
GC_API void GC_pthread_exit(void *result) __attribute__((__noreturn__));
GC_API void *GC_dlopen(const char *path, int flags);
/* Never blocks the suspend signal. Strict ISO C has no sigset_t. */
#if defined(SIG_BLOCK) || defined(GC_PTHREAD_SIGMASK_NEEDED)
GC_API int GC_pthread_sigmask(int how, const sigset_t *set, sigset_t *old_set);
#endif

GC_END_DECLARATIONS
#endif

#if !defined(GC_NO_THREAD_REDIRECTS) && !defined(GC_USE_LD_WRAP)
#undef pthread_create
#define pthread_create GC_pthread_create
#undef pthread_join
#define pthread_join GC_pthread_join
#undef pthread_detach
#define pthread_detach GC_pthread_detach
#undef pthread_exit
#define pthread_exit GC_pthread_exit
#ifndef GC_NO_PTHREAD_CANCEL
#undef pthread_cancel
#define pthread_cancel GC_pthread_cancel
#endif
#ifndef GC_NO_PTHREAD_SIGMASK
#undef pthread_sigmask
#define pthread_sigmask GC_pthread_sigmask
#endif
#ifndef GC_NO_DLOPEN
#undef dlopen
#define dlopen GC_dlopen
#endif
#endif

#endif
