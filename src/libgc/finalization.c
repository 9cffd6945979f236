/* libgc's calls for finalizers, disappearing links and toggle references. */

#include "gc/cycle/trigger.h"
#include "gc/weak/finalizers.h"
#include "gc/weak/links.h"

#include <gc/javaxfc.h>

static void register_finalizer(void *object, Ordering ordering, Closure closure,
                               GC_finalization_proc *old_call, void **old_data) {
  Closure previous = {0};
  if (!GC_find_leak && !finalizers_register(object, ordering, closure, &previous)) {
    settings_warn("GC Warning: no memory to register a finalizer for %p\n", (GC_word)object);
  }
  trigger_note_finalizer();
  if (old_call != NULL) {
    *old_call = previous.call;
  }
  if (old_data != NULL) {
    *old_data = previous.data;
  }
}

void GC_register_finalizer(void *object, GC_finalization_proc call, void *data,
                           GC_finalization_proc *old_call, void **old_data) {
  register_finalizer(object, ORDER_NORMAL, (Closure){call, data}, old_call, old_data);
}

void GC_register_finalizer_ignore_self(void *object, GC_finalization_proc call, void *data,
                                       GC_finalization_proc *old_call, void **old_data) {
  register_finalizer(object, ORDER_IGNORE_SELF, (Closure){call, data}, old_call, old_data);
}

void GC_register_finalizer_no_order(void *object, GC_finalization_proc call, void *data,
                                    GC_finalization_proc *old_call, void **old_data) {
  register_finalizer(object, ORDER_NONE, (Closure){call, data}, old_call, old_data);
}

void GC_register_finalizer_unreachable(void *object, GC_finalization_proc call, void *data,
                                       GC_finalization_proc *old_call, void **old_data) {
  register_finalizer(object, ORDER_UNREACHABLE, (Closure){call, data}, old_call, old_data);
}

int GC_should_invoke_finalizers(void) {
  return finalizers_are_ready();
}

int GC_invoke_finalizers(void) {
  return finalizers_run(load_relaxed(&settings.finalizers_per_call));
}

void GC_finalize_all(void) {
  store_relaxed(&settings.finalizers_per_call, 0);
  do {
    finalizers_run(0);
  } while (finalizers_ready_all());
}

static bool is_aligned(void **link) {
  return (uintptr_t)link % sizeof *link == 0;
}

static void require_link(void **link) {
  if (link == NULL || !is_aligned(link)) {
    settings_abort("%p cannot be a disappearing link: it must be the address of a pointer", link);
  }
}

static int register_link(LinkLength length, void **link, const void *target) {
  require_link(link);
  if (GC_find_leak) {
    return GC_UNIMPLEMENTED;
  }
  heap_lock();
  int result = links_register(length, link, target);
  heap_unlock();
  return result;
}

static int unregister_link(LinkLength length, void **link) {
  heap_lock();
  bool found = links_unregister(length, link);
  heap_unlock();
  return found;
}

static int move_link(LinkLength length, void **link, void **new_link) {
  require_link(new_link);
  heap_lock();
  int result = links_move(length, link, new_link);
  heap_unlock();
  return result;
}

int GC_register_disappearing_link(void **link) {
  void *object = GC_base(link);
  if (object == NULL) {
    settings_abort("GC_register_disappearing_link(%p): the link is not inside an object", link);
  }
  return register_link(LINK_SHORT, link, object);
}

int GC_general_register_disappearing_link(void **link, const void *target) {
  return register_link(LINK_SHORT, link, target);
}

int GC_register_long_link(void **link, const void *target) {
  return register_link(LINK_LONG, link, target);
}

int GC_unregister_disappearing_link(void **link) {
  return unregister_link(LINK_SHORT, link);
}

int GC_unregister_long_link(void **link) {
  return unregister_link(LINK_LONG, link);
}

int GC_move_disappearing_link(void **link, void **new_link) {
  return move_link(LINK_SHORT, link, new_link);
}

int GC_move_long_link(void **link, void **new_link) {
  return move_link(LINK_LONG, link, new_link);
}

int GC_toggleref_add(void *object, int strong) {
  heap_lock();
  int result = settings.toggle != NULL ? links_add_toggle(object, strong != 0) : GC_SUCCESS;
  heap_unlock();
  return result;
}
