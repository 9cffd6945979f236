#include "symbols/process_tree.h"

#include "process/descendants.h"
#include "process/proc.h"
#include "support/format.h"
#include "support/message.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Returns zero or an errno, which is ESRCH for one that is not on Croft. */
static int try_open(const ProcessTree *tree, pid_t pid, TreeMember *member) {
  int error = target_try_open(pid, &member->target);
  bool fits = error == 0 && pid != getpid() && notes_try_find(&member->target, &member->croft) &&
              (!tree->needs_malloc || member->croft.allocators.count != 0);
  return error == 0 && !fits ? ESRCH : error;
}

static void consider(ProcessTree *tree, pid_t pid) {
  if (!g_hash_table_add(tree->known, GINT_TO_POINTER(pid))) {
    return;
  }
  TreeMember member = {0};
  int error = try_open(tree, pid, &member);
  if (error == 0) {
    g_ptr_array_add(tree->members, g_memdup2(&member, sizeof member));
  } else if (error == ESRCH) {
    process_tree_drop(tree, &member);
  } else {
    target_close(&member.target);
    complain("process %d is left out, since it cannot be looked into: %s", pid, strerror(error));
  }
}

/* Once the root has ended, its id may be another's. */
void process_tree_refresh(ProcessTree *tree) {
  Residency residency;
  if (tree->has_descendants && target_residency(&tree->root, &residency)) {
    consider(tree, tree->root.pid);
    Descendants descendants = descendants_of(tree->root.pid);
    for (size_t i = 0; i < descendants.count; i++) {
      consider(tree, descendants.items[i].id);
    }
  }
}

ProcessTree *process_tree_open(pid_t root, bool has_descendants, bool needs_malloc) {
  proc_allow_descriptors();
  ProcessTree *tree = g_new(ProcessTree, 1);
  *tree = (ProcessTree){target_open(root), has_descendants, needs_malloc, g_ptr_array_new(),
                        g_hash_table_new(NULL, NULL)};
  consider(tree, root);
  process_tree_refresh(tree);
  if (tree->members->len == 0) {
    process_tree_warn_of_others(tree);
    notes_find(&tree->root, needs_malloc);
    fail(EXIT_FAILURE, "cannot look into %s", tree->root.label);
  }
  return tree;
}

void process_tree_drop(ProcessTree *tree, TreeMember *member) {
  if (!member->is_gone) {
    member->is_gone = true;
    g_hash_table_remove(tree->known, GINT_TO_POINTER(member->target.pid));
    target_close(&member->target);
  }
}

bool member_request_at(const TreeMember *member, size_t offset, uint64_t value) {
  bool lives = true;
  for (size_t i = 0; lives && i < member->croft.allocators.count; i++) {
    lives = request_set_at(&member->target, member->croft.allocators.addresses[i], offset, value);
  }
  return lives;
}

char *process_tree_mention_others(const ProcessTree *tree) {
  Descendants descendants =
      tree->has_descendants ? (Descendants){0} : descendants_of(tree->root.pid);
  size_t count = 0;
  for (size_t i = 0; i < descendants.count; i++) {
    TreeMember member;
    count += try_open(tree, descendants.items[i].id, &member) == 0;
    target_close(&member.target);
  }
  return count == 0 ? NULL
                    : g_strdup_printf("%s has %zu child process%s on Croft, which --tree includes",
                                      tree->root.label, count, count == 1 ? "" : "es");
}

void process_tree_warn_of_others(const ProcessTree *tree) {
  g_autofree char *others = process_tree_mention_others(tree);
  if (others != NULL) {
    complain("%s", others);
  }
}

char *process_tree_label(const ProcessTree *tree) {
  size_t count = 0;
  FOR_EACH(const TreeMember, member, tree->members) {
    count += member->target.pid != tree->root.pid;
  }
  return count == 0
             ? g_strdup(tree->root.label)
             : g_strdup_printf("%s and %zu descendant%s", tree->root.label, count, plural(count));
}
