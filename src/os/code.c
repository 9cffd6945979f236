#include "os/code.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef DLFO_STRUCT_HAS_EH_DBASE

bool code_find(uintptr_t address, CodeObject *object) {
  struct dl_find_object found;
  if (_dl_find_object((void *)address, &found) != 0) {
    return false;
  }
  *object =
      (CodeObject){(uintptr_t)found.dlfo_map_start, (uintptr_t)found.dlfo_map_end,
                   found.dlfo_link_map->l_addr, found.dlfo_link_map->l_name, found.dlfo_eh_frame};
  return true;
}

#else

/* The address sought comes in as the result's `start`. */
static int match_object(struct dl_phdr_info *info, size_t size, void *argument) {
  (void)size;
  CodeObject *result = argument;
  CodeObject object = {UINTPTR_MAX, 0, info->dlpi_addr, info->dlpi_name, NULL};
  for (size_t i = 0; i < info->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
    uintptr_t start = object.bias + segment->p_vaddr;
    if (segment->p_type == PT_LOAD) {
      object.start = min_size(object.start, start);
      object.end = max_size(object.end, start + segment->p_memsz);
    } else if (segment->p_type == PT_GNU_EH_FRAME) {
      object.unwind_index = (const uint8_t *)start;
    }
  }
  if (result->start < object.start || result->start >= object.end) {
    return 0;
  }
  *result = object;
  return 1;
}

bool code_find(uintptr_t address, CodeObject *object) {
  object->start = address;
  return dl_iterate_phdr(match_object, object) != 0;
}

#endif

/* The kernel reads the new signal mask before it rejects the invalid request. */
bool os_readable(uintptr_t address) {
  int saved = errno;
  bool readable =
      address != 0 && syscall(SYS_rt_sigprocmask, -1, address, NULL, 8) != 0 && errno == EINVAL;
  errno = saved;
  return readable;
}
