/* Wrappers for the calls that a second thread can make fail: the background thread steps aside for
   each. The kernel refuses setns and unshare to a threaded process. The C library repeats a change
   of user or group in every thread, and aborts if one lacks a capability that the caller kept. */
#pragma once

/* For redirect_save_originals. */
void credentials_save_originals(void);
