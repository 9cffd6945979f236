#include "os/code.h"

#include "os/memory.h"
#include "os/message.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static CodeObject object_of(const struct dl_phdr_info *info) {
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
  return object;
}

typedef struct CodeVisit {
  void (*visit)(const CodeObject *object, void *context);
  void *context;
} CodeVisit;

static int visit_object(struct dl_phdr_info *info, size_t size, void *argument) {
  (void)size;
  const CodeVisit *visit = argument;
  CodeObject object = object_of(info);
  visit->visit(&object, visit->context);
  return 0;
}

void code_visit(void (*visit)(const CodeObject *object, void *context), void *context) {
  dl_iterate_phdr(visit_object, &(CodeVisit){visit, context});
}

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
  CodeObject *result = argument, object = object_of(info);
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

/* What is found of the program itself may be one segment, so its headers are asked for. */
static const ElfW(Phdr) * program_headers(const CodeObject *object, size_t *count) {
  if (object->name[0] == '\0') {
    *count = getauxval(AT_PHNUM);
    return (const ElfW(Phdr) *)getauxval(AT_PHDR);
  }
  const ElfW(Ehdr) *file = (const ElfW(Ehdr) *)align_down(object->start, os_page_size());
  bool is_mapped = os_readable((uintptr_t)file) && memcmp(file->e_ident, ELFMAG, SELFMAG) == 0 &&
                   file->e_phoff + file->e_phnum * sizeof(ElfW(Phdr)) <= os_page_size();
  *count = is_mapped ? file->e_phnum : 0;
  return is_mapped ? (const ElfW(Phdr) *)((const char *)file + file->e_phoff) : NULL;
}

static const void *find_note(uintptr_t bias, const ElfW(Phdr) * segment, const char *name,
                             uint32_t type, size_t *size) {
  size_t unit = segment->p_align == 8 ? 8 : 4;
  uintptr_t at = bias + segment->p_vaddr, end = at + segment->p_filesz;
  if (!os_readable(at)) { /* tools that edit programs can leave notes outside what is loaded */
    return NULL;
  }
  while (at + sizeof(ElfW(Nhdr)) <= end) {
    const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
    uintptr_t contents = align_up(at + sizeof *note + note->n_namesz, unit);
    at = align_up(contents + note->n_descsz, unit);
    if (contents + note->n_descsz <= end && note->n_type == type &&
        note->n_namesz == strlen(name) + 1 && memcmp(note + 1, name, note->n_namesz) == 0) {
      *size = note->n_descsz;
      return (const void *)contents;
    }
  }
  return NULL;
}

const void *code_note(const CodeObject *object, const char *name, uint32_t type, size_t *size) {
  size_t count = 0;
  const ElfW(Phdr) *segments = program_headers(object, &count);
  const void *found = NULL;
  for (size_t i = 0; found == NULL && i < count; i++) {
    if (segments[i].p_type == PT_NOTE) {
      found = find_note(object->bias, &segments[i], name, type, size);
    }
  }
  return found;
}

bool code_stays_loaded(const CodeObject *object) {
  size_t count = 0;
  const ElfW(Phdr) *segments = program_headers(object, &count);
  bool stays = (uintptr_t)segments == getauxval(AT_PHDR);
  for (size_t i = 0; !stays && i < count; i++) {
    const ElfW(Dyn) *entry = (const ElfW(Dyn) *)(object->bias + segments[i].p_vaddr);
    for (; segments[i].p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++) {
      stays |= entry->d_tag == DT_FLAGS_1 && (entry->d_un.d_val & DF_1_NODELETE) != 0;
    }
  }
  return stays;
}

/* The kernel's name for the file of the object's first segment. It is right whatever folder the
 * process has moved to, and whoever started the program. */
static size_t mapped_path(const CodeObject *object, char *path) {
  size_t count = 0, page = os_page_size();
  const ElfW(Phdr) *segment = program_headers(object, &count);
  for (; count != 0 && segment->p_type != PT_LOAD; count--) {
    segment++;
  }
  if (count == 0) {
    return 0;
  }
  char link[64];
  uintptr_t start = object->bias + segment->p_vaddr;
  text_format(link, sizeof link, "/proc/self/map_files/%zx-%zx", align_down(start, page),
              align_up(start + segment->p_filesz, page));
  ssize_t length = readlink(link, path, PATH_MAX);
  if (length <= 0 && object->name[0] == '\0') {
    length = readlink("/proc/thread-self/exe", path, PATH_MAX);
  }
  static const char gone[] = " (deleted)";
  size_t kept = length > 0 ? (size_t)length : 0, suffix = sizeof gone - 1;
  return kept > suffix && memcmp(path + kept - suffix, gone, suffix) == 0 ? kept - suffix : kept;
}

static size_t path_from_folder(const char *name, char *path) {
  long folder = name[0] != '/' && strchr(name, '/') ? syscall(SYS_getcwd, path, PATH_MAX) : 0;
  size_t start = folder > 0 ? (size_t)folder : 0, length = strnlen(name, PATH_MAX - start);
  if (start != 0) {
    path[start - 1] = '/';
  }
  memcpy(path + start, name, length);
  return start + length;
}

size_t code_path(const CodeObject *object, char *path) {
  int saved = errno;
  size_t length = object->name[0] != '/' ? mapped_path(object, path) : 0;
  if (length == 0) {
    length =
        path_from_folder(object->name[0] != '\0' ? object->name : program_invocation_name, path);
  }
  errno = saved;
  return length;
}

/* The kernel reads the new signal mask before it rejects the invalid request. */
bool os_readable(uintptr_t address) {
  int saved = errno;
  bool readable =
      address != 0 && syscall(SYS_rt_sigprocmask, -1, address, NULL, 8) != 0 && errno == EINVAL;
  errno = saved;
  return readable;
}

/* Every kernel has FUTEX_WAKE_OP, and every sandbox allows it. Here it adds zero, atomically. */
bool os_writable(void *address) {
  enum { WAKE_OP_PRIVATE = 128 | 5, ADD_ZERO = 1 << 28 };
  int saved = errno;
  bool writable = syscall(SYS_futex, address, WAKE_OP_PRIVATE, 0, NULL, address, ADD_ZERO) >= 0;
  errno = saved;
  return writable;
}

bool os_forbid(void *address, size_t size) {
  int saved = errno;
  bool is_closed = mprotect(address, size, PROT_NONE) == 0;
  errno = saved;
  return is_closed;
}
