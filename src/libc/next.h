/* The allocator that Croft hides. */
#pragma once

/* For redirect_save_originals. */
void next_save_originals(void);
