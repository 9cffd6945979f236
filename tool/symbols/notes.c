#include "symbols/notes.h"

#include "alloc/observe/remote.h"
#include "process/maps.h"
#include "support/message.h"
#include "support/text.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

/* Far more than any linker writes. */
enum { SEGMENTS_MAX = 64, NOTES_SIZE_MAX = 64 << 10 };

/* The neighbouring mappings of one file. */
typedef struct LoadedFile {
  uint64_t inode;
  uintptr_t start;                /* of the mapping of its first bytes, or zero */
  uintptr_t data_start, data_end; /* of its writable mappings */
  bool has_code;
} LoadedFile;

static void add_copy(const Target *target, CroftInstances *presence, uint32_t type,
                     uintptr_t address) {
  PublishedHeader header;
  if ((type != PUBLISHED_ALLOCATOR && type != PUBLISHED_COLLECTOR) ||
      !target_read(target, address, &header, sizeof header)) {
    return;
  }
  header.version[sizeof header.version - 1] = '\0';
  free(presence->version);
  presence->version = text_line(header.version);
  bool is_allocator = type == PUBLISHED_ALLOCATOR;
  if (header.layout != (is_allocator ? ALLOCATOR_LAYOUT : COLLECTOR_LAYOUT)) {
    fail(EXIT_FAILURE,
         "%s runs on an incompatible build of Croft, version %s; this command is version %s. Use "
         "the croft command that was built with that library",
         target->label, presence->version, CROFT_VERSION);
  }
  Copies *copies = is_allocator ? &presence->allocators : &presence->collectors;
  if (copies->count == COPIES_MAX) {
    fail(EXIT_FAILURE, "%s holds more than %d copies of Croft", target->label, COPIES_MAX);
  }
  copies->addresses[copies->count++] = address;
}

static void search_notes(const Target *target, CroftInstances *presence, const LoadedFile *file,
                         uintptr_t start, const Elf64_Phdr *segment) {
  static char notes[NOTES_SIZE_MAX];
  size_t size = min_size(segment->p_filesz, sizeof notes), unit = segment->p_align == 8 ? 8 : 4;
  if (!target_read(target, start, notes, size)) {
    return;
  }
  for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= size;) {
    Elf64_Nhdr note;
    memcpy(&note, notes + at, sizeof note);
    size_t name = at + sizeof note, contents = align_up(name + note.n_namesz, unit);
    uint64_t distance;
    if (note.n_namesz == sizeof PUBLISHED_NOTE_NAME && note.n_descsz == sizeof distance &&
        contents + sizeof distance <= size &&
        memcmp(notes + name, PUBLISHED_NOTE_NAME, sizeof PUBLISHED_NOTE_NAME) == 0) {
      memcpy(&distance, notes + contents, sizeof distance);
      uintptr_t address = start + contents + distance;
      if (address >= file->data_start && address < file->data_end) {
        add_copy(target, presence, note.n_type, address);
      }
    }
    at = align_up(contents + note.n_descsz, unit);
  }
}

/* Everything is read from memory, since the file may have been replaced or deleted. */
static void search_file(const Target *target, CroftInstances *presence, const LoadedFile *file) {
  Elf64_Ehdr header;
  Elf64_Phdr segments[SEGMENTS_MAX];
  if (!file->has_code || file->start == 0 ||
      !target_read(target, file->start, &header, sizeof header) ||
      memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
      header.e_phnum > SEGMENTS_MAX ||
      !target_read(target, file->start + header.e_phoff, segments,
                   header.e_phnum * sizeof *segments)) {
    return;
  }
  uintptr_t lowest = UINTPTR_MAX;
  for (size_t i = 0; i < header.e_phnum; i++) {
    if (segments[i].p_type == PT_LOAD) {
      lowest = min_size(lowest, segments[i].p_vaddr - segments[i].p_offset);
    }
  }
  for (size_t i = 0; i < header.e_phnum; i++) {
    if (segments[i].p_type == PT_NOTE) {
      search_notes(target, presence, file, file->start - lowest + segments[i].p_vaddr,
                   &segments[i]);
    }
  }
}

/* Returns whether a file has the name of Croft's library. */
static bool search_mappings(const Target *target, CroftInstances *presence, const Maps *maps) {
  LoadedFile file = {0};
  bool named = false;
  for (size_t i = 0; i < maps->count; i++) {
    const VmArea *mapping = &maps->mappings[i];
    if (mapping->inode == 0) {
      continue;
    }
    /* Some linkers map a file's first page again as a part of its next segment. */
    if (mapping->inode != file.inode ||
        (mapping->offset == 0 && file.data_end != 0 && !mapping->writable)) {
      search_file(target, presence, &file);
      file =
          (LoadedFile){.inode = mapping->inode, .start = mapping->offset == 0 ? mapping->start : 0};
    }
    file.has_code |= mapping->executable;
    if (mapping->writable) {
      file.data_start = file.data_end == 0 ? mapping->start : file.data_start;
      file.data_end = mapping->end;
    }
    named |= mapping->path != NULL && strstr(mapping->path, "/libcroft.so") != NULL;
  }
  search_file(target, presence, &file);
  return named;
}

CroftInstances notes_find(const Target *target) {
  Maps maps;
  int error = maps_read(target_thread(target), &maps);
  if (error != 0) {
    fail(EXIT_FAILURE, "cannot read the mappings of %s: %s", target->label, strerror(error));
  }
  CroftInstances presence = {0};
  bool named = search_mappings(target, &presence, &maps);
  maps_free(&maps);
  if (presence.version == NULL && named) {
    fail(EXIT_FAILURE,
         "%s runs on an incompatible version of Croft, from before 0.2.0; restart it on this one",
         target->label);
  } else if (presence.version == NULL) {
    fail(EXIT_FAILURE,
         "%s is not running on Croft 0.2.0 or later; start it with 'croft run -- PROGRAM'",
         target->label);
  }
  return presence;
}

Copies notes_find_allocators(const Target *target) {
  CroftInstances presence = notes_find(target);
  if (presence.allocators.count == 0) {
    fail(EXIT_FAILURE,
         "%s runs on Croft's collector, but this needs Croft's malloc; 'croft top %d' shows the "
         "collected heap, and 'croft profile -- PROGRAM' what fills it",
         target->label, target->pid);
  }
  free(presence.version);
  return presence.allocators;
}
