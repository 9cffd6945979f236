/* Going through GLib's arrays, and sorting them. */
#pragma once

#include <glib.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): types and names that are declared can have none. */

/* Declares `name` as each pointer in a GPtrArray in turn. */
#define FOR_EACH(type, name, array)                                                                \
  for (type **name##_at = (type **)(array)->pdata, *name;                                          \
       name##_at != NULL && name##_at < (type **)(array)->pdata + (array)->len &&                  \
       (name = *name##_at, true);                                                                  \
       name##_at++)

/* The same with the address of each item in a GArray. */
#define FOR_EACH_ITEM(type, name, array)                                                           \
  for (type *name = (type *)(array)->data;                                                         \
       name != NULL && name < (type *)(array)->data + (array)->len; name++)

/* NOLINTEND(bugprone-macro-parentheses) */

#define ASCENDING(left, right) (((left) > (right)) - ((left) < (right)))
#define DESCENDING(left, right) ASCENDING(right, left)

/* Defines a comparison for sorting, by a `key` that is written in terms of `item`, a pointer. */
#define DEFINE_ORDER(name, direction, type, key)                                                   \
  static int name(const void *one, const void *other) {                                            \
    type const *item = one;                                                                        \
    __auto_type first = (key);                                                                     \
    item = other;                                                                                  \
    return direction(first, key);                                                                  \
  }
