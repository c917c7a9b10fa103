#include <algorithm>

#include "conformance/fixture.hpp"

namespace lamina::testing {
namespace {

using layers::bias_kind;
using layers::weights_layout;

constexpr const erased_layer& raw_signed = erased<layers::imad_dense_raw<i8>>;
constexpr const erased_layer& raw_unsigned = erased<layers::imad_dense_raw<u8>>;
const shape integer_shapes[] = {{1, 1, 1}, {1, 259, 37}, {5, 64, 16}, {67, 131, 70}, {130, 272, 144}};

double accumulator(const array& x, const array& weights, const point& at, double x_zero = 0,
                   double weights_zero = 0) {
  double total = 0;
  for (i64 i = 0; i < x.extents()[1]; ++i)
    total += (x(at[0], i) - x_zero) * (weights(at[1], i) - weights_zero);
  return total;
}

// By the published byte formula, with random padding bytes.
array blocked_copy(const array& weights) {
  const i64 inputs = (weights.extents()[1] + 3) / 4 * 4;
  const array blocked = random<i8>({(weights.extents()[0] + 15) / 16, inputs / 4, 16, 4});
  const array bytes = blocked.reshaped({blocked.size()});
  weights.for_each([&](const point& at) {
    bytes.set({at[0] / 16 * 16 * inputs + at[1] / 4 * 64 + at[0] % 16 * 4 + at[1] % 4}, weights[at]);
  });
  return blocked;
}

TEST_P(conformance, imad_dense_accumulates_exactly) {
  for (const shape& sizes : integer_shapes) {
    for (const layout order : {layout::dense, layout::padded, layout::transposed}) {
      const array weights = random<i8>({sizes[2], sizes[1]}, order);
      const array y = blank<i32>({sizes[0], sizes[2]}, order);
      for (const array& x :
           {random<i8>({sizes[0], sizes[1]}, order), random<u8>({sizes[0], sizes[1]}, order)}) {
        run(x.element() == detail::type::i8 ? raw_signed : raw_unsigned,
            {{"x", x}, {"weights", weights}, {"y", y}});
        EXPECT_TRUE(matches(y, [&](const point& at) { return accumulator(x, weights, at); }))
            << trace_of(sizes, order);
      }
    }
  }
}

TEST_P(conformance, int8_products_never_saturate_in_pairs) {
  for (const i64 batch : {1, 5, 70}) {
    const array y = blank<i32>({batch, 19});
    const auto expect = [&](const erased_layer& layer, const array& x, double weight, double total) {
      run(layer, {{"x", x}, {"weights", blank<i8>({19, 64}).filled_with(weight)}, {"y", y}});
      EXPECT_TRUE(matches(y, [&](const point&) { return total; }));
    };
    expect(raw_signed, blank<i8>({batch, 64}).filled_with(127), 127, 1032256);
    expect(raw_signed, blank<i8>({batch, 64}).filled_with(-128), -128, 1048576);
    expect(raw_unsigned, blank<u8>({batch, 64}).filled_with(255), 127, 2072640);
  }
}

TEST_P(conformance, imad_dense_scales_with_every_option) {
  const auto check = [&](const erased_layer& layer, layers::imad_dense_options options,
                         const std::function<double(double)>& activation) {
    const auto element_of = [&](const char* name) {
      return layer.code->tensors[detail::find_symbol(layer.code->tensors, name)].element;
    };
    for (const shape& sizes : integer_shapes) {
      const array x = array(element_of("x"), {sizes[0], sizes[1]})
                          .randomised(element_of("x") == detail::type::u8 ? 0 : -128, 127);
      const array weights = random<i8>({sizes[2], sizes[1]});
      const array steps = blank({sizes[2]}).randomised(0.001, 0.01);
      const array bias =
          random(options.bias == bias_kind::per_element ? shape{sizes[0], sizes[2]} : shape{sizes[2]});
      const array calibration = options.calibration_per_output ? blank({sizes[2]}).randomised(1, 9)
                                                               : blank({sizes[2]}).filled_with(3.3);
      const array y(element_of("y"), {sizes[0], sizes[2]});
      std::vector<argument> given{
          {"x", x},
          {"weights", options.layout == weights_layout::blocked ? blocked_copy(weights) : weights},
          {"weight_steps", steps},
          {"input_step", 0.07},
          {"y", y}};
      given.push_back(options.calibration_per_output ? argument("calibration", calibration)
                                                     : argument("calibration", 3.3));
      if (options.bias != bias_kind::none) given.emplace_back("bias", bias);
      run(layer, given);
      EXPECT_TRUE(matches(y, [&](const point& at) {
        double real =
            in_float(in_float(in_float(accumulator(x, weights, at)) * steps(at[1])) * in_float(0.07));
        if (options.bias != bias_kind::none)
          real = in_float(real + (options.bias == bias_kind::per_element ? bias[at] : bias(at[1])));
        const double code = saturated(std::round(in_float(real * calibration(at[1]))), y.element());
        return saturated(std::round(activation(code)), y.element());
      })) << text_of(sizes);
    }
  };
  constexpr layers::imad_dense_options blocked{.bias = bias_kind::per_element,
                                               .layout = weights_layout::blocked};
  constexpr layers::imad_dense_options bare{.bias = bias_kind::none, .calibration_per_output = false};
  check(erased<layers::imad_dense<i8, i8, relu>>, {}, [](double code) { return std::max(code, 0.0); });
  check(erased<layers::imad_dense<u8, u8, identity, blocked>>, blocked, [](double code) { return code; });
  check(erased<layers::imad_dense<u8, i8, leaky_relu, bare>>, bare,
        [](double code) { return code < 0 ? in_float(in_float(0.01) * code) : code; });
}

TEST_P(conformance, quantized_dense_subtracts_zero_points) {
  const array y = blank<i32>({1, 1});
  run(erased<layers::quantized_dense_raw<i8, i8>>, {{"x", holding<i8>({1, 3}, {10, -20, 30})},
                                                    {"x_zero_point", -7},
                                                    {"weights", holding<i8>({1, 3}, {3, -5, 7})},
                                                    {"weights_zero_point", 2},
                                                    {"bias", holding<i32>({1}, {11})},
                                                    {"y", y}});
  EXPECT_EQ(y(0, 0), 304);
}

TEST_P(conformance, quantized_dense_follows_the_onnx_rule) {
  for (const shape& sizes : integer_shapes) {
    const array x = random<u8>({sizes[0], sizes[1]});
    const array bias = blank<i32>({sizes[2]}).randomised(-9000, 9000);
    const array weights = random<u8>({sizes[2], sizes[1]});
    const array zeros = blank<u8>({sizes[2]}).randomised(100, 160);
    const array scales = blank({sizes[2]}).randomised(0.001, 0.004);
    const array y = blank<u8>({sizes[0], sizes[2]});
    run(erased<layers::quantized_dense<u8, u8, u8, identity, {.per_output = true}>>,
        {{"x", x},
         {"weights", weights},
         {"bias", bias},
         {"y", y},
         {"x_scale", 0.03},
         {"x_zero_point", 131},
         {"weights_scale", scales},
         {"weights_zero_point", zeros},
         {"y_scale", 0.11},
         {"y_zero_point", 120}});
    EXPECT_TRUE(matches(y, [&](const point& at) {
      const double multiplier = in_float(in_float(in_float(0.03) * scales(at[1])) / in_float(0.11));
      const double total = accumulator(x, weights, at, 131, zeros(at[1])) + bias(at[1]);
      return saturated(std::rint(in_float(in_float(total) * multiplier)) + 120, y.element());
    })) << text_of(sizes);

    const array codes = random<i8>(x.extents());
    const array out = blank<i8>(y.extents());
    run(erased<layers::quantized_dense<i8, u8, i8, bounded_relu, {.bias = false}>>,
        {{"x", codes},
         {"weights", weights},
         {"y", out},
         {"x_scale", 0x1p-5},
         {"x_zero_point", -3},
         {"weights_scale", 0x1p-9},
         {"weights_zero_point", 128},
         {"y_scale", 0x1p-5},
         {"y_zero_point", -100}});
    EXPECT_TRUE(matches(out, [&](const point& at) {
      return std::rint(std::clamp(accumulator(codes, weights, at, -3, 128) * 0x1p-14, 0.0, 6.0) * 32) - 100;
    })) << text_of(sizes);
  }
}

}  // namespace
}  // namespace lamina::testing
