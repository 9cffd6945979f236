// A program that replaces only plain new and delete gets the other forms through them.
#include <new>

#include "common.h"

static int news;
static int deletes;

void *operator new(std::size_t size) {
  if (size == 13) {
    throw std::bad_alloc();
  }
  news++;
  char *padded = static_cast<char *>(malloc(size + 16));
  return padded + 16;
}

void operator delete(void *block) noexcept {
  deletes++;
  free(static_cast<char *>(block) - 16);
}

TEST(the_other_forms_reach_the_programs_own) {
  news = deletes = 0;
  operator delete[](operator new[](8));
  operator delete(operator new(8, std::nothrow), 8);
  operator delete[](operator new[](8, std::nothrow), 8);
  operator delete(operator new(8), std::nothrow);
  operator delete[](operator new[](8), std::nothrow);
  assert_int_equal(news, 5);
  assert_int_equal(deletes, 5);
  assert_null(operator new(13, std::nothrow));
  assert_true(stats().peak_held > 0);
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_other_forms_reach_the_programs_own),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
