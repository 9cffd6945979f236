#include "gc/weak/links.h"

#include "gc/heap/heap.h"
#include "gc/heap/metadata.h"
#include "gc/heap/table.h"

typedef struct Link {
  Entry entry; /* its key is the link's address */
  const void *target;
} Link;

typedef struct Toggle {
  void *object;
  bool strong;
} Toggle;

static Table tables[] = {
    [LINK_SHORT] = {.entry_size = sizeof(Link)}, [LINK_LONG] = {.entry_size = sizeof(Link)}};
static Array toggles;

int links_register(LinkLength length, void **link, const void *target) {
  ASSERT(heap_is_locked());
  Table *table = &tables[length];
  /* A link with a new target is young again. */
  bool known = links_unregister(length, link);
  Link *added = table_add(table, link);
  if (added == NULL) {
    return GC_NO_MEMORY;
  }
  added->target = target;
  return known ? GC_DUPLICATE : GC_SUCCESS;
}

bool links_unregister(LinkLength length, void **link) {
  Link *found = table_find(&tables[length], link);
  if (found != NULL) {
    table_remove(&tables[length], found);
  }
  return found != NULL;
}

int links_move(LinkLength length, void **link, void **new_link) {
  Table *table = &tables[length];
  Link *found = table_find(table, link);
  if (found == NULL) {
    return GC_NOT_FOUND;
  }
  if (link == new_link) {
    return GC_SUCCESS;
  }
  if (table_find(table, new_link) != NULL) {
    return GC_DUPLICATE;
  }
  const void *target = found->target;
  table_remove(table, found);
  Link *moved = table_add(table, new_link); /* into the room just made */
  moved->target = target;
  return GC_SUCCESS;
}

int links_add_toggle(void *object, bool strong) {
  Toggle *toggle = metadata_push(&toggles, sizeof *toggle);
  if (toggle == NULL) {
    return GC_NO_MEMORY;
  }
  *toggle = (Toggle){object, strong};
  return GC_SUCCESS;
}

size_t links_count(void) {
  return tables[LINK_SHORT].entries.count + tables[LINK_LONG].entries.count;
}

void links_review_toggles(void) {
  Toggle *all = toggles.items;
  size_t kept = 0;
  for (size_t i = 0; i < toggles.count; i++) {
    GC_ToggleRefStatus status =
        settings.toggle != NULL ? settings.toggle(all[i].object) : GC_TOGGLE_REF_DROP;
    if (status != GC_TOGGLE_REF_DROP) {
      all[kept++] = (Toggle){all[i].object, status == GC_TOGGLE_REF_STRONG};
    }
  }
  toggles.count = kept;
}

void links_push_roots(void (*keep)(const void *object)) {
  const Toggle *all = toggles.items;
  for (size_t i = 0; i < toggles.count; i++) {
    if (all[i].strong) {
      keep(all[i].object);
    }
  }
}

static void drop_dead_toggles(void) {
  Toggle *all = toggles.items;
  for (size_t i = toggles.count; i-- != 0;) {
    if (heap_is_dead(all[i].object)) {
      all[i] = all[--toggles.count];
    }
  }
}

/* The link may be in a dead object, which a finalizer may yet read; but not in a freed one. */
static bool survives_its_target(void *entry) {
  const Link *link = entry;
  void **place = link->entry.key;
  if (!heap_is_dead(link->target)) {
    return true;
  }
  if (space_find(&heap.pages.space, place) == NULL || heap_object(place).start != NULL) {
    *place = NULL;
  }
  return false;
}

static bool is_in_live_memory(void *entry) {
  return !heap_is_dead(((const Entry *)entry)->key);
}

static void filter(LinkLength length, bool minor, bool (*keep)(void *)) {
  ASSERT(heap.phase == PHASE_PAUSED);
  table_filter(&tables[length], minor ? tables[length].old : 0, keep);
}

void links_clear_short(bool minor) {
  filter(LINK_SHORT, minor, survives_its_target);
}

void links_clear_rest(bool minor) {
  filter(LINK_SHORT, minor, is_in_live_memory);
  filter(LINK_LONG, minor, is_in_live_memory);
  filter(LINK_LONG, minor, survives_its_target);
  table_age(&tables[LINK_SHORT]);
  table_age(&tables[LINK_LONG]);
  drop_dead_toggles();
}
