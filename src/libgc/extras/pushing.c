/* Pushing memory by a descriptor, and handing a thread's stack to the client. */
#include "gc/base/kinds.h"
#include "os/array.h"
#include "os/stack.h"

#include <gc/gc_mark.h>

typedef struct Described {
  void **words;
  GC_word descriptor;
} Described;

/* A mark procedure may do a part of its object and push the rest, again and again. Such pushes wait
   here instead of nesting. They are the pause's leader's alone. */
static UNSCANNED Array waiting;
static bool in_procedure;

/* Croft's mark stack is elsewhere, so these arguments only have to be passed on. */
static struct GC_ms_entry *const NO_STACK = (struct GC_ms_entry *)&in_procedure;

static void push_word(void **word) {
  GC_mark_and_push(*word, NO_STACK, NO_STACK, word);
}

struct GC_ms_entry *GC_ms_push_all(void *start, void *end, struct GC_ms_entry *top,
                                   struct GC_ms_entry *limit) {
  (void)limit;
  GC_push_all(start, end);
  return top;
}

static void run_procedure(Described item) {
  GC_word environment = descriptor_environment(item.descriptor);
  unsigned number = descriptor_procedure(item.descriptor);
  if (number != PROCEDURE_LONG_BITMAP) {
    kinds.procedures[number]((GC_word *)item.words, NO_STACK, NO_STACK, environment);
    return;
  }
  const LongBitmap *bitmap = (const LongBitmap *)environment;
  for (size_t i = 0; i < bitmap->words; i++) {
    if (bitmap->bits[i / 64] >> i % 64 & 1) {
      push_word(item.words + i);
    }
  }
}

static void push_by_procedure(Described item) {
  Described *later = in_procedure ? array_push(&waiting, sizeof *later) : NULL;
  if (later != NULL) {
    *later = item;
    return;
  }
  bool outermost = !in_procedure;
  in_procedure = true;
  run_procedure(item);
  while (outermost && waiting.count != 0) {
    run_procedure(((Described *)waiting.items)[--waiting.count]);
  }
  in_procedure = !outermost;
}

static GC_word own_descriptor(void **words, GC_word descriptor) {
  ptrdiff_t offset = (ptrdiff_t)(descriptor - GC_DS_PER_OBJECT);
  if (offset >= 0) {
    return *(GC_word *)((char *)words + offset);
  }
  return *words != NULL ? *(GC_word *)((char *)*words - offset - GC_INDIR_PER_OBJ_BIAS) : 0;
}

void GC_push_obj_descr(void *object, GC_word descriptor) {
  void **words = object;
  while ((descriptor & GC_DS_TAGS) == GC_DS_PER_OBJECT) {
    descriptor = own_descriptor(words, descriptor);
  }
  if ((descriptor & GC_DS_TAGS) == GC_DS_LENGTH) {
    GC_push_all(words, (char *)words + descriptor);
  } else if ((descriptor & GC_DS_TAGS) == GC_DS_PROC) {
    push_by_procedure((Described){words, descriptor});
  } else {
    for (GC_word bits = descriptor - GC_DS_BITMAP; bits != 0; bits &= bits - 1) {
      push_word(words + (63 - lowest_bit(bits)));
    }
  }
}

struct GC_ms_entry *GC_ms_push_obj_descr(void *object, GC_word descriptor, struct GC_ms_entry *top,
                                         struct GC_ms_entry *limit) {
  (void)limit;
  GC_push_obj_descr(object, descriptor);
  return top;
}

typedef struct StackPush {
  GC_custom_push_proc push;
  void *data;
  void *base;
} StackPush;

static void *push_from(StackMark mark, void *context) {
  const StackPush *request = context;
  request->push((void **)align_up((uintptr_t)mark.pointer, sizeof(void *)),
                (void **)align_down((uintptr_t)request->base, sizeof(void *)), request->data,
                GC_CUSTOM_PUSH_HINT_EAGER);
  return NULL;
}

void GC_custom_push_regs_and_stack(GC_custom_push_proc push, void *data,
                                   const struct GC_stack_base *base, void *cold_frame) {
  (void)cold_frame;
  stack_call_marked(push_from, &(StackPush){push, data, base->mem_base});
}
