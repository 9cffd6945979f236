#include "alloc/observe/walk.h"

#include "alloc/arena/mixed_bits.h"
#include "alloc/observe/survey_roots.h"

#include <unistd.h>

typedef struct Walk {
  const Survey *survey;
  BlockRowVisitor *visit;
  const ClassInfo *classes;
} Walk;

#define VIEW(Type, address, count)                                                                 \
  ((Type const *)survey->view(survey->context, address, (count) * sizeof(Type)))

/* A thread holds its cache's lock for as long as it is inside the gate. */
void walk_busy_threads(const Survey *survey, ThreadVisitor *visit) {
  const size_t *visitors = VIEW(size_t, survey->roots->gate_visitors, 1);
  const Registry *all = VIEW(Registry, survey->roots->registry, 1);
  if (survey->roots->layout != SURVEY_LAYOUT || visitors == NULL || all == NULL) {
    return;
  }
  if (*visitors != 0) {
    visit(survey->context, 0);
  }
  const Cache *cache = all->threads;
  for (size_t left = SURVEY_CACHES_MAX;
       left != 0 && cache != NULL && (cache = VIEW(Cache, cache, 1)) != NULL;
       left--, cache = cache->next) {
    if (cache->is_locked) {
      visit(survey->context, cache->thread_pointer);
    }
  }
}

/* Neighbours of one size make one row. */
static void visit_mixed_page(const Walk *walk, uintptr_t start, const Page *page) {
  for (size_t granule = 0; granule < GRANULES;) {
    BlockRow row = {start + granule * ALIGNMENT, size_of_block_at(page, granule),
                    .is_cacheable = true};
    for (; row.size != 0 && granule < GRANULES && size_of_block_at(page, granule) == row.size;
         row.count++) {
      granule += row.size / ALIGNMENT;
    }
    if (row.count != 0) {
      walk->visit(walk->survey->context, row);
    }
    granule += row.count == 0;
  }
}

/* Visits what starts in a page, of which `left` remain in its range. Returns how many pages have
   nothing else start in them, or zero if it makes no sense. */
static size_t visit_page(const Walk *walk, uintptr_t start, const Page *page, size_t left) {
  SizeClass size_class = page->size_class;
  if (size_class == CLASS_NONE || size_class > CLASS_MIXED) {
    return 0;
  }
  size_t pages = class_has_slabs(size_class) ? walk->classes[size_class].pages : 1;
  bool reaches_on = size_class == CLASS_MIXED && *word_of(page, GRANULES - 1) >> 63;
  if (pages + reaches_on > left) {
    return 0;
  }
  if (page->arena == METADATA_ARENA) {
    return pages;
  }
  if (size_class == CLASS_MIXED) {
    visit_mixed_page(walk, start, page);
  } else if (class_has_slabs(size_class)) {
    ClassInfo info = walk->classes[size_class];
    walk->visit(walk->survey->context,
                (BlockRow){start, info.size, (uint32_t)min_size(info.blocks, SLAB_BLOCKS_MAX), true,
                           page->bits});
  } else {
    walk->visit(walk->survey->context,
                (BlockRow){start, page->size, 1, .is_cacheable = page->size <= CLASS_MAX});
  }
  return pages;
}

static bool visit_range(const Walk *walk, const Range *range) {
  const Survey *survey = walk->survey;
  size_t count = range->size / PAGE;
  if (count == 0 || count > MAX_PAGES) {
    return count == 0;
  }
  const PageEntry *entries = VIEW(PageEntry, range->table[TABLE_ENTRIES], count);
  const Page *pages = VIEW(Page, range->table[TABLE_PAGES], count);
  for (size_t i = 0, step; i < count; i += step) {
    if (entries == NULL || pages == NULL) {
      return false;
    }
    uintptr_t start = range->base + i * PAGE + entries[i].start % PAGE;
    if ((step = entries[i].word == 0 ? 1 : visit_page(walk, start, &pages[i], count - i)) == 0) {
      return false;
    }
  }
  return true;
}

static const void *view_for(void *walk, const void *address, size_t size) {
  const Survey *survey = ((const Walk *)walk)->survey;
  return survey->view(survey->context, address, size);
}

static void visit_mapping(void *context, uintptr_t start, uintptr_t end) {
  const Walk *walk = context;
  start += (size_t)getpagesize();
  walk->visit(walk->survey->context, (BlockRow){start, end - start, .count = 1});
}

bool walk_blocks(const Survey *survey, BlockRowVisitor *visit, SurveyRangeVisitor *exclude,
                 uintptr_t *free_key) {
  const SurveyRoots *roots = survey->roots;
  Walk walk = {survey, visit, VIEW(ClassInfo, roots->classes, CLASSES_END)};
  const Pages *pages = VIEW(Pages, roots->pages, 1);
  const uintptr_t *secret = VIEW(uintptr_t, roots->key_secret, 1);
  if (!survey_ranges(survey, exclude) || walk.classes == NULL || pages == NULL || secret == NULL) {
    return false;
  }
  exclude(survey->context, (uintptr_t)roots->pages, (uintptr_t)roots->pages + sizeof *pages);
  *free_key = *secret;
  for (size_t i = 0; i < min_size(pages->space.count, MAX_RANGES); i++) {
    if (!visit_range(&walk, &pages->space.ranges[i])) {
      return false;
    }
  }
  return survey_mappings(&(Survey){roots, .view = view_for, .context = &walk}, visit_mapping);
}
