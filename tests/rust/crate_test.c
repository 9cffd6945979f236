/* The Rust crate, built from a copy of what a checkout holds, with no registry at hand. */
#include "support/shell.h"

#define CARGO "export CARGO_NET_OFFLINE=true CARGO_TARGET_DIR=$PWD/target && "
#define IN_CRATE CARGO "cd checkout/bindings/rust && "

static int copy_checkout(void **state) {
  (void)state;
  return shell("mkdir -p checkout/bindings && cp -a \"$SOURCE\"/src \"$SOURCE\"/include checkout &&"
               "tar -C \"$SOURCE\" -c --exclude=target --exclude=Cargo.lock bindings |"
               "tar -C checkout -x && cd checkout && git init -q && git add . &&"
               "git -c user.name=test -c user.email=test@localhost commit -qm test")
      .status;
}

TEST(rustfmt_would_change_nothing) {
  require_package("rustfmt", "cargo fmt --version");
  assert_status(shell(IN_CRATE "cargo fmt --check && "
                               "rustfmt --edition 2021 --check \"$SOURCE\"/tests/rust/client.rs"),
                0);
}

TEST(clippy_has_no_warning) {
  require_package("rust-clippy", "cargo clippy --version");
  assert_status(shell(IN_CRATE "cargo clippy --all-targets -- -D warnings"), 0);
}

TEST(the_crates_own_tests_pass) {
  require_package("cargo", "cargo --version");
  assert_status(shell(IN_CRATE "cargo test"), 0);
}

/* `dependency` is what goes between the braces. Cargo counts even a local repository as network. */
static void build_client(const char *dependency) {
  require_package("cargo", "cargo --version");
  assert_status(
      shell("export CARGO_TARGET_DIR=$PWD/target && here=$PWD && rm -rf client &&"
            "mkdir -p client/src && cp \"$SOURCE\"/tests/rust/client.rs client/src/main.rs &&"
            "cd client && printf '%%s\\n' '[package]' 'name = \"client\"' 'version = \"1.0.0\"'"
            " 'edition = \"2021\"' '[dependencies]' \"croft = { %s }\" >Cargo.toml &&"
            "RUSTUP_HOME=${RUSTUP_HOME:-$HOME/.rustup} CARGO_HOME=$here/home cargo build",
            dependency),
      0);
}

/* Runs a command beside the client, whose process id it finds in $pid. */
static Outcome beside_client(const char *command) {
  Outcome outcome = shell("rm -f ready; mkfifo ready; target/debug/client >ready & pid=$!;"
                          "read line <ready && %s; status=$?; kill $pid; exit $status",
                          command);
  assert_status(outcome, 0);
  return outcome;
}

TEST(it_works_as_a_path_dependency_and_can_be_profiled_while_it_runs) {
  build_client("path = '../checkout/bindings/rust'");
  Outcome profile = beside_client("croft profile --pid $pid --seconds 1 --top 1");
  assert_contains(profile.err, "client::remember_request");
  assert_contains(profile.err, "main.rs:10");
}

TEST(it_works_as_a_git_dependency_and_top_finds_it_without_symbols) {
  build_client("git = 'file://$here/checkout'");
  assert_status(shell("strip target/debug/client"), 0);
  assert_contains(beside_client("croft top --count 1 $pid | grep large").out, "20.");
}

TEST(it_keeps_its_internal_names_and_malloc_to_itself) {
  require_package("cargo", "cargo --version");
  Outcome names = shell("nm -gj --defined-only target/debug/build/croft-*/out/croft.o");
  assert_contains(names.out, "croft_malloc\n");
  assert_string_equal(shell("echo '%s' | grep -v '^croft_\\|^$\\|:$'", names.out).out, "");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(rustfmt_would_change_nothing),
      cmocka_unit_test(clippy_has_no_warning),
      cmocka_unit_test(the_crates_own_tests_pass),
      cmocka_unit_test(it_works_as_a_path_dependency_and_can_be_profiled_while_it_runs),
      cmocka_unit_test(it_works_as_a_git_dependency_and_top_finds_it_without_symbols),
      cmocka_unit_test(it_keeps_its_internal_names_and_malloc_to_itself),
  };
  return cmocka_run_group_tests(tests, copy_checkout, NULL);
}
