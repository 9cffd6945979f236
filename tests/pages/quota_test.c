/* Reading memory limits from trees of control groups that the tests make. */
#include "os/quota.h"
#include "support/shell.h"

#include <errno.h>
#include <stdio.h>

static void new_tree(const char *membership) {
  assert_status(shell("rm -rf groups && mkdir -p groups/pod/app groups/memory/pod/app"), 0);
  shell_write("membership", membership);
}

static size_t headroom(size_t own) {
  char membership[256];
  char mount[256];
  snprintf(membership, sizeof membership, "%s/membership", shell_folder());
  snprintf(mount, sizeof mount, "%s/groups", shell_folder());
  errno = EDOM;
  quota_open(membership, mount);
  size_t bytes = quota_headroom(own, own);
  assert_int_equal(errno, EDOM);
  return bytes;
}

TEST(v2_leaves_the_limit_less_the_usage) {
  new_tree("0::/pod/app\n");
  shell_write("groups/pod/app/memory.max", "9000000000\n");
  shell_write("groups/pod/app/memory.current", "3000000000\n");
  assert_int_equal(headroom(0), 6000000000);
  assert_int_equal(headroom(5000000000), 4000000000);
  shell_write("groups/pod/app/memory.high", "4000000000\n");
  assert_int_equal(headroom(0), 1000000000);
  shell_write("groups/pod/app/memory.current", "4000000001\n");
  assert_int_equal(headroom(0), 0);
}

TEST(v1_does_the_same_among_other_controllers) {
  new_tree("5:cpu,cpuacct:/other\n4:blkio,memory:/pod/app\n1:name=systemd:/x\n0::/x\n");
  shell_write("groups/memory/pod/app/memory.limit_in_bytes", "9000\n");
  shell_write("groups/memory/pod/app/memory.usage_in_bytes", "3000\n");
  assert_int_equal(headroom(0), 6000);
  shell_write("groups/memory/pod/app/memory.stat",
              "cache 9\ninactive_file 1\ntotal_inactive_file 200\ntotal_active_file 30\n");
  assert_int_equal(headroom(0), 6230);
}

TEST(cached_files_count_as_room) {
  new_tree("0::/pod\n");
  shell_write("groups/pod/memory.max", "9000\n");
  shell_write("groups/pod/memory.current", "8000\n");
  shell_write("groups/pod/memory.stat", "anon 1\nfile 7000\ninactive_file 4000\nactive_file 500\n");
  assert_int_equal(headroom(0), 5500);
}

TEST(the_tightest_ancestor_decides) {
  new_tree("0::/pod/app\n");
  shell_write("groups/pod/app/memory.max", "5000\n");
  shell_write("groups/pod/app/memory.current", "1000\n");
  shell_write("groups/pod/memory.max", "9000\n");
  shell_write("groups/pod/memory.current", "8500\n");
  assert_int_equal(headroom(0), 500);
}

TEST(a_container_that_sees_only_its_own_group_finds_it_at_the_top) {
  new_tree("0::/\n");
  shell_write("groups/memory.max", "7000\n");
  assert_int_equal(headroom(0), 7000);
  new_tree("4:memory:/docker/0123abcd\n");
  shell_write("groups/memory/memory.limit_in_bytes", "6000\n");
  assert_int_equal(headroom(0), 6000);
}

TEST(each_way_to_say_no_limit_is_understood) {
  new_tree("4:memory:/pod\n0::/pod\n");
  assert_int_equal(headroom(1), SIZE_MAX);
  shell_write("groups/pod/memory.max", "max\n");
  shell_write("groups/pod/memory.high", "max\n");
  shell_write("groups/memory/pod/memory.limit_in_bytes", "9223372036854771712\n");
  assert_int_equal(headroom(1), SIZE_MAX);
  quota_open("/no/such/file", "/no/such/folder");
  assert_int_equal(quota_headroom(1, 1), SIZE_MAX);
}

TEST(so_does_the_kernels_reclaimable_memory) {
  new_tree("0::/pod\n");
  shell_write("groups/pod/memory.max", "9000\n");
  shell_write("groups/pod/memory.current", "8000\n");
  assert_status(shell("(seq -f 'a_figure_before_it_%%g 1' 900; echo slab_reclaimable 5000) "
                      ">groups/pod/memory.stat"),
                0);
  assert_int_equal(headroom(0), 6000);
}

TEST(a_long_list_of_groups_is_read_whole) {
  new_tree("");
  assert_status(shell("(seq -f '%%g:pids:/a/name/that/is/there/only/to/be/long' 400; printf "
                      "'2:misc:/%%09000d\\n1:memory:/pod' 1) >membership"),
                0);
  shell_write("groups/memory/pod/memory.limit_in_bytes", "9000\n");
  assert_int_equal(headroom(0), 9000);
}

TEST(a_limit_that_comes_or_changes_is_seen_in_the_files_that_were_kept) {
  new_tree("0::/pod\n");
  shell_write("groups/pod/memory.max", "max\n");
  assert_int_equal(headroom(0), SIZE_MAX);
  shell_write("groups/pod/memory.max", "9000\n");
  assert_int_equal(quota_headroom(0, 1000), 8000);
  assert_int_equal(quota_memory_limit(), 9000);
  quota_close(); /* as a daemon would */
  assert_int_equal(quota_headroom(0, 2000), 7000);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(v2_leaves_the_limit_less_the_usage),
      cmocka_unit_test(v1_does_the_same_among_other_controllers),
      cmocka_unit_test(cached_files_count_as_room),
      cmocka_unit_test(the_tightest_ancestor_decides),
      cmocka_unit_test(a_container_that_sees_only_its_own_group_finds_it_at_the_top),
      cmocka_unit_test(each_way_to_say_no_limit_is_understood),
      cmocka_unit_test(so_does_the_kernels_reclaimable_memory),
      cmocka_unit_test(a_long_list_of_groups_is_read_whole),
      cmocka_unit_test(a_limit_that_comes_or_changes_is_seen_in_the_files_that_were_kept),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
