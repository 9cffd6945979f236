/* What the allocator holds, as figures and as text. */
#pragma once

#include "alloc/observe/survey.h"
#include "croft/croft.h"

/* `sizes` is as in a Survey. */
HeapSums stats_survey(SizeSum *sizes);
croft_stats stats_gather(void);

/* Many programs close standard error before they exit. This keeps a copy for the summary. */
void stats_keep_standard_error(void);
void stats_close_standard_error(void);

void stats_print(int descriptor);
void stats_print_at_exit(void);
