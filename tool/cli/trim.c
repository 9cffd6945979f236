/* croft trim: makes a running process give back its free memory. */

#include "cli/command.h"
#include "process/pace.h"
#include "support/format.h"
#include "symbols/process_tree.h"

#define POLL_SECONDS 0.01

static double wait_seconds;
static bool is_tree;

static const Option options[] = {
    {"tree", NULL, "trim its descendants too", .flag = &is_tree},
    {"wait", "TIME", "how long to wait for that; the request stands afterwards", .preset = "2s",
     .seconds = &wait_seconds},
    {0},
};

/* A TreeMember's state. */
typedef struct TrimProgress {
  double resident_before, resident_after, bytes;
  size_t answers;
  size_t unused; /* collectors that the program has never called */
} TrimProgress;

static bool read_resident(const Target *target, double *bytes) {
  Residency residency = {0};
  bool lives = target_residency(target, &residency);
  *bytes = (double)(residency.anonymous + residency.files);
  return lives;
}

static bool read_collector(const TreeMember *member, size_t index, PublishedCollector *collector) {
  return target_read(&member->target, member->croft.collectors.addresses[index], collector,
                     sizeof *collector) &&
         collector->header.layout == COLLECTOR_LAYOUT;
}

static bool ask(TreeMember *member) {
  TrimProgress *progress = member->state = g_new0(TrimProgress, 1);
  uint64_t number = request_number();
  bool lives = read_resident(&member->target, &progress->resident_before) &&
               MEMBER_REQUEST(member, trim, number);
  for (size_t i = 0; lives && i < member->croft.collectors.count; i++) {
    uintptr_t address = member->croft.collectors.addresses[i];
    PublishedCollector collector;
    lives = read_collector(member, i, &collector) &&
            target_write(&member->target, address + offsetof(PublishedCollector, trim_request),
                         &number, sizeof number);
  }
  return lives;
}

/* An allocator that has gone on to another command's later request has served this one too. */
static bool read_answers(const TreeMember *member, TrimProgress *progress) {
  *progress = (TrimProgress){.resident_before = progress->resident_before};
  for (size_t i = 0; i < member->croft.allocators.count; i++) {
    uintptr_t allocator = member->croft.allocators.addresses[i];
    PublishedAllocator published;
    if (!request_read(&member->target, allocator, &published)) {
      return false;
    }
    if (published.reply.trim == published.request.trim &&
        request_read(&member->target, allocator, &published)) {
      progress->answers++;
      progress->bytes += (double)published.reply.trimmed_bytes;
    }
  }
  for (size_t i = 0; i < member->croft.collectors.count; i++) {
    PublishedCollector collector;
    if (!read_collector(member, i, &collector)) {
      return false;
    }
    if (collector.space == NULL) {
      progress->unused++;
    } else if (collector.trim_reply == collector.trim_request &&
               read_collector(member, i, &collector)) {
      progress->answers++;
      progress->bytes += (double)collector.trimmed_bytes;
    }
  }
  return progress->answers == 0 || read_resident(&member->target, &progress->resident_after);
}

static bool is_awaited(const TreeMember *member) {
  const TrimProgress *progress = member->state;
  return !member->is_gone && progress->answers + progress->unused <
                                 member->croft.allocators.count + member->croft.collectors.count;
}

/* Returns whether any has yet to answer. */
static bool poll_members(ProcessTree *tree) {
  bool awaits = false;
  FOR_EACH(TreeMember, member, tree->members) {
    if (member->state == NULL ? !ask(member)
                              : is_awaited(member) && !read_answers(member, member->state)) {
      process_tree_drop(tree, member);
    }
    awaits |= is_awaited(member);
  }
  return awaits;
}

static void print_result(const TreeMember *member) {
  const TrimProgress *progress = member->state;
  if (member->is_gone) {
    printf("%s ended meanwhile\n", member->target.label);
  } else if (progress->answers == 0) {
    printf("%s has yet to act on the request; it will when it next allocates\n",
           member->target.label);
  } else {
    printf("%s gave back %s; its resident memory went from %s to %s\n", member->target.label,
           format_bytes(progress->bytes).text, format_bytes(progress->resident_before).text,
           format_bytes(progress->resident_after).text);
    if (is_awaited(member)) {
      puts("Another copy of Croft in the process has yet to act; it will when it next allocates");
    }
  }
}

static int trim_main(char **operands) {
  ProcessTree *tree = process_tree_open(target_parse_operand(operands), is_tree, false);
  for (double deadline = pace_now() + wait_seconds; poll_members(tree) && pace_now() < deadline;) {
    pace_sleep(POLL_SECONDS);
  }
  double bytes = 0;
  FOR_EACH(const TreeMember, member, tree->members) {
    if (member->is_gone && !is_tree) {
      request_fail(&member->target);
    }
    print_result(member);
    bytes += ((TrimProgress *)member->state)->bytes;
  }
  if (tree->members->len > 1) {
    printf("In all, %u processes gave back %s\n", tree->members->len, format_bytes(bytes).text);
  }
  process_tree_warn_of_others(tree);
  return EXIT_SUCCESS;
}

const Command trim_command = {
    "trim",
    "Make a running process give back its free memory",
    .usage = "PID",
    .description = "Makes a process that runs on Croft give its free memory back to the system, "
                   "and says how much went. The process does so when it next allocates.",
    .example = "croft trim $(pidof redis-server)",
    .options = {options},
    .operands = OPERANDS_OTHER,
    .run = trim_main,
};
