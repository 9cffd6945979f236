/* What a reader needs to know about where results came from. */
#pragma once

#include "measure/trial.h"

/* Notes the date, the hardware, the kernel and the C library. */
void machine_describe(Results *results);

/* Notes the version of its library. That loads it, so it should have run before. */
void machine_describe_contender(Results *results, const Contender *contender);
