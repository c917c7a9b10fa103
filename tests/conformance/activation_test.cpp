#include <algorithm>
#include <map>
#include <numbers>

#include "conformance/activation_catalogue.hpp"

namespace lamina::testing {
namespace {

struct plain_activation {
  const char* name;
  double (*function)(double);
  std::vector<argument> parameters = {};
};

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

std::vector<plain_activation> plain_activations() {
  return {
      {"identity", [](double x) { return x; }},
      {"relu", [](double x) { return std::max(x, 0.0); }},
      {"bounded_relu", [](double x) { return std::clamp(x, 0.0, 2.5); }, {{"upper", 2.5}}},
      {"lower_upper_bounded_relu",
       [](double x) { return std::clamp(x, -1.0, 6.0); },
       {{"lower", -1}, {"upper", 6}}},
      {"clamp", [](double x) { return std::clamp(x, 0.0, 6.0); }, {{"lower", 0}, {"upper", 6}}},
      {"leaky_relu", [](double x) { return x < 0 ? 0.3 * x : x; }, {{"alpha", 0.3}}},
      {"logistic", sigmoid},
      {"tanh", [](double x) { return std::tanh(x); }},
      {"scaled_tanh", [](double x) { return 1.7 * std::tanh(0.6 * x); }, {{"alpha", 1.7}, {"beta", 0.6}}},
      {"softplus", [](double x) { return x > 700 ? x : std::log1p(std::exp(x)); }},
      {"softsign", [](double x) { return x / (1 + std::fabs(x)); }},
      {"linear", [](double x) { return 0.5 * x - 3; }, {{"alpha", 0.5}, {"beta", -3}}},
      {"elu", [](double x) { return x > 0 ? x : 2 * std::expm1(x); }, {{"alpha", 2}}},
      {"selu",
       [](double x) { return 1.0507009873554805 * (x > 0 ? x : 1.6732632423543772 * std::expm1(x)); }},
      {"gelu", [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }},
      {"gelu_tanh",
       [](double x) {
         return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
       }},
      {"silu", [](double x) { return x * sigmoid(x); }},
      {"hard_sigmoid", [](double x) { return std::clamp(0.2 * x + 0.5, 0.0, 1.0); }},
      {"hard_swish", [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; }},
      {"square", [](double x) { return x * x; }},
      {"sqrt", [](double x) { return std::sqrt(x); }},
      {"abs", [](double x) { return std::fabs(x); }},
      {"negate", [](double x) { return -x; }},
      {"logical_not", [](double x) { return x == 0 ? 1.0 : 0.0; }},
      {"erf", [](double x) { return std::erf(x); }},
      {"erfc", [](double x) { return std::erfc(x); }},
      {"exp", [](double x) { return std::exp(x); }},
      {"log", [](double x) { return std::log(x); }},
      {"log2", [](double x) { return std::log2(x); }},
      {"sin", [](double x) { return std::sin(x); }},
      {"cos", [](double x) { return std::cos(x); }},
      {"tan", [](double x) { return std::tan(x); }},
      {"asin", [](double x) { return std::asin(x); }},
      {"acos", [](double x) { return std::acos(x); }},
      {"atan", [](double x) { return std::atan(x); }},
      {"sinh", [](double x) { return std::sinh(x); }},
      {"cosh", [](double x) { return std::cosh(x); }},
      {"floor", [](double x) { return std::floor(x); }},
      {"ceil", [](double x) { return std::ceil(x); }},
  };
}

TEST_P(conformance, activations_match_plain_code_and_overflow_only_where_it_does) {
  std::vector<double> inputs{0, nan};
  for (const double size : {1e-30, 1e-5, 1.0, 12.0, 14.0, 20.0, 88.5, 89.2, 100.0, 200.0, 1e10, 3e38})
    inputs.insert(inputs.end(), {size, -size});
  for (int step = -200; step < 200; ++step) inputs.push_back(step * 0.0371);
  const array x = holding({std::ssize(inputs)}, inputs);
  for (const plain_activation& each : plain_activations()) {
    const array y = activated(GetParam(), each.name, x, each.parameters);
    EXPECT_TRUE(matches(y, [&](const point& at) { return in_float(each.function(x[at])); }, {6e-7, 2e-6}))
        << each.name;
  }
}

TEST_P(conformance, activations_have_their_limits_at_the_infinities) {
  const std::map<std::string, std::vector<double>> limits{
      {"gelu", {0, inf}},     {"gelu_tanh", {0, inf}}, {"silu", {0, inf}},       {"hard_swish", {0, inf}},
      {"softplus", {0, inf}}, {"softsign", {-1, 1}},   {"logistic", {0, 1}},     {"elu", {-1, inf}},
      {"erfc", {2, 0}},       {"tanh", {-1, 1}},       {"hard_sigmoid", {0, 1}}, {"leaky_relu", {-inf, inf}}};
  for (const auto& [name, expected] : limits)
    EXPECT_TRUE(matches(activated(GetParam(), name, holding({2}, {-inf, inf})), expected, {0, 3e-7})) << name;
}

TEST_P(conformance, gelu_keeps_its_digits_in_the_tail) {
  const array x = blank({19}).filled([](const point& at) { return -3 - 0.5 * static_cast<double>(at[0]); });
  const array y = activated(GetParam(), "gelu", x);
  EXPECT_TRUE(matches(y, [&](const point& at) { return x[at] * std::erfc(-x[at] / std::numbers::sqrt2) / 2; },
                      {0, 2e-5}));
  EXPECT_NEAR(y(5), -1.0444e-7, 1e-11);
}

TEST_P(conformance, activations_keep_their_limits_and_nan_at_any_position) {
  const struct {
    const char* name;
    double x;
    double y;
  } limits[] = {{"gelu_tanh", 12, 12}, {"gelu_tanh", -14, 0},     {"tanh", 100, 1},
                {"tanh", -100, -1},    {"softplus", 200, 200},    {"silu", -20, -4.122307e-8},
                {"relu", nan, nan},    {"bounded_relu", nan, nan}};
  for (const i64 width : awkward_widths) {
    for (const i64 place : {i64{0}, width / 2, width - 1}) {
      for (const auto& limit : limits) {
        const array x = random({width});
        x.set({place}, limit.x);
        EXPECT_TRUE(matches(activated(GetParam(), limit.name, x).viewed({1}, {1}, place),
                            std::vector{limit.y}, {0, 1e-6}))
            << limit.name;
      }
    }
  }
}

}  // namespace
}  // namespace lamina::testing
