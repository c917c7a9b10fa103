#include <algorithm>

#include "conformance/fixture.hpp"

namespace lamina::testing {
namespace {

constexpr const erased_layer& dense_relu = erased<layers::dense<float, relu>>;

double dense_at(const array& x, const array& weights, const point& at) {
  double total = 0;
  for (i64 i = 0; i < x.extents()[1]; ++i) total += x(at[0], i) * weights(at[1], i);
  return total;
}

TEST_P(conformance, dense_matches_plain_loops) {
  const shape shapes[] = {{1, 1, 1}, {1, 401, 121}, {3, 17, 5}, {7, 33, 1}, {67, 131, 71}, {130, 600, 35}};
  for (const shape& sizes : shapes) {
    for (const layout order : all_layouts) {
      SCOPED_TRACE(trace_of(sizes, order));
      const array x = random({sizes[0], sizes[1]}, order);
      const array weights = random({sizes[2], sizes[1]}, order);
      const array bias = random({sizes[2]}, order);
      const array y = blank({sizes[0], sizes[2]}, order);
      run(dense_relu, {{"x", x}, {"weights", weights}, {"bias", bias}, {"y", y}});
      EXPECT_TRUE(matches(
          y, [&](const point& at) { return std::max(0.0, dense_at(x, weights, at) + bias(at[1])); }, {5e-5}));
    }
  }
}

TEST_P(conformance, dense_reads_a_flat_parameter_buffer_and_an_activation_flag) {
  const array parameters = random({1000});
  const array weights = parameters.viewed({13, 29}, {29, 1}, 101);
  const array bias = parameters.viewed({13}, {1}, 101 + 13 * 29);
  const array x = random({5, 29});
  const array y = blank({5, 13});
  for (const int flag : {0, 1, -7}) {
    run(erased<layers::dense<float, switched_relu>>,
        {{"x", x}, {"weights", weights}, {"bias", bias}, {"activation", flag}, {"y", y}});
    const double floor = flag == 0 ? -inf : 0;
    EXPECT_TRUE(matches(
        y, [&](const point& at) { return std::max(floor, dense_at(x, weights, at) + bias(at[1])); }, {1e-5}));
  }
}

TEST_P(conformance, dense_accumulates_sixteen_bit_floats_in_float) {
  const auto check = [&](const erased_layer& layer, detail::type element, double rounding) {
    for (const shape& sizes : {shape{1, 515, 37}, shape{131, 264, 136}, shape{70, 99, 45}}) {
      const array x = array(element, {sizes[0], sizes[1]}).randomised(0, 1);
      const array weights = array(element, {sizes[2], sizes[1]}).randomised(0, 1);
      const array y(element, {sizes[0], sizes[2]});
      run(layer, {{"x", x}, {"weights", weights}, {"y", y}});
      EXPECT_TRUE(matches(y, [&](const point& at) { return dense_at(x, weights, at); }, {0, rounding}))
          << text_of(sizes);
    }
  };
  check(erased<layers::dense<half, identity, {.bias = false}>>, detail::type::f16, 0x1.1p-11);
  check(erased<layers::dense<bfloat16, identity, {.bias = false}>>, detail::type::bf16, 0x1.1p-8);
}

TEST_P(conformance, dense_tails_stop_at_a_guard_page) {
  for (i64 inputs = 1; inputs <= 67; ++inputs) {
    for (i64 outputs = 1; outputs <= 67; ++outputs) {
      const array x =
          blank({1, inputs}).filled([](const point& at) { return static_cast<double>(at[1] + 1); });
      const array y = blank({1, outputs});
      run(dense_relu, {{"x", x},
                       {"weights", blank({outputs, inputs}).filled_with(1)},
                       {"bias", blank({outputs}).filled_with(0)},
                       {"y", y}});
      ASSERT_TRUE(matches(y, [&](const point&) { return static_cast<double>(inputs * (inputs + 1)) / 2; }))
          << inputs;
    }
  }
}

TEST_P(conformance, dense_of_no_inputs_is_its_bias_and_of_no_rows_is_nothing) {
  const array bias = holding({3}, {1, -2, 3});
  const array y = blank({2, 3});
  run(dense_relu, {{"x", blank({2, 0})}, {"weights", blank({3, 0})}, {"bias", bias}, {"y", y}});
  EXPECT_TRUE(matches(y, {1, 0, 3, 1, 0, 3}));
  run(dense_relu,
      {{"x", blank({0, 4})}, {"weights", random({3, 4})}, {"bias", bias}, {"y", y.reshaped({0, 3})}});
  EXPECT_TRUE(matches(y, {1, 0, 3, 1, 0, 3}));
}

TEST_P(conformance, dense_sums_of_many_terms_do_not_stick) {
  constexpr i64 inputs = i64{1} << 25;
  const array ones = holding({1}, {1});
  const array y = blank({1, 1});
  const array x = ones.viewed({1, inputs}, {0, 0});
  run(dense_relu, {{"x", x}, {"weights", x}, {"bias", holding({1}, {0})}, {"y", y}});
  EXPECT_EQ(y(0, 0), 0x1p25);
}

TEST_P(conformance, dense_refuses_bad_calls_before_it_writes) {
  const array x = random({4, 4});
  const array bias = random({4});
  EXPECT_EQ(
      refusal(dense_relu,
              {{"x", random({2, 400})}, {"weights", random({4, 401})}, {"bias", bias}, {"y", blank({2, 4})}}),
      "dense: index \"i\" is 400 in x (axis 1) but 401 in weights (axis 1)");
  EXPECT_THAT(refusal(dense_relu, {{"x", x}, {"weights", random({4, 4})}, {"bias", bias}, {"y", x}}),
              ::testing::HasSubstr("output y overlaps x"));
}

constexpr auto two_layer_network = [] {
  lm::index<"i"> i;
  lm::index<"h"> h;
  lm::tensor<"x", double, 1> x;
  lm::tensor<"w1", double, 2> w1;
  lm::tensor<"b1", double, 1> b1;
  lm::tensor<"w2", double, 1> w2;
  lm::scalar<"b2", double> b2;
  lm::tensor<"y", double, 0> y;
  return lm::layer("network", y() = dot(h, w2(h), tanh(dot(i, w1(h, i), x(i)) + b1(h))) + b2);
}();

TEST_P(conformance, double_is_double_throughout) {
  const array y = blank<double>({});
  run(erased<two_layer_network>, {{"x", holding<double>({2}, {1, 2})},
                                  {"w1", holding<double>({3, 2}, {0.5, -0.25, 0.1, 0.2, -0.3, 0.4})},
                                  {"b1", holding<double>({3}, {0.1, 0, -0.1})},
                                  {"w2", holding<double>({3}, {1, -2, 0.5})},
                                  {"b2", 0.25},
                                  {"y", y}});
  EXPECT_NEAR(y(), -0.3845918387674512, 1e-14);

  const array x = random<double>({37, 53});
  const array weights = random<double>({41, 53});
  const array out = blank<double>({37, 41});
  run(erased<layers::dense<double, leaky_relu, {.bias = false}>>,
      {{"x", x}, {"weights", weights}, {"alpha", 0.1}, {"y", out}});
  EXPECT_TRUE(matches(
      out,
      [&](const point& at) { return std::max(dense_at(x, weights, at), 0.1 * dense_at(x, weights, at)); },
      {1e-13}));
}

}  // namespace
}  // namespace lamina::testing
