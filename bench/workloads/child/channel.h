/* A bounded queue of pointers from one thread to one other. It synchronizes once a batch, so that
 * the allocator is what gets measured. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct Channel Channel;

/* That many channels, in scratch memory. */
Channel **channels_open(size_t count);

/* Sending NULL ends the stream, and delivers what was held back. */
void channel_send(Channel *channel, void *item);
void *channel_receive(Channel *channel);

#ifdef __cplusplus
}
#endif
