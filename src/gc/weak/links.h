/* Weak references: disappearing links, which are cleared when their target dies, and toggle
   references, which are strong or weak as the client says each time. All of it needs the lock. */
#pragma once

#include "gc/base/settings.h"

typedef enum LinkLength {
  LINK_SHORT, /* cleared before finalization can bring the target back */
  LINK_LONG,  /* cleared after */
} LinkLength;

/* These return libgc's result codes, except the second, which says whether there was a link. */
int links_register(LinkLength length, void **link, const void *target);
bool links_unregister(LinkLength length, void **link);
int links_move(LinkLength length, void **link, void **new_link);
int links_add_toggle(void *object, bool strong);

size_t links_count(void);

/* Before the world stops: asks the client about each toggle reference. */
void links_review_toggles(void);

/* In each pause: passes the strong toggle references to `keep`. */
void links_push_roots(void (*keep)(const void *object));

/* In the pause that ends marking, before and after finalization. */
void links_clear_short(bool minor);
void links_clear_rest(bool minor);
