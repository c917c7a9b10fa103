// Reductions over pairs, batches of small products, and products with few rows. The inputs are small whole
// numbers, so that sums are exact in any order.
#include <algorithm>
#include <cmath>

#include "conformance/fixture.hpp"

namespace lamina::testing {
namespace {

// y(n, r, c) comes from x(n, r, k) and w(n, c, k).
struct product_extents {
  i64 count, rows, columns, depth;
  layout x_order = layout::dense, w_order = layout::dense, y_order = layout::dense;
  // Whether each matrix of x, w or y is column-major.
  bool turns_x = false, turns_w = false, turns_y = false;
};

template <class T>
array small_numbers(const shape& extents, layout order = layout::dense) {
  const array numbers = blank<i8>(extents).randomised(-3, 3);
  return blank<T>(extents, order).filled([&](const point& at) { return numbers[at]; });
}

template <class T>
array matrices(i64 count, i64 rows, i64 columns, layout order, bool is_turned) {
  if (!is_turned) return small_numbers<T>({count, rows, columns}, order);
  const array stored = small_numbers<T>({count, columns, rows}, order);
  return stored.viewed({count, rows, columns},
                       {stored.strides()[0], stored.strides()[2], stored.strides()[1]});
}

template <class Factor, class Output = Factor>
struct product_case {
  array x, w, y;

  explicit product_case(const product_extents& of)
      : x(matrices<Factor>(of.count, of.rows, of.depth, of.x_order, of.turns_x)),
        w(matrices<Factor>(of.count, of.columns, of.depth, of.w_order, of.turns_w)),
        y(matrices<Output>(of.count, of.rows, of.columns, of.y_order, of.turns_y)) {}

  std::vector<argument> given() const { return {{"x", x}, {"w", w}, {"y", y}}; }
  std::string trace() const { return text_of(y.extents()) + " from " + text_of(x.extents()); }

  double fold(const point& at, double start,
              const std::function<double(double, double, double)>& step) const {
    for (i64 k = 0; k < x.extents()[2]; ++k) start = step(start, x(at[0], at[1], k), w(at[0], at[2], k));
    return start;
  }
  double dot(const point& at) const {
    return fold(at, 0, [](double total, double a, double b) { return total + a * b; });
  }
};

// `body` is given the depth, both values and the column, and returns the output.
template <class Factor, class Output = Factor, class Body>
constexpr auto layer_of_pairs(Body body) {
  lm::index<"n"> n;
  lm::index<"r"> r;
  lm::index<"c"> c;
  lm::index<"k"> k;
  const expr x = lm::tensor<"x", Factor, 3>{}(n, r, k), w = lm::tensor<"w", Factor, 3>{}(n, c, k);
  return lm::layer("pairs", lm::tensor<"y", Output, 3>{}(n, r, c) = body(k, x, w, c));
}

// Its term is not 0 where both values are, and does not treat them alike.
constexpr auto shifted_distances = layer_of_pairs<float>([](auto k, const expr& x, const expr& w, auto c) {
  return 2 * sum(k, abs(x - 2 * w + lm::scalar<"shift", float>{1})) + c;
});

TEST_P(conformance, sums_over_pairs_match_plain_loops) {
  const product_extents examples[] = {{1, 101, 70, 133},
                                      {2, 67, 300, 3},
                                      {1, 61, 49, 70, layout::transposed, layout::padded, layout::transposed},
                                      {3, 9, 17, 1},
                                      {1, 1, 40, 9},
                                      {1, 40, 70, 0},
                                      {1, 0, 40, 9}};
  for (const product_extents& each : examples) {
    const product_case<float> call(each);
    SCOPED_TRACE(call.trace());
    run(erased<shifted_distances>, call.given());
    EXPECT_TRUE(matches(call.y, [&](const point& at) {
      const auto step = [](double total, double x, double w) { return total + std::abs(x - 2 * w + 1); };
      return 2 * call.fold(at, 0, step) + static_cast<double>(at[2]);
    }));
  }
}

TEST_P(conformance, a_maximum_over_pairs_passes_nan_and_may_be_negative) {
  static constexpr auto max_plus =
      layer_of_pairs<double>([](auto k, const expr& x, const expr& w, auto) { return maximum(k, x + w); });
  const product_case<double> call({1, 67, 45, 37, layout::dense, layout::dense, layout::dense, false, true});
  call.x.filled([&](const point& at) { return call.x[at] - 10; });
  call.x.set({0, 5, 0}, nan);
  call.w.set({0, 44, 36}, nan);
  run(erased<max_plus>, call.given());
  EXPECT_TRUE(matches(call.y, [&](const point& at) {
    if (at[1] == 5 || at[2] == 44) return nan;
    return call.fold(at, -inf, [](double most, double x, double w) { return std::max(most, x + w); });
  }));
}

TEST_P(conformance, reductions_over_pairs_of_bytes_share_their_tiles) {
  static constexpr auto both = layer_of_pairs<i8, i32>([](auto k, const expr& x, const expr& w, auto) {
    return 1000 * minimum(k, x * w) + sum(k, abs(w - x) + abs(x));
  });
  const product_case<i8, i32> call({1, 70, 43, 70});
  run(erased<both>, call.given());
  EXPECT_TRUE(matches(call.y, [&](const point& at) {
    const auto lower = [](double fewest, double x, double w) { return std::min(fewest, x * w); };
    const auto add = [](double total, double x, double w) { return total + std::abs(w - x) + std::abs(x); };
    return 1000 * call.fold(at, inf, lower) + call.fold(at, 0, add);
  }));
}

template <class Factor, class Output = Factor>
constexpr auto batched_products =
    layer_of_pairs<Factor, Output>([](auto k, const expr& x, const expr& w, auto) { return dot(k, x, w); });

template <class Factor, class Output = Factor>
void expect_products(const erased_layer& layer, const product_extents& extents) {
  if (!has_types_of(conformance::GetParam(), layer)) return;
  const product_case<Factor, Output> call(extents);
  run_on(conformance::GetParam(), layer, call.given());
  EXPECT_TRUE(matches(call.y, [&](const point& at) { return call.dot(at); })) << call.trace();
}

TEST_P(conformance, small_products_of_every_size_match_plain_loops) {
  // Each shape is a build on OpenCL.
  const i64 apart = GetParam() < emitter::opencl ? 1 : 11;
  for (i64 size = 2; size <= 33; size += apart) {
    for (const bool turns_w : {false, true}) {
      product_extents square{300 / size + 2, size, size, size};
      square.turns_w = turns_w;
      expect_products<float>(erased<batched_products<float>>, square);
      square.rows = 1;
      expect_products<float>(erased<batched_products<float>>, square);
      expect_products<double>(erased<batched_products<double>>, square);
    }
    expect_products<double>(erased<batched_products<double>>,
                            {37, size * 7 % 31 + 2, size, size * 5 % 13 + 1});
  }
}

TEST_P(conformance, small_products_take_any_layout) {
  for (const layout order : {layout::padded, layout::transposed, layout::reversed})
    expect_products<float>(erased<batched_products<float>>, {70, 5, 6, 7, order, order, order});
  expect_products<float>(erased<batched_products<float>>,
                         {700, 3, 4, 2, layout::dense, layout::dense, layout::dense, true, true, true});
  expect_products<float>(erased<batched_products<float>>,
                         {70, 8, 8, 8, layout::strided, layout::dense, layout::dense, true, false, true});
  expect_products<float>(erased<batched_products<float>>, {70, 4, 4, 0});
  for (const bool turns : {false, true}) {
    expect_products<bfloat16, float>(
        erased<batched_products<bfloat16, float>>,
        {133, 7, 5, 3, layout::dense, layout::dense, layout::dense, turns, turns});
  }
}

TEST_P(conformance, small_products_add_an_epilogue_to_their_output_once) {
  static constexpr auto updated = [] {
    lm::index<"n"> n;
    lm::index<"r"> r;
    lm::index<"c"> c;
    lm::index<"k"> k;
    const expr total = dot(k, lm::tensor<"x", float, 3>{}(n, r, k), lm::tensor<"w", float, 3>{}(n, c, k));
    return lm::layer(
        "updated", lm::tensor<"y", float, 3>{}(n, r, c) += max(total + lm::tensor<"bias", float, 1>{}(c), 0));
  }();
  for (const product_extents& each : {product_extents{1100, 3, 3, 3}, product_extents{9, 31, 32, 5}}) {
    const product_case<float> call(each);
    const array bias = small_numbers<float>({each.columns}), before = call.y.copied();
    run(erased<updated>, {{"x", call.x}, {"w", call.w}, {"bias", bias}, {"y", call.y}});
    EXPECT_TRUE(matches(
        call.y, [&](const point& at) { return before[at] + std::max(call.dot(at) + bias(at[2]), 0.0); }));
  }
}

TEST_P(conformance, few_rows_read_16_bit_weights_where_they_lie) {
  const product_extents examples[] = {{1, 1, 37, 4099}, {2, 4, 21, 300}, {1, 7, 9, 256}, {1, 2, 40, 5}};
  for (const product_extents& each : examples)
    expect_products<bfloat16, float>(erased<batched_products<bfloat16, float>>, each);
}

template <class T>
constexpr auto rows_by_matrix = [] {
  lm::index<"n"> n;
  lm::index<"r"> r;
  lm::index<"c"> c;
  lm::index<"k"> k;
  const expr total = dot(k, lm::tensor<"x", T, 3>{}(n, r, k), lm::tensor<"w", T, 3>{}(n, k, c));
  return lm::layer("rows_by_matrix", lm::tensor<"y", float, 3>{}(n, r, c) = total - c);
}();

TEST_P(conformance, few_rows_read_a_matrix_along_its_columns) {
  const product_extents examples[] = {
      {1, 1, 3336, 77}, {3, 4, 72, 130}, {1, 3, 1031, 9, layout::strided, layout::padded}, {1, 1, 64, 2100}};
  const auto check = [](const erased_layer& layer, const auto& call) {
    const shape &extents = call.w.extents(), &strides = call.w.strides();
    const array by_depth =
        call.w.viewed({extents[0], extents[2], extents[1]}, {strides[0], strides[2], strides[1]});
    run(layer, {{"x", call.x}, {"w", by_depth}, {"y", call.y}});
    EXPECT_TRUE(matches(call.y, [&](const point& at) { return call.dot(at) - static_cast<double>(at[2]); }))
        << call.trace();
  };
  for (product_extents each : examples) {
    each.turns_w = true;
    check(erased<rows_by_matrix<float>>, product_case<float>(each));
    check(erased<rows_by_matrix<half>>, product_case<half, float>(each));
  }
}

}  // namespace
}  // namespace lamina::testing
