/* Finds out whether the program is itself a client of libgc. */
#include "preload/collect/collect.h"

#include <link.h>
#include <string.h>

bool collect_has_libgc_client;

static int needs_libgc(struct dl_phdr_info *module, size_t size, void *unused) {
  (void)size, (void)unused;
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

bool collect_find_libgc_client(void) {
  if (!collect_has_libgc_client && dl_iterate_phdr(needs_libgc, NULL)) {
    store_relaxed(&collect_has_libgc_client, true);
  }
  return collect_has_libgc_client;
}
