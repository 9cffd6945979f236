// Standard containers on libstdc++'s allocators, as measured on its mailing list in 2003.
// With CROFT_ALLOCATOR defined, the same work on croft::allocator.
#include "workloads/child/channel.h"
#include "workloads/child/child.h"
#include "workloads/child/random.h"

#include <algorithm>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#ifdef CROFT_ALLOCATOR
#include <croft/croft.hpp>
#else
#include <ext/malloc_allocator.h>
#include <ext/mt_allocator.h>
#include <ext/pool_allocator.h>
#endif

namespace {

// What one iteration builds: a container, filled by the constructor.

template <class Container> struct Sequence {
  Container items;
  Sequence(int length, Random &) {
    for (int i = 0; i < length; i++) {
      items.push_back(i);
    }
  }
};

template <template <class> class Allocator> struct Map {
  std::map<int, int, std::less<>, Allocator<std::pair<const int, int>>> items;
  Map(int length, Random &) {
    for (int i = 0; i < length; i++) {
      items.emplace(i, i);
    }
  }
};

// An index: a log of events, the positions of each key's events, and each key's latest label.
template <template <class> class Allocator> struct Mixture {
  using Label = std::basic_string<char, std::char_traits<char>, Allocator<char>>;
  using Positions = std::vector<int, Allocator<int>>;
  std::list<size_t, Allocator<size_t>> items;
  std::vector<Positions, Allocator<Positions>> positions;
  std::map<size_t, Label, std::less<>, Allocator<std::pair<const size_t, Label>>> labels;
  Mixture(int length, Random &random) : positions(static_cast<size_t>(length) / 10 + 1) {
    for (int i = 0; i < length; i++) {
      size_t key = random_below(&random, positions.size());
      items.push_back(key);
      positions[key].push_back(i);
      labels[key] = Label(random_between(&random, 20, 120), 'x');
    }
  }
};

struct ContainerPlan {
  size_t iterations;
  int length;
  Channel **channels; // one for each producer and its consumer
};

// Keeps the compiler from proving that the allocations are needless.
template <class Filled> uint64_t inspect(Filled &filled) {
  __asm__ volatile("" : : "r"(&filled) : "memory");
  return filled.items.size();
}

template <class Filled> uint64_t fill_and_destroy(size_t index, void *shared) {
  const ContainerPlan plan = *static_cast<ContainerPlan *>(shared);
  Random random{index};
  uint64_t sum = 0;
  for (size_t i = 0; i < plan.iterations; i++) {
    Filled filled(plan.length, random);
    sum += inspect(filled);
  }
  return sum;
}

template <class Filled, class Allocator> uint64_t produce_or_consume(size_t index, void *shared) {
  const ContainerPlan plan = *static_cast<ContainerPlan *>(shared);
  Channel *channel = plan.channels[index / 2];
  Allocator allocator;
  if (index % 2 == 0) {
    Random random{index};
    for (size_t i = 0; i < plan.iterations; i++) {
      channel_send(channel, new (allocator.allocate(1)) Filled(plan.length, random));
    }
    channel_send(channel, nullptr);
    return 0;
  }
  uint64_t sum = 0;
  while (auto *filled = static_cast<Filled *>(channel_receive(channel))) {
    sum += inspect(*filled);
    filled->~Filled();
    allocator.deallocate(filled, 1);
  }
  return sum;
}

template <class Filled, template <class> class Allocator> uint64_t run_pattern(size_t iterations) {
  ContainerPlan plan{iterations, static_cast<int>(setting_count("length")), nullptr};
  size_t threads = setting_count("threads");
  if (setting_is("pattern", "one-thread")) {
    return fill_and_destroy<Filled>(0, &plan);
  }
  if (setting_is("pattern", "producer-consumer")) {
    size_t pairs = (threads + 1) / 2;
    plan.channels = channels_open(pairs);
    return run_threads(2 * pairs, produce_or_consume<Filled, Allocator<Filled>>, &plan);
  }
  return run_threads(threads, fill_and_destroy<Filled>, &plan);
}

template <template <class> class Allocator> uint64_t run_on(size_t iterations) {
  if (setting_is("container", "vector")) {
    return run_pattern<Sequence<std::vector<int, Allocator<int>>>, Allocator>(iterations);
  }
  if (setting_is("container", "list")) {
    return run_pattern<Sequence<std::list<int, Allocator<int>>>, Allocator>(iterations);
  }
  if (setting_is("container", "deque")) {
    return run_pattern<Sequence<std::deque<int, Allocator<int>>>, Allocator>(iterations);
  }
  if (setting_is("container", "map")) {
    return run_pattern<Map<Allocator>, Allocator>(iterations);
  }
  return run_pattern<Mixture<Allocator>, Allocator>(iterations);
}

#ifdef CROFT_ALLOCATOR

uint64_t run_containers() {
  return run_on<croft::allocator>(setting_count("iterations"));
}

#else

template <class T> using MtAllocator = __gnu_cxx::__mt_alloc<T>;

// How many iterations take __pool_alloc the target time, judged from a run nearly as long: in a
// short one, the threads finish before they meet at the lock.
size_t calibrate() {
  double target = setting_seconds("target-time");
  for (size_t iterations = 1;; iterations *= 2) {
    uint64_t start = nanoseconds();
    run_on<__gnu_cxx::__pool_alloc>(iterations);
    double took = seconds_since(start);
    if (took >= target * 0.7) {
      return static_cast<size_t>(static_cast<double>(iterations) * target / took) + 1;
    }
  }
}

uint64_t run_containers() {
  size_t iterations = setting_count("iterations");
  if (iterations == 0) {
    iterations = calibrate();
  }
  if (setting_is("prepare", "1")) {
    report_count("iterations", iterations);
    return 0;
  }
  if (setting_is("allocator", "pool")) {
    return run_on<__gnu_cxx::__pool_alloc>(iterations);
  }
  if (setting_is("allocator", "mt")) {
    return run_on<MtAllocator>(iterations);
  }
  if (setting_is("allocator", "malloc")) {
    return run_on<__gnu_cxx::malloc_allocator>(iterations);
  }
  return run_on<std::allocator>(iterations);
}

#endif

} // namespace

int main(int argc, char **argv) {
  static const WorkloadFunction jobs[] = {
      {"containers", run_containers}, {"container-mix", run_containers}, {nullptr, nullptr}};
  return child_main(jobs, argc, argv);
}
