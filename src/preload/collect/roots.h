/* The roots of a program that was written for malloc. */
#pragma once

/* Has each collection search them. */
void collect_watch_roots(void);
