/* Drawn workloads in words. The caller frees them. */
#pragma once

#include "bench/draw.h"
#include "bench/story.h"

/* "2 threads; 61% malloc of 16 B to 48 B, 4,096 in a queue; ..." */
char *draw_describe(const Draw *draw);

/* "1 thread; 40.0 MiB of images of 3.00 MiB, kept to the end; ..." */
char *story_describe(const Story *story);
