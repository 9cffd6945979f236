#include "workloads/child/channel.h"

#include "workloads/child/child.h"

#include <sched.h>
#include <stdatomic.h>

enum { BATCH = 256, CAPACITY = 32 * BATCH, APART = 128 /* two cache lines, fetched as a pair */ };

struct Channel {
  _Alignas(APART) size_t sent;             /* sender only */
  _Alignas(APART) atomic_size_t delivered; /* the sender writes: `sent`, once a batch */
  _Alignas(APART) size_t received;         /* receiver only */
  size_t receivable;                       /* receiver only: `delivered`, when last read */
  _Alignas(APART) atomic_size_t finished;  /* the receiver writes: `received`, once a batch */
  _Alignas(APART) void *items[CAPACITY];
};

Channel **channels_open(size_t count) {
  Channel **channels = scratch(count, sizeof *channels);
  for (size_t i = 0; i < count; i++) {
    channels[i] = scratch(1, sizeof(Channel));
  }
  return channels;
}

void channel_send(Channel *channel, void *item) {
  while (channel->sent % BATCH == 0 &&
         channel->sent - atomic_load_explicit(&channel->finished, memory_order_acquire) ==
             CAPACITY) {
    sched_yield();
  }
  channel->items[channel->sent++ % CAPACITY] = item;
  if (channel->sent % BATCH == 0 || item == NULL) {
    atomic_store_explicit(&channel->delivered, channel->sent, memory_order_release);
  }
}

void *channel_receive(Channel *channel) {
  while (channel->received == channel->receivable) {
    channel->receivable = atomic_load_explicit(&channel->delivered, memory_order_acquire);
    if (channel->received == channel->receivable) {
      sched_yield();
    }
  }
  void *item = channel->items[channel->received++ % CAPACITY];
  if (channel->received % BATCH == 0) {
    atomic_store_explicit(&channel->finished, channel->received, memory_order_release);
  }
  return item;
}
