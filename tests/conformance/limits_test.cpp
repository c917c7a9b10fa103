#include <algorithm>

#include "conformance/fixture.hpp"

namespace lamina::testing {
namespace {

constexpr auto longest_chain = [] {
  lm::index<"i"> i;
  auto value = lm::tensor<"x", i32, 1>{}(i);
  for (int step = 0; step < 126; ++step) value = (value ^ (1000 + step)) + value;
  return lm::layer("longest_chain", lm::tensor<"y", i32, 1>{}(i) = value - maximum(i, value));
}();

TEST_P(conformance, a_layer_may_have_as_many_operations_as_stated) {
  const array x = random<i32>({37});
  const array y = blank<i32>({37});
  run(erased<longest_chain>, {{"x", x}, {"y", y}});
  std::vector<i32> chained;
  for (const double each : x.values()) {
    auto value = static_cast<std::uint32_t>(static_cast<i32>(each));
    for (int step = 0; step < 126; ++step) value += value ^ (1000 + step);
    chained.push_back(static_cast<i32>(value));
  }
  const i64 most = *std::max_element(chained.begin(), chained.end());
  EXPECT_TRUE(matches(y, [&](const point& at) { return static_cast<i32>(chained[at[0]] - most); }));
}

}  // namespace
}  // namespace lamina::testing
