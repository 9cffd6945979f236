/* The running processes that a command looks into: one, or also its descendants that run on Croft.
 */
#pragma once

#include "support/lists.h"
#include "symbols/notes.h"

typedef struct TreeMember {
  Target target;
  CroftInstances croft;
  bool is_gone;
  void *state; /* the caller's; NULL at first */
} TreeMember;

typedef struct ProcessTree {
  Target root;
  bool has_descendants; /* may be set later, before a refresh */
  bool needs_malloc;    /* the collector alone does not make a member */
  GPtrArray *members;   /* parents first; the caller may remove and free those that are gone */
  GHashTable *known;    /* the ids of the living members, and of processes that were refused */
} ProcessTree;

/* Ends the command, saying why, unless there is a member. With descendants, the root itself need
 * not be one. */
ProcessTree *process_tree_open(pid_t root, bool has_descendants, bool needs_malloc);

/* Adds the descendants that have appeared, or have become other programs. */
void process_tree_refresh(ProcessTree *tree);

/* For a member that can no longer be read. Its name and label stay. */
void process_tree_drop(ProcessTree *tree, TreeMember *member);

/* As REQUEST_SET, for each of the member's allocators. */
#define MEMBER_REQUEST(member, field, value)                                                       \
  member_request_at(member, offsetof(PublishedAllocator, request.field), value)
bool member_request_at(const TreeMember *member, size_t offset, uint64_t value);

/* A sentence about the descendants that were left out, or NULL if none runs on Croft. The caller
 * frees it; or the second function says it. */
char *process_tree_mention_others(const ProcessTree *tree);
void process_tree_warn_of_others(const ProcessTree *tree);

/* "name (pid 123)", and then such as " and 4 descendants". The caller frees it. */
char *process_tree_label(const ProcessTree *tree);
