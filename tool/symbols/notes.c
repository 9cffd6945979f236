#include "symbols/notes.h"

#include "process/maps.h"
#include "support/message.h"
#include "support/text.h"

#include <gelf.h>
#include <string.h>

/* A file's headers, and room for one of its segments of notes, as libelf takes an image. Both sizes
 * are far more than any linker writes. */
typedef struct Image {
  union {
    Elf64_Ehdr header;
    char headers[4 * KIB];
  };
  char notes[64 * KIB];
} Image;

/* The neighbouring mappings of one file. */
typedef struct LoadedFile {
  uint64_t inode;
  uintptr_t start;                /* of the mapping of its first bytes, or zero */
  uintptr_t data_start, data_end; /* of its writable mappings */
  bool has_code;
} LoadedFile;

static void add_copy(const Target *target, CroftInstances *instances, uint32_t type,
                     uintptr_t address) {
  PublishedHeader header;
  if ((type != PUBLISHED_ALLOCATOR && type != PUBLISHED_COLLECTOR) ||
      !target_read(target, address, &header, sizeof header)) {
    return;
  }
  header.version[sizeof header.version - 1] = '\0';
  bool is_allocator = type == PUBLISHED_ALLOCATOR;
  Copies *copies = is_allocator ? &instances->allocators : &instances->collectors;
  if (!instances->is_incompatible) {
    g_autofree char *version = text_line(header.version);
    g_strlcpy(instances->version, version, sizeof instances->version);
    instances->is_incompatible =
        header.layout != (is_allocator ? ALLOCATOR_LAYOUT : COLLECTOR_LAYOUT);
  }
  if (copies->count == COPIES_MAX) {
    fail(EXIT_FAILURE, "%s holds more than %d copies of Croft", target->label, COPIES_MAX);
  }
  copies->addresses[copies->count++] = address;
}

/* `notes` were read from `start`. */
static void search_notes(const Target *target, CroftInstances *instances, const LoadedFile *file,
                         uintptr_t start, Elf_Data *notes) {
  GElf_Nhdr note;
  size_t name, contents;
  for (size_t at = 0; (at = gelf_getnote(notes, at, &note, &name, &contents)) != 0;) {
    const char *bytes = notes->d_buf;
    uint64_t distance;
    if (note.n_namesz == sizeof PUBLISHED_NOTE_NAME && note.n_descsz == sizeof distance &&
        memcmp(bytes + name, PUBLISHED_NOTE_NAME, sizeof PUBLISHED_NOTE_NAME) == 0) {
      memcpy(&distance, bytes + contents, sizeof distance);
      uintptr_t address = start + contents + distance;
      if (address >= file->data_start && address < file->data_end) {
        add_copy(target, instances, note.n_type, address);
      }
    }
  }
}

/* Everything is read from memory, since the file may have been replaced or deleted. */
static void search_file(const Target *target, CroftInstances *instances, const LoadedFile *file) {
  static Image image;
  if (!file->has_code || file->start == 0 ||
      !target_read(target, file->start, image.headers, sizeof image.headers)) {
    return;
  }
  image.header.e_shoff = image.header.e_shnum = 0; /* sections are not loaded */
  elf_version(EV_CURRENT);
  Elf *elf = elf_memory((char *)&image, sizeof image);
  uintptr_t lowest = UINTPTR_MAX;
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf, i, &segment) != NULL; i++) {
    lowest = segment.p_type == PT_LOAD ? MIN(lowest, segment.p_vaddr - segment.p_offset) : lowest;
  }
  for (int i = 0; gelf_getphdr(elf, i, &segment) != NULL; i++) {
    uintptr_t start = file->start - lowest + segment.p_vaddr;
    size_t size = MIN(segment.p_filesz, sizeof image.notes);
    if (segment.p_type == PT_NOTE && target_read(target, start, image.notes, size)) {
      Elf_Type type = segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR;
      search_notes(target, instances, file, start,
                   elf_getdata_rawchunk(elf, offsetof(Image, notes), size, type));
    }
  }
  elf_end(elf);
}

bool notes_try_find(const Target *target, CroftInstances *instances) {
  *instances = (CroftInstances){0};
  g_autoptr(GArray) maps = maps_read(proc_live_thread(target->pid), UINTPTR_MAX);
  LoadedFile file = {0};
  FOR_EACH_ITEM(const VmArea, mapping, maps) {
    if (mapping->inode == 0) {
      continue;
    }
    /* Some linkers map a file's first page again as a part of its next segment. */
    if (mapping->inode != file.inode ||
        (mapping->offset == 0 && file.data_end != 0 && !mapping->writable)) {
      search_file(target, instances, &file);
      file =
          (LoadedFile){.inode = mapping->inode, .start = mapping->offset == 0 ? mapping->start : 0};
    }
    file.has_code |= mapping->executable;
    if (mapping->writable) {
      file.data_start = file.data_end == 0 ? mapping->start : file.data_start;
      file.data_end = mapping->end;
    }
  }
  search_file(target, instances, &file);
  return instances->allocators.count + instances->collectors.count != 0 &&
         !instances->is_incompatible;
}

CroftInstances notes_find(const Target *target, bool needs_malloc) {
  CroftInstances instances;
  if (!notes_try_find(target, &instances) && !instances.is_incompatible) {
    fail(EXIT_FAILURE, "%s is not running on Croft; start it with 'croft run -- PROGRAM'",
         target->label);
  } else if (instances.is_incompatible) {
    fail(EXIT_FAILURE,
         "%s runs on an incompatible build of Croft, version %s; this command is version %s. Use "
         "the croft command that was built with that library",
         target->label, instances.version, CROFT_VERSION);
  } else if (needs_malloc && instances.allocators.count == 0) {
    fail(EXIT_FAILURE,
         "%s runs on Croft's collector, but this needs Croft's malloc; 'croft top %d' shows the "
         "collected heap, and 'croft profile -- PROGRAM' what fills it",
         target->label, target->pid);
  }
  return instances;
}
