/* The page of croft profile --html, in a real browser. page_driver.js plays the user. */
#include "inspect/promises.h"

/* What the driver saw. The browser can resolve no name, so it reaches no network. */
static const char *browse(const char *command) {
  require_package("chromium", "command -v chromium");
  assert_status(shell("%s", command), 0);
  Outcome outcome = shell(
      "{ echo '<script>'; cat \"$SOURCE/tests/inspect/page_driver.js\"; echo '</script>'; } "
      ">>page.html;"
      "HOME=$PWD chromium --headless --no-sandbox --disable-gpu --disable-background-networking "
      "--host-resolver-rules='MAP * ~NOTFOUND' --no-proxy-server --window-size=500,800 "
      "--user-data-dir=browser --dump-dom \"file://$PWD/page.html\"");
  assert_status(outcome, 0);
  return outcome.out;
}

TEST(the_graph_can_be_searched_and_zoomed_and_names_stay_text) {
  const char *seen = browse("objcopy --redefine-sym 'oddly_named=</script><img/src=x>&<!--' "
                            "\"$BUILD/tests/inspect_changing\" '<b>odd'"
                            "&& croft profile --html page.html './<b>odd' 2 6 24");
  assert_contains(seen, "title: Heap profile of &lt;b&gt;odd\n");
  assert_contains(seen, "answer: Of 32.0 MiB at the peak, 75.0% was allocated in "
                        "&lt;/script&gt;&lt;img/src=x&gt;&amp;&lt;!-- changing.c:");
  assert_contains(seen, "foreign elements: 0, requests: 0, fits: true\n");
  assert_contains(seen, "at first: two_places is 25% wide, rows 24.0 MiB|6.00 MiB|2.00 MiB\n");
  assert_contains(seen, "searched: two_places; Stacks that match hold 8.00 MiB, 25.0% of all.\n");
  assert_contains(seen, "zoomed in: two_places is 100% wide, rows 6.00 MiB|2.00 MiB\n");
  assert_contains(seen, "zoomed out: two_places is 25% wide");
}

TEST(a_comparison_shows_changes_and_a_partial_profile_says_so) {
  const char *seen = browse(
      "croft profile -o old inspect_changing 2 6 24 && croft profile --base old "
      "--interval 1 --partial --html page.html sh -c 'env -i true; inspect_changing 2 16 20'");
  assert_contains(seen, "answer: Since old, the bytes at the peak went from 32.0 MiB to 38.0 MiB. "
                        "The largest change is +10.0 MiB, in two_places");
  assert_contains(seen, "rows +10.0 MiB|−4.00 MiB|");
  assert_contains(seen, "warnings: Incomplete: env starts ");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_graph_can_be_searched_and_zoomed_and_names_stay_text),
      cmocka_unit_test(a_comparison_shows_changes_and_a_partial_profile_says_so),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
