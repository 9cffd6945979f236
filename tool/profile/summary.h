/* A finished profile as text, for a first look. */
#pragma once

#include "profile/profile.h"
#include "support/format.h"

/* In a comparison the sites that changed most; otherwise the largest. */
void summary_print(FILE *out, const Profile *profile, Measure measure, size_t top);

/* Says that the figures are estimates, if they are. */
void summary_print_interval(const Profile *profile);

/* "1.50 KiB in 3 blocks" */
Formatted format_amount(Amount amount);
