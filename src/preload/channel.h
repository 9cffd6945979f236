/* The process's side of protocol.h. Nothing here allocates, is cancelled or changes errno. */
#pragma once

#include "preload/protocol.h"

#include <sys/uio.h>

typedef struct SessionSettings {
  size_t depth;
  size_t parameter; /* zero if no command is listening */
} SessionSettings;

/* Each inspector defines it, such as "libcroft-leaks.so". */
extern HIDDEN const char inspector_file_name[];

/* Reads the environment on first use, which a constructor makes sure is early. */
const SessionSettings *channel_settings(void);

/* Whether a program that gets this environment will have the inspector, and find the command. */
bool channel_survives_in(char *const *environment);

/* Each says whether the command got the message. The second returns only when the command has dealt
 * with it, and sends `descriptor` along unless that is negative. */
bool channel_tell(Topic topic, const struct iovec *parts, size_t count);
bool channel_ask(Topic topic, const struct iovec *parts, size_t count, int descriptor);

/* Asks, and returns the reply; zero if there was none. */
uint64_t channel_query(Topic topic);

/* Says that the inspector misses some of this process's blocks. */
void channel_report_blind_spot(BlindSpot blind_spot);
