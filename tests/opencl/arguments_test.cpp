// Layers with more sizes than a kernel may have arguments.

#include <gmock/gmock.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "harness.hpp"

namespace lamina::testing {
namespace {

using ::testing::Each;
using ::testing::Le;

constexpr auto stencil = [] {
  index<"i"> i;
  index<"j"> j;
  index<"k"> k;
  tensor<"x", std::int32_t, 3> x;
  tensor<"y", std::int32_t, 3> y;
  const auto at = [&](int tap) { return x(i + tap / 25, j + tap / 5 % 5, k + tap % 5); };
  expr total = at(0);
  for (int tap = 1; tap < 75; ++tap) total = total + at(tap);
  return layer("stencil", y(i, j, k) = total);
}();

// As many reads as a layer may have, no two with the same strides, in a row that can be split.
constexpr auto dilations = [] {
  index<"b"> b;
  index<"f"> f;
  tensor<"x", std::int32_t, 2> x;
  tensor<"like", std::int32_t, 2> like;
  tensor<"y", std::int32_t, 1> y;
  expr total = like(b, f) * scalar<"gain", std::int32_t>{3};
  for (int tap = 0; tap < 94; ++tap) total = total + x(b * (1 + tap / 10), f * (1 + tap % 10));
  return layer("dilations", y(b) = sum(f, total));
}();

std::vector<argument> dilations_call(std::int64_t length) {
  return {{"x", random<std::int32_t>({11, 10 * length})},
          {"like", random<std::int32_t>({2, length})},
          {"y", blank<std::int32_t>({2})}};
}

// For each kernel in the source.
std::vector<std::ptrdiff_t> argument_counts(const std::string& source) {
  std::vector<std::ptrdiff_t> counts;
  for (auto at = source.find("\nvoid lamina_"); at != std::string::npos;
       at = source.find("\nvoid lamina_", at + 1)) {
    const std::string list = source.substr(at, source.find(')', at) - at);
    counts.push_back(std::ranges::count(list, ',') + 1);
  }
  return counts;
}

opencl::device with_parameter_bytes(int bytes) {
  opencl::device target = gpu_like(8);
  target.max_parameter_bytes = bytes;
  return target;
}

// A larger call would run in patches, whose reads of one tensor have one set of arguments.
std::string small_stencil_source(const opencl::device& target) {
  return opencl::source<stencil>(target, {{"i", 8}, {"j", 8}, {"k", 8}});
}

TEST(arguments, of_a_stencil_share_their_strides) {
  EXPECT_THAT(argument_counts(small_stencil_source({})), ::testing::ElementsAre(Le(128)));
  EXPECT_THAT(argument_counts(opencl::source<stencil>()), ::testing::ElementsAre(Le(128)));
  for (const layout order : {layout::padded, layout::reversed}) {
    checked_layer layer(programs<stencil>(), with_parameter_bytes(1024));
    EXPECT_EQ(layer.largest_error(
                  {{"x", random<std::int32_t>({4, 7, 9}, order)}, {"y", blank<std::int32_t>({2, 3, 5})}}),
              0);
    EXPECT_THAT(argument_counts(layer.only_source()), ::testing::ElementsAre(Le(128)));
  }
}

TEST(arguments, that_do_not_fit_pass_through_a_table) {
  EXPECT_THAT(argument_counts(opencl::source<dilations>({}, {{"b", 64}, {"f", 64}})),
              ::testing::AllOf(::testing::SizeIs(3), Each(Le(128))));
  checked_layer layer(programs<dilations>(), with_parameter_bytes(256));
  for (const std::int64_t length : {401, 403}) EXPECT_EQ(layer.largest_error(dilations_call(length)), 0);
  EXPECT_THAT(layer.only_source(), ::testing::HasSubstr("a part of a row"));
  EXPECT_THAT(argument_counts(layer.only_source()), Each(Le(32)));
}

TEST(arguments, stay_as_they_are_where_the_device_has_room) {
  EXPECT_THAT(argument_counts(small_stencil_source(opencl::devices::h100())),
              ::testing::ElementsAre(::testing::Gt(128)));
}

TEST(arguments, are_refused_only_if_buffers_and_scalars_do_not_fit) {
  const std::vector<opencl::setting> sizes{{"b", 64}, {"f", 64}};
  EXPECT_THAT(argument_counts(opencl::source<dilations>({.max_parameter_bytes = 40}, sizes)), Each(Le(5)));
  EXPECT_THAT([&] { opencl::source<dilations>({.max_parameter_bytes = 39}, sizes); },
              throws("dilations: a kernel needs 5 arguments for buffers and scalars"));
}

}  // namespace
}  // namespace lamina::testing
