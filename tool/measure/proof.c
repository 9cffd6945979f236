#include "measure/proof.h"

#include <stdlib.h>

static size_t program_count(const RunStats *stats) {
  size_t count = 0;
  while (count < MOST_PROGRAMS && stats->keys[count] != 0) {
    count++;
  }
  return count;
}

/* A run may be many programs, such as a script and what it starts. The busiest one must be served;
 * in a run too short to tell, that is taken to be the last to start. */
static const FileId *main_program(const RunStats *stats) {
  size_t count = program_count(stats);
  bool guess = stats->busiest.inode == 0 && count > 0;
  return guess ? &stats->programs[count - 1].program : &stats->busiest;
}

static const ProgramStats *main_entry(const RunStats *stats) {
  for (size_t i = program_count(stats); i-- > 0;) {
    if (same_file(&stats->programs[i].program, main_program(stats))) {
      return &stats->programs[i];
    }
  }
  return NULL;
}

const char *proof_foreign_allocator(const RunStats *stats) {
  const ProgramStats *entry = main_entry(stats);
  const char *name = entry != NULL ? entry->allocator.name : NULL;
  bool foreign =
      name != NULL && !g_str_has_prefix(name, "libc.so") && !g_str_has_prefix(name, "libc-");
  return foreign ? name : NULL;
}

bool proof_collector_used(const RunStats *stats) {
  for (size_t i = program_count(stats); i-- > 0;) {
    if (stats->programs[i].collector_used) {
      return true;
    }
  }
  return false;
}

static char *served_by_another(const ProgramStats *entry, const FileId *provider,
                               const char *call) {
  if (same_file(provider, &entry->program)) {
    return g_strdup_printf("did not serve %s: %s has its own", call, provider->name);
  }
  return g_strdup_printf("did not serve %s: the calls went to %s", call, provider->name);
}

static char *collector_objection(const RunStats *stats, const ProgramStats *entry,
                                 const Contender *contender) {
  FileId wanted = identify_file(contender->collector);
  if (entry->collector.inode != 0 && !same_file(&entry->collector, &wanted)) {
    return served_by_another(entry, &entry->collector, "GC_malloc");
  }
  /* A process that ends by _exit before its first collection leaves no sign either way. */
  bool unused = !proof_collector_used(stats) && (entry->exited || entry->collector.inode == 0);
  return unused && contender->allocator == NULL
             ? g_strdup_printf("served no calls: %s does not use libgc", entry->program.name)
             : NULL;
}

char *proof_objection(const RunStats *stats, const Contender *contender) {
  if (contender->kind == CONTENDER_SYSTEM || contender->kind == CONTENDER_MODEL) {
    return NULL;
  }
  const ProgramStats *entry = main_entry(stats);
  if (entry == NULL) {
    const FileId *program = main_program(stats);
    return g_strdup_printf("was not loaded into %s, which is static or setuid, or lost LD_PRELOAD",
                           program->inode != 0 ? program->name : "the program");
  }
  if (contender->kind == CONTENDER_GLIBC && proof_foreign_allocator(stats) != NULL) {
    g_autofree char *reason = served_by_another(entry, &entry->allocator, "malloc");
    bool replaceable = !same_file(&entry->allocator, &entry->program);
    return g_strdup_printf("%s%s", reason, replaceable ? " (try --with glibc=libc.so.6)" : "");
  }
  if (contender->allocator != NULL) {
    FileId wanted = identify_file(contender->allocator);
    if (!same_file(&entry->allocator, &wanted)) {
      return served_by_another(entry, &entry->allocator, "malloc");
    }
  }
  return contender->collector != NULL ? collector_objection(stats, entry, contender) : NULL;
}
