// Windows, maps that change layout and sums of gathered rows, in the patches that a GPU gets, against the
// reference interpreter. Each case names phrases of the source that it expects. The sizes suit Oclgrind.

#include <gmock/gmock.h>

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include <lamina/layers.hpp>

#include "harness.hpp"

namespace lamina::testing {
namespace {
namespace in_patches {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

constexpr index<"n"> n;
constexpr index<"c"> c;
constexpr index<"i"> i;
constexpr index<"j"> j;
constexpr index<"k"> k;
constexpr index<"ky"> ky;
constexpr index<"kx"> kx;

template <class T>
constexpr auto adding_transposed =
    layer("adding_transposed", tensor<"y", T, 2>{}(i, j) += tensor<"x", T, 2>{}(j, i));

constexpr auto to_planes = [] {
  tensor<"x", std::int8_t, 3> x;
  return layer("to_planes", tensor<"y", float, 3>{}(c, i, j) = x(i, j, c) + c);
}();

constexpr auto to_pixels = [] {
  tensor<"x", std::int32_t, 3> x;
  return layer("to_pixels", tensor<"y", std::int8_t, 3>{}(i, j, c) = saturate<std::int8_t>(x(c, i, j) >> 24));
}();

constexpr auto shuffle = [] {
  tensor<"x", float, 3> x;
  return layer("shuffle", tensor<"y", float, 3>{}(c, i, j) = x(4 * c + 2 * (i % 2) + (j & 1), i >> 1, j / 2));
}();

constexpr auto rotations = [] {
  tensor<"x", half, 2> x;
  const auto turned = x(i, (j + scalar<"shift", int>{}) % extent(j));
  return layer("rotations", tensor<"y", float, 2>{}(i, j) =
                                turned + 2 * x(i, j ^ 1) + 4 * x(i, extent(j) - 1 - j) + 8 * x(i, j ^ 4));
}();

constexpr auto depthwise = [] {
  scalar<"stride", int> stride{1};
  scalar<"dilation", int> dilation{1};
  scalar<"padding", int> padding{1};
  const auto tap = padded(tensor<"x", float, 3>{}, 0)(c, stride * i + dilation * ky - padding,
                                                      stride * j + dilation * kx - padding);
  return layer("depthwise",
               tensor<"y", float, 3>{}(c, i, j) = sum(ky, kx, tap * tensor<"w", float, 3>{}(c, ky, kx)));
}();

constexpr auto in_groups = [] {
  const auto tap = padded(tensor<"x", float, 2>{}, 0)(c / scalar<"size", int>{4} * extent(k) + k, j + kx - 1);
  return layer("in_groups",
               tensor<"y", float, 2>{}(c, j) = sum(k, kx, tap * tensor<"w", float, 3>{}(c, k, kx)));
}();

constexpr auto block_diagonal = [] {
  const auto input = tensor<"x", float, 2>{}(n, c / 8 * extent(k) + k);
  return layer("block_diagonal",
               tensor<"y", float, 2>{}(n, c) = sum(k, input * tensor<"w", float, 2>{}(c, k)));
}();

// The window is a stage of its own, which writes a temporary.
constexpr auto staged_window = [] {
  const auto filtered =
      sum(ky, padded(tensor<"x", float, 2>{}, 0)(i + ky - 1, j) * tensor<"w", float, 2>{}(ky, j));
  return layer("staged_window", tensor<"y", float, 2>{}(i, j) = filtered - maximum(j, filtered));
}();

// A byte cannot hold the fill.
constexpr auto byte_window = [] {
  index<"tap", 3> tap;
  const auto value = padded(tensor<"x", std::uint8_t, 2>{}, -1000)(i, j + tap - 1);
  return layer("byte_window", tensor<"y", std::int32_t, 2>{}(i, j) = sum(tap, value) - minimum(tap, value));
}();

constexpr auto repeating = [] {
  index<"tap", 3> tap;
  return layer("repeating",
               tensor<"y", float, 2>{}(i, j) = maximum(tap, tensor<"x", float, 2>{}(i, max(j + tap - 2, 0))));
}();

constexpr auto star = [] {
  tensor<"x", std::int32_t, 2> x;
  const auto p = padded(x, 7);
  const auto around =
      p(i - 1, j) + 2 * p(i + 1, j) + 3 * p(i, j - 1) + 4 * p(i, j + 1) + p(i + scalar<"reach", int>{2}, j);
  return layer("star", tensor<"y", std::int32_t, 2>{}(i, j) = around - x(i, j));
}();

constexpr auto bag = [] {
  const auto row = tensor<"table", half, 2>{}(tensor<"ids", std::int32_t, 2>{}(n, k), j);
  return layer("bag", tensor<"y", float, 2>{}(n, j) = sum(k, tensor<"weight", float, 2>{}(n, k) * row));
}();

constexpr auto bag_and_columns = [] {
  const auto row = tensor<"table", float, 2>{}(tensor<"ids", std::int32_t, 1>{}(k), j);
  return layer("bag_and_columns", tensor<"y", float, 1>{}(j) = sum(k, row),
               tensor<"z", float, 1>{}(k) = sum(j, row));
}();

constexpr auto stock_pool = layers::max_pool2d<float>;

opencl::device one_unit() {
  opencl::device target = gpu_like();
  target.compute_units = 1;
  return target;
}

// Small whole numbers, whose sums are exact in any order.
template <class T = float>
array whole(const shape& extents, layout order = layout::aligned) {
  const array values = blank<T>(extents, order).randomised(-9, 9);
  return values.filled([&](const point& at) { return std::round(values[at]); });
}

template <const auto& Layer>
void expect_exact(const std::vector<argument>& given, std::initializer_list<const char*> phrases) {
  checked_layer tested(programs<Layer>(), one_unit());
  EXPECT_EQ(tested.largest_error(given), 0);
  for (const char* phrase : phrases) EXPECT_THAT(tested.only_source(), HasSubstr(phrase));
}

TEST(patches, turn_aligned_rows_in_registers) {
  expect_exact<adding_transposed<float>>({{"x", whole({28, 36})}, {"y", whole({36, 28})}},
                                         {"patch of 4 x 4", "float4*)&x[", "j_item"});
  expect_exact<adding_transposed<half>>({{"x", whole<half>({24, 35})}, {"y", whole<half>({35, 24})}},
                                        {"patch of 4 x 8", "uint4*)&y[", "< i_count"});
}

TEST(patches, turn_other_rows_in_local_memory) {
  expect_exact<adding_transposed<float>>(
      {{"x", whole({61, 55}, layout::reversed)}, {"y", whole({55, 61}, layout::padded)}},
      {"local float x_tile"});
  expect_exact<adding_transposed<float>>({{"x", whole({3, 301})}, {"y", whole({301, 3})}}, {"x_tile[3]"});
}

TEST(patches, move_interleaved_channels_as_words) {
  expect_exact<to_planes>({{"x", whole<std::int8_t>({10, 22, 3})}, {"y", whole({3, 10, 22})}},
                          {"patch of 3 x 4", "uint*)&x["});
  expect_exact<to_pixels>(
      {{"x", random<std::int32_t>({3, 10, 22}, layout::aligned)}, {"y", whole<std::int8_t>({10, 22, 3})}},
      {"patch of 4 x 3", "uint*)&y["});
}

TEST(patches, follow_quotients_remainders_and_masks) {
  expect_exact<shuffle>({{"x", whole({12, 7, 10})}, {"y", whole({3, 13, 20})}},
                        {"patch of 2 x 4", "float2*)&x["});
  const auto scalar_reads = [](int shift) {
    checked_layer tested(programs<rotations>(), one_unit());
    EXPECT_EQ(tested.largest_error({{"x", whole<half>({23, 24})}, {"shift", shift}, {"y", whole({23, 24})}}),
              0);
    return tested.only_source().find("x_value") != std::string::npos;
  };
  EXPECT_FALSE(scalar_reads(-12));
  EXPECT_TRUE(scalar_reads(5));
}

TEST(patches, slide_windows_of_any_geometry) {
  const auto expect_window = [](const shape& input, const shape& output, const shape& geometry, layout order,
                                std::initializer_list<const char*> phrases) {
    expect_exact<depthwise>({{"x", whole(input, order)},
                             {"w", whole({input[0], 3, 3}, order)},
                             {"y", whole(output, order)},
                             {"stride", geometry[0]},
                             {"dilation", geometry[1]},
                             {"padding", geometry[2]}},
                            phrases);
  };
  expect_window({19, 11, 20}, {19, 11, 20}, {1, 1, 1}, layout::aligned, {"patch of 4 x 4", "x_box[6][6]"});
  expect_window({8, 13, 24}, {8, 7, 12}, {2, 1, 1}, layout::aligned, {"float4*)&x["});
  expect_window({3, 13, 13}, {3, 13, 13}, {1, 2, 2}, layout::padded, {"x_box["});
  expect_window({3, 1, 40}, {3, 3, 28}, {1, 12, 12}, layout::aligned, {"kx < kx_extent"});
  // The channels are innermost.
  expect_window({44, 11, 9}, {44, 11, 9}, {1, 1, 1}, layout::transposed, {"float4*)&x[", "float4*)&w["});
}

TEST(patches, pool_with_a_fill_and_keep_nan) {
  const array x = whole({2, 3, 13, 24}).randomised(-9, -1);
  x.set({1, 1, 5, 7}, std::nan(""));
  expect_exact<stock_pool>({{"x", x},
                            {"y", whole({2, 3, 7, 12})},
                            {"window_y", 3},
                            {"window_x", 3},
                            {"stride_y", 2},
                            {"stride_x", 2},
                            {"padding_y", 1},
                            {"padding_x", 1}},
                           {"float4*)&x["});
  expect_exact<byte_window>(
      {{"x", random<std::uint8_t>({5, 48}, layout::aligned)}, {"y", whole<std::int32_t>({5, 48})}},
      {"uint*)&x["});
}

TEST(patches, read_point_by_point_where_a_border_repeats) {
  expect_exact<repeating>({{"x", whole({259, 16})}, {"y", whole({259, 16})}}, {"patch of 4 x 4", "x_value"});
}

TEST(patches, share_a_window_among_the_outputs_of_a_group) {
  expect_exact<in_groups>({{"x", whole({12, 344})}, {"w", whole({12, 4, 3})}, {"y", whole({12, 344})}},
                          {"patch of 4 x 4"});
  // The second patch of each group overhangs the next group.
  expect_exact<in_groups>(
      {{"x", whole({6, 280})}, {"size", 5}, {"w", whole({15, 2, 3})}, {"y", whole({15, 280})}},
      {"patch of 4 x 4", "min("});
}

TEST(patches, hold_the_neighbours_of_a_stencil_in_one_box) {
  const auto numbers = [] { return whole<std::int32_t>({67, 64}); };
  expect_exact<star>({{"x", numbers()}, {"y", numbers()}}, {"x_box[6][6]"});
  // A neighbour so far away needs its own box, and 64-bit addresses.
  expect_exact<star>({{"x", numbers()}, {"y", numbers()}, {"reach", INT32_MAX - 99}},
                     {"x_box_2", "long x_origin"});
}

TEST(patches, sum_gathered_rows_as_vectors_and_clamp_their_numbers) {
  expect_exact<bag>({{"table", whole<half>({9, 32})},
                     {"ids", whole<std::int32_t>({67, 3}).randomised(-2, 11)},
                     {"weight", whole({67, 3})},
                     {"y", whole({67, 32})}},
                    {"patch of 4", "uint2*)&table["});
}

TEST(patches, write_a_temporary_only_at_points_that_exist) {
  expect_exact<staged_window>({{"x", whole({37, 28})}, {"w", whole({3, 28})}, {"y", whole({37, 28})}},
                              {"patch of 4", "< i_count"});
}

TEST(patches, leave_a_stage_with_columns_to_its_rows) {
  expect_exact<bag_and_columns>({{"table", whole({3, 1024})},
                                 {"ids", holding<std::int32_t>({2}, {2, 0})},
                                 {"y", whole({1024})},
                                 {"z", whole({2})}},
                                {});
}

template <const auto& Layer>
call_explanation explained_on(const opencl::device& target, const std::vector<opencl::setting>& sizes) {
  return explain_example(programs<Layer>(), target, sizes);
}

TEST(patches, take_one_kernel_and_no_scratch_for_large_calls_on_a_gpu) {
  const std::vector<opencl::setting> planes{{"c", 4096}, {"i", 56}, {"j", 56}, {"ky", 3}, {"kx", 3}};
  const auto expect_patches = [](const call_explanation& call, pattern form) {
    EXPECT_THAT(call.forms, ElementsAre(form)) << call.text;
    EXPECT_THAT(call.text, HasSubstr("patches of"));
    EXPECT_EQ(call.kernels, 1);
    EXPECT_EQ(call.scratch_bytes, 0U);
    EXPECT_THAT(call.advice, IsEmpty());
  };
  for (const opencl::device& target : {opencl::devices::h100(), opencl::devices::mali()}) {
    expect_patches(explained_on<depthwise>(target, planes), pattern::window);
    expect_patches(explained_on<in_groups>(target, {{"k", 4}, {"kx", 3}}), pattern::window);
    expect_patches(explained_on<star>(target, {}), pattern::window);
    expect_patches(explained_on<adding_transposed<half>>(target, {}), pattern::map);
    expect_patches(explained_on<adding_transposed<half>>(target, {{"i", 4095}, {"j", 4095}}), pattern::map);
    expect_patches(explained_on<to_pixels>(target, {{"c", 3}}), pattern::map);
    expect_patches(explained_on<bag>(target, {{"k", 32}}), pattern::map);
    EXPECT_THAT(explained_on<star>(target, {{"i", 8}, {"j", 8}}).text, Not(HasSubstr("patches")));
  }
  EXPECT_THAT(explained_on<depthwise>({.is_cpu = true}, planes).text, Not(HasSubstr("patches")));
}

TEST(patches, leave_long_sums_of_few_or_distant_points_to_teams) {
  const opencl::device h100 = opencl::devices::h100();
  for (const call_explanation& call : {
           explained_on<bag>(h100, {{"n", 256}, {"k", 1000}, {"j", 256}}),
           explained_on<depthwise>(h100, {{"c", 2}, {"i", 20}, {"j", 20}, {"ky", 21}, {"kx", 21}}),
           explained_on<block_diagonal>(h100, {{"c", 512}, {"k", 64}}),
       })
    EXPECT_THAT(call.text, Not(HasSubstr("patches")));
  EXPECT_THAT(explained_on<block_diagonal>(h100, {{"c", 512}, {"k", 8}}).text, HasSubstr("patches"));
}

TEST(patches, fix_no_large_size_in_their_source) {
  const auto source_at = [](int channels, int side) {
    return opencl::source<depthwise>({}, {{"c", channels}, {"i", side}, {"j", side}, {"ky", 3}, {"kx", 3}});
  };
  EXPECT_EQ(source_at(144, 56), source_at(33, 200));
}

}  // namespace in_patches
}  // namespace
}  // namespace lamina::testing
