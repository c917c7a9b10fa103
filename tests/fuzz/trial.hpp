#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "fuzz/respell.hpp"
#include "support/emitters.hpp"

namespace lamina::fuzz {

inline constexpr int shapes_per_layer = 10;

struct tally {
  std::array<int, 6> layers{};  // by pattern, then those with a chain, then those with an ordered stage
  int respelt_calls = 0;
  int failures = 0;
  std::int64_t exact = 0;
  std::int64_t bounded = 0;
  std::int64_t undecided = 0;

  void add(const detail::plan& planned);
  // Prints the counts, and returns the program's exit status.
  int report() const;
};

// Runs the layer on shapes_per_layer random calls, which take the emitters in turn. Returns the first
// mismatch with the interpreter in words, or nothing.
std::string try_layer(const std::string& id, const recipe& source, const testing::erased_layer& layer,
                      const std::vector<testing::emitter>& emitters, tally& counts);

// Runs `respelt`, which is `other` compiled, in the layer's place. It has to take the same forms too.
std::string try_respelling(const std::string& id, const recipe& source, const testing::erased_layer& layer,
                           const respelling& other, const testing::erased_layer& respelt,
                           const std::vector<testing::emitter>& emitters, tally& counts);

void print_failure(const std::string& id, const std::string& mismatch);

}  // namespace lamina::fuzz
