/* Words for an object, in leak reports and other messages. */
#pragma once

#include <stddef.h>

/* Such as "24 bytes from parser.c:120". Takes no lock. */
void libgc_describe_object(void *base, char *text, size_t size);
