#include <cstdint>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lamina/layers.hpp>

namespace lamina {
namespace {

constexpr index<"b"> b;
constexpr index<"f"> f;
constexpr index<"o"> o;
constexpr tensor<"x", float, 2> x;
constexpr tensor<"w", float, 2> w;
constexpr tensor<"y", float, 2> y;

constexpr auto other_names = layer("other_names", y(b, f) = exp(x(b, f)) / sum(o, exp(x(b, o))));
constexpr auto regrouped =
    layer("regrouped", y(b, o) = sum(f, x(b, f) * w(o, f) * tensor<"gain", float, 1>{}(f)));
constexpr auto dense_then_row = [] {
  const expr logit = dot(f, x(b, f), w(o, f));
  return layer("dense_then_row", y(b, o) = logit - maximum(o, logit));
}();
constexpr auto group_scales = [] {
  index<"k", 32> k;
  return layer("group_scales", y(b, o) = sum(f, tensor<"scale", float, 2>{}(o, f) *
                                                    dot(k, x(b, 32 * f + k), w(o, 32 * f + k))));
}();

TEST(plan, finds_patterns_by_structure) {
  EXPECT_EQ(explain<other_names>().pattern, pattern::row);
  EXPECT_EQ(explain<regrouped>().pattern, pattern::contraction);
  EXPECT_EQ(explain<group_scales>().pattern, pattern::contraction);
  EXPECT_EQ((explain<layers::conv2d<float, relu>>().pattern), pattern::contraction);
  EXPECT_EQ(explain<layers::max_pool2d<float>>().pattern, pattern::row);
  EXPECT_EQ((explain<layers::softmax<float, 4, 1>>().passes), 3);
}

TEST(plan, keeps_a_costly_value_between_passes) {
  const detail::plan& whole = detail::plan_of<other_names>;
  ASSERT_EQ(whole.stages[0].row.kept.size(), 1);
  EXPECT_EQ(whole.code.nodes[whole.stages[0].row.kept[0].id].code, detail::op::exp);
}

TEST(plan, sees_bytes_under_their_zero_points) {
  const detail::product& product =
      detail::plan_of<layers::quantized_dense_raw<std::uint8_t, std::int8_t>>.stages[0].contraction.products
          [0];
  EXPECT_EQ(product.left.storage, detail::type::u8);
  EXPECT_EQ(product.right.storage, detail::type::i8);
  EXPECT_NE(product.left.offset, detail::none);
  EXPECT_NE((detail::plan_of<layers::quantized_activation<std::int8_t, 1, tanh>>.stages[0].map.table_input),
            detail::none);
}

TEST(explain, gives_the_formula_the_pattern_and_the_reason) {
  EXPECT_EQ(explain<dense_then_row>().text,
            "layer dense_then_row\n"
            "t1(b, o) = sum(f, x(b, f) * w(o, f))\n"
            "y(b, o) = t1(b, o) - maximum(o, t1(b, o))\n"
            "pattern: general, kernels: 2, passes: 3, temporaries: 1\n"
            "  contraction; rows b; columns o; depth f\n"
            "  row; parallel over b; along o\n"
            "the sum over f goes through scratch memory, as it is a contraction inside another pattern\n");
}

// The planner reduces over k here too, since both run along axis 1 of x.
constexpr auto two_names = [] {
  index<"k"> k;
  index<"l"> l;
  return layer("two_names", y(b, o) = dot(k, x(b, k), w(o, k)) / sum(l, exp(x(b, l))));
}();

TEST(explain, names_indices_as_they_were_written) {
  EXPECT_THAT(explain<two_names>().text, ::testing::HasSubstr("  row; parallel over b; along l\n"
                                                              "  contraction; rows b; columns o; depth k\n"
                                                              "the sum over l goes through"));
}

constexpr auto powers = layer("powers", y(b, f) = pow(x(b, f), 3) + pow(w(b, f), -2.0) + pow(w(b, f), 2.5));

// With products in place of each pow, it would have too many nodes.
constexpr auto many_powers = [] {
  expr e = x(b, f);
  for (int done = 0; done < 150; ++done) e = pow(e, 15);
  return layer("many_powers", y(b, f) = e);
}();

TEST(program, multiplies_small_whole_powers_where_there_is_room) {
  EXPECT_EQ(explain<powers>().formula,
            "y(b, f) = x(b, f) * x(b, f) * x(b, f) + 1 / (w(b, f) * w(b, f)) + pow(w(b, f), 2.5)\n");
  EXPECT_THAT(explain<many_powers>().formula, ::testing::HasSubstr("pow(x(b, f), 15)"));
}

constexpr auto by_columns = layer("by_columns", tensor<"place", std::int32_t, 0>{}() = argmax(f, b, x(b, f)));

TEST(explain, keeps_the_order_in_which_an_argmax_counts) {
  EXPECT_THAT(explain<by_columns>().formula, ::testing::StartsWith("place() = argmax(f, b, x(b, f))\n"));
}

template <int Times>
constexpr auto doubled = [] {
  auto e = x(b, f);
  for (int done = 0; done < Times; ++done) e = e + e;
  return layer("doubled", y(b, f) = e);
}();

TEST(program, grows_linearly_with_shared_values) {
  EXPECT_EQ(doubled<300>.code.nodes.size() - doubled<20>.code.nodes.size(), 280);
  EXPECT_LT(explain<doubled<300>>().formula.size(), 300U * 40);
}

}  // namespace
}  // namespace lamina
