#include "symbols/process_tree.h"

#include "process/descendants.h"
#include "support/format.h"
#include "support/message.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* NULL with an errno, which is ESRCH for one that is not on Croft. */
static TreeMember *try_open(const ProcessTree *tree, pid_t pid, int *error) {
  TreeMember *member = g_new0(TreeMember, 1);
  *error = target_try_open(pid, &member->target);
  if (*error == 0 && (pid == getpid() || !notes_try_find(&member->target, &member->croft) ||
                      (tree->needs_malloc && member->croft.allocators.count == 0))) {
    *error = ESRCH;
  }
  if (*error != 0) {
    g_clear_pointer(&member, process_tree_free_member);
  }
  return member;
}

static void consider(ProcessTree *tree, pid_t pid) {
  int error = ESRCH;
  bool is_known = g_hash_table_contains(tree->known, GINT_TO_POINTER(pid));
  TreeMember *member = is_known ? NULL : try_open(tree, pid, &error);
  if (member != NULL) {
    g_ptr_array_add(tree->members, member);
  } else if (error != ESRCH) {
    complain("process %d is left out, since it cannot be looked into: %s", pid, strerror(error));
  }
  if (error != ESRCH) {
    g_hash_table_add(tree->known, GINT_TO_POINTER(pid));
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

/* Each member takes two descriptors. */
static void allow_many_descriptors(void) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

ProcessTree *process_tree_open(pid_t root, bool has_descendants, bool needs_malloc) {
  allow_many_descriptors();
  ProcessTree *tree = g_new(ProcessTree, 1);
  *tree = (ProcessTree){target_open(root), has_descendants, needs_malloc, g_ptr_array_new(),
                        g_hash_table_new(NULL, NULL)};
  consider(tree, root);
  process_tree_refresh(tree);
  if (tree->members->len == 0) {
    g_autofree char *others = process_tree_mention_others(tree);
    if (others != NULL) {
      complain("%s", others);
    }
    needs_malloc ? (void)notes_find_allocators(&tree->root) : (void)notes_find(&tree->root);
    fail(EXIT_FAILURE, "cannot look into %s", tree->root.label);
  }
  return tree;
}

void process_tree_drop(ProcessTree *tree, TreeMember *member) {
  if (!member->is_gone) {
    member->is_gone = true;
    g_hash_table_remove(tree->known, GINT_TO_POINTER(member->target.pid));
    close(member->target.memory);
    close(member->target.folder);
    member->target.memory = member->target.folder = -1;
  }
}

void process_tree_free_member(TreeMember *member) {
  target_close(&member->target);
  g_free(member->croft.version);
  g_free(member);
}

char *process_tree_mention_others(const ProcessTree *tree) {
  Descendants descendants =
      tree->has_descendants ? (Descendants){0} : descendants_of(tree->root.pid);
  size_t count = 0;
  for (size_t i = 0; i < descendants.count; i++) {
    int error;
    TreeMember *member = try_open(tree, descendants.items[i].id, &error);
    count += member != NULL;
    g_clear_pointer(&member, process_tree_free_member);
  }
  return count == 0 ? NULL
                    : g_strdup_printf("%s has %zu child process%s on Croft, which --tree includes",
                                      tree->root.label, count, count == 1 ? "" : "es");
}

char *process_tree_label(const ProcessTree *tree) {
  size_t count = 0;
  for (size_t i = 0; i < tree->members->len; i++) {
    count += ((TreeMember *)tree->members->pdata[i])->target.pid != tree->root.pid;
  }
  return count == 0
             ? g_strdup(tree->root.label)
             : g_strdup_printf("%s and %zu descendant%s", tree->root.label, count, plural(count));
}
