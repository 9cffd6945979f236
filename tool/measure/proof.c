#include "measure/proof.h"

#include "support/memory.h"

#include <string.h>

static size_t witness_count(const Logbook *logbook) {
  size_t count = 0;
  while (count < LOGBOOK_WITNESSES && logbook->keys[count] != 0) {
    count++;
  }
  return count;
}

/* A run may be many programs, such as a script and what it starts. The busiest one must be served;
 * in a run too short to tell, that is taken to be the last to start. */
static const KnownFile *main_program(const Logbook *logbook) {
  size_t count = witness_count(logbook);
  bool guess = logbook->busiest.inode == 0 && count > 0;
  return guess ? &logbook->witnesses[count - 1].program : &logbook->busiest;
}

static const Witness *main_witness(const Logbook *logbook) {
  for (size_t i = witness_count(logbook); i-- > 0;) {
    if (same_file(&logbook->witnesses[i].program, main_program(logbook))) {
      return &logbook->witnesses[i];
    }
  }
  return NULL;
}

const char *proof_foreign_allocator(const Logbook *logbook) {
  const Witness *witness = main_witness(logbook);
  const char *name = witness != NULL ? witness->allocator.name : NULL;
  bool foreign = name != NULL && strncmp(name, "libc.so", 7) != 0 && strncmp(name, "libc-", 5) != 0;
  return foreign ? name : NULL;
}

bool proof_collector_used(const Logbook *logbook) {
  for (size_t i = witness_count(logbook); i-- > 0;) {
    if (logbook->witnesses[i].collector_used) {
      return true;
    }
  }
  return false;
}

static char *served_by_another(const Witness *witness, const KnownFile *provider,
                               const char *call) {
  if (same_file(provider, &witness->program)) {
    return must_format("did not serve %s: %s has its own", call, provider->name);
  }
  return must_format("did not serve %s: the calls went to %s", call, provider->name);
}

static char *collector_objection(const Logbook *logbook, const Witness *witness,
                                 const Contender *contender) {
  KnownFile wanted = identify_file(contender->collector);
  if (witness->collector.inode != 0 && !same_file(&witness->collector, &wanted)) {
    return served_by_another(witness, &witness->collector, "GC_malloc");
  }
  /* A process that ends by _exit before its first collection leaves no sign either way. */
  bool unused =
      !proof_collector_used(logbook) && (witness->exited || witness->collector.inode == 0);
  return unused && contender->allocator == NULL
             ? must_format("served no calls: %s does not use libgc", witness->program.name)
             : NULL;
}

char *proof_objection(const Logbook *logbook, const Contender *contender) {
  if (contender->kind == CONTENDER_SYSTEM || contender->kind == CONTENDER_MODEL) {
    return NULL;
  }
  const Witness *witness = main_witness(logbook);
  if (witness == NULL) {
    const KnownFile *program = main_program(logbook);
    return must_format("was not loaded into %s, which is static or setuid, or lost LD_PRELOAD",
                       program->inode != 0 ? program->name : "the program");
  }
  if (contender->kind == CONTENDER_GLIBC && proof_foreign_allocator(logbook) != NULL) {
    return served_by_another(witness, &witness->allocator, "malloc");
  }
  if (contender->allocator != NULL) {
    KnownFile wanted = identify_file(contender->allocator);
    if (!same_file(&witness->allocator, &wanted)) {
      return served_by_another(witness, &witness->allocator, "malloc");
    }
  }
  return contender->collector != NULL ? collector_objection(logbook, witness, contender) : NULL;
}
