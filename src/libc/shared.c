/* For libcroft.so, which alone wraps calls of the C library's. */
#include "libc/next.h"
#include "os/interpose/credentials.h"
#include "os/redirect.h"

void redirect_save_originals(void) {
  next_save_originals();
  credentials_save_originals();
}
