/* routes ROUTE [strict]: reaches malloc and free by a route that passes preloaded libraries by, and
   trades blocks between those and the process's own. `strict` is systemd's MemoryDenyWriteExecute.
 */
#include "support/process.h"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#if defined(__x86_64__)
#define FIRST_VERSION "GLIBC_2.2.5"
#else
#define FIRST_VERSION "GLIBC_2.17"
#endif

static void forbid_new_code(void) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static void *look_up(const char *route, const char *name, const char *name_in_plug_in) {
  if (strcmp(route, "deep") == 0) { /* The plug-in is found only by this program's run path. */
    void *plug_in = dlopen("libdrop_in_deep.so", RTLD_NOW | RTLD_DEEPBIND);
    REQUIRE(plug_in != NULL);
    return dlsym(plug_in, name_in_plug_in);
  }
  if (strcmp(route, "version") == 0) {
    return dlvsym(RTLD_DEFAULT, name, FIRST_VERSION);
  }
  return dlsym(dlopen(route, RTLD_LAZY | RTLD_NOLOAD), name);
}

/* Whether a page of the C library, in the part that holds its tables, has been written to. */
static bool libc_is_rewritten(void) {
  FILE *maps = fopen("/proc/self/smaps", "r");
  bool is_watched = false;
  size_t dirty = 0, size = 0, offset = 0;
  for (char line[512]; fgets(line, sizeof line, maps) != NULL;) {
    if (sscanf(line, "%*x-%*x %*s %zx", &offset) == 1) {
      is_watched = strstr(line, "/libc.so") != NULL && offset < 0x40000;
    } else if (is_watched && sscanf(line, "Anonymous: %zu", &size) == 1) {
      dirty += size;
      is_watched = false;
    }
  }
  fclose(maps);
  return dirty != 0;
}

int main(int argc, char **argv) {
  if (argc > 2) {
    forbid_new_code();
  }
  if (strcmp(argv[1], "none") == 0) {
    REQUIRE(dlsym(dlopen("libdrop_in_deep.so", RTLD_NOW), "deep_free") != NULL);
    REQUIRE(dlsym(RTLD_NEXT, "puts") == puts && dlsym(RTLD_DEFAULT, "free") == free);
    REQUIRE(!libc_is_rewritten());
  } else {
    void *(*other_malloc)(size_t) = look_up(argv[1], "malloc", "deep_malloc");
    void (*other_free)(void *) = look_up(argv[1], "free", "deep_free");
    void *own = malloc(1), *other = other_malloc(1);
    REQUIRE(malloc_usable_size(own) == malloc_usable_size(other));
    other_free(own);
    free(realloc(other, 5000));
    REQUIRE(libc_is_rewritten());
    REQUIRE(setuid(getuid()) == 0);
  }
  puts("done");
  return 0;
}
