/* The source of pages, asked to extend a run that another thread has meanwhile given back. */
#include "pages/source.h"
#include "support/process.h"

static Source source;

static Run take(size_t first, size_t pages) {
  bool zeroed = false;
  return source_take(&source, (Demand){first, pages, pages, DENSITY_IGNORED}, &zeroed);
}

ISOLATED_TEST(a_run_is_extended_only_while_it_is_in_use) {
  Run run = take(NO_PAGE, 3 * CHUNK_PAGES + 32);
  Run more = take(run.end, 16);
  REQUIRE(more.first == run.end && run_length(more) == 16);
  run.end = more.end;
  source_release(&source, &run, 1);
  source_unmap_free(&source);
  REQUIRE(run_length(take(run.end, 16)) == 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_run_is_extended_only_while_it_is_in_use),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
