/* libdw decodes the debugging information. The indexes here are the command's own, because libdw
 * searches symbols linearly, and finds no unit without .debug_aranges, which clang does not write.
 */
#include "symbols/symbols.h"

#include "support/message.h"
#include "support/text.h"
#include "symbols/debug_file.h"
#include "symbols/names.h"

#include <dwarf.h>
#include <fcntl.h>
#include <string.h>

/* The addresses of a symbol, a compilation unit or a function. An index is a sorted array of them.
 */
typedef struct IndexEntry {
  uint64_t start, end;
  void *item; /* a name, a Unit or a Dwarf_Die */
} IndexEntry;

typedef struct Unit {
  Dwarf_Die die;
  Dwarf_Die contents; /* the same, or with -gsplit-dwarf the one in the .dwo file */
  GArray *functions;  /* made on first need */
} Unit;

typedef struct SymbolIndex {
  Dwfl_Module *module; /* or NULL */
  GArray *functions, *variables;
  GArray *units; /* made on first need */
  Dwarf_Addr dwarf_bias;
  bool lacks_split_unit;
} SymbolIndex;

static GArray *index_new(void) {
  return g_array_new(false, false, sizeof(IndexEntry));
}

DEFINE_ORDER(by_start, ASCENDING, IndexEntry, item->start)

/* Of ranges that start together, the last. */
static const IndexEntry *index_find(const GArray *index, uint64_t address) {
  const IndexEntry *entry = (const IndexEntry *)index->data;
  for (size_t count = index->len; count > 1; count -= count / 2) {
    entry += entry[count / 2].start <= address ? count / 2 : 0;
  }
  return index->len != 0 && address >= entry->start && address < entry->end ? entry : NULL;
}

/* Code that the linker dropped is said to start at zero. The item starts with its Dwarf_Die, and is
 * copied if it has any code. */
static void index_add_die(GArray *index, void *item, size_t size) {
  IndexEntry entry = {0};
  Dwarf_Addr base;
  for (ptrdiff_t next = 0;
       (next = dwarf_ranges(item, next, &base, &entry.start, &entry.end)) > 0;) {
    if (entry.start != 0 && entry.start < entry.end) {
      entry.item = entry.item != NULL ? entry.item : g_memdup2(item, size);
      g_array_append_val(index, entry);
    }
  }
}

static void index_symbols(SymbolIndex *index) {
  int count = dwfl_module_getsymtab(index->module);
  for (int i = 1; i < count; i++) {
    GElf_Sym symbol;
    GElf_Addr address;
    const char *name =
        dwfl_module_getsym_info(index->module, i, &symbol, &address, NULL, NULL, NULL);
    int type = name == NULL ? STT_NOTYPE : GELF_ST_TYPE(symbol.st_info);
    if ((type == STT_FUNC || type == STT_OBJECT) && symbol.st_size != 0 &&
        symbol.st_shndx != SHN_UNDEF) {
      IndexEntry entry = {address, address + symbol.st_size, (void *)name};
      g_array_append_val(type == STT_FUNC ? index->functions : index->variables, entry);
    }
  }
  g_array_sort(index->functions, by_start);
  g_array_sort(index->variables, by_start);
}

static SymbolIndex *index_of(CodeFile *file) {
  if (file->index != NULL) {
    return file->index;
  }
  SymbolIndex *index = file->index = g_new(SymbolIndex, 1);
  Dwfl *session = dwfl_begin(&debug_file_callbacks);
  int descriptor = fcntl(file->opened.descriptor, F_DUPFD_CLOEXEC, 0);
  *index = (SymbolIndex){
      .module =
          descriptor < 0 ? NULL : dwfl_report_elf(session, "", file->path, descriptor, 0, true),
      .functions = index_new(),
      .variables = index_new()};
  if (index->module != NULL) {
    void **user_data;
    dwfl_module_info(index->module, &user_data, NULL, NULL, NULL, NULL, NULL, NULL);
    *user_data = file;
    dwfl_report_end(session, NULL, NULL);
    index_symbols(index);
  }
  return index;
}

/* The address of the file's first mapping, as the file counts; also sets `data`. */
static uint64_t read_segments(const CodeFile *file, DataSegment *data) {
  uint64_t first = 0;
  *data = (DataSegment){0};
  GElf_Phdr segment;
  for (int i = 0; file != NULL && gelf_getphdr(file->opened.elf, i, &segment) != NULL; i++) {
    first = segment.p_type == PT_LOAD && segment.p_offset == 0 ? segment.p_vaddr : first;
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W)) {
      data->start = data->end == 0 ? segment.p_vaddr - first : data->start;
      data->end = segment.p_vaddr - first + segment.p_memsz;
    }
  }
  return first;
}

DataSegment binary_data_segment(Binary *binary) {
  DataSegment data;
  read_segments(binary_file(binary), &data);
  return data;
}

char *binary_variable_at(Binary *binary, uint64_t offset) {
  CodeFile *file = binary_file(binary);
  uint64_t address = read_segments(file, &(DataSegment){0}) + offset;
  const IndexEntry *variable = file == NULL ? NULL : index_find(index_of(file)->variables, address);
  return variable == NULL ? NULL : name_demangle(variable->item);
}

static Unit *unit_at(SymbolIndex *index, uint64_t address) {
  if (index->units == NULL) {
    index->units = index_new();
    Dwarf *dwarf = debug_file_dwarf(index->module, &index->dwarf_bias);
    Unit unit = {0};
    for (Dwarf_CU *next = NULL;
         dwarf != NULL && dwarf_get_units(dwarf, next, &next, NULL, NULL, &unit.die, NULL) == 0;) {
      index_add_die(index->units, &unit, sizeof unit);
    }
    g_array_sort(index->units, by_start);
  }
  const IndexEntry *entry = index_find(index->units, address - index->dwarf_bias);
  return entry == NULL ? NULL : entry->item;
}

static int index_function(Dwarf_Die *die, void *index) {
  index_add_die(index, die, sizeof *die);
  return DWARF_CB_OK;
}

/* False if the unit's .dwo file is missing, or is from another build. */
static bool open_unit(Unit *unit) {
  if (unit->functions == NULL) {
    uint8_t type = DW_UT_compile;
    dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &unit->contents, NULL, NULL, NULL);
    unit->contents = type == DW_UT_skeleton ? unit->contents : unit->die;
    unit->functions = index_new();
    if (unit->contents.addr != NULL) {
      dwarf_getfuncs(&unit->contents, index_function, unit->functions, 0);
    }
    g_array_sort(unit->functions, by_start);
  }
  return unit->contents.addr != NULL;
}

/* Takes a string that the caller would have to free. */
static const char *intern(char *text) {
  const char *interned = g_intern_string(text);
  g_free(text);
  return interned;
}

/* Among aliases the public name usually has the fewest underscores, and is the shortest. */
static const char *symbol_at(const SymbolIndex *index, uint64_t address) {
  const IndexEntry *first = (const IndexEntry *)index->functions->data;
  const IndexEntry *last = index_find(index->functions, address);
  const char *best = NULL;
  size_t best_cost = SIZE_MAX;
  for (size_t i = last == NULL ? 0 : (size_t)(last - first) + 1;
       i-- > 0 && first[i].start == last->start;) {
    size_t cost = strspn(first[i].item, "_") << 16 | strcspn(first[i].item, "@");
    if (cost < best_cost) {
      best = first[i].item, best_cost = cost;
    }
  }
  return best;
}

static const char *function_name(Dwarf_Die *die) {
  Dwarf_Attribute attribute;
  const char *symbol = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
  if (symbol != NULL && name_is_mangled(symbol)) {
    return intern(name_demangle(symbol));
  }
  const char *name = dwarf_diename(die);
  return name == NULL ? NULL : intern(text_line(name));
}

/* With the compiler's working folder before it, where that tells the whole path. */
static const char *source_name(Unit *unit, const char *path) {
  if (path == NULL) {
    return NULL;
  }
  Dwarf_Attribute attribute;
  const char *folder = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
  bool joins = path[0] != '/' && folder != NULL && folder[0] == '/';
  g_autofree char *whole = g_build_filename(joins ? folder : "", path, NULL);
  return intern(text_line(whole));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
  return value;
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

/* `frames` has the outermost one so far. Puts those of inlined functions before it. A split unit's
 * files are numbered as in its skeleton's table. */
static void add_source(GArray *frames, Unit *unit, uint64_t address) {
  const IndexEntry *function = index_find(unit->functions, address);
  Frame *frame = (Frame *)frames->data;
  Dwarf_Files *files;
  if (function != NULL && dwarf_getsrcfiles(&unit->die, &files, NULL) == 0) {
    Dwarf_Die scope = *(Dwarf_Die *)function->item;
    frame->function = frame->function != NULL ? frame->function : function_name(&scope);
    while (descend(&scope, address)) {
      if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) {
        frame->file =
            source_name(unit, dwarf_filesrc(files, number_of(&scope, DW_AT_call_file), NULL, NULL));
        frame->line = (int)number_of(&scope, DW_AT_call_line);
        Frame inlined = {.function = function_name(&scope)};
        frame = (Frame *)g_array_prepend_val(frames, inlined)->data;
      }
    }
  }
  Dwarf_Line *line = dwarf_getsrc_die(&unit->die, address);
  if (line != NULL) {
    frame->file = source_name(unit, dwarf_linesrc(line, NULL, NULL));
    dwarf_lineno(line, &frame->line);
  }
}

/* Without its .dwo file, a unit's lines may be those of inlined functions whose names are lost. */
static void describe(Location *location, SymbolIndex *index, GArray *frames) {
  const char *symbol = symbol_at(index, location->address);
  g_array_index(frames, Frame, 0).function = symbol == NULL ? NULL : intern(name_demangle(symbol));
  /* Every stack passes through there, and the C library's sources take 60 ms to decompress. */
  location->is_start_up = symbol != NULL && g_str_has_prefix(symbol, "__libc_start_");
  Unit *unit = location->is_start_up ? NULL : unit_at(index, location->address);
  if (unit != NULL && open_unit(unit)) {
    add_source(frames, unit, location->address - index->dwarf_bias);
  } else if (unit != NULL && !index->lacks_split_unit) {
    index->lacks_split_unit = true;
    complain("no lines for a part of %s: a .dwo file is missing, or is from another build",
             location->binary->path);
  }
}

static guint hash_source(const void *key) {
  const Location *location = key;
  guint hash = 0;
  for (const Frame *frame = location->frames; frame < location->frames + location->frame_count;
       frame++) {
    hash = 31 * hash + g_direct_hash(frame->function) + (guint)frame->line;
  }
  return hash;
}

static gboolean is_same_source(const void *a, const void *b) {
  const Location *left = a, *right = b;
  bool is_same = left->binary == right->binary && left->frame_count == right->frame_count;
  for (size_t i = 0; is_same && i < left->frame_count; i++) {
    const Frame *one = &left->frames[i], *other = &right->frames[i];
    is_same =
        one->line == other->line && one->function == other->function && one->file == other->file;
  }
  return is_same;
}

/* The calls in an unrolled loop are one place to the reader, so one of them stands for all. */
static Location *new_location(Binary *binary, uint64_t address) {
  static GHashTable *sources;
  static size_t count;
  sources = sources != NULL ? sources : g_hash_table_new(hash_source, is_same_source);
  Location location = {.binary = binary, .address = address, .number = ++count};
  g_autoptr(GArray) frames = g_array_set_size(g_array_new(false, true, sizeof(Frame)), 1);
  CodeFile *file = binary == NULL ? NULL : binary_file(binary);
  if (file != NULL) {
    describe(&location, index_of(file), frames);
  }
  location.frames = (Frame *)frames->data;
  location.frame_count = frames->len;
  Location *kept = g_hash_table_lookup(sources, &location);
  if (kept == NULL) {
    location.frames = g_array_steal(frames, NULL);
    kept = g_memdup2(&location, sizeof location);
    if (kept->frames[0].line != 0) {
      g_hash_table_add(sources, kept);
    }
  }
  return kept;
}

const Location *location_at(Binary *binary, uint64_t address) {
  static GHashTable *outside_files;
  GHashTable **known = binary == NULL ? &outside_files : &binary->locations;
  *known = *known != NULL ? *known : g_hash_table_new(NULL, NULL);
  Location *location = g_hash_table_lookup(*known, GSIZE_TO_POINTER(address));
  if (location == NULL) {
    location = new_location(binary, address);
    g_hash_table_insert(*known, GSIZE_TO_POINTER(address), location);
  }
  return location;
}
