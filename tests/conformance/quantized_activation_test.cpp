#include <algorithm>

#include "conformance/fixture.hpp"

namespace lamina::testing {
namespace {

using layers::domain;

struct quantization {
  double x_scale;
  double x_zero;
  double y_scale;
  double y_zero;
};

array every_code(detail::type element, layout order) {
  const detail::range codes = detail::range_of(element);
  // Several times over, so that the table form has enough elements to pay.
  return array(element, {2 + 4096 / (codes.high - codes.low), codes.high - codes.low + 1}, order)
      .filled([&](const point& at) { return static_cast<double>(codes.low + at[1]); });
}

// `expected` gives the value before it is rounded; the real domain adds the zero point afterwards.
void check_every_code(domain rule, const erased_layer& layer, std::vector<argument> given,
                      const std::function<double(double, const quantization&)>& expected, double slack = 0) {
  const detail::type element = layer.code->tensors[0].element;
  const double middle = element == detail::type::u8 ? 128 : 0;
  const double has_zero = element == detail::type::i16 ? 0 : 1;
  const double fine = element == detail::type::i16 ? 0x1p-8 : 1;
  const quantization settings[] = {
      {0x1p-3, -10, 0x1p-5, -128}, {0.05, 0, 0.1, 0}, {0.0237, 77, 0.0413, -5}, {0x1p-4, 3, 0x1p-3, 127}};
  const auto fixed = std::ssize(given);
  for (const quantization& setting : settings) {
    const quantization used{in_float(setting.x_scale * fine), (setting.x_zero + middle) * has_zero,
                            in_float(setting.y_scale * fine), (setting.y_zero + middle) * has_zero};
    const bool in_place = setting.x_zero == 0;
    const array codes = every_code(element, layout::dense);
    const array x = codes.copied(setting.x_zero == 3 ? layout::strided : layout::dense);
    const array y =
        in_place ? x : array(element, x.extents(), setting.x_zero == 77 ? layout::padded : layout::dense);
    given.erase(given.begin() + fixed, given.end());
    given.insert(given.end(), {{"x", x}, {"y", y}, {"x_scale", used.x_scale}, {"y_scale", used.y_scale}});
    if (has_zero != 0)
      given.insert(given.end(), {{"x_zero_point", used.x_zero}, {"y_zero_point", used.y_zero}});
    run_on(conformance::GetParam(), layer, given);
    const double offset = rule == domain::real ? used.y_zero : 0;
    // With `slack`, a value that close to a tie may go either way.
    EXPECT_TRUE(matches(
        y,
        [&](const point& at) {
          const double unrounded = expected(codes[at], used);
          const double other = saturated(std::round(unrounded * (1 + slack)) + offset, element);
          return y[at] == other ? other : saturated(std::round(unrounded * (1 - slack)) + offset, element);
        }))
        << name_of(element) << " at scale " << setting.x_scale;
  }
}

TEST_P(conformance, quantized_activation_in_the_real_domain_is_right_for_every_code) {
  const auto through = [](double (*function)(double)) {
    return [=](double code, const quantization& used) {
      return in_float(function(in_float((code - used.x_zero) * used.x_scale)) / used.y_scale);
    };
  };
  const auto relu6 = through([](double x) { return std::clamp(x, 0.0, 6.0); });
  check_every_code(domain::real, erased<layers::quantized_activation<u8, 2, bounded_relu>>, {}, relu6);
  check_every_code(domain::real, erased<layers::quantized_activation<i8, 2, leaky_relu>>, {{"alpha", 0.25}},
                   through([](double x) { return x < 0 ? x / 4 : x; }));
  check_every_code(domain::real, erased<layers::quantized_activation<i16, 2, bounded_relu>>, {}, relu6);
  check_every_code(domain::real, erased<layers::quantized_activation<u8, 2, logistic>>, {},
                   through([](double x) { return 1 / (1 + std::exp(-x)); }), 1e-6);
  check_every_code(domain::real, erased<layers::quantized_activation<i16, 2, tanh>>, {},
                   through([](double x) { return std::tanh(x); }), 1e-6);
}

TEST_P(conformance, quantized_activation_in_the_quantized_domain_is_right_for_every_code) {
  const auto between = [](double lower, double upper, detail::type element) {
    return [=](double code, const quantization& used) {
      const auto bound = [&](double real) {
        return saturated(std::round(in_float(real / used.x_scale)) + used.x_zero, element);
      };
      const double kept = std::min(bound(upper), std::max(bound(lower), code));
      return in_float(in_float((kept - used.x_zero) * in_float(used.x_scale / used.y_scale)) + used.y_zero);
    };
  };
  const std::vector<argument> bounds{{"lower", -1.5}, {"upper", 2.25}};
  check_every_code(domain::quantized,
                   erased<layers::quantized_activation<u8, 2, lower_upper_bounded_relu, domain::quantized>>,
                   bounds, between(-1.5, 2.25, detail::type::u8));
  check_every_code(domain::quantized,
                   erased<layers::quantized_activation<i8, 2, bounded_relu, domain::quantized>>, {},
                   between(0, 6, detail::type::i8));
  check_every_code(domain::quantized, erased<layers::quantized_activation<i16, 2, relu, domain::quantized>>,
                   {}, between(0, inf, detail::type::i16));
}

TEST_P(conformance, quantized_activation_applies_the_output_scale) {
  const auto& layer = erased<layers::quantized_activation<i8, 2, bounded_relu, domain::quantized>>;
  const array x = holding<i8>({1, 7}, {-128, -20, -10, 1, 40, 60, 127});
  const array y = blank<i8>({1, 7});
  run(layer, {{"x", x},
              {"y", y},
              {"x_scale", 0.125},
              {"x_zero_point", -10},
              {"y_scale", 0x1p-5},
              {"y_zero_point", -128}});
  EXPECT_TRUE(matches(y, {-128, -128, -128, -84, 64, 64, 64}));
  for (const double scale : {0.0, -1.0, inf, nan}) {
    EXPECT_EQ(refusal(layer, {{"x", x}, {"y", y}, {"x_scale", 1}, {"y_scale", scale}}),
              "quantized_activation: y_scale must be positive and finite");
  }
}

constexpr auto both_tie_rules = [] {
  lm::index<"i"> i;
  lm::tensor<"x", float, 1> x;
  lm::scalar<"scale", float> scale;
  return lm::layer("ties", lm::tensor<"even", i8, 1>{}(i) = quantize<i8>(x(i), scale, 3),
                   lm::tensor<"away", u8, 1>{}(i) = quantize<u8>(x(i), scale, 3, ties_away),
                   lm::tensor<"wide", i32, 1>{}(i) = quantize<i32>(x(i) * 1.1F + 0.3F, scale, 3));
}();

TEST_P(conformance, quantize_rounds_by_the_named_rule_and_as_written) {
  const array few = holding({10}, {-1.25, -0.75, -0.25, 0.25, 0.75, 1.25, nan, inf, -inf, 0.24999999});
  const array even = blank<i8>({256000});
  const array away = blank<u8>({256000});
  const array wide = blank<i32>({256000});
  run(erased<both_tie_rules>, {{"x", few},
                               {"scale", 0.5},
                               {"even", even.reshaped({10})},
                               {"away", away.reshaped({10})},
                               {"wide", wide.reshaped({10})}});
  EXPECT_TRUE(matches(even.reshaped({10}), {1, 1, 3, 3, 5, 5, 3, 127, -128, 3}));
  EXPECT_TRUE(matches(away.reshaped({10}), {0, 1, 2, 4, 5, 6, 3, 255, 0, 3}));
  EXPECT_TRUE(matches(wide.viewed({3}, {1}, 6), {3, INT32_MAX, INT32_MIN}));

  // Steps this fine make a fused multiply-add or a reciprocal change thousands of these.
  const array x = random({256000});
  run(erased<both_tie_rules>, {{"x", x}, {"scale", 3e-7}, {"even", even}, {"away", away}, {"wide", wide}});
  EXPECT_TRUE(matches(wide, [&](const point& at) {
    return std::rint(in_float(in_float(in_float(x[at] * 1.1F) + 0.3F) / in_float(3e-7))) + 3;
  }));
}

}  // namespace
}  // namespace lamina::testing
