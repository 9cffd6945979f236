#include "pages/close.h"

#include "pages/chunks.h"

/* Somebody else may have mapped something in a gap. */
static void unmap(Pages *pages, Run run) {
  FOR_EACH_STRETCH(chunks, pages, run, CHUNK_GAP, false) {
    Run part = {max_size(chunks.first, run.first), min_size(chunks.end, run.end)};
    os_unmap(pages_address(pages, part.first), run_length(part) * PAGE);
  }
}

void pages_close(Pages *pages) {
  if (pages->space.count != 0) {
    run_set_add(&pages->free, (Run){0, os_page_size() / PAGE}); /* which stands for none */
  }
  for (Run run = {0}; run.end < run_set_end(&pages->free);) {
    run.first = run_set_next(&pages->free, (Run){run.end, run_set_end(&pages->free)}, true);
    run.end = run_set_next(&pages->free, (Run){run.first, run_set_end(&pages->free)}, false);
    unmap(pages, run);
  }
  run_set_close(&pages->free);
  run_set_close(&pages->idle);
  space_close(&pages->space);
}
