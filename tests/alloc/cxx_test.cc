// The C++ operators, and croft.hpp.
#include <croft/croft.hpp>

#include <list>
#include <map>
#include <string>
#include <vector>

#include "common.h"

static volatile std::size_t impossible = std::size_t(1) << 60;
static constexpr std::align_val_t wide{4096};
static int handler_calls;

template <class Call> static bool throws_bad_alloc(Call call) {
  try {
    call();
  } catch (const std::bad_alloc &) {
    return true;
  }
  return false;
}

TEST(every_form_of_new_and_delete_is_crofts) {
  std::size_t before = stats().in_use;
  void *plain[] = {
      operator new(100),   operator new(100),   operator new(100, std::nothrow),
                                                operator new[](100), operator new[](100), operator new[](100, std::nothrow)};
  void *aligned[] = {operator new(100, wide),
                     operator new(100, wide),
                     operator new(100, wide, std::nothrow),
                     operator new[](100, wide),
                     operator new[](100, wide),
                     operator new[](100, wide, std::nothrow)};
  for (std::size_t i = 0; i < COUNT_OF(plain); i++) {
    assert_true(croft_usable_size(plain[i]) >= 100 && croft_usable_size(aligned[i]) >= 100);
    assert_int_equal(reinterpret_cast<std::uintptr_t>(aligned[i]) % 4096, 0);
  }
  assert_true(stats().in_use >= before + 1200);
  operator delete(plain[0]);
  operator delete(plain[1], 100);
  operator delete(plain[2], std::nothrow);
  operator delete[](plain[3]);
  operator delete[](plain[4], 100);
  operator delete[](plain[5], std::nothrow);
  operator delete(aligned[0], wide);
  operator delete(aligned[1], 100, wide);
  operator delete(aligned[2], wide, std::nothrow);
  operator delete[](aligned[3], wide);
  operator delete[](aligned[4], 100, wide);
  operator delete[](aligned[5], wide, std::nothrow);
  assert_int_equal(stats().in_use, before);
}

TEST(a_failed_new_runs_the_handler_and_then_throws) {
  handler_calls = 0;
  std::set_new_handler([] {
    if (++handler_calls == 3) {
      std::set_new_handler(nullptr);
    }
  });
  assert_true(throws_bad_alloc([] { return operator new(impossible); }));
  assert_int_equal(handler_calls, 3);
  assert_true(throws_bad_alloc([] { return operator new[](impossible, wide); }));
}

TEST(nothrow_new_gives_null_even_if_the_handler_throws) {
  struct Counted {
    ~Counted() {
      handler_calls++;
    }
  };
  assert_null(operator new(impossible, std::nothrow));
  assert_null(operator new(impossible, wide, std::nothrow));
  handler_calls = 0;
  std::set_new_handler([] {
    Counted unwound;
    throw std::bad_alloc();
  });
  assert_null(operator new[](impossible, std::nothrow));
  assert_null(operator new[](impossible, wide, std::nothrow));
  std::set_new_handler(nullptr);
  assert_int_equal(handler_calls, 2);
  assert_int_equal(std::uncaught_exceptions(), 0);
  assert_true(std::current_exception() == nullptr);
}

TEST(the_standard_allocator_aligns_and_throws) {
  struct alignas(512) Wide {
    char byte;
  };
  std::vector<Wide, croft::allocator<Wide>> rows(3);
  assert_int_equal(reinterpret_cast<std::uintptr_t>(rows.data()) % 512, 0);
  assert_true(throws_bad_alloc([] { return croft::allocator<Wide>().allocate(impossible); }));
  assert_true(throws_bad_alloc([] { return croft::allocator<char>().allocate(impossible); }));
  assert_true(croft::allocator<int>() == croft::allocator<Wide>());
  std::pmr::string text(1000, 'x', croft::default_resource());
  assert_true(croft_usable_size(text.data()) > 1000);
}

TEST(containers_live_in_their_heap_and_within_its_limit) {
  croft::heap first;
  croft::heap second;
  {
    std::pmr::map<int, std::pmr::string> names(&first);
    std::list<int, croft::heap_allocator<int>> numbers(second);
    names[1] = std::string(1000, 'x').c_str();
    numbers.resize(100);
    assert_in_range(first.used(), 1000, 1200);
    assert_int_equal(second.used(), 3200);
    second.set_limit(4000);
    assert_true(throws_bad_alloc([&] { numbers.resize(200); }));
    assert_true(numbers.get_allocator() != croft::heap_allocator<char>(first));
    assert_false(first.is_equal(second));
  }
  assert_int_equal(first.used() + second.used(), 0);
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_form_of_new_and_delete_is_crofts),
      cmocka_unit_test(a_failed_new_runs_the_handler_and_then_throws),
      cmocka_unit_test(nothrow_new_gives_null_even_if_the_handler_throws),
      cmocka_unit_test(the_standard_allocator_aligns_and_throws),
      cmocka_unit_test(containers_live_in_their_heap_and_within_its_limit),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
