/* Brings the whole process to a standstill for a collection. The collector signals the registered
   threads, but for those that wait. This adds the rest: threads that the C library starts for
   timers and asynchronous I/O, and those that are just beginning or ending. */
#pragma once

/* Before there is a second thread. */
void standstill_start(void);

/* Once the collector has stopped its threads. Returns why it is not safe to collect, or NULL. */
const char *standstill_complete(void);
