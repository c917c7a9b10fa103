// A layer that is too long for one work-item. g++ leaves this mistake out after any other.

#include <lamina/device.hpp>

#include "either.hpp"

namespace lm = lamina;
using namespace lamina::literals;

namespace {

// Without fixed extents nothing is kept, so each round repeats the loops of all those before it.
constexpr auto balanced = [] {
  lm::index<"i"> i;
  lm::index<"j"> j;
  auto share = lm::tensor<"x", float, 2>{}(i, j) * 1;
  for (int round = 0; round < EITHER(1, 5); ++round) {
    share = share / sum(i, share);
    share = share / sum(j, share);
  }
  return lm::layer("balanced", lm::tensor<"y", float, 2>{}(i, j) = share);
}();

[[maybe_unused]] void long_schedule(const float* given, float* found, int side) {
  // expect: layer_exceeds_the_limit_of.*4096 steps
  lm::device::evaluate<balanced>("x"_a = lm::view(given, {side, side}),
                                 "y"_a = lm::view(found, {side, side}));
}

}  // namespace
