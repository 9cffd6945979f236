/* The page of croft profile --html, used with real mouse, touch and key events. */
#include "inspect/promises.h"

#define ROWS "text('#sites td:first-child')"
#define WIDTH(name)                                                                                \
  "Math.round(100 * all('#flame button').find((each) => each.textContent === '" name               \
  "').offsetWidth / all('#flame')[0].offsetWidth)"

/* Runs a command that writes page.html, and returns what the steps show. */
static const char *browse(const char *command, const char *size, const char *steps) {
  require_package("chromium", "command -v chromium");
  assert_status(shell("%s", command), 0);
  shell_write("steps", steps);
  Outcome outcome = shell("\"$SOURCE\"/tests/support/browser page.html %s <steps", size);
  assert_status(outcome, 0);
  return outcome.out;
}

TEST(the_graph_can_be_searched_and_zoomed_and_names_stay_text) {
  const char *seen =
      browse("objcopy --redefine-sym 'oddly_named=</script><img/src=x>&<!--' "
             "\"$BUILD/tests/inspect_changing\" '<b>odd' && croft profile --html page.html "
             "'./<b>odd' 2 6 24",
             "",
             "show title: document.title\n"
             "show answer: text('#answer')\n"
             "show foreign: all('img, b').length\n"
             "show at first: [" WIDTH(
                 "two_places") ", " ROWS "]\n"
                               "click #search\n"
                               "type TWO_pl\n"
                               "show searched: [text('#flame .match'), text('#matched')]\n"
                               "key Escape\n"
                               "click #flame button | two_places\n"
                               "show zoomed in: [" WIDTH(
                                   "two_places") ", " ROWS "]\n"
                                                 "click #search\n"
                                                 "type main\n"
                                                 "show both: text('#matched')\n"
                                                 "click #reset\n"
                                                 "show zoomed out: " WIDTH("two_places") "\n");
  assert_contains(seen, "title: Heap profile of <b>odd\n");
  assert_contains(seen, "answer: Of 32.0 MiB at the peak, 75.0% was allocated in "
                        "</script><img/src=x>&<!-- changing.c:");
  assert_contains(seen, "foreign: 0\nat first: 25,24.0 MiB|6.00 MiB|2.00 MiB\n");
  assert_contains(seen, "searched: two_places,Stacks that match hold 8.00 MiB, 25.0% of all.\n");
  assert_contains(seen, "zoomed in: 100,6.00 MiB|2.00 MiB\n");
  assert_contains(seen, "both: Stacks that match hold 32.0 MiB, 100.0% of all. Within two_places "
                        "that is 8.00 MiB, 100.0% of it.\n");
  assert_contains(seen, "zoomed out: 25\n");
}

TEST(the_keyboard_reaches_everything_and_back_restores_it) {
  const char *seen =
      browse("croft profile --html page.html inspect_changing 2 6 24", "",
             "key Tab\nkey End\nshow measure: text('#answer')\nkey Home\n"
             "key Tab\nkey Space\nshow box: all('#standard')[0].checked\n"
             "key Tab\nkey Tab\nkey Home\nshow start: text('#moment')\n"
             "key End\nshow end: text('#legend > *')\n"
             "key Tab\nkey Tab\nkey Enter\nshow legend: [all('#search')[0].value, " ROWS "]\n"
             "key Escape\nkey Tab\nkey Tab\nkey Tab\nkey Tab\nkey Tab\nkey Tab\n"
             "key ArrowDown\nkey ArrowDown\nkey ArrowDown\nkey ArrowRight\nkey Enter\n"
             "show zoomed: [document.activeElement.textContent, " ROWS "]\n"
             "key Tab\nkey Enter\nshow opened: all('details[open]').length\n"
             "key Escape\nshow escaped: " ROWS "\n"
             "key /\ntype places\nkey Shift+Tab\nkey Shift+Tab\nkey End\n"
             "click #flame button | two_places\nback\n"
             "show back: [all('#measure')[0].value, all('#search')[0].value, " ROWS
             ", text('#detail')]\n");
  assert_contains(seen, "measure: Of 3 calls in all, 33.3% were made in ");
  assert_contains(seen, "box: true\nstart: After 0 ");
  assert_contains(seen, "end: 24.0 MiBoddly_named changing.c:12|6.00 MiBtwo_places changing.c:17|");
  assert_contains(seen, "legend: two_places changing.c:17,6.00 MiB\n");
  assert_contains(seen, "zoomed: two_places,6.00 MiB|2.00 MiB\nopened: 1\n");
  assert_contains(seen, "escaped: 24.0 MiB|6.00 MiB|2.00 MiB\n");
  assert_contains(seen, "back: 3,places,1 call|1 call,2 calls, 66.7% of all, in two_places");
}

TEST(a_frame_is_found_as_the_page_prints_it_and_a_tap_shows_it_on_a_small_screen) {
  const char *seen =
      browse("croft profile --interval 4K --html page.html inspect_containers", "360 250",
             "show fits: document.documentElement.scrollWidth <= innerWidth\n"
             "click #standard\ntap #flame button | main\n"
             "show in sight: (({top, bottom}) => top >= 0 && bottom <= innerHeight + 1 && "
             "all('#flame')[0].getBoundingClientRect().bottom > innerHeight)"
             "(all('#detail')[0].getBoundingClientRect()) + text('#detail')\n"
             "click #search\ntype <...>::\nshow shortened: all('#flame .match').length > 0\n"
             "key Escape\ntype containers.cc:9\nshow line: text('#flame .match')\n");
  assert_contains(seen, "fits: true\nin sight: true");
  assert_contains(seen, "% of all, in main ");
  assert_contains(seen, "shortened: true\nline: take_order(");
}

TEST(a_line_is_summed_over_processes_and_namesakes_stay_apart) {
  const char *seen = browse("croft profile --html page.html inspect_namesakes 5 4 0 0 4", "",
                            "show answer: text('#answer')\nshow rows: " ROWS "\n"
                            "show where: text('summary')\n"
                            "show boxes: all('#flame button').filter((each) => "
                            "each.textContent === 'grow').length\n");
  assert_contains(seen, "57.1% was allocated in worker namesakes.c:");
  assert_contains(seen, "rows: 12.0 MiB|5.00 MiB|4.00 MiB\n");
  assert_contains(seen, " in 4 processes|grow ");
  assert_contains(seen, "boxes: 2\n");
}

TEST(a_comparison_shows_changes_that_cancel_and_a_partial_profile_says_so) {
  const char *seen = browse(
      "croft profile -o old inspect_namesakes 2 9 8 1 && croft profile --base old "
      "--partial --html page.html sh -c 'env -i true; exec inspect_namesakes 12 5 1 8'",
      "",
      "show answer: text('#answer')\nshow rows: " ROWS "\nshow all: text('#sites, #warnings')\n");
  assert_contains(seen, "answer: Since old, the bytes at the peak went from 20.0 MiB to 26.");
  assert_contains(seen, "The largest change is +10.0 MiB, in grow one.c:2.");
  assert_contains(seen, "rows: +10.0 MiB|±0 B|−4.00 MiB");
  assert_contains(seen, "+7.00 MiB for some callers and −7.00 MiB for others");
  assert_contains(seen, "all: Incomplete: env starts ");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_graph_can_be_searched_and_zoomed_and_names_stay_text),
      cmocka_unit_test(the_keyboard_reaches_everything_and_back_restores_it),
      cmocka_unit_test(a_frame_is_found_as_the_page_prints_it_and_a_tap_shows_it_on_a_small_screen),
      cmocka_unit_test(a_line_is_summed_over_processes_and_namesakes_stay_apart),
      cmocka_unit_test(a_comparison_shows_changes_that_cancel_and_a_partial_profile_says_so),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
