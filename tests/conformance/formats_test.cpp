// bit_cast, and the block formats that are written with it.
#include <algorithm>

#include <lamina/formats.hpp>

#include "conformance/fixture.hpp"

namespace lamina::testing {
namespace {
namespace blocks {

constexpr lm::index<"o"> o;
constexpr lm::index<"k"> k;

constexpr auto reinterpret = [] {
  const auto bits = lm::tensor<"bits", i64, 1>{}(k);
  return lm::layer(
      "reinterpret", lm::tensor<"halves", float, 1>{}(k) = lm::bit_cast<lm::half>(bits),
      lm::tensor<"brains", float, 1>{}(k) = lm::bit_cast<lm::bfloat16>(bits),
      lm::tensor<"bytes", i32, 1>{}(k) = lm::bit_cast<i8>(bits),
      lm::tensor<"doubled", i32, 1>{}(k) = lm::bit_cast<i32>(2 * lm::bit_cast<float>(bits << 16)));
}();

TEST_P(conformance, bit_cast_keeps_the_low_bits) {
  const array halves = blank({3}), brains = blank({3}), bytes = blank<i32>({3}), doubled = blank<i32>({3});
  run(erased<reinterpret>, {{"bits", holding<i64>({3}, {0x3C00, 0x7C0C0, 0x7C00})},
                            {"halves", halves},
                            {"brains", brains},
                            {"bytes", bytes},
                            {"doubled", doubled}});
  EXPECT_TRUE(matches(halves, {1, -2.375, inf}));
  EXPECT_TRUE(matches(brains, {0x1p-7, -6, 0x1p121}));
  EXPECT_TRUE(matches(bytes, {0, -64, 0}));
  EXPECT_TRUE(matches(doubled, {0x3C800000, -0x3EC00000, 0x7C800000}));
}

constexpr lm::tensor<"w", u8, 2> w;

constexpr auto product_with(const lm::expr& weight) {
  return lm::layer("product",
                   lm::tensor<"y", float, 1>{}(o) = sum(k, weight * lm::tensor<"x", float, 1>{}(k)));
}
constexpr auto with_q8_0 = product_with(lm::formats::q8_0(w, o, k));
constexpr auto with_q4_0 = product_with(lm::formats::q4_0(w, o, k));
constexpr auto with_q5_0 = product_with(lm::formats::q5_0(w, o, k));
constexpr auto with_q4_k = product_with(lm::formats::q4_k(w, o, k));
constexpr auto with_q6_k = product_with(lm::formats::q6_k(w, o, k));

// The expected values are from the dequantiser of the Python package gguf 0.19.0.
TEST_P(conformance, block_formats_match_the_gguf_package) {
  struct format {
    const erased_layer* layer;
    i64 values, bytes;
    std::vector<i64> halves;
    std::vector<double> products, weights;
  };
  const format all[] = {{&erased<with_q8_0>,
                         32,
                         34,
                         {0},
                         {4501.29335, 294.045433, -2009.59662},
                         {-0.0286592245, -142.324219, 0.00727236271}},
                        {&erased<with_q4_0>,
                         32,
                         18,
                         {0},
                         {105.383032, 25.8443868, 48.6198267},
                         {-0.0015796423, -0.0377502441, 0.435791016}},
                        {&erased<with_q5_0>,
                         32,
                         22,
                         {0},
                         {87.7243168, -209.411669, 237.969174},
                         {-0.00225663185, 0, -0.000708043575}},
                        {&erased<with_q4_k>,
                         256,
                         144,
                         {0, 2},
                         {-34.7837104, -505.498956, 2598.88247},
                         {-0.0828083754, 0.00242185593, 19.8139648}},
                        {&erased<with_q6_k>,
                         256,
                         210,
                         {208},
                         {230.476672, 1200.28372, 1534.6761},
                         {0.00804305077, -0.00108271837, -54.2050781}}};
  for (const format& each : all) {
    const array bytes = blank<u8>({3, 512 / each.values * each.bytes}).filled([&](const point& at) {
      const i64 byte = (31 * at[1] * at[1] + 7 * at[1] + 101 * at[0]) % 257 % 256;
      const bool has_exponent = std::ranges::count(each.halves, at[1] % each.bytes - 1) != 0;
      return static_cast<double>(has_exponent ? byte & 0xBF : byte);
    });
    const array x = blank({512}).filled([](const point& at) { return static_cast<double>(at[0] % 17 - 8); });
    const array y = blank({3});
    run(*each.layer, {{"w", bytes}, {"x", x}, {"y", y}});
    EXPECT_TRUE(matches(y, each.products, {0.002, 1e-5})) << each.bytes;
    auto weight = each.weights.begin();
    for (const i64 place : {5, 250, 437}) {
      x.filled_with(0).set({place}, 1);
      run(*each.layer, {{"w", bytes}, {"x", x}, {"y", y}});
      EXPECT_NEAR(y(1), *weight, 1e-6 * std::fabs(*weight)) << each.bytes;
      ++weight;
    }
  }
}

}  // namespace blocks
}  // namespace
}  // namespace lamina::testing
