/* libdw finds and decodes the debugging information. The indexes here are the command's own,
 * because libdw searches symbols linearly, and finds no unit without .debug_aranges, which clang
 * does not write. */
#include "symbols/symbols.h"

#include "support/memory.h"
#include "support/text.h"
#include "symbols/names.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <search.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The addresses of a symbol, a compilation unit or a function. */
typedef struct IndexEntry {
  uint64_t start, end;
  union {
    const char *name;
    struct Unit *unit;
    Dwarf_Off function;
  };
} IndexEntry;

typedef struct Index {
  IndexEntry *ranges;
  size_t count;
} Index;

typedef struct Unit {
  Dwarf_Die die;
  bool indexed;
  Index functions;
} Unit;

typedef struct File {
  Binary binary;
  const char *true_path;
  bool opened;
  Dwfl *session;       /* owns what the rest points into */
  Dwfl_Module *unread; /* until its debugging information is needed */
  Dwarf *dwarf;        /* or NULL */
  Dwarf_Addr dwarf_bias;
  Index symbols, variables, units;
  uint64_t first_address; /* of its first mapping, as the file counts */
  DataSegment data;
} File;

static int compare_ranges(const void *a, const void *b) {
  uint64_t left = ((const IndexEntry *)a)->start, right = ((const IndexEntry *)b)->start;
  return (left > right) - (left < right);
}

static void index_sort(Index *index) {
  if (index->count != 0) {
    qsort(index->ranges, index->count, sizeof(IndexEntry), compare_ranges);
  }
}

/* Of ranges that start together, the last. */
static const IndexEntry *index_find(const Index *index, uint64_t address) {
  size_t low = 0, high = index->count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (index->ranges[middle].start <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low != 0 && address < index->ranges[low - 1].end ? &index->ranges[low - 1] : NULL;
}

/* Code that the linker dropped is said to start at zero. */
static void index_add_die(Index *index, Dwarf_Die *die, IndexEntry range) {
  Dwarf_Addr base;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &range.start, &range.end)) > 0;) {
    if (range.start != 0 && range.start < range.end) {
      *APPEND(index->ranges, index->count) = range;
    }
  }
}

static void index_symbols(File *file, Dwfl_Module *module) {
  int count = dwfl_module_getsymtab(module);
  for (int i = 1; i < count; i++) {
    GElf_Sym symbol;
    GElf_Addr address;
    const char *name = dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);
    if (name == NULL || symbol.st_size == 0 || symbol.st_shndx == SHN_UNDEF) {
      continue;
    }
    int type = GELF_ST_TYPE(symbol.st_info);
    if (type == STT_FUNC || type == STT_OBJECT) {
      Index *index = type == STT_FUNC ? &file->symbols : &file->variables;
      *APPEND(index->ranges, index->count) =
          (IndexEntry){address, address + symbol.st_size, .name = name};
    }
  }
  index_sort(&file->symbols);
  index_sort(&file->variables);
}

static void find_data_segment(File *file, Elf *elf) {
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf, i, &segment) != NULL; i++) {
    if (segment.p_type == PT_LOAD && segment.p_offset == 0) {
      file->first_address = segment.p_vaddr;
    }
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W)) {
      uint64_t start = segment.p_vaddr - file->first_address;
      file->data.start = file->data.end == 0 ? start : file->data.start;
      file->data.end = start + segment.p_memsz;
    }
  }
}

static void index_units(File *file) {
  Dwarf_Die die;
  for (Dwarf_CU *next = NULL;
       dwarf_get_units(file->dwarf, next, &next, NULL, NULL, &die, NULL) == 0;) {
    Unit *unit = must_allocate(1, sizeof *unit);
    unit->die = die;
    size_t before = file->units.count;
    index_add_die(&file->units, &die, (IndexEntry){.unit = unit});
    if (file->units.count == before) {
      free(unit);
    }
  }
  index_sort(&file->units);
}

static void read_build_id(Binary *binary, Dwfl_Module *module) {
  const unsigned char *bits;
  GElf_Addr address;
  int length = dwfl_module_build_id(module, &bits, &address);
  if (length > 0) {
    binary->build_id = must_allocate(2 * (size_t)length + 1, 1);
    for (int i = 0; i < length; i++) {
      snprintf(binary->build_id + 2 * i, 3, "%02x", bits[i]);
    }
  }
}

void binary_open(Binary *binary) {
  static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_standard_find_debuginfo,
                                           .section_address = dwfl_offline_section_address};
  File *file = (File *)binary;
  if (file->opened) {
    return;
  }
  file->opened = true;
  char *real_path = realpath(file->true_path, NULL);
  binary->real_path = real_path == NULL ? NULL : text_line(real_path);
  free(real_path);
  Dwfl *session = file->true_path[0] == '/' ? dwfl_begin(&callbacks) : NULL;
  Dwfl_Module *module =
      session == NULL ? NULL : dwfl_report_elf(session, "", file->true_path, -1, 0, true);
  if (module == NULL || dwfl_report_end(session, NULL, NULL) != 0) {
    dwfl_end(session);
    return;
  }
  index_symbols(file, module);
  find_data_segment(file, dwfl_module_getelf(module, &(GElf_Addr){0}));
  read_build_id(binary, module);
  file->session = session;
  file->unread = module;
}

DataSegment binary_data_segment(Binary *binary) {
  binary_open(binary);
  return ((File *)binary)->data;
}

char *binary_variable_at(Binary *binary, uint64_t offset) {
  binary_open(binary);
  const File *file = (const File *)binary;
  const IndexEntry *variable = index_find(&file->variables, file->first_address + offset);
  return variable == NULL ? NULL : name_demangle(variable->name);
}

static const IndexEntry *find_unit(File *file, uint64_t address) {
  if (file->unread != NULL) {
    file->dwarf = dwfl_module_getdwarf(file->unread, &file->dwarf_bias);
    file->unread = NULL;
    if (file->dwarf != NULL) {
      index_units(file);
    }
  }
  return index_find(&file->units, address - file->dwarf_bias);
}

/* Among aliases the public name is usually the one with the fewest underscores, and the shortest.
 */
static const char *symbol_at(const File *file, uint64_t address) {
  const IndexEntry *last = index_find(&file->symbols, address);
  const char *best = NULL;
  size_t best_cost = SIZE_MAX;
  for (size_t i = last == NULL ? 0 : (size_t)(last - file->symbols.ranges) + 1;
       i-- > 0 && file->symbols.ranges[i].start == last->start;) {
    const char *name = file->symbols.ranges[i].name;
    size_t cost = strspn(name, "_") << 16 | strcspn(name, "@");
    if (cost < best_cost) {
      best = name, best_cost = cost;
    }
  }
  return best;
}

static char *function_name(Dwarf_Die *die) {
  Dwarf_Attribute attribute;
  const char *symbol = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
  if (symbol != NULL && name_is_mangled(symbol)) {
    return name_demangle(symbol);
  }
  const char *name = dwarf_diename(die);
  return name == NULL ? NULL : text_line(name);
}

/* With the compiler's working folder before it, where that tells the whole path. */
static char *source_name(Dwarf_Die *unit, const char *path) {
  if (path == NULL) {
    return NULL;
  }
  Dwarf_Attribute attribute;
  const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
  bool joins = path[0] != '/' && folder != NULL && folder[0] == '/';
  char *whole = joins ? must_format("%s/%s", folder, path) : must_copy(path);
  char *printable = text_line(whole);
  free(whole);
  return printable;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
  return value;
}

static int index_function(Dwarf_Die *die, void *index) {
  index_add_die(index, die, (IndexEntry){.function = dwarf_dieoffset(die)});
  return DWARF_CB_OK;
}

/* Replaces `scope` by its child that holds `address`. */
static bool descend(Dwarf_Die *scope, uint64_t address) {
  Dwarf_Die child;
  for (int end = dwarf_child(scope, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    if (dwarf_haspc(&child, address) > 0) {
      *scope = child;
      return true;
    }
  }
  return false;
}

/* `location` has one frame so far. Adds those of inlined functions, outermost first. */
static void add_source(Location *location, const File *file, Unit *unit, uint64_t address) {
  if (!unit->indexed) {
    unit->indexed = true;
    dwarf_getfuncs(&unit->die, index_function, &unit->functions, 0);
    index_sort(&unit->functions);
  }
  const IndexEntry *function = index_find(&unit->functions, address);
  Frame *frame = location->frames;
  Dwarf_Die scope;
  Dwarf_Files *files;
  if (function != NULL && dwarf_offdie(file->dwarf, function->function, &scope) != NULL &&
      dwarf_getsrcfiles(&unit->die, &files, NULL) == 0) {
    frame->function = frame->function != NULL ? frame->function : function_name(&scope);
    while (descend(&scope, address)) {
      if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) {
        frame->file =
            source_name(&unit->die, dwarf_filesrc(files, number_of(&scope, DW_AT_call_file), 0, 0));
        frame->line = (int)number_of(&scope, DW_AT_call_line);
        frame = APPEND(location->frames, location->frame_count);
        frame->function = function_name(&scope);
      }
    }
  }
  Dwarf_Line *line = dwarf_getsrc_die(&unit->die, address);
  if (line != NULL) {
    frame->file = source_name(&unit->die, dwarf_linesrc(line, NULL, NULL));
    dwarf_lineno(line, &frame->line);
  }
}

static void describe(Location *location, File *file) {
  binary_open(&file->binary);
  const char *symbol = symbol_at(file, location->address);
  location->frames[0].function = symbol == NULL ? NULL : name_demangle(symbol);
  /* Every stack passes through there, and the C library's sources take 60 ms to decompress. */
  location->is_start_up = symbol != NULL && strncmp(symbol, "__libc_start_", 13) == 0;
  const IndexEntry *unit = location->is_start_up ? NULL : find_unit(file, location->address);
  if (unit != NULL) {
    add_source(location, file, unit->unit, location->address - file->dwarf_bias);
  }
  for (Frame *low = location->frames, *high = low + location->frame_count - 1; low < high;) {
    Frame outer = *low;
    *low++ = *high;
    *high-- = outer;
  }
}

static int compare_files(const void *a, const void *b) {
  return strcmp(((const File *)a)->true_path, ((const File *)b)->true_path);
}

typedef struct KnownAddress {
  const Binary *binary;
  uint64_t address;
  const Location *location;
} KnownAddress;

static int compare_numbers(uint64_t a, uint64_t b) {
  return (a > b) - (a < b);
}

static int compare_names(const char *a, const char *b) {
  return strcmp(a == NULL ? "" : a, b == NULL ? "" : b);
}

static int compare_addresses(const void *a, const void *b) {
  const KnownAddress *left = a, *right = b;
  int order = compare_numbers((uintptr_t)left->binary, (uintptr_t)right->binary);
  return order != 0 ? order : compare_numbers(left->address, right->address);
}

static int compare_sources(const void *a, const void *b) {
  const Location *left = a, *right = b;
  int order = compare_numbers((uintptr_t)left->binary, (uintptr_t)right->binary);
  order = order != 0 ? order : compare_numbers(left->frame_count, right->frame_count);
  for (size_t i = 0; order == 0 && i < left->frame_count; i++) {
    const Frame *one = &left->frames[i], *other = &right->frames[i];
    order = compare_numbers((uint64_t)one->line, (uint64_t)other->line);
    order = order != 0 ? order : compare_names(one->function, other->function);
    order = order != 0 ? order : compare_names(one->file, other->file);
  }
  return order;
}

/* Returns the item that was there already, if one is equal. */
static void *must_insert(const void *item, void **tree, comparison_fn_t compare) {
  void **node = tsearch(item, tree, compare);
  if (node == NULL) {
    fail(EXIT_FAILURE, "out of memory");
  }
  return *node;
}

Binary *binary_named(const char *root, const char *path) {
  static void *files;
  static size_t count;
  char *true_path = must_format("%s%s", root != NULL && path[0] == '/' ? root : "", path);
  File **known = tfind(&(File){.true_path = true_path}, &files, compare_files);
  if (known != NULL) {
    free(true_path);
    return &(*known)->binary;
  }
  File *file = must_allocate(1, sizeof *file);
  file->true_path = true_path;
  char *printable = text_line(path);
  file->binary = (Binary){.path = printable, .name = basename(printable), .number = ++count};
  must_insert(file, &files, compare_files);
  return &file->binary;
}

/* The calls in an unrolled loop are one place to the reader, so one of them stands for all. */
static const Location *new_location(Binary *binary, uint64_t address) {
  static void *sources;
  static size_t count;
  Location *location = must_allocate(1, sizeof *location);
  *location = (Location){.binary = binary, .address = address, .number = ++count};
  *APPEND(location->frames, location->frame_count) = (Frame){0};
  if (binary != NULL) {
    describe(location, (File *)binary);
  }
  const Location *first =
      location->frames[0].line == 0 ? location : must_insert(location, &sources, compare_sources);
  if (first != location) {
    for (size_t i = 0; i < location->frame_count; i++) {
      free(location->frames[i].function);
      free(location->frames[i].file);
    }
    free(location->frames);
    free(location);
  }
  return first;
}

const Location *location_at(Binary *binary, uint64_t address) {
  static void *addresses;
  KnownAddress **known =
      tfind(&(KnownAddress){binary, address, NULL}, &addresses, compare_addresses);
  if (known != NULL) {
    return (*known)->location;
  }
  KnownAddress *entry = must_allocate(1, sizeof *entry);
  *entry = (KnownAddress){binary, address, new_location(binary, address)};
  must_insert(entry, &addresses, compare_addresses);
  return entry->location;
}
