// Products whose weights are decoded from blocks, or picked by a loaded subscript.
#include <map>
#include <tuple>

#include "conformance/fixture.hpp"
#include "support/block_formats.hpp"

namespace lamina::testing {
namespace {
namespace decoded {

using namespace block_layers;

struct sizes {
  i64 rows, columns, depth;
  layout order;
};

// Around the panels, tiles, passes and steps of both emitters. The last depth is no whole number of periods.
constexpr sizes all_sizes[] = {{1, 70, 2304, layout::aligned},
                               {2, 9, 256, layout::padded},
                               {19, 18, 768, layout::aligned},
                               {5, 17, 512, layout::transposed},
                               {3, 20, 1072, layout::dense}};

// With bits 5 and 6 of every byte so, no 16-bit float in them is huge, tiny or not finite.
array tame_bytes(const shape& extents, layout order) {
  const array bytes = random<u8>(extents, order);
  return bytes.filled([&](const point& at) { return (static_cast<int>(bytes[at]) & 0x9F) | 0x20; });
}

class blocks : public conformance {
 protected:
  // The bound is relative to the largest result.
  static void expect_as_interpreted(const erased_layer& layer, const sizes& each,
                                    std::vector<argument> given) {
    // The interpreter is slow, and every emitter gets the same numbers.
    static std::map<std::tuple<const erased_layer*, i64, i64>, array> known;
    const auto [found, is_new] =
        known.try_emplace({&layer, each.rows, each.depth}, blank({each.rows, each.columns}));
    const array& expected = found->second;
    given.emplace_back("y", expected);
    if (is_new) run_on(emitter::reference, layer, given);
    double largest = 0;
    for (const double value : expected.values()) largest = std::fmax(largest, std::fabs(value));
    ASSERT_TRUE(std::isfinite(largest) && largest > 0);
    const array actual = blank({each.rows, each.columns}, each.order);
    given.back() = {"y", actual};
    run(layer, given);
    EXPECT_TRUE(matches(actual, expected.values(), {4e-6 * largest}))
        << each.rows << " x " << each.columns << " x " << each.depth << ", " << name_of(each.order);
  }
};

INSTANTIATE_TEST_SUITE_P(on, blocks,
                         ::testing::Values(emitter::kokkos_serial, emitter::kokkos_openmp,
                                           emitter::opencl_as_gpu),
                         [](const auto& each) { return name_of(each.param); });

array steps_for(const sizes& each) { return random({each.rows, (each.depth + 31) / 32}); }

TEST_P(blocks, times_floats) {
  for (const sizes& each : all_sizes) {
    const array x = random({each.rows, each.depth}, each.order);
    expect_as_interpreted(
        erased<q4_0_by_floats>, each,
        {{"x", x}, {"w", tame_bytes({each.columns, (each.depth + 31) / 32 * 18}, each.order)}});
    expect_as_interpreted(
        erased<three_bits_by_floats>, each,
        {{"x", x}, {"w", tame_bytes({each.columns, (each.depth + 63) / 64 * 28}, each.order)}});
  }
}

TEST_P(blocks, times_bytes_with_scales_of_their_own) {
  const std::tuple<const erased_layer*, i64, i64> formats[] = {{&erased<q8_0_by_bytes>, 32, 34},
                                                               {&erased<q5_0_by_bytes>, 32, 22},
                                                               {&erased<q4_k_by_bytes>, 256, 144},
                                                               {&erased<q6_k_by_bytes>, 256, 210}};
  for (const auto& [layer, values, size] : formats) {
    for (const sizes& each : all_sizes) {
      expect_as_interpreted(
          *layer, each,
          {{"x", random<i8>({each.rows, each.depth}, each.order)},
           {"steps", steps_for(each)},
           {"w", tame_bytes({each.columns, (each.depth + values - 1) / values * size}, each.order)}});
    }
  }
}

// The greatest codes times the least bytes would overflow sums of 16 bits.
TEST_P(blocks, of_extreme_bytes_do_not_saturate) {
  const std::tuple<const erased_layer*, i64, int, double> formats[] = {
      {&erased<q8_0_by_bytes>, 34, 0x7F, 127},
      {&erased<q8_0_by_bytes>, 34, 0x80, -128},
      {&erased<q5_0_by_bytes>, 22, 0xFF, 15}};
  for (const auto& [layer, size, byte, weight] : formats) {
    const array weights = blank<u8>({16, 8 * size}).filled([&, period = size, fill = byte](const point& at) {
      return at[1] % period > 1 ? fill : 0x3C * static_cast<int>(at[1] % period);
    });
    for (const i64 rows : {1, 5}) {
      const array result = blank({rows, 16});
      run(*layer, {{"x", blank<i8>({rows, 256}).filled_with(-128)},
                   {"steps", blank({rows, 8}).filled_with(1)},
                   {"w", weights},
                   {"y", result}});
      EXPECT_TRUE(matches(result, [expected = -128 * 256 * weight](const point&) { return expected; }));
    }
  }
}

TEST_P(blocks, with_tables_zero_points_or_rounding) {
  for (const sizes& each : all_sizes) {
    const auto [rows, columns, depth, order] = each;
    const array nibbles = random<u8>({columns, depth / 2}, order);
    expect_as_interpreted(erased<looked_up>, each,
                          {{"x", random({rows, depth})},
                           {"w", nibbles},
                           {"table", random({16})},
                           {"scales", random({(columns + 1) / 2, (depth + 63) / 64}, order)}});
    expect_as_interpreted(erased<nibbles_by_halves>, each,
                          {{"x", random<half>({rows, depth})},
                           {"w", nibbles},
                           {"scales", random<half>({columns, (depth + 31) / 32}, order)}});
    const i64 groups = (depth + 127) / 128;
    expect_as_interpreted(erased<words_with_zeros>, each,
                          {{"x", random<i8>({rows, depth})},
                           {"steps", steps_for(each)},
                           {"w", random<i32>({depth / 8, columns}, order)},
                           {"zeros", random<i32>({groups, (columns + 7) / 8})},
                           {"scales", random<half>({groups, columns}, order)}});
  }
}

TEST_P(blocks, as_nested_sums) {
  for (const sizes& each : all_sizes) {
    const auto [rows, columns, depth, order] = each;
    expect_as_interpreted(erased<nested_sums>, each,
                          {{"x", random<i8>({rows, depth / 32, 32}, order)},
                           {"steps", random({rows, depth / 32})},
                           {"w", random<u8>({columns, depth / 32, 16}, order)},
                           {"scales", random({columns, depth / 32})}});
  }
}

// Subscripts outside the experts are clamped.
TEST_P(blocks, weights_picked_by_a_loaded_subscript) {
  for (const sizes& each : {sizes{1, 40, 96, layout::dense},
                            {11, 21, 160, layout::padded},
                            {150, 40, 96, layout::aligned},
                            {20, 9, 1100, layout::transposed}}) {
    const auto [rows, columns, depth, order] = each;
    const array x = random({rows, depth}, order);
    expect_as_interpreted(
        erased<experts>, each,
        {{"x", x}, {"w", random({5, columns, depth}, order)}, {"ids", blank<i32>({rows}).randomised(-1, 5)}});
    expect_as_interpreted(erased<half_experts>, each,
                          {{"x", random<half>({rows, depth}, order)},
                           {"w", random<half>({3, depth, columns})},
                           {"ids", blank<i32>({rows}).randomised(0, 3)}});
    expect_as_interpreted(erased<mixed_experts>, each,
                          {{"x", x},
                           {"w", random<i8>({3, 2, columns, depth}, order)},
                           {"zeros", random<i8>({columns})},
                           {"ids", blank<i32>({rows, 2}).randomised(0, 2)},
                           {"shares", random({rows, 2})}});
  }
}

constexpr auto quantize_blocks = [] {
  const lm::index<"g"> g;
  const lm::index<"j"> j;
  const auto value = lm::tensor<"x", float, 2>{}(g, j);
  const auto step = lm::cast<half>(maximum(j, abs(value)) / 127);
  const auto code = lm::quantize<i8>(value, step, 0);
  return lm::layer("quantize_blocks", lm::tensor<"steps", half, 1>{}(g) = step,
                   lm::tensor<"codes", i8, 2>{}(g, j) = code,
                   lm::tensor<"again", float, 2>{}(g, j) = lm::dequantize(code, step, 0));
}();

TEST_P(conformance, zero_and_tiny_blocks_dequantise_to_zeros) {
  const array x = random({3, 32}), again = blank({3, 32});
  x.filled([&](const point& at) { return at[0] == 0 ? 0 : x[at] * (at[0] == 1 ? 1e-37 : 1e-42); });
  run(erased<quantize_blocks>,
      {{"x", x}, {"steps", blank<half>({3})}, {"codes", blank<i8>({3, 32})}, {"again", again}});
  EXPECT_TRUE(matches(again, [](const point&) { return 0; }));
}

// The offsets of Q4_K multiply the sum of each block of activations, which here is 81,280.
TEST_P(blocks, whose_sum_is_past_the_range_of_half) {
  const array steps = blank<half>({8}), codes = blank<i8>({8, 32});
  run(erased<quantize_blocks>, {{"x", blank({8, 32}).filled_with(2540)},
                                {"steps", steps},
                                {"codes", codes},
                                {"again", blank({8, 32})}});
  expect_as_interpreted(erased<q4_k_by_bytes>, {1, 16, 256, layout::dense},
                        {{"x", codes.reshaped({1, 256})},
                         {"steps", holding({1, 8}, steps.values())},
                         {"w", tame_bytes({16, 144}, layout::dense)}});
}

}  // namespace decoded
}  // namespace
}  // namespace lamina::testing
