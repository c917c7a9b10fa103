// Contractions of floats: every form, block size and layout that the schedule can choose.
#include "harness.hpp"

namespace harness {
namespace {

constexpr const auto& dense = lm::layers::dense<float, lm::relu>;

template <const auto& Layer, class T>
void expect_dense(shape sizes, int reversed) {
  SCOPED_TRACE(testing::Message() << sizes << ", reversed " << reversed);
  const tensor<T, 2> x({sizes.rows, sizes.inputs}, -4, 4, (reversed & 1) != 0);
  const tensor<T, 2> weights({sizes.outputs, sizes.inputs}, -4, 4, (reversed & 2) != 0);
  const tensor<T, 1> bias({sizes.outputs});
  tensor<T, 2> y({sizes.rows, sizes.outputs}, -4, 4, (reversed & 4) != 0);
  expect_right<Layer>(y, "x"_a = x.view, "weights"_a = weights.view, "bias"_a = bias.view);
}

TEST(contraction, dense_in_every_shape_and_layout) {
  int layout = 0;
  for (const shape sizes : dense_shapes()) {
    expect_dense<dense, float>(sizes, 0);
    expect_dense<dense, float>(sizes, layout++ % 7 + 1);
  }
  expect_dense<dense, float>({2, 3200, 261}, 2);   // Shallow passes, and so a second total.
  expect_dense<dense, float>({128, 70, 10}, 1);    // Steps that would share a cache set.
  expect_dense<dense, float>({150, 301, 131}, 3);  // A transposed left factor that is copied into rows.
}

TEST(contraction, many_rows_meet_packed_weights_in_bands) { expect_dense<dense, float>({1130, 2, 530}, 0); }

template <class T>
constexpr auto batched_gradient = [] {
  lm::index<"n"> n;
  lm::index<"b"> b;
  lm::index<"o"> o;
  lm::index<"i"> i;
  lm::tensor<"dy", T, 3> dy;
  lm::tensor<"weights", T, 3> weights;
  return lm::layer("batched_gradient",
                   lm::tensor<"y", T, 3>{}(n, o, i) = sum(b, dy(n, b, o) * weights(n, b, i)) - o);
}();

template <class T>
void expect_parts(int64_t batch, shape sizes, bool reversed) {
  const tensor<T, 3> dy({batch, sizes.inputs, sizes.rows}, -4, 4, reversed),
      weights({batch, sizes.inputs, sizes.outputs});
  tensor<T, 3> y({batch, sizes.rows, sizes.outputs}, -4, 4, reversed);
  expect_right<batched_gradient<T>>(y, "dy"_a = dy.view, "weights"_a = weights.view);
  const auto count_parts = [](const auto& form) { return form.parts; };
  EXPECT_GT(ask_form<batched_gradient<T>>(count_parts, "dy"_a = dy.view, "weights"_a = weights.view,
                                          "y"_a = y.view),
            1);
}

TEST(contraction, a_long_sum_with_a_small_output_is_cut_into_parts) {
  expect_parts<float>(1, {53, 4099, 133}, false);
  expect_parts<float>(3, {35, 5001, 31}, true);
  expect_parts<double>(2, {33, 4500, 37}, false);
}

constexpr auto filter_gradient = [] {
  lm::index<"n"> n;
  lm::index<"o"> o;
  lm::index<"c"> c;
  lm::index<"i"> i;
  lm::index<"j"> j;
  lm::index<"ky"> ky;
  lm::index<"kx"> kx;
  const auto pixel = padded(lm::tensor<"x", float, 4>{}, 0)(n, c, i + ky - 1, j + kx - 1);
  const auto term = pixel * lm::tensor<"weights", float, 4>{}(n, o, i, j);
  return lm::layer("filter_gradient", lm::tensor<"y", float, 4>{}(o, c, ky, kx) = sum(n, i, j, term));
}();

// Parts and stretches end within images. In the last shape the whole window would not fit a cache.
TEST(contraction, a_long_sum_copies_its_window_in_stretches) {
  for (const auto& [images, channels, side, outputs] :
       {std::array<int64_t, 4>{31, 3, 13, 37}, {2, 2, 47, 5}, {5, 4, 23, 2}, {2300, 30, 1, 4}}) {
    const tensor<float, 4> x({images, channels, side, side}), weights({images, outputs, side, side});
    tensor<float, 4> y({outputs, channels, 3, 3});
    expect_right<filter_gradient>(y, "x"_a = x.view, "weights"_a = weights.view);
  }
  const tensor<float, 4> x({31, 3, 13, 13}), weights({31, 37, 13, 13});
  tensor<float, 4> y({37, 3, 3, 3});
  const auto has_both = [](const auto& form) { return form.copies_windows_in_stretches && form.parts > 1; };
  EXPECT_TRUE(
      ask_form<filter_gradient>(has_both, "x"_a = x.view, "weights"_a = weights.view, "y"_a = y.view));
}

TEST(contraction, doubles) {
  int layout = 0;
  for (const shape sizes : dense_shapes())
    expect_dense<lm::layers::dense<double>, double>(sizes, layout++ % 8);
  expect_dense<lm::layers::dense<double>, double>({150, 301, 131}, 3);
}

TEST(contraction, the_bits_do_not_depend_on_the_workers) {
  for (const shape sizes :
       {shape{1, 3000, 300}, shape{5, 3000, 100}, shape{101, 1500, 203}, shape{61, 9000, 75}}) {
    tensor<float, 2> x({sizes.rows, sizes.inputs}), weights({sizes.outputs, sizes.inputs}),
        y({sizes.rows, sizes.outputs});
    const tensor<float, 1> bias({sizes.outputs});
    for (float& value : x.values) value /= 7;
    const auto values =
        gathered<dense>("x"_a = x.view, "weights"_a = weights.view, "bias"_a = bias.view, "y"_a = y.view);
    run<dense>(values, 1);
    const std::vector<float> alone = y.values;
    for (const int workers : {2, 7, 64}) {
      run<dense>(values, workers);
      EXPECT_TRUE(y.values == alone) << sizes << " on " << workers;
    }
  }
}

TEST(contraction, very_long_sums_stay_accurate) {
  constexpr int64_t inputs = (1 << 21) + 3;
  const float tenth = 0.1f, one = 1, zero = 0;
  for (const int64_t rows : {1, 2}) {
    std::vector<float> y(rows * 2);
    run<dense>(gathered<dense>("x"_a = lm::view(&tenth, {rows, inputs}, {0, 0}),
                               "weights"_a = lm::view(&one, {2, inputs}, {0, 0}),
                               "bias"_a = lm::view(&zero, {2}, {0}), "y"_a = lm::view(y, {rows, 2})),
               1);
    for (const float sum : y) EXPECT_NEAR(sum, inputs * 0.1, inputs * 0.1 * 1.5e-5);
  }
}

constexpr auto two_layers = [] {
  lm::index<"b"> b;
  lm::index<"i"> i;
  lm::index<"h"> h;
  lm::index<"o"> o;
  lm::tensor<"x", float, 2> x;
  lm::tensor<"first", float, 2> first;
  lm::tensor<"second", float, 2> second;
  lm::tensor<"y", float, 2> y;
  return lm::layer("two_layers", y(b, o) = dot(h, dot(i, x(b, i), first(h, i)), second(o, h)));
}();

TEST(contraction, scratch_is_sized_the_same_before_the_temporaries_exist) {
  constexpr const core::plan& plan = core::plan_of<two_layers>;
  for (const shape sizes : dense_shapes()) {
    const tensor<float, 2> x({sizes.rows + 1, 1}), first({sizes.inputs, 1}),
        second({sizes.outputs + 1, sizes.inputs});
    const tensor<float, 2> y({sizes.rows + 1, sizes.outputs + 1});
    const auto values = gathered<two_layers>("x"_a = x.view, "first"_a = first.view, "second"_a = second.view,
                                             "y"_a = y.view);
    const core::binding bound = core::bind(plan.code, values).value();
    std::vector<std::byte> temporaries(bound.scratch_bytes + 1);
    const auto needed = [&](std::byte* memory) {
      return core::cpu::contraction::scratch_for(core::cpu::contraction::recipe_of<plan, 1>,
                                                 {plan.code, values, bound, memory}, 3)
          .bytes;
    };
    EXPECT_EQ(needed(nullptr), needed(temporaries.data())) << sizes;
  }
}

// Two products with a batch, one factor an expression, and an epilogue that reads the output's memory.
constexpr auto gated = [] {
  lm::index<"n"> n;
  lm::index<"b"> b;
  lm::index<"i"> i;
  lm::index<"o"> o;
  lm::tensor<"x", float, 3> x;
  lm::tensor<"weights", lm::half, 3> weights;
  lm::tensor<"nibbles", std::uint8_t, 3> nibbles;
  lm::tensor<"residual", float, 3> residual;
  lm::tensor<"y", float, 3> y;
  auto unpacked = lm::cast<float>((nibbles(n, o, i / 2) >> (i % 2 * 4)) & 15) - 8;
  return lm::layer("gated",
                   y(n, b, o) = max(dot(i, x(n, b, i), weights(n, o, i)), dot(i, x(n, b, i), unpacked)) +
                                residual(n, b, o));
}();

TEST(contraction, several_products_of_expressions_in_place) {
  int count = 0;
  for (const shape sizes : dense_shapes()) {
    const int64_t batch = sizes.inputs > 100 ? 1 : count % 4;
    const bool reversed = count++ % 3 == 0;
    SCOPED_TRACE(testing::Message() << batch << " of " << sizes << ", reversed " << reversed);
    const tensor<float, 3> x({batch, sizes.rows, sizes.inputs});
    const tensor<lm::half, 3> weights({batch, sizes.outputs, sizes.inputs}, -4, 4, reversed);
    const tensor<std::uint8_t, 3> nibbles({batch, sizes.outputs, (sizes.inputs + 1) / 2}, 0, 255);
    tensor<float, 3> y({batch, sizes.rows, sizes.outputs});
    expect_right<gated>(y, "x"_a = x.view, "weights"_a = weights.view, "nibbles"_a = nibbles.view,
                        "residual"_a = y.view);
  }
}

// A padded convolution, with pooling folded around its sums.
constexpr auto pooled = [] {
  lm::index<"n"> n;
  lm::index<"c"> c;
  lm::index<"o"> o;
  lm::index<"py"> py;
  lm::index<"px"> px;
  lm::index<"ky"> ky;
  lm::index<"kx"> kx;
  lm::scalar<"pool", int> pool;
  lm::index<"wy"> wy{pool};
  lm::index<"wx"> wx{pool};
  lm::scalar<"stride", int> stride;
  lm::scalar<"padding", int> padding;
  lm::tensor<"x", float, 4> x;
  lm::tensor<"weights", float, 4> weights;
  lm::tensor<"bias", float, 1> bias;
  lm::tensor<"y", float, 4> y;
  auto pixel =
      padded(x, 3)(n, c, stride * py + wy + ky - padding, stride * px + wx - kx + extent(kx) - 1 - padding);
  return lm::layer(
      "pooled", y(n, o, py, px) = maximum(wy, wx, sum(c, ky, kx, pixel * weights(o, c, ky, kx)) + bias(o)));
}();

TEST(contraction, convolutions_with_a_fold) {
  struct convolution {
    int64_t images, channels, side, outputs, window, output_side;
    int pool, stride, padding;
  };
  const convolution cases[] = {{3, 1, 28, 6, 5, 14, 2, 2, 2},  {2, 6, 14, 16, 5, 5, 2, 2, 0},
                               {2, 3, 40, 5, 3, 40, 1, 1, 1},  {1, 130, 4, 19, 3, 4, 1, 1, 1},
                               {1, 5, 37, 1, 3, 37, 1, 1, 1},  {2, 20, 9, 70, 1, 9, 1, 1, 0},
                               {2, 2, 5, 3, 2, 4, 0, 1, 1},    {2, 2, 0, 3, 2, 2, 1, 1, 1},
                               {1, 2, 9, 9, 2, 3, 2, 4000, 1}, {1, 3, 3, 40, 3, 1, 1, 1, 1}};
  for (const convolution& each : cases) {
    for (const bool reversed : {false, true}) {
      SCOPED_TRACE(testing::Message() << "case " << &each - cases << ", reversed " << reversed);
      const tensor<float, 4> x({each.images, each.channels, each.side, each.side}, -4, 4, reversed);
      const tensor<float, 4> weights({each.outputs, each.channels, each.window, each.window});
      const tensor<float, 1> bias({each.outputs});
      tensor<float, 4> y({each.images, each.outputs, each.output_side, each.output_side}, -4, 4, reversed);
      expect_right<pooled>(y, "x"_a = x.view, "weights"_a = weights.view, "bias"_a = bias.view,
                           "pool"_a = each.pool, "stride"_a = each.stride, "padding"_a = each.padding);
    }
  }
}

}  // namespace
}  // namespace harness
