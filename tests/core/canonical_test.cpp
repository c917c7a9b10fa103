#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lamina/layers.hpp>

#include "support/spellings.hpp"

namespace lamina::spellings {
namespace {

using ::testing::HasSubstr;

// What the canonical form computes, if the layer has one.
template <const auto& Layer>
std::string canonical_formula() {
  const detail::plan& written = detail::plan_of<Layer>;
  return written.has_canonical ? detail::formula(written.canonical->code) : "as written";
}

template <auto Channel>
constexpr auto grouped = layer("grouped", y<2>(n, o) = dot(c, x<2>(n, Channel(o) + c), w<2>(o, c)));

TEST(canonical_form, splits_an_index_however_its_blocks_are_spelt) {
  constexpr auto divided = [](const expr& e) { return e / 16 * 16; };
  constexpr auto shifted = [](const expr& e) { return (e >> 4) << 4; };
  constexpr auto masked = [](const expr& e) { return e & -16; };
  constexpr auto less_rest = [](const expr& e) { return e - e % 16; };
  constexpr auto less_low_bits = [](const expr& e) { return e - (15 & e); };
  const std::string expected = canonical_formula<grouped<divided>>();
  EXPECT_THAT(expected, HasSubstr("t1(o.block) = o.block * 16\n"));
  EXPECT_EQ(canonical_formula<grouped<shifted>>(), expected);
  EXPECT_EQ(canonical_formula<grouped<masked>>(), expected);
  EXPECT_EQ(canonical_formula<grouped<less_rest>>(), expected);
  EXPECT_EQ(canonical_formula<grouped<less_low_bits>>(), expected);
  EXPECT_THAT(explain<grouped<divided>>().text,
              HasSubstr("contraction; batch o.block; rows n; columns o; depth c\n"));
  EXPECT_THAT(explain<head_quotient>().text,
              HasSubstr("contraction; batch o.block; rows o, i; columns j; depth k\n"));
}

constexpr auto block_scales = layer(
    "block_scales", y<2>(n, o) = dot(k, x<2>(n, k), w<2>(o, k) * tensor<"s", float, 2>{}(o / 8, k / 8)));
constexpr auto repeated_bias =
    layer("repeated_bias", y<2>(n, o) = dot(k, x<2>(n, k), w<2>(o, k)) + tensor<"b", float, 1>{}(o % 4));

TEST(canonical_form, leaves_an_index_whole_where_a_split_shows_no_reuse) {
  EXPECT_EQ(canonical_formula<block_scales>(), "as written");
  EXPECT_EQ(canonical_formula<repeated_bias>(), "as written");
  EXPECT_EQ((canonical_formula<layers::normalize<float, 2>>()), "as written");
}

constexpr expr product() { return x<2>(n, k) * w<2>(o, k); }
constexpr auto by_output =
    layer("by_output", y<2>(n, o) = sum(k, x<2>(n, k) * tensor<"s", float, 2>{}(n, o) * w<2>(o, k) + 0));
constexpr auto by_depth = layer("by_depth", y<2>(n, o) = sum(k, product() / tensor<"s", float, 1>{}(k)));

TEST(canonical_form, takes_factors_divisors_and_signs_out_of_a_product) {
  EXPECT_THAT(canonical_formula<scaled_inside>(),
              HasSubstr("y(n, o) = -sum(k, x(n, k) * w(o, k)) / scale\n"));
  EXPECT_THAT(canonical_formula<by_output>(), HasSubstr("y(n, o) = sum(k, x(n, k) * w(o, k)) * s(n, o)\n"));
  EXPECT_THAT(canonical_formula<by_depth>(), HasSubstr("y(n, o) = sum(k, x(n, k) / s(k) * w(o, k))\n"));
  EXPECT_EQ(explain<scaled_inside>().pattern, pattern::contraction);
  EXPECT_EQ(canonical_formula<scaled_outside>(), "as written");
}

constexpr tensor<"q", int, 2> q;
constexpr auto of_integers =
    layer("of_integers", q(n, o) = sum(k, cast<int>(x<2>(n, k)) * cast<int>(w<2>(o, k)) / 3));
constexpr auto to_integers = layer("to_integers", q(n, o) = saturate<int>(sum(k, product() * scale)));
constexpr auto scaled_norm =
    layer("scaled_norm", y<1>(n) = sum(k, square(x<2>(n, k) / maximum(k, abs(x<2>(n, k))))));

TEST(canonical_form, leaves_alone_the_sums_whose_results_it_would_change) {
  EXPECT_EQ(canonical_formula<of_integers>(), "as written");
  EXPECT_EQ(canonical_formula<to_integers>(), "as written");
  EXPECT_EQ(canonical_formula<scaled_norm>(), "as written");
}

TEST(plan, keeps_no_value_for_each_pair_of_points) {
  EXPECT_EQ(explain<pairs_weighted>().temporaries, 0);
  EXPECT_EQ(explain<pairs_weighted>().kernels, 1);
}

constexpr auto added = layer("added", y<1>(n) += sum(k, x<2>(n, k)));

TEST(explain, prints_an_add_as_it_was_written) {
  EXPECT_EQ(explain<added>().formula, "y(n) += sum(k, x(n, k))\n");
}

}  // namespace
}  // namespace lamina::spellings
