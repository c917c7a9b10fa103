#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <utility>

namespace examples {

// The same draws with every standard library. C++ fixes an engine's output, but not that of a distribution
// or of std::shuffle.
class seeded_random {
 public:
  explicit seeded_random(std::uint64_t seed) : engine_(seed) {}

  // Uniform from -bound to bound.
  float within(float bound) {
    const auto steps = static_cast<std::int32_t>(engine_() >> 40) - (1 << 23);
    return static_cast<float>(steps) * 0x1p-23F * bound;
  }

  void shuffle(std::span<std::int32_t> values) {
    for (std::size_t left = values.size(); left > 1; --left)
      std::swap(values[left - 1], values[engine_() % left]);
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace examples
