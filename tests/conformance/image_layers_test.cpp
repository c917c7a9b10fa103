// The stock convolution's and pooling layers' options: groups, channels last, and what a mean counts.

#include <algorithm>
#include <numeric>

#include "conformance/sliding.hpp"

namespace lamina::testing {
namespace {

// Images with the channels first, as plain loops read them, and the same memory as a layer takes it.
struct image_batch {
  image_batch(const shape& extents, bool channels_last, layout order)
      : given(random(channels_last ? shape{extents[0], extents[2], extents[3], extents[1]} : extents, order)),
        plain(given) {
    const shape& steps = given.strides();
    if (channels_last) plain = given.viewed(extents, {steps[0], steps[3], steps[1], steps[2]});
  }

  array given;
  array plain;
};

template <bool ChannelsLast, bool Grouped>
constexpr const erased_layer& conv2d_with =
    erased<layers::conv2d<float, identity,
                          layers::conv2d_options{.channels_last = ChannelsLast, .grouped = Grouped}>>;

struct grouped_case {
  shape x;
  i64 outputs;
  i64 groups;
  window down;
  window across;

  double sum_at(const array& images, const array& weights, const point& at) const {
    const i64 channels = x[1] / groups;
    const i64 group = at[1] / (outputs / groups);
    double total = 0;
    for (i64 c = 0; c < channels; ++c) {
      for (i64 tap = 0; tap < down.size * across.size; ++tap) {
        const i64 ky = tap / across.size;
        const i64 kx = tap % across.size;
        total += pixel_or(images,
                          {at[0], group * channels + c, down.input(at[2], ky), across.input(at[3], kx)}, 0) *
                 weights(at[1], c, ky, kx);
      }
    }
    return total;
  }
};

TEST_P(conformance, conv2d_takes_groups_and_channels_last) {
  const grouped_case examples[] = {
      {{2, 19, 9, 21}, 19, 19, {3, 1, 1}, {3, 1, 1}},   {{1, 32, 9, 21}, 32, 32, {3, 1, 1}, {5, 1, 2}},
      {{1, 5, 11, 37}, 15, 5, {3, 2, 1}, {2, 3, 2, 2}}, {{2, 12, 6, 7}, 51, 3, {3, 1, 1}, {1}},
      {{1, 5, 7, 18}, 17, 1, {2, 1, 2, 2}, {3, 2, 1}},  {{0, 4, 3, 3}, 2, 2, {1}, {1}}};
  const auto check = [](const erased_layer& layer, bool channels_last, bool grouped, const grouped_case& each,
                        layout order) {
    const image_batch x(each.x, channels_last, order);
    const image_batch weights({each.outputs, each.x[1] / each.groups, each.down.size, each.across.size},
                              channels_last, order);
    const image_batch y(
        {each.x[0], each.outputs, each.down.outputs(each.x[2]), each.across.outputs(each.x[3])},
        channels_last, order);
    const array bias = random({each.outputs});
    std::vector<argument> given{{"x", x.given},
                                {"weights", weights.given},
                                {"bias", bias},
                                {"y", y.given},
                                {"stride_y", each.down.stride},
                                {"stride_x", each.across.stride},
                                {"padding_y", each.down.padding},
                                {"padding_x", each.across.padding},
                                {"dilation_y", each.down.dilation},
                                {"dilation_x", each.across.dilation}};
    if (grouped) given.emplace_back("groups", each.groups);
    run(layer, given);
    const auto expected = [&](const point& at) {
      return each.sum_at(x.plain, weights.plain, at) + bias(at[1]);
    };
    EXPECT_TRUE(matches(y.plain, expected, {2e-5})) << trace_of(x.given.extents(), order);
  };
  for (const grouped_case& each : examples) {
    for (const layout order : {layout::dense, layout::padded}) {
      check(conv2d_with<false, true>, false, true, each, order);
      check(conv2d_with<true, true>, true, true, each, order);
      if (each.groups == 1) check(conv2d_with<true, false>, true, false, each, order);
    }
  }
}

TEST_P(conformance, conv2d_refuses_groups_that_do_not_fit) {
  const auto complaint = [](i64 inputs, i64 outputs, i64 in_weights, i64 groups) {
    return refusal(conv2d_with<false, true>, {{"x", random({1, inputs, 2, 2})},
                                              {"weights", random({outputs, in_weights, 1, 1})},
                                              {"bias", random({outputs})},
                                              {"y", blank({1, outputs, 2, 2})},
                                              {"groups", groups}});
  };
  const std::string undivided = "conv2d: groups must be positive, and divide the channels of both x and y";
  EXPECT_EQ(complaint(7, 6, 2, 3), undivided);
  EXPECT_EQ(complaint(6, 7, 2, 3), undivided);
  EXPECT_EQ(complaint(6, 6, 2, 0), undivided);
  EXPECT_EQ(complaint(6, 6, 2, -3), undivided);
  EXPECT_EQ(complaint(6, 6, 6, 3), "conv2d: weights must have the channels of one group of x");
  EXPECT_EQ(refusal(conv2d_with<true, false>, {{"x", random({1, 8, 8, 2})},
                                               {"weights", random({1, 3, 3, 2})},
                                               {"bias", random({1})},
                                               {"y", blank({1, 6, 7, 1})}}),
            "conv2d: the width of y (axis 2) is not the number of windows across x");
}

struct pooling_case {
  const erased_layer* layer;
  bool channels_last;
  double (*of)(const std::vector<double>& inside, i64 taps);
};

double total_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

TEST_P(conformance, pooling_options_match_plain_loops) {
  constexpr layers::average_pool2d_options last_and_inside{.channels_last = true, .count_padding = false};
  const pooling_case kinds[] = {
      {&erased<layers::average_pool2d<float>>, false,
       [](const std::vector<double>& inside, i64 taps) {
         return total_of(inside) / static_cast<double>(taps);
       }},
      {&erased<layers::average_pool2d<float, identity, last_and_inside>>, true,
       [](const std::vector<double>& inside, i64) {
         return total_of(inside) / static_cast<double>(inside.size());
       }},
      {&erased<layers::max_pool2d<float, identity, layers::max_pool2d_options{.channels_last = true}>>, true,
       [](const std::vector<double>& inside, i64) {
         return inside.empty() ? -inf : std::ranges::max(inside);
       }}};
  // The last padding leaves some windows wholly outside, along one axis and along both.
  const window windows[][2] = {
      {{2, 2}, {2, 2}}, {{3, 2, 1}, {5, 1, 2}}, {{11, 1}, {1, 4}}, {{2, 3, 3}, {2, 2, 4}}};
  for (const pooling_case& kind : kinds) {
    for (const window* const pair : windows) {
      const window& down = pair[0];
      const window& across = pair[1];
      const layout order = down.padding == 1 ? layout::padded : layout::dense;
      // Windows that do not overlap have a way of their own through whole blocks of channels.
      const i64 channels = kind.channels_last && across.stride == across.size ? 128 : 19;
      const image_batch x({2, channels, 11, 23}, kind.channels_last, order);
      const image_batch y({2, channels, down.outputs(11), across.outputs(23)}, kind.channels_last, order);
      run(*kind.layer, {{"x", x.given},
                        {"y", y.given},
                        {"window_y", down.size},
                        {"window_x", across.size},
                        {"stride_y", down.stride},
                        {"stride_x", across.stride},
                        {"padding_y", down.padding},
                        {"padding_x", across.padding}});
      const auto expected = [&](const point& at) {
        std::vector<double> inside;
        for (i64 tap = 0; tap < down.size * across.size; ++tap) {
          const point source{at[0], at[1], down.input(at[2], tap / across.size),
                             across.input(at[3], tap % across.size)};
          if (const double pixel = pixel_or(x.plain, source, nan); !std::isnan(pixel))
            inside.push_back(pixel);
        }
        return kind.of(inside, down.size * across.size);
      };
      EXPECT_TRUE(matches(y.plain, expected, {1e-6})) << trace_of(y.given.extents(), order);
    }
  }
}

}  // namespace
}  // namespace lamina::testing
