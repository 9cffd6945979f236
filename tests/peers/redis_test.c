/* Debian's Redis, which is linked with jemalloc, on Croft. It listens on a Unix socket alone. */
#include "support/shell.h"

#include <stdlib.h>

#define CLIENT "redis-cli -s redis.sock "

enum { MIB = 1 << 20 };

static bool started;

static int start_server(void **state) {
  (void)state;
  if (shell("command -v redis-cli && ldd $(command -v redis-server) | grep jemalloc").status != 0) {
    return 0;
  }
  started = true;
  return shell("timeout 280 env LD_PRELOAD=$BUILD/lib/libcroft.so CROFT_OPTIONS=retain=1G "
               "redis-server --port 0 --unixsocket redis.sock --dir . --save '' --hz 100 "
               "--enable-debug-command yes >log 2>&1 &"
               "for i in $(seq 600); do " CLIENT "ping && exit; sleep 0.1; done; exit 1")
      .status;
}

static int stop_server(void **state) {
  (void)state;
  return started ? shell(CLIENT "shutdown nosave").status : 0;
}

/* Redis reads the allocator's figures on a timer. */
static void await_figure(const char *name, long least, long most) {
  assert_status(shell("for i in $(seq 300); do value=$(" CLIENT
                      "info memory | sed -n 's/^%s:\\([0-9]*\\).*/\\1/p');"
                      "[ $value -ge %ld ] && [ $value -le %ld ] && exit; sleep 0.1; done;"
                      "echo %s is $value; exit 1",
                      name, least, most, name),
                0);
}

static long populate(void) {
  require_package("redis-server", "command -v redis-server && command -v redis-cli");
  require("ldd $(command -v redis-server) | grep jemalloc");
  assert_contains(shell(CLIENT "debug populate 100000 key 500").out, "OK");
  return atol(shell(CLIENT "info memory | sed -n 's/^used_memory://p'").out);
}

TEST(info_memory_shows_what_redis_itself_has_counted) {
  long used = populate();
  assert_true(used > 50 * MIB);
  await_figure("allocator_allocated", used - MIB, used + MIB);
  await_figure("allocator_active", used, used + used / 10);
  await_figure("allocator_resident", used, used + used / 4);
  assert_contains(shell(CLIENT "memory malloc-stats").out, "Croft");
}

TEST(memory_purge_gives_back_what_deleted_keys_held) {
  populate();
  /* FLUSHALL would purge by itself. */
  shell(CLIENT "eval \"for i = 0, 99999 do redis.call('del', 'key:' .. i) end\" 0");
  await_figure("allocator_allocated", 0, 4 * MIB);
  await_figure("used_memory_rss", 50 * MIB, 200 * MIB);
  assert_contains(shell(CLIENT "memory purge").out, "OK");
  await_figure("allocator_resident", 0, 8 * MIB);
  await_figure("used_memory_rss", 0, 30 * MIB);
}

TEST(asking_for_defragmentation_and_saving_leave_the_data_whole) {
  populate();
  char *digest = shell(CLIENT "debug digest").out;
  shell(CLIENT "config set activedefrag yes");
  assert_contains(shell(CLIENT "debug reload").out, "OK");
  assert_string_equal(shell(CLIENT "debug digest").out, digest);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(info_memory_shows_what_redis_itself_has_counted),
      cmocka_unit_test(memory_purge_gives_back_what_deleted_keys_held),
      cmocka_unit_test(asking_for_defragmentation_and_saving_leave_the_data_whole),
  };
  return cmocka_run_group_tests(tests, start_server, stop_server);
}
