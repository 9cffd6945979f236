#include "profile/base.h"

#include "profile/formats.h"
#include "support/message.h"
#include "support/text.h"

#include <errno.h>
#include <zlib.h>

#define MAX_BASE_SIZE (256 * MIB)

/* Uncompressed. */
static GString *read_whole(const char *path) {
  gzFile file = gzopen(path, "re");
  if (file == NULL) {
    fail(EXIT_USAGE, "cannot read %s: %s", path, strerror(errno));
  }
  GString *bytes = g_string_new("");
  char piece[1 << 16];
  for (int count; (count = gzread(file, piece, sizeof piece)) > 0;) {
    if (g_string_append_len(bytes, piece, count)->len > MAX_BASE_SIZE) {
      fail(EXIT_USAGE, "%s: a profile may have at most 256 MiB", path);
    }
  }
  int error;
  const char *reason = gzerror(file, &error);
  if (error != Z_OK) {
    fail(EXIT_USAGE, "cannot read %s", reason); /* which starts with the path */
  }
  gzclose(file);
  return bytes;
}

/* A pprof profile always has a zero byte, the length of its first string. */
BaseProfile base_read(const char *path, Measure measure) {
  BaseProfile base = {text_line(path), {g_ptr_array_new(), g_ptr_array_new()}};
  g_autoptr(GString) bytes = read_whole(path);
  const char *mistake = bytes->len == 0 ? "it is empty"
                        : strlen(bytes->str) == bytes->len
                            ? folded_read(bytes->str, measure, base.sites)
                            : pprof_read((uint8_t *)bytes->str, bytes->len, measure, base.sites);
  if (mistake != NULL) {
    fail(EXIT_USAGE, "cannot compare with %s: %s", base.name, mistake);
  }
  return base;
}

/* What two stacks' frames must agree in, besides their functions. Files tell apart the static
 * functions of one name, so the last is only for stacks that have none, as folded ones. */
typedef enum Likeness { LIKE_PATHS, LIKE_LINES, LIKE_FILES, LIKE_NAMES, LIKENESS_COUNT } Likeness;

/* Folded stacks have ':' in place of ';'. Generated code has only an address, which never recurs.
 */
static char *key_of(const Stack *stack, Likeness likeness) {
  GString *key = g_string_new("");
  size_t count;
  g_autofree FlatFrame *frames = stack_flatten(stack, &count);
  for (size_t i = 0; i < count; i++) {
    const Frame *frame = frames[i].frame;
    const char *label = frame_label(frames[i].location, frame);
    g_string_append(key, g_str_has_prefix(label, "0x") ? "" : label);
    if (frame->file != NULL && likeness != LIKE_NAMES) {
      g_string_append_printf(key, "\t%s\t%d",
                             likeness == LIKE_PATHS ? frame->file : basename(frame->file),
                             likeness == LIKE_FILES ? 0 : frame->line);
    }
    g_string_append_c(key, '\n');
  }
  return g_strdelimit(g_string_free(key, false), ";", ':');
}

static bool lacks_files(const Stack *stack) {
  return stack->depth == 0 || stack->locations[0]->frame_count == 0 ||
         stack->locations[0]->frames[0].file == NULL;
}

/* Sites that are alike. Of the new ones the heaviest gives its lines to all. */
typedef struct SiteGroup {
  Site joined;
  uint64_t heaviest;
  bool has_now, has_base, lacks_files, is_listed;
} SiteGroup;

typedef struct GroupMember {
  const Site *site;
  bool is_base;
  SiteGroup *group;
} GroupMember;

static void join(const GroupMember *member, Measure measure) {
  SiteGroup *group = member->group;
  const Site *site = member->site;
  uint64_t weight = amounts_value(site->amounts, measure);
  if (!group->has_now || (!member->is_base && weight > group->heaviest)) {
    Site sums = group->joined;
    group->joined = *site;
    memcpy(group->joined.amounts, sums.amounts, sizeof sums.amounts);
    memcpy(group->joined.base, sums.base, sizeof sums.base);
    group->heaviest = weight;
  }
  amounts_add(member->is_base ? group->joined.base : group->joined.amounts, site->amounts);
  *(member->is_base ? &group->has_base : &group->has_now) = true;
  group->lacks_files |= lacks_files(&site->stack);
}

/* Lists the groups that have both sides, or all if this is the `last` time. Keeps the others'
 * members. */
static void match(ProcessProfile *result, GArray *members, Likeness likeness, bool is_last,
                  Measure measure) {
  g_autoptr(GHashTable) groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
  GroupMember *all = (GroupMember *)members->data;
  for (size_t i = 0; i < members->len; i++) {
    g_autofree char *key = key_of(&all[i].site->stack, likeness);
    all[i].group = g_hash_table_lookup(groups, key);
    if (all[i].group == NULL) {
      all[i].group = g_new0(SiteGroup, 1);
      g_hash_table_insert(groups, g_steal_pointer(&key), all[i].group);
    }
    join(&all[i], measure);
  }
  guint left = 0;
  for (size_t i = 0; i < members->len; i++) {
    SiteGroup *group = all[i].group;
    bool matches =
        group->has_now && group->has_base && (likeness != LIKE_NAMES || group->lacks_files);
    if (!matches && !is_last) {
      all[left++] = all[i];
    } else if (!group->is_listed) {
      group->is_listed = true;
      g_ptr_array_add(result->sites, g_memdup2(&group->joined, sizeof(Site)));
    }
  }
  g_array_set_size(members, left);
}

static void add_members(GArray *members, const GPtrArray *sites, bool is_base) {
  FOR_EACH(const Site, site, sites) {
    g_array_append_vals(members, &(GroupMember){site, is_base, NULL}, 1);
  }
}

Profile *base_compare(const BaseProfile *base, const Profile *profile, Measure measure) {
  Profile *result = profile_new();
  result->interval = profile->interval;
  result->start = profile->start;
  result->duration = profile->duration;
  result->base_name = base->name;
  const ProcessProfile *first = profile->heaps->len == 0 ? NULL : profile->heaps->pdata[0];
  Process process = first != NULL ? first->process : (Process){.program = "the program"};
  for (ProfiledHeap kind = 0; kind < PROFILED_HEAP_COUNT; kind++) {
    g_autoptr(GArray) members = g_array_new(false, false, sizeof(GroupMember));
    add_members(members, base->sites[kind], true);
    FOR_EACH(const ProcessProfile, heap, profile->heaps) {
      if (heap->heap == kind) {
        add_members(members, heap->sites, false);
      }
    }
    ProcessProfile *joined = profile_add_heap(result, &process, kind);
    for (Likeness likeness = 0; likeness < LIKENESS_COUNT; likeness++) {
      match(joined, members, likeness, false, measure);
    }
    match(joined, members, LIKE_PATHS, true, measure);
  }
  profile_finish(result);
  return result;
}
