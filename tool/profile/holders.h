/* Saying in words what keeps each site's objects in a collected heap. */
#pragma once

#include "profile/profile.h"

/* For a TOPIC_CENSUS, once the profile has caught up. A site keeps the holders from the census at
 * which it was largest. Returns zero or an errno. */
int holders_find(ProcessProfile *heap, const Message *message);
