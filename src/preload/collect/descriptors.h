/* The pointers that the kernel holds behind descriptors. */
#pragma once

/* In a pause: pushes those of every epoll set. Returns why that is not enough, or NULL. */
const char *descriptors_push(void);
