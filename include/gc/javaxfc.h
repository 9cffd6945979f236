/* What a Java runtime needs besides: finalizing at exit, and suspending one thread. */
#ifndef GC_JAVAXFC_H
#define GC_JAVAXFC_H

#include "gc.h"

GC_BEGIN_DECLARATIONS

/* Runs every registered finalizer, of reachable objects too, in no particular order. */
GC_API void GC_finalize_all(void);

#ifdef GC_THREADS
#ifndef GC_SUSPEND_THREAD_ID
#define GC_SUSPEND_THREAD_ID void *
#endif
/* For registered threads. Collections go on while one is suspended. */
GC_API void GC_suspend_thread(GC_SUSPEND_THREAD_ID thread);
GC_API void GC_resume_thread(GC_SUSPEND_THREAD_ID thread);
GC_API int GC_is_thread_suspended(GC_SUSPEND_THREAD_ID thread);
#endif

GC_END_DECLARATIONS

#endif
