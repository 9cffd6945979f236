#include "profile/remote_heap.h"

#include "support/message.h"

/* How many frames of a stack may be the allocator's own. */
enum { ALLOCATOR_FRAMES_MAX = 4 };

static void use_log(RemoteHeap *remote, GBytes *log) {
  remote->heap->log.log = g_bytes_get_data(log, &remote->heap->log.capacity);
}

/* NULL if the process has gone. */
static GBytes *read_log(const Target *target, uintptr_t address) {
  StackLog head;
  if (!target_read(target, address, &head, sizeof head)) {
    return NULL;
  }
  if (head.used < sizeof head || head.used > REMOTE_LOG_CAPACITY) {
    fail(EXIT_FAILURE, "the samples in %s are damaged", target->label);
  }
  g_autofree void *copy = g_malloc(head.used);
  return target_read(target, address, copy, head.used)
             ? g_bytes_new_take(g_steal_pointer(&copy), head.used)
             : NULL;
}

bool remote_heap_copy(RemoteHeap *remote) {
  const Target *target = &remote->member->target;
  PublishedAllocator published;
  if (!request_read(target, remote->allocator, &published)) {
    return false;
  }
  remote->reply = published.reply;
  if (remote->reply.log == 0 ||
      (!remote->reply.from_start && remote->reply.session != remote->session)) {
    return true;
  }
  GBytes *log = read_log(target, remote->reply.log);
  if (log == NULL) {
    return false;
  }
  size_t known = remote->heap->log.capacity;
  g_bytes_unref(remote->logs[AT_END]);
  use_log(remote, remote->logs[AT_END] = log);
  /* Naming could outlast the lease, so it is left to the end, but the files must be opened now. */
  if (remote->heap->log.capacity != known) {
    g_ptr_array_unref(code_files_note(target->pid));
  }
  return true;
}

void remote_heap_keep(RemoteHeap *remote, Moment moment) {
  g_bytes_unref(remote->logs[moment]);
  remote->logs[moment] = remote->logs[AT_END] == NULL ? NULL : g_bytes_ref(remote->logs[AT_END]);
}

/* A child that is forked during the session starts with its parent's samples, which are no growth.
 */
bool remote_heap_begin(RemoteHeap *remote, uint64_t interval) {
  const Target *target = &remote->member->target;
  if (!remote_heap_copy(remote)) {
    return false;
  }
  remote_heap_keep(remote, AT_START);
  remote_heap_keep(remote, AT_MIDDLE);
  return remote->reply.from_start ||
         (REQUEST_SET(target, remote->allocator, interval, interval) &&
          REQUEST_SET(target, remote->allocator, depth,
                      remote->heap->cut_depth + ALLOCATOR_FRAMES_MAX) &&
          REQUEST_SET(target, remote->allocator, session, remote->session));
}

/* The newest command takes over, so that one which was killed holds nobody up. */
bool remote_heap_beat(const RemoteHeap *remote, uint64_t number) {
  const Target *target = &remote->member->target;
  PublishedAllocator published;
  if (!request_read(target, remote->allocator, &published)) {
    return false;
  }
  if (remote->reply.from_start) {
    return true;
  }
  if (published.request.session != remote->session) {
    fail(EXIT_FAILURE, "another 'croft profile' has taken over %s", target->label);
  }
  return REQUEST_SET(target, remote->allocator, sampling_beat, number);
}

void remote_heap_finish(RemoteHeap *remote, Growth *growth) {
  for (Moment moment = 0; moment < MOMENT_COUNT; moment++) {
    if (remote->logs[moment] != NULL) {
      use_log(remote, remote->logs[moment]);
      profile_read_log(remote->heap);
      growth_add(growth, remote->heap, moment);
    }
  }
}
