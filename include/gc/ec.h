/* Builds a cord from single characters, through a buffer.
 *
 *     CORD_ec builder;
 *     CORD_ec_init(builder);
 *     CORD_ec_append(builder, 'x');
 *     cord = CORD_ec_to_cord(builder); */
#ifndef EC_H
#define EC_H

#include "cord.h"

#ifdef __cplusplus
extern "C" {
#endif

#ifndef CORD_BUFSZ
#define CORD_BUFSZ 128
#endif

typedef struct CORD_ec_struct {
  CORD ec_cord;    /* all that came before the buffer */
  char *ec_bufptr; /* where the next character goes */
  char ec_buf[CORD_BUFSZ + 1];
} CORD_ec[1];

/* Moves the buffer's characters to the end of ec_cord. */
CORD_API void CORD_ec_flush_buf(CORD_ec builder);
CORD_API void CORD_ec_append_cord(CORD_ec builder, CORD cord);

#ifdef __cplusplus
}
#endif

/* These evaluate `builder` more than once. */
#define CORD_ec_init(builder)                                                                      \
  ((void)((builder)->ec_bufptr = (builder)->ec_buf, (builder)->ec_cord = CORD_EMPTY))
#define CORD_ec_append(builder, character)                                                         \
  ((builder)->ec_bufptr - (builder)->ec_buf < CORD_BUFSZ ? (void)0 : CORD_ec_flush_buf(builder),   \
   (void)(*(builder)->ec_bufptr++ = (character)))
#define CORD_ec_to_cord(builder) (CORD_ec_flush_buf(builder), (builder)->ec_cord)

#endif
