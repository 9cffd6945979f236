// C++'s ways of allocating, with the library's operators or with two of the program's own.
#include "scenario.h"

#include <cstdint>
#include <new>
#include <string>
#include <vector>

static int own_calls;

#ifdef REPLACE_OPERATORS
void *operator new(size_t size) {
  own_calls++;
  void *block = malloc(size);
  return block != nullptr ? block : throw std::bad_alloc();
}

void operator delete(void *block) noexcept {
  own_calls++;
  free(block);
}
#endif

template <typename T> static FRAME T *keep(T *pointer) {
  return pointer;
}

struct alignas(128) Wide {
  char bytes[128];
};

static void every_form() {
  own_calls = 0;
  delete keep(new int);
  delete[] keep(new std::string[3]);
  delete keep(new (std::nothrow) int);
  delete[] keep(new (std::nothrow) int[3]);
  printf("%d calls of the program's operators\n", own_calls);
  Wide *wide = keep(new Wide), *wides = keep(new (std::nothrow) Wide[2]);
  REQUIRE(((reinterpret_cast<uintptr_t>(wide) | reinterpret_cast<uintptr_t>(wides)) & 127) == 0);
  delete wide;
  delete[] wides;
}

static void exhausted() {
  volatile size_t too_much = SIZE_MAX / 4;
  REQUIRE(keep(new (std::nothrow) char[too_much]) == nullptr);
  std::set_new_handler([] { throw std::bad_alloc(); });
  REQUIRE(keep(new (std::nothrow) char[too_much]) == nullptr);
  static int handled;
  std::set_new_handler([] {
    handled++;
    std::set_new_handler(nullptr);
  });
  try {
    keep(new char[too_much]);
  } catch (const std::bad_alloc &) {
    printf("bad_alloc after %d handler\n", handled);
  }
}

static void empty_array() {
  static std::string *volatile kept;
  volatile size_t none = 0;
  kept = new std::string[none];
}

namespace shop {
template <typename Item> struct Basket {
  std::vector<Item> items;
  static FRAME void abandon(size_t count) {
    keep(new Basket)->items.resize(count);
    STAY();
  }
};
} // namespace shop

static void lose_basket() {
  shop::Basket<int>::abandon(10);
}

SCENARIOS(SCENARIO(every_form), SCENARIO(exhausted), SCENARIO(empty_array), SCENARIO(lose_basket))
