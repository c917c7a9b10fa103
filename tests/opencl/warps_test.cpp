// Attention on NVIDIA's matrix units. Any other device runs the same source with those instructions emulated.

#include <gmock/gmock.h>

#include "emulated_ptx.hpp"
#include "harness.hpp"
#include "support/chains.hpp"

namespace lamina::testing {
namespace {

constexpr const auto& causal_halves = layers::attention<half, {.causal = true}>;
constexpr const auto& masked_bfloats = layers::attention<bfloat16, chains::every_option>;

// With `weight` of a score, and in a type of its own.
template <class Output>
constexpr auto weighted_halves(const expr& weight) {
  using namespace chains;
  return layer("weighted_halves",
               tensor<"y", Output, 3>{}(h, t, e) = dot(u, weight, tensor<"v", half, 3>{}(h, u, e)));
}
constexpr expr half_scores = [] {
  using namespace chains;
  return dot(d, tensor<"q", half, 3>{}(h, t, d), tensor<"k", half, 3>{}(h, u, d));
}();
constexpr auto into_halves = weighted_halves<half>(chains::weights(half_scores));
constexpr auto into_floats = weighted_halves<float>(chains::weights(half_scores));
constexpr auto of_large_weights = weighted_halves<half>(exp(half_scores));

constexpr expr tempered(const expr& scale) {
  return exp((half_scores - maximum(chains::u, half_scores)) * scale);
}
constexpr auto with_a_positive_scale = weighted_halves<half>(tempered(0.125));
constexpr auto with_any_scale = weighted_halves<half>(tempered(scalar<"scale", float>{1}));

template <const auto& Layer>
call_explanation on_an_h100(std::int64_t rows, std::int64_t keys, std::int64_t size,
                            std::vector<opencl::setting> more = {}) {
  more.insert(more.end(), {{"h", 8}, {"t", rows}, {"u", keys}, {"d", size}, {"e", size}});
  const opencl::detail::example_call call(Layer.code, more);
  return opencl::detail::explain_call(programs<Layer>(), opencl::devices::h100(), call.given(), {});
}

TEST(warp_plan, has_one_kernel_for_any_size_of_head) {
  for (const std::int64_t size : {5, 64, 128, 256}) {
    const call_explanation call = on_an_h100<causal_halves>(2048, 2048, size, {{"b", 4}});
    EXPECT_THAT(call.text, ::testing::HasSubstr("on mma.sync"));
    EXPECT_EQ(call.kernels, 1);
    EXPECT_EQ(call.scratch_bytes, 0);
  }
}

TEST(warp_plan, rounds_weights_only_where_that_is_harmless) {
  EXPECT_EQ(on_an_h100<into_halves>(512, 512, 64).pattern, pattern::chain);
  EXPECT_EQ(on_an_h100<with_a_positive_scale>(512, 512, 64).pattern, pattern::chain);
  EXPECT_EQ(on_an_h100<with_any_scale>(512, 512, 64).pattern, pattern::general);
  EXPECT_EQ(on_an_h100<into_floats>(512, 512, 64).pattern, pattern::general);
  EXPECT_EQ(on_an_h100<of_large_weights>(512, 512, 64).pattern, pattern::general);
}

class in_warps : public ::testing::Test {
 protected:
  void SetUp() override {
    if (opencl::detail::caps_loops(target_)) GTEST_SKIP() << "this device runs chains in stages";
    emulates_ptx = target_.nvidia_architecture < 80;
    if (emulates_ptx) target_.nvidia_architecture = 80;
    target_.ptx_retargeting = false;
  }
  void TearDown() override { emulates_ptx = false; }

  void expect_right(opencl::detail::layer_programs layer, const std::vector<argument>& given,
                    double tolerance, std::initializer_list<const char*> in_source) const {
    checked_layer checked(layer, target_);
    EXPECT_LT(checked.largest_error(given), tolerance);
    for (const char* phrase : in_source) EXPECT_THAT(checked.only_source(), ::testing::HasSubstr(phrase));
  }

  opencl::device target_ = gpu_like(128);
};

constexpr auto turned_product = [] {
  using namespace chains;
  return layer("turned_product", tensor<"y", float, 2>{}(t, e) =
                                     dot(u, tensor<"x", half, 2>{}(t, u), tensor<"w", half, 2>{}(u, e)));
}();

// This form has run on an H100, so it vouches for the emulation too.
TEST_F(in_warps, a_product_reads_plain_and_turned_tiles) {
  expect_right(programs<turned_product>(),
               {{"x", random<half>({40, 72})}, {"w", random<half>({72, 64})}, {"y", blank({40, 64})}}, 1e-5,
               {"load_fragments(", "load_turned_fragments("});
}

TEST_F(in_warps, attention_copies_aligned_tiles) {
  expect_right(programs<causal_halves>(),
               {{"queries", random<half>({1, 1, 70, 24})},
                {"keys", random<half>({1, 1, 131, 24})},
                {"values", random<half>({1, 1, 131, 8})},
                {"y", blank<half>({1, 1, 70, 8})}},
               1e-3, {"start_copy((local uchar*)&key_tile", "start_copy((local uchar*)&value_tile"});
}

TEST_F(in_warps, attention_skips_tiles_and_splits_keys) {
  const array keys = random<bfloat16>({1, 1, 600, 5}), values = random<bfloat16>({1, 1, 600, 19});
  keys.set({0, 0, 400, 1}, NAN);
  values.set({0, 0, 395, 2}, NAN);
  expect_right(programs<masked_bfloats>(),
               {{"queries", random<bfloat16>({1, 2, 9, 5})},
                {"keys", keys},
                {"values", values},
                {"lengths", holding<std::int32_t>({1}, {390})},
                {"window", 100},
                {"cap", 1.5},
                {"scale", 0.7},
                {"y", blank<bfloat16>({1, 2, 9, 19})}},
               8e-3, {"on the matrix units", "_merge("});
}

TEST_F(in_warps, attention_keeps_a_masked_value_from_the_rows_without_it) {
  const array values = random<half>({1, 1, 20, 8}), y = blank<half>({1, 1, 20, 8});
  const std::vector<argument> given{{"queries", random<half>({1, 1, 20, 8})},
                                    {"keys", random<half>({1, 1, 20, 8})},
                                    {"values", values},
                                    {"y", y}};
  checked_layer checked(programs<causal_halves>(), target_);
  EXPECT_LT(checked.largest_error(given), 1e-3);
  const array clean = y.copied();
  values.set({0, 0, 11, 3}, INFINITY);
  checked.run(given);
  y.for_each([&](const point& at) { EXPECT_EQ(y[at], at[2] >= 11 && at[3] == 3 ? INFINITY : clean[at]); });
}

}  // namespace
}  // namespace lamina::testing
