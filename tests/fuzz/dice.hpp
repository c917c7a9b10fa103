#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

namespace lamina::fuzz {

// Uses the engine's raw output, which the standard fixes, so that a seed means the same on every platform.
class dice {
 public:
  explicit dice(std::uint64_t seed) : engine_(seed) {}

  int from_to(int low, int high) {
    return low + static_cast<int>(engine_() % static_cast<std::uint64_t>(high - low + 1));
  }
  bool percent(int chance) { return from_to(1, 100) <= chance; }

  template <class T>
  T one_of(const std::vector<T>& choices) {
    return choices[from_to(0, static_cast<int>(choices.size()) - 1)];
  }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return one_of(std::vector<T>(choices));
  }

  template <class T>
  void shuffle(std::vector<T>& items) {
    for (int last = static_cast<int>(items.size()) - 1; last > 0; --last)
      std::swap(items[last], items[from_to(0, last)]);
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace lamina::fuzz
