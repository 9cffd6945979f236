// Holds memory that C++'s containers allocate, many frames away from its own code.
#include <map>
#include <string>
#include <vector>

static std::map<int, std::vector<std::string>> orders;

void take_order(int number) {
  orders[number % 100].push_back(std::string(1000, 'x'));
}

int main() {
  for (int i = 0; i < 5000; i++) {
    take_order(i);
  }
}
