/* The process's side of protocol.h. Nothing here allocates, is cancelled or changes errno. */
#pragma once

#include "preload/protocol.h"

#include <sys/uio.h>

typedef struct SessionSettings {
  size_t depth;
  size_t parameter; /* zero if no command is listening */
} SessionSettings;

/* Reads the environment on first use, which a constructor makes sure is early. */
const SessionSettings *channel_settings(void);

/* Each says whether the command got the message. `descriptor` goes along unless it is negative. */
bool channel_tell(Topic topic, const struct iovec *parts, size_t count, int descriptor);
/* Returns only when the command has dealt with it. */
bool channel_ask(Topic topic, const struct iovec *parts, size_t count);
