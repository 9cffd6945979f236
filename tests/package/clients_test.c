/* Other projects can build with Croft, in each of the ways that docs/install.md describes.
 *
 * The first test fetches and builds a copy of the source, installs it, moves the installation, and
 * deletes both trees. The others use that installation. */
#include "support/shell.h"

#include <string.h>

/* The commit of version 0.1.0. */
#define FIRST_RELEASE "ac6190e1130d0ee411a9a81e54d67712476ba479"

static void assert_runs_the_api(const char *program) {
  Outcome run = shell("%s", program);
  assert_status(run, 0);
  assert_string_equal(run.out, VERSION "\n");
}

static bool malloc_is_crofts(const char *program) {
  Outcome run = shell("CROFT_OPTIONS=stats=1 %s", program);
  assert_status(run, 0);
  return run.err[0] != '\0';
}

static void assert_cmake_clients_work(const char *collector_folder) {
  assert_runs_the_api("tree/api_croft");
  assert_runs_the_api("tree/api_static");
  assert_runs_the_api("tree/api_prefixed");
  assert_runs_the_api("tree/api_prefixed_static");
  assert_true(malloc_is_crofts("tree/unaware_croft"));
  assert_true(malloc_is_crofts("tree/unaware_static"));
  assert_lacks(shell("ldd tree/unaware_static").out, "libcroft");
  assert_lacks(shell("nm --defined-only tree/api_prefixed_static tree/libplug_in.so").out,
               " malloc\n");
  assert_contains(shell("tree/collected").out, collector_folder);
  assert_runs_the_api("tree/on_cord");
  assert_runs_the_api("tree/on_cord_static");
  assert_lacks(shell("ldd tree/on_cord_static").out, "libgc");
}

TEST(a_project_can_fetch_croft_from_a_git_url) {
  assert_status(
      shell("mkdir origin && (cd \"$SOURCE\" && cp -R CMakeLists.txt LICENSE README.md cmake docs "
            "include src"
            "  \"$OLDPWD\"/origin && cp -R tests/package/client \"$OLDPWD\") &&"
            "cd origin && git init -q -b main && git add . &&"
            "git -c user.name=test -c user.email=test -c commit.gpgsign=false commit -q -m test"),
      0);
  assert_status(shell("cmake -S client -B tree -DCROFT_URL=\"file://$PWD/origin\" &&"
                      "cmake --build tree -j 2"),
                0);
  assert_cmake_clients_work("/tree/_deps/croft-build/lib/croft/libgc.so.1");
  assert_status(shell("cmake --install tree --prefix unwanted && ! test -e unwanted"), 0);

  /* Its <gc.h> is only for those who link its collector. */
  assert_lacks(shell("cat tree/CMakeFiles/api_croft.dir/flags.make").out, "croft-src/include");

  assert_status(
      shell("cmake tree -DCROFT_INSTALL=ON && cmake --build tree -j 2 &&"
            "cmake --install tree --prefix first && mv first moved && rm -rf tree origin"),
      0);
}

TEST(find_package_works_on_a_moved_installation) {
  assert_status(shell("cmake -S client -B tree -DCMAKE_PREFIX_PATH=\"$PWD/moved\" &&"
                      "cmake --build tree"),
                0);
  assert_cmake_clients_work("/moved/lib/croft/libgc.so.1");
}

static void build_with(const char *source, const char *flags, const char *query) {
  assert_status(
      shell("export PKG_CONFIG_PATH=$PWD/moved/lib/pkgconfig:$PWD/moved/lib/croft/pkgconfig;"
            "cc -Wall -Wextra -Werror client/%s %s $(pkg-config --cflags --libs %s)",
            source, flags, query),
      0);
}

TEST(pkg_config_links_the_allocator) {
  build_with("api.c", "", "croft");
  assert_runs_the_api("LD_LIBRARY_PATH=moved/lib ./a.out");
  assert_contains(shell("readelf -d a.out").out, "[libcroft.so.0]");
  build_with("unaware.c", "-Wl,--as-needed", "croft");
  assert_true(malloc_is_crofts("LD_LIBRARY_PATH=moved/lib ./a.out"));
}

TEST(pkg_config_links_a_fully_static_program) {
  build_with("api.c", "-static", "--static croft");
  assert_runs_the_api("./a.out");
  build_with("unaware.c", "-static", "--static croft");
  assert_true(malloc_is_crofts("./a.out"));
}

TEST(pkg_config_links_the_prefixed_build) {
  build_with("api.c", "", "croft-prefixed");
  assert_runs_the_api("LD_LIBRARY_PATH=moved/lib ./a.out");
  assert_contains(shell("readelf -d a.out").out, "[libcroft-prefixed.so.0]");
}

TEST(a_libgc_client_gets_croft_through_bdw_gc_pc) {
  build_with("collected.c", "-MD", "'bdw-gc >= 8.2'");
  assert_contains(shell("./a.out").out, "/moved/lib/croft/libgc.so.1");
  assert_contains(shell("cat *.d").out, "include/croft/gc/gc_mark.h");
  assert_lacks(shell("cat *.d").out, "/usr/include/gc");
}

TEST(a_static_libgc_client_gets_croft_without_a_warning) {
  build_with("corded.c", "-static -Wl,--fatal-warnings -lcord", "--static bdw-gc");
  assert_runs_the_api("./a.out");
}

TEST(the_prefix_folder_serves_a_configure_script) {
  const char *build = "gc=$PWD/moved/lib/croft; cc client/%s -I$gc/include -L$gc/lib %s";
  assert_status(shell(build, "corded.c", "-lcord -lgc -lgc -pthread -Wl,-rpath,$gc/lib"), 0);
  assert_runs_the_api("./a.out");
  assert_string_equal(shell("./a.out").err, "");
  assert_status(shell("export PKG_CONFIG_PATH=$PWD/moved/lib/croft/lib/pkgconfig;"
                      "test $(pkg-config --variable=libdir bdw-gc) -ef moved/lib/croft"),
                0);

  /* With no run path, it may load the system's libgc, but not in silence. */
  assert_status(shell(build, "collected.c", "-lgc"), 0);
  Outcome run = shell("./a.out");
  assert_true(run.status != 0 || strstr(run.err, "has loaded another libgc.so.1") != NULL);
  assert_string_equal(shell("LD_LIBRARY_PATH=moved/lib/croft ./a.out").err, "");
}

TEST(a_project_that_asks_for_bdwgc_gets_croft) {
  for (int archives = 0; archives < 2; archives++) {
    assert_status(shell("cmake -S client/bdwgc -B bdwgc -DBDWgc_USE_STATIC_LIBS=%d"
                        "  -DCMAKE_PREFIX_PATH=\"$PWD/moved/lib/croft\" && cmake --build bdwgc",
                        archives),
                  0);
    assert_runs_the_api("bdwgc/corded");
    assert_int_equal(shell("ldd bdwgc/corded | grep moved/lib/croft/libgc.so.1").status, archives);
  }
}

TEST(programs_built_with_the_first_release_run_on_this_one) {
  require("git -C \"$SOURCE\" archive -o \"$PWD/first.tar\" " FIRST_RELEASE);
  assert_status(shell("mkdir first && cd first && tar xf ../first.tar &&"
                      "cmake -B build -DCMAKE_BUILD_TYPE=None -DCROFT_TOOL=OFF &&"
                      "cmake --build build -j 2 --target croft_shared croft_prefixed gc &&"
                      "link() { cc tests/package/client/$1.c -o $2 -Iinclude -Lbuild/lib "
                      "-Lbuild/lib/croft -l$2; } &&"
                      "link api croft && link api croft-prefixed && link collected gc"),
                0);
  const char *run = "LD_LIBRARY_PATH=moved/lib:moved/lib/croft first/%s";
  assert_string_equal(shell(run, "croft").out, VERSION "\n");
  assert_string_equal(shell(run, "croft-prefixed").out, VERSION "\n");
  assert_contains(shell(run, "gc").out, "/moved/lib/croft/libgc.so.1");
  assert_string_equal(
      shell("names() { nm -D --defined-only $1 | cut -d' ' -f3 | sort; };"
            "for file in libcroft.so.0 libcroft-prefixed.so.0 croft/libgc.so.1; do"
            "  names moved/lib/$file >now; names first/build/lib/$file | comm -23 - now; done")
          .out,
      "");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_project_can_fetch_croft_from_a_git_url),
      cmocka_unit_test(find_package_works_on_a_moved_installation),
      cmocka_unit_test(pkg_config_links_the_allocator),
      cmocka_unit_test(pkg_config_links_a_fully_static_program),
      cmocka_unit_test(pkg_config_links_the_prefixed_build),
      cmocka_unit_test(a_libgc_client_gets_croft_through_bdw_gc_pc),
      cmocka_unit_test(a_static_libgc_client_gets_croft_without_a_warning),
      cmocka_unit_test(the_prefix_folder_serves_a_configure_script),
      cmocka_unit_test(a_project_that_asks_for_bdwgc_gets_croft),
      cmocka_unit_test(programs_built_with_the_first_release_run_on_this_one),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
