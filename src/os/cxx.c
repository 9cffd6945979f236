#include "os/cxx.h"

#include "os/message.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <unwind.h>

#define GET_NEW_HANDLER "_ZSt15get_new_handlerv"
#define THROW_BAD_ALLOC "_ZSt17__throw_bad_allocv"

#define WEAK_IMPORT(name) __asm__(name) __attribute__((weak, visibility("default")))

typedef void Procedure(void);

extern Procedure *get_new_handler(void) WEAK_IMPORT(GET_NEW_HANDLER);
extern void throw_bad_alloc(void) WEAK_IMPORT(THROW_BAD_ALLOC);
extern void *begin_catch(void *exception) WEAK_IMPORT("__cxa_begin_catch");
extern void end_catch(void) WEAK_IMPORT("__cxa_end_catch");

/* A static link leaves out what only weak references want, but has these if anything throws and
   catches std::bad_alloc. */
extern void *allocate_exception(size_t size) WEAK_IMPORT("__cxa_allocate_exception");
extern void throw_exception(void *exception, void *type, void *destructor)
    WEAK_IMPORT("__cxa_throw");
extern char bad_alloc_type[] WEAK_IMPORT("_ZTISt9bad_alloc");
extern void *bad_alloc_vtable[] WEAK_IMPORT("_ZTVSt9bad_alloc");

/* Weak references are null if the runtime came in later, with a plug-in. A static program cannot
   be in that case, and its linker warns about any plain use of dlopen. */
static void *find(void *linked, const char *name) {
  static const char *const runtimes[] = {"libstdc++.so.6", "libc++.so.1"};
  void *(*open)(const char *, int) =
      linked == NULL ? (void *(*)(const char *, int))dlsym(RTLD_DEFAULT, "dlopen") : NULL;
  for (size_t i = 0; open != NULL && linked == NULL && i < COUNT_OF(runtimes); i++) {
    void *runtime = open(runtimes[i], RTLD_LAZY | RTLD_NOLOAD);
    if (runtime != NULL) {
      linked = dlsym(runtime, name);
      dlclose(runtime);
    }
  }
  return linked;
}

#define FIND(function, name) ((__typeof__(function) *)find((void *)(function), name))

void cxx_handle_failure(void) {
  Procedure *(*getter)(void) = FIND(get_new_handler, GET_NEW_HANDLER);
  Procedure *handler = getter != NULL ? getter() : NULL;
  handler = handler != NULL ? handler : FIND(throw_bad_alloc, THROW_BAD_ALLOC);
  if (handler != NULL) {
    handler();
    return;
  }
  if (allocate_exception != NULL && throw_exception != NULL && bad_alloc_vtable != NULL) {
    void **exception = allocate_exception(sizeof *exception);
    *exception = &bad_alloc_vtable[2]; /* past the offset and the type */
    throw_exception(exception, bad_alloc_type, NULL);
  }
  fatal("operator new: out of memory, and there is no C++ runtime to throw std::bad_alloc");
}

bool cxx_has_new_handler(void) {
  Procedure *(*getter)(void) = FIND(get_new_handler, GET_NEW_HANDLER);
  return getter != NULL && getter() != NULL;
}

/* C has no catch, so cxx_catching gives its frame a personality routine. That claims every
   exception, and jumps home once the unwinder has cleaned up the frames in between. */
typedef struct Catcher {
  jmp_buf home;
  void *volatile exception;
} Catcher;

static _Thread_local Catcher *innermost;

static __attribute__((used)) _Unwind_Reason_Code
catch_everything(int version, _Unwind_Action actions, _Unwind_Exception_Class language,
                 struct _Unwind_Exception *exception, struct _Unwind_Context *context) {
  (void)version, (void)language, (void)context;
  if (actions & _UA_FORCE_UNWIND) {
    return _URC_CONTINUE_UNWIND;
  }
  if (actions & _UA_SEARCH_PHASE) {
    return _URC_HANDLER_FOUND;
  }
  innermost->exception = exception;
  longjmp(innermost->home, 1);
}

static NOINLINE void *call_in_catching_frame(void *(*attempt)(size_t, size_t), size_t size,
                                             size_t alignment) {
  void *block = attempt(size, alignment);
  /* Coming after the call, this also keeps it from becoming a jump. 0x1b: a relative address. */
  __asm__ volatile(".cfi_personality 0x1b, catch_everything" : "+r"(block));
  return block;
}

void *cxx_catching(void *(*attempt)(size_t, size_t), size_t size, size_t alignment) {
  Catcher catcher;
  Catcher *outer = innermost;
  innermost = &catcher;
  if (setjmp(catcher.home) == 0) {
    void *block = call_in_catching_frame(attempt, size, alignment);
    innermost = outer;
    return block;
  }
  innermost = outer;
  void *(*begin)(void *) = FIND(begin_catch, "__cxa_begin_catch");
  Procedure *end = FIND(end_catch, "__cxa_end_catch");
  if (begin != NULL && end != NULL) {
    begin(catcher.exception);
    end();
  }
  return NULL;
}
