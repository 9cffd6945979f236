/* A name comes from the file that was mapped, or there is none. */
#include "support/shell.h"
#include "symbols/symbols.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LEAKED = 23 };

/* Without the capabilities that open /proc/PID/map_files. */
#define UNPRIVILEGED "$([ $(id -u) != 0 ] || echo setpriv --bounding-set -all --inh-caps -all) "

static int write_sources(void **state) {
  (void)state;
  shell_write("library.c", "#include <stdlib.h>\n"
                           "void *volatile sink;\n"
                           "static void NAME(void) { sink = malloc(SIZE); sink = 0; }\n"
                           "void work(void) { srand(1); NAME(); }\n");
  shell_write("main.c", "void work(void);\nint main(void) { work(); }\n");
  shell_write("host.c", "#include <dlfcn.h>\n#include <stdlib.h>\n"
                        "int main(int count, char **words) {\n"
                        "  for (int i = 1; i < count; i += 2) {\n"
                        "    void *library = dlopen(words[i], RTLD_NOW);\n"
                        "    if (library == 0 || system(words[i + 1]) != 0) return 9;\n"
                        "    ((void (*)(void))dlsym(library, \"work\"))();\n"
                        "    dlclose(library);\n"
                        "  }\n"
                        "}\n");
  return shell("cc -g -o host host.c -ldl").status;
}

/* Makes `first` and `second`, which differ in a function's name and in the size that it loses. */
static void build_both(const char *arguments) {
  assert_status(shell("cc -g -DNAME=alpha -DSIZE=111 -o first library.c %s && "
                      "cc -g -DNAME=omega -DSIZE=222 -o second library.c %s",
                      arguments, arguments),
                0);
}

#define ALPHA "111 bytes in 1 block directly lost, allocated at\n    alpha  "
#define OMEGA "222 bytes in 1 block directly lost, allocated at\n    omega  "

static const char *const identities[] = {"-Wl,--build-id", "-Wl,--build-id=none"};

TEST(programs_that_take_turns_at_one_path_keep_their_own_names) {
  for (size_t i = 0; i < 2; i++) {
    build_both(g_strconcat("main.c ", identities[i], NULL));
    Outcome outcome = shell(UNPRIVILEGED "croft leaks sh -c 'rm -f it; cp first it; ./it; "
                                         "cp second it; ./it'");
    assert_contains(outcome.err, ALPHA);
    assert_contains(outcome.err, OMEGA);
  }
}

TEST(a_library_that_is_removed_or_replaced_keeps_its_names_without_privileges) {
  for (size_t i = 0; i < 2; i++) {
    build_both(g_strconcat("-shared -fPIC ", identities[i], NULL));
    assert_contains(
        shell("cp first it.so;" UNPRIVILEGED "croft leaks ./host ./it.so 'rm it.so'").err, ALPHA);
    assert_contains(shell("cp first it.so;" UNPRIVILEGED
                          "croft leaks ./host ./it.so 'rm it.so; cp second it.so'")
                        .err,
                    ALPHA);
    Outcome outcome = shell("croft leaks ./host ./first true ./second true");
    assert_contains(outcome.err, ALPHA);
    assert_contains(outcome.err, OMEGA);
  }
}

TEST(two_builds_of_a_library_at_one_place_are_told_apart_or_not_named) {
  const char *command =
      "cp first it.so; croft leaks ./host ./it.so 'rm it.so; cp second it.so' ./it.so true";
  build_both("-shared -fPIC -Wl,--build-id");
  Outcome outcome = shell("%s", command);
  assert_contains(outcome.err, ALPHA);
  assert_contains(outcome.err, OMEGA);
  build_both("-shared -fPIC -Wl,--build-id=none");
  outcome = shell("%s", command);
  assert_lacks(outcome.err, "111 bytes in 1 block directly lost, allocated at\n    omega");
  assert_lacks(outcome.err, "222 bytes in 1 block directly lost, allocated at\n    alpha");
  assert_status(outcome, LEAKED);
}

static long reads_for_libraries(int count) {
  Outcome outcome = shell("LD_PRELOAD=$BUILD/tests/libinspect_read_counter.so croft leaks ./loader "
                          "$(seq -f ./%%g.so %d)",
                          count);
  assert_status(outcome, 0);
  return atol(outcome.out);
}

TEST(loading_ten_times_the_libraries_is_ten_times_the_reading) {
  build_both("-shared -fPIC");
  shell_write("loader.c",
              "#include <dlfcn.h>\n"
              "int main(int count, char **words) {\n"
              "  static void *loaded[999];\n"
              "  for (int i = 1; i < count; i++) loaded[i] = dlopen(words[i], RTLD_NOW);\n"
              "  for (int i = 1; i < count; i++) dlclose(loaded[i]);\n"
              "}\n");
  assert_status(shell("cc -o loader loader.c -ldl && for i in $(seq 200); do cp first $i.so; done"),
                0);
  assert_in_range(reads_for_libraries(200), 1000, 12 * reads_for_libraries(20));
}

TEST(a_file_that_was_written_over_gives_no_names_and_says_why) {
  build_both("-shared -fPIC");
  Outcome outcome = shell("cp first it.so; cp second other.so; rm first;"
                          "croft leaks ./host ./it.so true ./other.so 'cp second it.so'");
  assert_contains(outcome.err, "111 bytes in 1 block directly lost, allocated at\n    it.so+0x");
  assert_contains(outcome.err, "it.so: the file at that path is another build");
}

TEST(a_debug_file_is_used_only_if_it_belongs_to_the_build) {
  for (size_t i = 0; i < 2; i++) {
    build_both(g_strconcat("main.c ", identities[i], NULL));
    Outcome outcome = shell("objcopy --only-keep-debug first it.debug && strip first && "
                            "objcopy --add-gnu-debuglink=it.debug first && croft leaks ./first");
    assert_contains(outcome.err, ALPHA);
    outcome = shell("objcopy --only-keep-debug second it.debug && croft leaks ./first");
    assert_contains(outcome.err, "allocated at\n    first+0x");
  }
}

TEST(what_dwz_has_moved_to_a_supplement_is_found) {
  require_package("dwz", "dwz --version");
  assert_status(shell("cc -O2 -g -DNAME=alpha -DSIZE=111 -o first library.c main.c && "
                      "cp first twin && dwz -m shared.debug first twin"),
                0);
  assert_contains(shell("croft leaks ./first").err, ALPHA);
}

TEST(inlined_functions_are_named_from_split_dwarf) {
  const char *compilers[] = {"gcc -gdwarf-5", "gcc -gdwarf-4", "clang"};
  for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++) {
    Outcome outcome =
        shell("%s -O2 -fno-optimize-sibling-calls -g -gsplit-dwarf -DNAME=alpha -DSIZE=111 -c "
              "library.c main.c && cc -o split library.o main.o && croft leaks ./split",
              compilers[i]);
    assert_contains(outcome.err, ALPHA);
    assert_contains(outcome.err, "library.c:3\n    work  ");
    assert_contains(outcome.err, "library.c:4\n    main  ");
  }
  Outcome outcome = shell("rm library.dwo; croft leaks ./split");
  assert_contains(outcome.err, "a .dwo file is missing");
  assert_contains(outcome.err, "work  split+0x");
}

TEST(debugging_information_is_downloaded_only_on_request) {
  require_package("libdebuginfod1", "/sbin/ldconfig -p | grep libdebuginfod");
  build_both("main.c -Wl,--build-id=0xfeedface");
  const char *command = "DEBUGINFOD_URLS=file://$PWD/store DEBUGINFOD_CACHE_PATH=$PWD/cache "
                        "croft leaks ./first";
  Outcome silent = shell("mkdir -p store/buildid/feedface && objcopy --only-keep-debug first "
                         "store/buildid/feedface/debuginfo && strip first && %s",
                         command);
  assert_contains(silent.err, "allocated at\n    first+0x");
  assert_status(shell("test -e cache"), 1);
  Outcome asked = shell("CROFT_DEBUGINFOD=1 %s", command);
  assert_contains(asked.err, "downloading debugging information for first from file://");
  assert_contains(asked.err, ALPHA);
}

TEST(control_characters_in_names_do_not_reach_the_terminal) {
  Outcome outcome = shell(
      "odd=$(printf 'x\\033[2J\\007\\ny'); mkdir \"$odd\" && cp library.c \"$odd/$odd.c\" && "
      "cc -g -shared -fPIC -DNAME=alpha -DSIZE=111 -o \"$odd.so\" \"$odd/$odd.c\" && "
      "objcopy --redefine-sym \"alpha=$odd\" \"$odd.so\" && croft leaks ./host \"./$odd.so\" true");
  assert_contains(outcome.err, "allocated at\n    x\\x1b[2J\\x07 y  /");
  assert_contains(outcome.err, "/x\\x1b[2J\\x07 y.c:3\n");
  assert_null(strpbrk(outcome.err, "\033\007"));
}

/* Runs a server that uses libit.so behind `prefix`, does `change` once it is ready, and samples it.
 */
static Outcome profile_server(const char *set_up, const char *prefix, const char *change) {
  shell_write("server.c", "#include <stdio.h>\n#include <unistd.h>\nvoid work(void);\n"
                          "int main(void) {\n"
                          "  if (SET_UP != 0) return 1;\n"
                          "  puts(\"ready\"), fflush(stdout);\n"
                          "  for (alarm(60);; usleep(100)) work();\n"
                          "}\n");
  return shell(
      "rm -f ready; mkfifo ready; cc '-DSET_UP=%s' -o server server.c -L. -lit || exit;"
      "%s env LD_PRELOAD=$BUILD/lib/libcroft.so LD_LIBRARY_PATH=$PWD ./server "
      ">ready & read line <ready; %s croft profile --pid $! --seconds 0.5 --interval 1; kill $!",
      set_up, prefix, change);
}

TEST(a_running_process_keeps_its_names_after_a_deployment_or_a_chroot) {
  build_both("-shared -fPIC");
  shell("ln -sf first libit.so; mkdir -p empty");
  assert_contains(profile_server("chdir(\"/\")", "", "ln -sf second libit.so;").err, "    alpha  ");
  require("chroot / true");
  assert_contains(profile_server("chroot(\"empty\")", "", "").err, "    omega  ");
}

TEST(a_running_process_that_swaps_libraries_at_one_address_gets_the_names_of_each) {
  build_both("-shared -fPIC -Wl,--build-id");
  shell_write("swapper.c",
              "#include <dlfcn.h>\n#include <stdio.h>\n#include <unistd.h>\n"
              "int main(void) {\n"
              "  puts(\"ready\"), fflush(stdout), alarm(60);\n"
              "  for (int i = 0;; i++, usleep(100)) {\n"
              "    void *library = dlopen(i % 2 ? \"./first\" : \"./second\", RTLD_NOW);\n"
              "    ((void (*)(void))dlsym(library, \"work\"))();\n"
              "    dlclose(library);\n"
              "  }\n"
              "}\n");
  Outcome outcome = shell(
      "rm -f ready; mkfifo ready; cc -o swapper swapper.c -ldl || exit;"
      "LD_PRELOAD=$BUILD/lib/libcroft.so ./swapper >ready & read line <ready;"
      "croft profile --pid $! --seconds 0.5 --interval 1 --json j; kill $!; python3 -c \"import "
      "json;"
      "print(sorted({(s['stack'][0]['function'], s['allocated_bytes'] / s['allocated_blocks']) "
      "for s in json.load(open('j'))['heaps'][0]['sites'] if s['stack'][0]['function'] in "
      "('alpha', 'omega')}))\"");
  assert_string_equal(outcome.out, "[('alpha', 111.0), ('omega', 222.0)]\n");
}

TEST(a_containers_files_and_debug_files_are_read_and_not_the_hosts) {
  require("unshare -m true");
  build_both("-shared -fPIC -Wl,--build-id");
  assert_status(shell("mkdir -p real && cp second real/it.so && ln -sf $PWD/real/it.so libit.so && "
                      "objcopy --only-keep-debug first inner.debug && strip first && "
                      "objcopy --add-gnu-debuglink=inner.debug first"),
                0);
  shell_write("contain", "mount -t tmpfs none real && cp first real/it.so && "
                         "mv inner.debug real/ && exec \"$@\"");
  Outcome outcome = profile_server("0", "unshare -m sh contain", "");
  assert_contains(outcome.err, "    alpha  ");
  assert_lacks(outcome.err, "omega");
}

static const char *name_in_dead_process(const char *name, uint8_t id, uint64_t address) {
  const uint8_t build_id[] = {0xc0, 0xff, 0xee, id};
  Module module = {g_build_filename(shell_folder(), name, NULL), build_id,
                   id == 0 ? 0 : sizeof build_id, 0x10000, 0x20000};
  return location_at(binary_of_module(0, &module), address)->frames[0].function;
}

TEST(a_dead_process_is_named_from_any_copy_of_its_build_and_from_no_other) {
  uint64_t address = 0;
  for (int id = 1; id <= 3; id++) {
    Outcome built =
        shell("mkdir -p copies/.build-id/c0; cc -g -shared -fPIC -DNAME=alpha -DSIZE=1 -o "
              "dead%d library.c -Wl,--build-id=0xc0ffee0%d && nm dead%d | grep alpha",
              id, id, id);
    address = strtoull(built.out, NULL, 16);
  }
  shell("mv dead2 copies; objcopy --only-keep-debug dead3 copies/.build-id/c0/ffee03.debug; rm "
        "dead3");
  setenv("CROFT_SYMBOL_PATH", g_strconcat("/nowhere:", shell_folder(), "/copies", NULL), 1);
  assert_string_equal(name_in_dead_process("dead1", 1, address), "alpha");
  assert_string_equal(name_in_dead_process("dead2", 2, address), "alpha");
  assert_string_equal(name_in_dead_process("dead3", 3, address), "alpha");
  assert_null(name_in_dead_process("dead1", 4, address));
  assert_null(name_in_dead_process("dead1", 0, address));
  shell("mkfifo pipe");
  assert_null(name_in_dead_process("pipe", 5, address));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(programs_that_take_turns_at_one_path_keep_their_own_names),
      cmocka_unit_test(a_library_that_is_removed_or_replaced_keeps_its_names_without_privileges),
      cmocka_unit_test(two_builds_of_a_library_at_one_place_are_told_apart_or_not_named),
      cmocka_unit_test(loading_ten_times_the_libraries_is_ten_times_the_reading),
      cmocka_unit_test(a_file_that_was_written_over_gives_no_names_and_says_why),
      cmocka_unit_test(a_debug_file_is_used_only_if_it_belongs_to_the_build),
      cmocka_unit_test(what_dwz_has_moved_to_a_supplement_is_found),
      cmocka_unit_test(inlined_functions_are_named_from_split_dwarf),
      cmocka_unit_test(debugging_information_is_downloaded_only_on_request),
      cmocka_unit_test(control_characters_in_names_do_not_reach_the_terminal),
      cmocka_unit_test(a_running_process_keeps_its_names_after_a_deployment_or_a_chroot),
      cmocka_unit_test(
          a_running_process_that_swaps_libraries_at_one_address_gets_the_names_of_each),
      cmocka_unit_test(a_containers_files_and_debug_files_are_read_and_not_the_hosts),
      cmocka_unit_test(a_dead_process_is_named_from_any_copy_of_its_build_and_from_no_other),
  };
  return cmocka_run_group_tests(tests, write_sources, NULL);
}
