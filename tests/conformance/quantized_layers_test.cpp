// quantized_dense in fixed point, and quantized_conv2d.

#include "conformance/requantizing.hpp"
#include "conformance/sliding.hpp"

namespace lamina::testing {
namespace {

// A bias, a multiplier and a shift for each output.
struct channel_scales {
  array bias;
  array multiplier;
  array shift;

  explicit channel_scales(i64 outputs)
      : bias(blank<i32>({outputs}).randomised(-9000, 9000)),
        multiplier(blank<i32>({outputs}).randomised(0x1p30, INT32_MAX)),
        shift(blank<i32>({outputs}).randomised(-12, -6)) {
    // One output is shifted left, by so little that its sums do not wrap.
    multiplier.set({outputs / 2}, 1 << 19);
    shift.set({outputs / 2}, 2);
  }

  double steps(double total, i64 output, rounding rule) const {
    return plainly_requantized(static_cast<i64>(total + bias(output)), multiplier.get({output}).integer,
                               shift.get({output}).integer, rule);
  }
};

double centred_dot(const array& x, double x_zero, const array& weights, double weights_zero,
                   const point& at) {
  double total = 0;
  for (i64 i = 0; i < x.extents()[1]; ++i)
    total += (x(at[0], i) - x_zero) * (weights(at[1], i) - weights_zero);
  return total;
}

const shape requantized_shapes[] = {{1, 259, 37}, {5, 64, 1}, {67, 31, 70}};

TEST_P(conformance, quantized_dense_requantizes_each_output) {
  constexpr layers::quantized_dense_options options{
      .per_output = true, .weights_zero_point = false, .requantize = round_twice};
  for (const shape& sizes : requantized_shapes) {
    for (const layout order : {layout::dense, layout::transposed}) {
      const array x = random<i8>({sizes[0], sizes[1]}), weights = random<i8>({sizes[2], sizes[1]});
      const channel_scales scales(sizes[2]);
      const array y = blank<i8>({sizes[0], sizes[2]}, order);
      run(erased<layers::quantized_dense<i8, i8, i8, identity, options>>, {{"x", x},
                                                                           {"x_zero_point", -3},
                                                                           {"weights", weights},
                                                                           {"bias", scales.bias},
                                                                           {"multiplier", scales.multiplier},
                                                                           {"shift", scales.shift},
                                                                           {"y", y},
                                                                           {"y_zero_point", 11}});
      EXPECT_TRUE(matches(y, [&](const point& at) {
        return saturated(scales.steps(centred_dot(x, -3, weights, 0, at), at[1], round_twice) + 11,
                         y.element());
      })) << trace_of(sizes, order);
    }
  }
}

constexpr const erased_layer& dense_with_one_multiplier =
    erased<layers::quantized_dense<u8, u8, u8, relu,
                                   layers::quantized_dense_options{.bias = false, .requantize = round_once}>>;

TEST_P(conformance, quantized_dense_requantizes_with_one_scale_and_clamps) {
  const fixed_point scale = to_fixed_point(0.0023);
  for (const shape& sizes : requantized_shapes) {
    const array x = random<u8>({sizes[0], sizes[1]}), weights = random<u8>({sizes[2], sizes[1]});
    const array y = blank<u8>({sizes[0], sizes[2]});
    run(dense_with_one_multiplier, {{"x", x},
                                    {"x_zero_point", 131},
                                    {"weights", weights},
                                    {"weights_zero_point", 120},
                                    {"multiplier", scale.multiplier},
                                    {"shift", scale.shift},
                                    {"y", y},
                                    {"y_zero_point", 90},
                                    {"y_max", 200}});
    EXPECT_TRUE(matches(y, [&](const point& at) {
      const auto total = static_cast<i64>(centred_dot(x, 131, weights, 120, at));
      return std::clamp(plainly_requantized(total, scale.multiplier, scale.shift, round_once) + 90, 90, 200);
    })) << text_of(sizes);
  }
}

TEST_P(conformance, quantized_dense_refuses_a_bad_fixed_point_scale) {
  const auto refusal_of = [](int multiplier, int shift, int y_min) {
    return refusal(dense_with_one_multiplier, {{"x", random<u8>({2, 3})},
                                               {"weights", random<u8>({4, 3})},
                                               {"y", blank<u8>({2, 4})},
                                               {"multiplier", multiplier},
                                               {"shift", shift},
                                               {"y_min", y_min},
                                               {"y_max", 9}});
  };
  EXPECT_EQ(refusal_of(-1, 0, 0), "quantized_dense: multiplier must not be negative");
  for (const int shift : {-32, 31})
    EXPECT_EQ(refusal_of(1, shift, 0), "quantized_dense: shift must be from -31 to 30");
  EXPECT_EQ(refusal_of(1, 0, 10), "quantized_dense: y_min must not be above y_max");
}

struct quantized_convolution {
  shape x;  // with the channels first
  i64 outputs;
  i64 groups;
  window down;
  window across;
  i64 extra_y = 0;
  i64 extra_x = 0;

  shape weights() const { return {outputs, x[1] / groups, down.size, across.size}; }
  shape y() const { return {x[0], outputs, down.outputs(x[2] + extra_y), across.outputs(x[3] + extra_x)}; }

  std::vector<argument> with_geometry(std::vector<argument> given) const {
    given.insert(given.end(), {{"stride_y", down.stride},
                               {"stride_x", across.stride},
                               {"padding_y", down.padding},
                               {"padding_x", across.padding},
                               {"dilation_y", down.dilation},
                               {"dilation_x", across.dilation},
                               {"extra_padding_y", extra_y},
                               {"extra_padding_x", extra_x}});
    return given;
  }

  double sum_at(const array& images, double x_zero, const array& filters, double weights_zero,
                const point& at) const {
    const i64 channels = x[1] / groups, first = at[1] / (outputs / groups) * channels;
    double total = 0;
    for (i64 c = 0; c < channels; ++c) {
      for (i64 ky = 0; ky < down.size; ++ky) {
        for (i64 kx = 0; kx < across.size; ++kx) {
          const point pixel{at[0], first + c, down.input(at[2], ky), across.input(at[3], kx)};
          total += (pixel_or(images, pixel, x_zero) - x_zero) * (filters(at[1], c, ky, kx) - weights_zero);
        }
      }
    }
    return total;
  }
};

const quantized_convolution quantized_convolutions[] = {{{2, 16, 9, 11}, 35, 1, {3, 1, 1}, {3, 1, 1}},
                                                        {{1, 3, 12, 20}, 8, 1, {3, 2}, {3, 2}, 1, 1},
                                                        {{1, 5, 7, 18}, 17, 1, {2, 1, 2, 2}, {1}, 0, 2},
                                                        {{2, 19, 8, 21}, 19, 19, {3, 1, 1}, {3, 2, 1}, 1, 0},
                                                        {{1, 12, 6, 7}, 18, 3, {3, 1, 1}, {2}}};

array as_stored(const array& images) {
  const shape& extents = images.extents();
  return images.reshaped({extents[0], extents[2], extents[3], extents[1]});
}

TEST_P(conformance, quantized_conv2d_requantizes_groups_with_channels_last) {
  constexpr layers::quantized_conv2d_options options{.channels_last = true,
                                                     .grouped = true,
                                                     .per_output = true,
                                                     .weights_zero_point = false,
                                                     .requantize = round_once};
  for (const quantized_convolution& each : quantized_convolutions) {
    const array x = channels_last<i8>(each.x), weights = channels_last<i8>(each.weights());
    const array y = channels_last<i8>(each.y());
    const channel_scales scales(each.outputs);
    run(erased<layers::quantized_conv2d<i8, i8, i8, identity, options>>,
        each.with_geometry({{"x", as_stored(x)},
                            {"x_zero_point", -77},
                            {"weights", as_stored(weights)},
                            {"groups", each.groups},
                            {"bias", scales.bias},
                            {"multiplier", scales.multiplier},
                            {"shift", scales.shift},
                            {"y", as_stored(y)},
                            {"y_zero_point", -9},
                            {"y_min", -100}}));
    EXPECT_TRUE(matches(y, [&](const point& at) {
      return std::clamp(scales.steps(each.sum_at(x, -77, weights, 0, at), at[1], round_once) - 9, -100.0,
                        127.0);
    })) << text_of(each.x);
  }
}

TEST_P(conformance, quantized_conv2d_scales_in_float_and_checks_its_padding) {
  const erased_layer& layer = erased<layers::quantized_conv2d<u8, u8, u8>>;
  const auto call = [](const quantized_convolution& each) {
    return each.with_geometry({{"x", random<u8>(each.x)},
                               {"x_zero_point", 140},
                               {"x_scale", 0.5},
                               {"weights", random<u8>(each.weights())},
                               {"weights_zero_point", 125},
                               {"weights_scale", 0x1p-7},
                               {"bias", blank<i32>({each.outputs}).randomised(-9000, 9000)},
                               {"y", blank<u8>(each.y())},
                               {"y_zero_point", 128},
                               {"y_scale", 2}});
  };
  for (const quantized_convolution& each : quantized_convolutions) {
    if (each.groups != 1) continue;
    const std::vector<argument> given = call(each);
    const array x = tensor_in(given, "x"), weights = tensor_in(given, "weights"),
                bias = tensor_in(given, "bias");
    run(layer, given);
    EXPECT_TRUE(matches(tensor_in(given, "y"), [&](const point& at) {
      return std::clamp(std::rint((each.sum_at(x, 140, weights, 125, at) + bias(at[1])) * 0x1p-9) + 128, 0.0,
                        255.0);
    })) << text_of(each.x);
  }
  EXPECT_EQ(refusal(layer, call({{1, 2, 5, 5}, 3, 1, {1}, {1}, -1, 0})),
            "quantized_conv2d: the extra padding must not be negative");
}

}  // namespace
}  // namespace lamina::testing
