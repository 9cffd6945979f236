#include "top/monitor.h"

#include "process/pace.h"
#include "support/message.h"

/* A process adds up what it allocates only on request. Returns whether any is left. */
static bool beat(const Monitor *monitor, uint64_t number) {
  bool any = false;
  FOR_EACH(const TreeMember, member, monitor->tree->members) {
    any |= MEMBER_REQUEST(member, counting_beat, number);
  }
  return any;
}

/* A reading that makes no sense leaves the one before it. A descendant that has had none may still
 * be loading, and is found again. */
static bool read_member(ProcessTree *tree, TreeMember *member) {
  MemberReadings *readings = member->state = member->state ?: g_new0(MemberReadings, 1);
  ReadingResult result =
      reading_take(&member->target, &member->croft, tree->has_descendants, &readings->latest);
  if (result == READING_SENSELESS && readings->latest.time == 0 && !tree->has_descendants) {
    fail(EXIT_FAILURE, "Croft's tables in %s are damaged, or are from an incompatible build",
         member->target.label);
  }
  if (result == READING_GONE || readings->latest.time == 0) {
    process_tree_drop(tree, member);
  } else if (readings->first.time == 0) {
    readings->first = readings->latest;
  }
  return !member->is_gone;
}

static void remove_gone(GPtrArray *members) {
  for (guint i = members->len; i-- > 0;) {
    TreeMember *member = members->pdata[i];
    if (member->is_gone) {
      g_free(member->state);
      g_free(g_ptr_array_remove_index(members, i));
    }
  }
}

static bool read_all(Monitor *monitor) {
  double start = pace_now();
  Reading sum = {0};
  FOR_EACH(TreeMember, member, monitor->tree->members) {
    if (read_member(monitor->tree, member)) {
      reading_add(&sum, &((MemberReadings *)member->state)->latest);
    }
  }
  monitor->has_ended = sum.time == 0;
  if (!monitor->has_ended) {
    remove_gone(monitor->tree->members);
    monitor->latest = sum;
    monitor->latest.time = start;
  }
  return !monitor->has_ended;
}

void monitor_start(Monitor *monitor, pid_t pid, bool is_tree) {
  monitor->tree = process_tree_open(pid, is_tree, false);
  monitor->mention = process_tree_mention_others(monitor->tree);
  if (!read_all(monitor)) {
    request_fail(&monitor->tree->root);
  }
  monitor->first = monitor->latest;
}

bool monitor_advance(Monitor *monitor, double seconds) {
  double deadline = monitor->latest.time + seconds;
  do {
    if (!beat(monitor, request_number())) {
      break;
    }
    if (!pace_sleep(MIN(BEAT_SECONDS, deadline - pace_now()))) {
      return false;
    }
  } while (pace_now() < deadline);
  process_tree_refresh(monitor->tree);
  return read_all(monitor);
}

void monitor_stop(const Monitor *monitor) {
  beat(monitor, 0);
}
