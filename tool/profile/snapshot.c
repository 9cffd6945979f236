#include "profile/snapshot.h"

#include "process/maps.h"
#include "process/pace.h"
#include "support/memory.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool snapshot_take(const Target *target, uintptr_t allocator, uint64_t session,
                   Snapshot *snapshot) {
  PublishedAllocator published;
  if (!request_read(target, allocator, &published)) {
    return false;
  }
  Snapshot fresh = {.time = pace_now(), .reply = published.reply};
  if (fresh.reply.log != 0 && (fresh.reply.from_start || fresh.reply.session == session)) {
    StackLog head;
    if (!target_read(target, fresh.reply.log, &head, sizeof head)) {
      return false;
    }
    if (head.used < sizeof head || head.used > REMOTE_LOG_CAPACITY) {
      fail(EXIT_FAILURE, "the samples in %s are damaged", target->label);
    }
    fresh.size = head.used;
    fresh.log = must_allocate(1, fresh.size);
    if (!target_read(target, fresh.reply.log, fresh.log, fresh.size)) {
      free(fresh.log);
      return false;
    }
  }
  free(snapshot->log);
  *snapshot = fresh;
  return true;
}

void snapshot_add_to(Profile *profile, const Target *target, const Snapshot *snapshot) {
  if (snapshot->log == NULL) {
    return;
  }
  StackLog *log = g_memdup2(snapshot->log, snapshot->size);
  Process process = {.pid = target->pid, .executable = binary_of_program(target->pid)};
  snprintf(process.program, sizeof process.program, "%s", target->name);
  profile_add_process(profile, &process, log, snapshot->size);
}
