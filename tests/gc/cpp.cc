// The C++ headers and libgccpp.
#include "harness.h"

#include <gc/gc_allocator.h>
#include <gc_cpp.h>

#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace {

struct Cell : gc {
  void *places[GROUP];
};

size_t destroyed;

struct Padding {
  virtual ~Padding() = default;
  long words[5];
};

struct Resource : Padding, gc_cleanup {
  explicit Resource(bool fails = false) {
    if (fails) {
      throw 1;
    }
  }
  ~Resource() override {
    destroyed++;
  }
};

void count_cleanup(void *, void *) {
  destroyed++;
}

template <class Action> bool runs_out(Action action) {
  try {
    action();
  } catch (const std::bad_alloc &) {
    return true;
  }
  return false;
}

void *throw_bad_alloc(size_t) {
  throw std::bad_alloc();
}

} // namespace

GC_TEST(placement_chooses_what_is_searched_and_what_is_collected, PLAIN) {
  Cell *collected = new Cell, *pointer_free = new (PointerFreeGC) Cell;
  assert_true(is_kept(make_group(collected->places, 48, 0)));
  assert_true(is_freed(make_group(pointer_free->places, 48, 0)));
  assert_true(is_kept(make_group((new (NoGC) Cell)->places, 48, 0)));
  assert_true(is_kept(make_group(new void *[GROUP], 48, 0))); // libgccpp's
  delete collected;
  delete pointer_free;
}

GC_TEST(destructors_and_cleanups_run_once, PLAIN) {
  Resource on_stack;
  for (size_t i = 0; i < GROUP; i++) {
    GC_reachable_here(new Resource);
    GC_reachable_here(new (UseGC, count_cleanup) int[3]);
    delete new Resource;
    try {
      GC_reachable_here(new Resource(true));
    } catch (int) {
    }
  }
  assert_int_equal(destroyed, GROUP);
  collect();
  GC_invoke_finalizers();
  assert_in_range(destroyed, 3 * GROUP - STRAYS, 3 * GROUP);
}

GC_TEST(containers_keep_what_their_elements_point_to, PLAIN | STRESS) {
  using Text = std::basic_string<char, std::char_traits<char>, gc_allocator<char>>;
  std::vector<void *, gc_allocator<void *>> collected(GROUP);
  std::vector<void *, traceable_allocator<void *>> traceable(GROUP);
  std::vector<long, gc_allocator_ignore_off_page<long>> numbers(GROUP);
  std::map<int, Text, std::less<int>, gc_allocator<std::pair<const int, Text>>> texts;
  std::list<std::unique_ptr<int>, gc_allocator<std::unique_ptr<int>>> owners;
  for (int i = 0; i < 200; i++) {
    texts[i] = Text(i, 'x');
    owners.push_back(std::make_unique<int>(i));
  }
  assert_true(is_kept(make_group(collected.data(), 48, 0)));
  assert_true(is_kept(make_group(traceable.data(), 48, 0)));
  assert_true(is_freed(make_group(numbers.data(), 48, 0)));
  assert_true(texts[150] == Text(150, 'x') && *owners.back() == 199);
  assert_true(collected.get_allocator() == texts.get_allocator());
}

GC_TEST(running_out_throws_even_from_inside_the_collector, USUAL) {
  GC_init();
  GC_set_warn_proc(GC_ignore_warn_proc);
  GC_set_max_heap_size(8 * MIB);
  assert_true(runs_out([] { GC_reachable_here(new (UseGC) char[16 * MIB]); }));
  assert_true(runs_out([] { GC_reachable_here(new char[16 * MIB]); }));
  assert_true(runs_out([] { gc_allocator<long>().allocate(SIZE_MAX / 8 + 2); }));
  GC_set_oom_fn(throw_bad_alloc); // as Nix's does
  assert_true(runs_out([] { GC_reachable_here(GC_malloc(16 * MIB)); }));
  assert_true(runs_out([] { GC_reachable_here(GC_realloc(GC_malloc(8), 16 * MIB)); }));
  collect();
  assert_non_null(GC_malloc(MIB));
}
