/* Which pages become huge ones, and the evidence for that.

   A huge page comes eight times as fast as its base pages, and costs dense data nothing. Only a
   block that is barely touched pays for it. So now and then a few pages of a block are left
   non-resident as a witness, and looked at later; the rule of trust in rules.h weighs what they
   say. Call these without the lock, unless noted. */
#pragma once

#include "pages/pages.h"

/* How much of its pages a program can be expected to touch. */
typedef enum Density {
  DENSITY_FULL,    /* blocks no larger than a page, which cannot be used without touching it */
  DENSITY_UNKNOWN, /* a larger block: huge pages only if those before it were touched */
  DENSITY_IGNORED, /* no huge pages */
} Density;

typedef struct HugePlan {
  size_t chunks;      /* how many may become huge pages */
  size_t margin;      /* pages at each end of the block that stay base pages */
  bool rounds_up;     /* a huge page may reach past the block */
  bool is_on_credit;  /* the chunks are a guess */
  bool wants_witness; /* unless there is one already */
} HugePlan;

/* For fresh pages that a block of this size is about to get. It needs the lock, which it releases
   for a look at the witness if that is due. */
HugePlan huge_plan(Pages *pages, Density density, size_t block);

/* Counts the claimed chunks that are marked as chosen, under the lock. Returns where among the
   first `block` pages the witness is to be, or an empty run. */
Run huge_account(Pages *pages, HugePlan plan, Run claimed, size_t block);

/* Asks for huge pages in those chunks, and leaves the witness. Their contents may be lost. */
void huge_apply(Pages *pages, Run claimed, Run witness);

/* Purges one run, or several of one chunk in order, and splits any huge page that would otherwise
   stay occupied. False if the kernel refuses. */
bool huge_purge(Pages *pages, const Run *runs, size_t count);

/* For a block of `size` bytes in a mapping of its own, whose first `filled` bytes are not new. */
void huge_advise_mapping(Pages *pages, char *block, size_t filled, size_t size);

/* Call before memory is purged, moved or unmapped. Without a look, a witness there is lost. */
void huge_look_before_losing(Pages *pages, const char *start, size_t size, bool may_look);
