/* Finds out what a pointer is, and stops the program unless it is a live block or not Croft's. */
#pragma once

#include "alloc/arena/mapping.h"

typedef enum Form {
  FORM_SLAB,
  FORM_MIXED,
  FORM_EXTENT,
  FORM_MAPPING,
  FORM_GUARDED,
  FORM_FOREIGN
} Form;

typedef struct Found {
  Form form;
  SizeClass size_class; /* under which a cache may take it, or CLASS_NONE */
  size_t size;          /* usable */
  Arena *arena;
  Mapping *mapping;
  size_t *slack; /* where a block that no cache takes has that, or NULL */
} Found;

/* `call` names the function that was given the pointer, which is not NULL. */
Found lookup(const void *block, const char *call);
