// Weights in blocks: the form that they take, and what packing keeps.
#include <algorithm>
#include <cstdint>
#include <random>
#include <vector>

#include <gmock/gmock.h>

#include <lamina/kokkos.hpp>

#include "support/block_formats.hpp"

namespace lamina::testing::block_layers {
namespace {

using namespace lamina::literals;
using ::testing::HasSubstr;

constexpr int columns = 70, depth = 512, row_bytes = depth / 32 * 22, most_rows = 29;

class block_weights : public ::testing::Test {
 protected:
  block_weights() {
    std::mt19937 dice(17);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same cases on every run
    // No scale is then huge or not finite.
    std::ranges::generate(bytes_, [&] { return static_cast<std::uint8_t>((dice() & 0x9F) | 0x20); });
    std::ranges::generate(codes_, [&] { return static_cast<std::int8_t>(dice()); });
  }

  [[nodiscard]] auto weights(int width = row_bytes) const { return view(bytes_, {columns, width}); }
  auto others(int rows) {
    return bundle("x"_a = view(codes_.data(), {rows, depth}),
                  "steps"_a = view(steps_.data(), {rows, depth / 32}),
                  "y"_a = view(result_.data(), {rows, columns}));
  }
  std::vector<float> results(int rows, const auto& given) {
    std::ranges::fill(result_, NAN);
    kokkos::run<q5_0_by_bytes>(others(rows), "w"_a = given);
    return {result_.begin(), result_.begin() + std::ptrdiff_t{rows} * columns};
  }

  std::vector<std::uint8_t> bytes_ = std::vector<std::uint8_t>(std::size_t{columns} * row_bytes);
  std::vector<std::int8_t> codes_ = std::vector<std::int8_t>(std::size_t{most_rows} * depth);
  std::vector<float> steps_ = std::vector<float>(most_rows * depth / 32, 0.37F);
  std::vector<float> result_ = std::vector<float>(std::size_t{most_rows} * columns);
};

TEST_F(block_weights, are_decoded_in_one_kernel) {
  const call_explanation call = kokkos::explain<q5_0_by_bytes>(others(1), "w"_a = weights());
  EXPECT_THAT(call.text, HasSubstr("blocks decoded in registers, and multiplied as bytes"));
  EXPECT_EQ(call.kernels, 1);
  EXPECT_TRUE(call.advice.empty());
}

TEST_F(block_weights, give_the_same_bits_packed_or_not_in_any_batch) {
  const auto packed = kokkos::pack<q5_0_by_bytes>("w"_a = weights());
  const std::vector<float> all = results(most_rows, weights());
  for (const int rows : {1, 2, 5, most_rows}) {
    const std::vector<float> expected(all.begin(), all.begin() + std::ptrdiff_t{rows} * columns);
    EXPECT_EQ(results(rows, weights()), expected);
    EXPECT_EQ(results(rows, packed), expected);
  }
}

TEST_F(block_weights, keep_their_size_but_for_a_last_panel) {
  constexpr int most_columns = columns + lamina::detail::cpu::blocks::panel_columns - 1;
  EXPECT_LE(kokkos::pack<q5_0_by_bytes>("w"_a = weights()).bytes(), most_columns * row_bytes + 256);
}

constexpr auto copy_bytes = layer("copy_bytes", tensor<"y", std::uint8_t, 2>{}(o, k) = w(o, k));

TEST_F(block_weights, once_packed_can_still_be_read_by_another_layer) {
  std::vector<std::uint8_t> copy(bytes_.size());
  kokkos::run<copy_bytes>("w"_a = kokkos::pack<q5_0_by_bytes>("w"_a = weights()),
                          "y"_a = view(copy, {columns, row_bytes}));
  EXPECT_EQ(copy, bytes_);
}

// In place, such a subscript would be clamped.
constexpr auto in_planes = product(bytes(), w(o, k / 32 * 16 + k % 16) >> 4 * (k % 32 / 16) & 15);

TEST_F(block_weights, once_packed_must_cover_the_sum) {
  const auto packed = kokkos::pack<in_planes>("w"_a = view(bytes_.data(), {columns, 128}));
  EXPECT_THAT([&] { kokkos::run<in_planes>(others(1), "w"_a = packed); },
              ::testing::ThrowsMessage<error>(HasSubstr("rows of 256 weights, but the sum has 512")));
}

}  // namespace
}  // namespace lamina::testing::block_layers
