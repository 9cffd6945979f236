// Standard containers on the default heap, and on a heap of their own.
#include <croft/croft.hpp>

#include <cstdio>
#include <list>
#include <string>
#include <vector>

int main() try {
  std::vector<int, croft::allocator<int>> primes{2, 3, 5};

  croft::heap scratch;
  std::pmr::vector<std::pmr::string> names(&scratch);
  std::list<int, croft::heap_allocator<int>> squares(scratch);
  for (int i = 0; i < 1000; i++) {
    names.emplace_back("a name too long to sit inside the string");
    squares.push_back(i * i);
  }
  std::printf("%zu primes, %zu names, %zu squares\n", primes.size(), names.size(), squares.size());
  std::printf("the heap holds %zu bytes\n", scratch.used());
} catch (const std::exception &error) {
  std::puts(error.what());
  return 1;
}
