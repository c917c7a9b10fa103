#include <algorithm>

#include "conformance/sliding.hpp"

namespace lamina::testing {
namespace {

double convolution_at(const array& x, const array& weights, const window& down, const window& across,
                      const point& at) {
  double total = 0;
  for (i64 c = 0; c < x.extents()[1]; ++c) {
    for (i64 ky = 0; ky < down.size; ++ky) {
      for (i64 kx = 0; kx < across.size; ++kx) {
        total += pixel_or(x, {at[0], c, down.input(at[2], ky), across.input(at[3], kx)}, 0) *
                 weights(at[1], c, ky, kx);
      }
    }
  }
  return total;
}

TEST_P(conformance, conv2d_matches_plain_loops) {
  struct example {
    shape x;
    i64 outputs;
    window down;
    window across;
  };
  const example examples[] = {{{3, 1, 28, 28}, 6, {5, 1, 2}, {5, 1, 2}},
                              {{2, 6, 14, 14}, 16, {5}, {5}},
                              {{1, 5, 11, 37}, 19, {3, 2, 1}, {2, 3, 2, 2}},
                              {{2, 17, 5, 3}, 33, {1}, {1}}};
  for (const auto& [extents, outputs, down, across] : examples) {
    for (const layout order : {layout::dense, layout::padded, layout::transposed}) {
      SCOPED_TRACE(trace_of(extents, order));
      const array x = random(extents, order);
      const array weights = random({outputs, extents[1], down.size, across.size}, order);
      const array bias = random({outputs});
      const array y =
          blank({extents[0], outputs, down.outputs(extents[2]), across.outputs(extents[3])}, order);
      run(erased<layers::conv2d<float>>, {{"x", x},
                                          {"weights", weights},
                                          {"bias", bias},
                                          {"y", y},
                                          {"stride_y", down.stride},
                                          {"stride_x", across.stride},
                                          {"padding_y", down.padding},
                                          {"padding_x", across.padding},
                                          {"dilation_y", down.dilation},
                                          {"dilation_x", across.dilation}});
      const auto expected = [&, rows = down, columns = across](const point& at) {
        return convolution_at(x, weights, rows, columns, at) + bias(at[1]);
      };
      EXPECT_TRUE(matches(y, expected, {2e-5}));
    }
  }
}

TEST_P(conformance, conv2d_refuses_an_output_of_the_wrong_size) {
  EXPECT_EQ(refusal(erased<layers::conv2d<float>>, {{"x", random({1, 1, 8, 8})},
                                                    {"weights", random({1, 1, 3, 3})},
                                                    {"bias", random({1})},
                                                    {"y", blank({1, 1, 6, 7})}}),
            "conv2d: the width of y (axis 3) is not the number of windows across x");
}

TEST_P(conformance, max_pool2d_matches_plain_loops) {
  for (const erased_layer* layer : {&erased<layers::max_pool2d<float>>, &erased<layers::max_pool2d<i8>>}) {
    const detail::type element = layer->code->tensors[0].element;
    for (const window& pool : {window{2, 2}, window{3, 2, 1}}) {
      for (const layout order : {layout::dense, layout::reversed}) {
        const array x = array(element, {2, 3, 11, 39}, order).randomised(-128, 100);
        const array y(element, {2, 3, pool.outputs(11), pool.outputs(39)}, order);
        run(*layer, {{"x", x},
                     {"y", y},
                     {"window_y", pool.size},
                     {"window_x", pool.size},
                     {"stride_y", pool.stride},
                     {"stride_x", pool.stride},
                     {"padding_y", pool.padding},
                     {"padding_x", pool.padding}});
        EXPECT_TRUE(matches(y, [&](const point& at) {
          double most = -inf;
          for (i64 tap = 0; tap < pool.size * pool.size; ++tap) {
            most = std::max(most, pixel_or(x,
                                           {at[0], at[1], pool.input(at[2], tap / pool.size),
                                            pool.input(at[3], tap % pool.size)},
                                           -inf));
          }
          return most;
        })) << trace_of({pool.size}, order);
      }
    }
  }
}

constexpr auto convolve_and_pool = [] {
  lm::index<"n"> n;
  lm::index<"c"> c;
  lm::index<"o"> o;
  lm::index<"oy"> oy;
  lm::index<"ox"> ox;
  lm::index<"ky"> ky;
  lm::index<"kx"> kx;
  lm::index<"py", 2> py;
  lm::index<"px", 2> px;
  lm::tensor<"x", float, 4> x;
  lm::tensor<"weights", float, 4> weights;
  lm::tensor<"y", float, 4> y;
  auto total = sum(c, ky, kx, x(n, c, 2 * oy + py + ky, 2 * ox + px + kx) * weights(o, c, ky, kx));
  return lm::layer("convolve_and_pool", y(n, o, oy, ox) = maximum(py, px, abs(total)) - 1);
}();

TEST_P(conformance, pooling_fuses_into_a_convolution) {
  EXPECT_EQ(explain<convolve_and_pool>().pattern, pattern::contraction);
  const array x = random({3, 4, 12, 21}, layout::padded);
  const array weights = random({7, 4, 3, 3});
  const array y = blank({3, 7, 5, 9});
  run(erased<convolve_and_pool>, {{"x", x}, {"weights", weights}, {"y", y}});
  EXPECT_TRUE(matches(y,
                      [&](const point& at) {
                        double most = 0;
                        for (i64 tap = 0; tap < 4; ++tap) {
                          most = std::max(most, std::fabs(convolution_at(x, weights, {3}, {3},
                                                                         {at[0], at[1], 2 * at[2] + tap / 2,
                                                                          2 * at[3] + tap % 2})));
                        }
                        return most - 1;
                      },
                      {1e-5}));
  EXPECT_EQ(
      refusal(erased<convolve_and_pool>, {{"x", x}, {"weights", weights}, {"y", blank({3, 7, 5, 10})}}),
      "convolve_and_pool: the subscript of x on axis 3 runs from 0 to 21, but that axis has 21 elements");
}

}  // namespace
}  // namespace lamina::testing
