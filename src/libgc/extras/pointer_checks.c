/* The checks behind GC_PTR_ADD, GC_PTR_STORE and their kin. */
#include "libgc/internal.h"
#include "os/message.h"

#include <gc/gc.h>
#include <stdlib.h>

static void give_up(const char *reason) {
  GC_get_abort_func()(reason);
  abort();
}

static void report_escape(void *derived, void *original) {
  message("%p and %p are not in the same object", derived, original);
  give_up("GC_same_obj failed");
}

static void report_displacement(void *address) {
  message("a pointer to %p does not keep its object alive; see GC_register_displacement", address);
  give_up("GC_is_valid_displacement failed");
}

static void report_invisible(void *place) {
  message("the collector would not see a pointer stored at %p", place);
  give_up("GC_is_visible failed");
}

void (*GC_same_obj_print_proc)(void *, void *) = report_escape;
void (*GC_is_valid_displacement_print_proc)(void *) = report_displacement;
void (*GC_is_visible_print_proc)(void *) = report_invisible;

void *GC_same_obj(void *derived, void *original) {
  if (GC_base(derived) != GC_base(original)) {
    GC_same_obj_print_proc(derived, original);
  }
  return derived;
}

void *GC_is_valid_displacement(void *address) {
  char *base = GC_base(address);
  if (base != NULL && !GC_get_all_interior_pointers() &&
      !libgc_displacement_is_valid((size_t)((char *)address - base))) {
    GC_is_valid_displacement_print_proc(address);
  }
  return address;
}

/* Any memory outside the heap might be some thread's stack, or be pushed by a hook. */
void *GC_is_visible(void *place) {
  if ((uintptr_t)place % sizeof(void *) != 0) {
    GC_is_visible_print_proc(place);
  }
  return place;
}

void *GC_pre_incr(void **pointer, ptrdiff_t bytes) {
  *pointer = GC_is_valid_displacement(GC_same_obj((char *)*pointer + bytes, *pointer));
  return *pointer;
}

void *GC_post_incr(void **pointer, ptrdiff_t bytes) {
  void *before = *pointer;
  GC_pre_incr(pointer, bytes);
  return before;
}

void GC_set_same_obj_print_proc(GC_same_obj_print_proc_t report) {
  GC_same_obj_print_proc = report;
}

GC_same_obj_print_proc_t GC_get_same_obj_print_proc(void) {
  return GC_same_obj_print_proc;
}

void GC_set_is_valid_displacement_print_proc(GC_valid_ptr_print_proc_t report) {
  GC_is_valid_displacement_print_proc = report;
}

GC_valid_ptr_print_proc_t GC_get_is_valid_displacement_print_proc(void) {
  return GC_is_valid_displacement_print_proc;
}

void GC_set_is_visible_print_proc(GC_valid_ptr_print_proc_t report) {
  GC_is_visible_print_proc = report;
}

GC_valid_ptr_print_proc_t GC_get_is_visible_print_proc(void) {
  return GC_is_visible_print_proc;
}
