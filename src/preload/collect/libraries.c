/* Finds out whether the program has loaded a library that is known to hide pointers. */
#include "preload/collect/collect.h"

#include <link.h>
#include <string.h>

static const struct {
  const char *prefix, *reason;
} hiders[] = {
    {"libfontconfig.so", "it uses Fontconfig, which stores offsets in place of pointers"},
    {"libswipl.so", "it uses SWI-Prolog, which disguises pointers"},
};

static bool needs_libgc(const struct dl_phdr_info *module) {
  const ElfW(Dyn) *entries = NULL;
  for (size_t i = 0; i < module->dlpi_phnum; i++) {
    if (module->dlpi_phdr[i].p_type == PT_DYNAMIC) {
      entries = (const ElfW(Dyn) *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
    }
  }
  const char *strings = NULL;
  for (const ElfW(Dyn) *entry = entries; entry != NULL && entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag == DT_STRTAB) { /* which some loaders relocate, and some do not */
      uintptr_t address = entry->d_un.d_ptr;
      strings = (const char *)(address < module->dlpi_addr ? module->dlpi_addr + address : address);
    }
  }
  for (const ElfW(Dyn) *entry = entries; strings != NULL && entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag == DT_NEEDED && strcmp(strings + entry->d_un.d_val, "libgc.so.1") == 0) {
      return true;
    }
  }
  return false;
}

/* This library stands in for libgc, so only a client's need of that shows. */
static int examine(struct dl_phdr_info *module, size_t size, void *unused) {
  (void)size, (void)unused;
  if (needs_libgc(module)) {
    collect_stop("it uses libgc, and may keep pointers in objects that are never searched");
  }
  for (size_t i = 0; i < COUNT_OF(hiders); i++) {
    if (strncmp(basename(module->dlpi_name), hiders[i].prefix, strlen(hiders[i].prefix)) == 0) {
      collect_stop(hiders[i].reason);
    }
  }
  return load_relaxed(&collect_has_stopped);
}

void collect_examine_libraries(void) {
  dl_iterate_phdr(examine, NULL);
}
