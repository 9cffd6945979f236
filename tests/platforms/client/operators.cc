// Replaces only the plain operators. Every other form must then reach them.
#include <cstdlib>
#include <new>

static int made, dropped;

// The blocks are shifted, so that handing one straight to free is fatal.
void *operator new(std::size_t size) {
  made++;
  char *block = static_cast<char *>(std::malloc(size + 16));
  return block + 16;
}

void operator delete(void *block) noexcept {
  dropped++;
  std::free(static_cast<char *>(block) - 16);
}

int main() {
  operator delete[](operator new[](10));
  operator delete(operator new(10, std::nothrow), std::nothrow);
  operator delete[](operator new[](10, std::nothrow), std::nothrow);
  return made == 3 && dropped == 3 ? 0 : 1;
}
