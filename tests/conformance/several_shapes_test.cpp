#include <algorithm>

#include "conformance/rows.hpp"

namespace lamina::testing {
namespace {

// A GPU's kernels are others than a CPU device's, so OpenCL runs as both.
std::vector<emitter> ways_of(emitter which) {
  if (which == emitter::opencl) return {which, emitter::opencl_as_gpu};
  return {which};
}

constexpr auto norm_backward = [] {
  lm::index<"b"> b;
  lm::index<"f"> f;
  const expr x = lm::tensor<"x", float, 2>{}(b, f);
  const expr dy = lm::tensor<"dy", float, 2>{}(b, f);
  const expr centred = x - mean(f, x);
  const expr scale = rsqrt(mean(f, centred * centred) + 0.25);
  const expr unit = centred * scale;
  const expr pull = dy * lm::tensor<"gain", float, 1>{}(f);
  return lm::layer(
      "norm_backward",
      lm::tensor<"dx", float, 2>{}(b, f) = (pull - mean(f, pull) - unit * mean(f, pull * unit)) * scale,
      lm::tensor<"dgain", float, 1>{}(f) = sum(b, dy * unit),
      lm::tensor<"dbias", float, 1>{}(f) += sum(b, dy));
}();

void check_norm_backward(emitter which, i64 rows, i64 width, layout order, bool in_place) {
  SCOPED_TRACE(name_of(which) + ", " + trace_of({rows, width}, order));
  const array x = random({rows, width}, order), dy = random({rows, width}, order), gain = random({width});
  std::vector<double> dx, dgain(width), dbias(width, 3);
  for (i64 b = 0; b < rows; ++b) {
    const auto mean_of = [&](const auto& term) {
      double total = 0;
      for (i64 f = 0; f < width; ++f) total += term(f);
      return total / static_cast<double>(width);
    };
    const double centre = mean_of([&](i64 f) { return x(b, f); });
    const double scale = 1 / std::sqrt(mean_of([&](i64 f) { return std::pow(x(b, f) - centre, 2); }) + 0.25);
    const auto unit = [&](i64 f) { return (x(b, f) - centre) * scale; };
    const auto pull = [&](i64 f) { return dy(b, f) * gain(f); };
    const double level = mean_of(pull), tilt = mean_of([&](i64 f) { return pull(f) * unit(f); });
    for (i64 f = 0; f < width; ++f) {
      dx.push_back((pull(f) - level - unit(f) * tilt) * scale);
      dgain[f] += dy(b, f) * unit(f);
      dbias[f] += dy(b, f);
    }
  }
  const array by_x = in_place ? dy : blank({rows, width}, order), by_gain = in_place ? gain : blank({width});
  const array by_bias = blank({width}, order).filled_with(3);
  run_on(which, erased<norm_backward>,
         {{"x", x}, {"gain", gain}, {"dy", dy}, {"dx", by_x}, {"dgain", by_gain}, {"dbias", by_bias}});
  EXPECT_TRUE(matches(by_x, dx, {1e-5}));
  EXPECT_TRUE(matches(by_gain, dgain, {1e-4}));
  EXPECT_TRUE(matches(by_bias, dbias, {1e-4}));
}

TEST_P(conformance, rows_and_columns_are_reduced_together) {
  for (const emitter which : ways_of(GetParam())) {
    check_norm_backward(which, 77, 768, layout::dense, false);
    check_norm_backward(which, 301, 17, layout::padded, true);
    check_norm_backward(which, 1, 1, layout::dense, true);
    check_norm_backward(which, 70, 33, layout::transposed, false);
    check_norm_backward(which, 3, 70001, layout::reversed, true);
    check_norm_backward(which, 0, 17, layout::padded, false);
    check_norm_backward(which, 5, 0, layout::padded, false);
  }
}

constexpr auto margins = [] {
  lm::index<"n"> n;
  lm::index<"b"> b;
  lm::index<"i"> i;
  lm::index<"j"> j;
  const expr x = lm::tensor<"x", i16, 4>{}(n, b, i, j);
  return lm::layer("margins", lm::tensor<"total", i32, 2>{}(n, b) = sum(i, j, x),
                   lm::tensor<"span", i32, 2>{}(i, j) = maximum(n, b, x) - minimum(n, b, x),
                   lm::tensor<"average", float, 2>{}(i, j) = mean(n, b, lm::cast<float>(x)));
}();

TEST_P(conformance, columns_take_several_indices_and_any_rule) {
  for (const emitter which : ways_of(GetParam())) {
    for (const layout order : {layout::dense, layout::padded, layout::transposed}) {
      SCOPED_TRACE(name_of(which) + ", " + name_of(order));
      const array x = random<i16>({7, 19, 5, 8}, order);
      const array total = blank<i32>({7, 19}), span = blank<i32>({5, 8}, order), average = blank({5, 8});
      run_on(which, erased<margins>, {{"x", x}, {"total", total}, {"span", span}, {"average", average}});
      const auto add = [&](double sum, const point& at) { return sum + x[at]; };
      const folded_rows by_row(x, 2, 3, 0, add), by_column(x, 0, 1, 0, add);
      const folded_rows most(x, 0, 1, -inf,
                             [&](double top, const point& at) { return std::max(top, x[at]); });
      const folded_rows least(x, 0, 1, inf,
                              [&](double low, const point& at) { return std::min(low, x[at]); });
      const auto column = [](const point& at) { return point{0, 0, at[0], at[1]}; };
      EXPECT_TRUE(matches(total, [&](const point& at) { return by_row[at]; }));
      EXPECT_TRUE(matches(span, [&](const point& at) { return most[column(at)] - least[column(at)]; }));
      EXPECT_TRUE(matches(average, [&](const point& at) { return by_column[column(at)] / 133; }, {0, 1e-6}));
    }
  }
}

constexpr auto batched_margins = [] {
  lm::index<"n"> n;
  lm::index<"t"> t;
  lm::index<"f"> f;
  const expr x = lm::tensor<"x", i16, 3>{}(n, t, f);
  return lm::layer("batched_margins", lm::tensor<"by_row", i32, 2>{}(n, t) = sum(f, x),
                   lm::tensor<"by_column", i32, 2>{}(n, f) = sum(t, x));
}();

TEST_P(conformance, each_batch_has_columns_of_its_own) {
  EXPECT_EQ(explain<batched_margins>().temporaries, 1);
  for (const emitter which : ways_of(GetParam())) {
    for (const layout order : {layout::dense, layout::transposed}) {
      for (const i64 rows : {1, 77}) {
        SCOPED_TRACE(name_of(which) + ", " + trace_of({3, rows, 20}, order));
        const array x = random<i16>({3, rows, 20}, order);
        const array by_row = blank<i32>({3, rows}), by_column = blank<i32>({3, 20});
        run_on(which, erased<batched_margins>, {{"x", x}, {"by_row", by_row}, {"by_column", by_column}});
        const auto add = [&](double sum, const point& at) { return sum + x[at]; };
        const folded_rows by_rows(x, 2, 2, 0, add), by_columns(x, 1, 1, 0, add);
        EXPECT_TRUE(matches(by_row, [&](const point& at) { return by_rows[at]; }));
        EXPECT_TRUE(matches(by_column, [&](const point& at) { return by_columns[{at[0], 0, at[1]}]; }));
      }
    }
  }
}

constexpr auto bias_backward = [] {
  lm::index<"b"> b;
  lm::index<"f"> f;
  const expr pull = lm::tensor<"dy", float, 2>{}(b, f) * lm::tensor<"slope", float, 1>{}(f);
  return lm::layer("bias_backward", lm::tensor<"dx", float, 2>{}(b, f) = pull,
                   lm::tensor<"dbias", float, 1>{}(f) = sum(b, pull));
}();

TEST_P(conformance, stores_share_the_pass_of_a_reduction_that_they_do_not_need) {
  for (const emitter which : ways_of(GetParam())) {
    for (const layout order : {layout::dense, layout::transposed}) {
      for (const shape& extents : {shape{67, 19}, shape{40001, 3}}) {
        SCOPED_TRACE(name_of(which) + ", " + trace_of(extents, order));
        const array dy = random(extents, order), slope = random({extents[1]});
        const array dx = dy.copied(order), dbias = slope.copied();
        run_on(which, erased<bias_backward>, {{"dy", dx}, {"slope", dbias}, {"dx", dx}, {"dbias", dbias}});
        const auto pull = [&](const point& at) { return in_float(dy[at] * slope(at[1])); };
        const folded_rows sums(dy, 0, 0, 0, [&](double sum, const point& at) { return sum + pull(at); });
        EXPECT_TRUE(matches(dx, pull));
        EXPECT_TRUE(matches(dbias, [&](const point& at) { return sums[{0, at[0]}]; }, {1e-3}));
      }
    }
  }
}

// Each output may replace an input that the other reads.
constexpr auto crossed = [] {
  lm::index<"b"> b;
  lm::index<"f"> f;
  const expr x = lm::tensor<"x", i32, 2>{}(b, f);
  return lm::layer("crossed",
                   lm::tensor<"y", i32, 2>{}(b, f) = lm::tensor<"shift", i32, 1>{}(f)*maximum(f, x) - x,
                   lm::tensor<"best", i32, 1>{}(f) = argmax(b, x));
}();

TEST_P(conformance, outputs_of_separate_stages_may_replace_each_others_inputs) {
  const array x = blank<i32>({9, 21}).randomised(-999, 999), shift = blank<i32>({21}).randomised(-9, 9);
  const folded_rows most(x, 1, 1, -inf, [&](double top, const point& at) { return std::max(top, x[at]); });
  const folded_rows best(x, 0, 0, 0, [&](double b, const point& at) {
    return x[at] > x(b, at[1]) ? static_cast<double>(at[0]) : b;
  });
  for (const int in_place : {0, 1, 2, 3}) {
    SCOPED_TRACE(in_place);
    const array y = x.copied(), place = shift.copied();
    run(erased<crossed>, {{"x", (in_place & 1) != 0 ? y : x},
                          {"shift", (in_place & 2) != 0 ? place : shift},
                          {"y", y},
                          {"best", place}});
    EXPECT_TRUE(matches(y, [&](const point& at) { return shift(at[1]) * most[at] - x[at]; }));
    EXPECT_TRUE(matches(place, [&](const point& at) { return best[{0, at[0]}]; }));
  }
}

constexpr auto scaled_blocks = [] {
  lm::index<"b"> b;
  lm::index<"f"> f;
  lm::index<"g"> g;
  lm::index<"k", 32> k;
  lm::tensor<"x", float, 2> x;
  const auto step_of = [&](const expr& start) { return maximum(k, abs(x(b, start + k))) / 128; };
  return lm::layer("scaled_blocks",
                   lm::tensor<"y", i8, 2>{}(b, f) = lm::quantize<i8>(x(b, f), step_of(f / 32 * 32), 0),
                   lm::tensor<"step", float, 2>{}(b, g) = step_of(32 * g));
}();

TEST_P(conformance, blocks_of_a_divided_index_are_rows) {
  EXPECT_EQ(explain<scaled_blocks>().pattern, pattern::row);
  const array x = random({23, 96});
  const auto step_of = [&](i64 b, i64 g) {
    double top = 0;
    for (i64 k = 0; k < 32; ++k) top = std::max(top, std::abs(x(b, 32 * g + k)));
    return top / 128;
  };
  // With two steps for three blocks, the layer runs as it was written.
  for (const i64 steps : {3, 2}) {
    const array y = blank<i8>(x.extents()), step = blank({23, steps});
    run(erased<scaled_blocks>, {{"x", x}, {"y", y}, {"step", step}});
    EXPECT_TRUE(matches(step, [&](const point& at) { return step_of(at[0], at[1]); }));
    EXPECT_TRUE(matches(y, [&](const point& at) {
      return saturated(std::nearbyint(in_float(x[at] / step_of(at[0], at[1] / 32))), detail::type::i8);
    }));
  }
}

constexpr auto moments = [] {
  lm::index<"b"> b;
  lm::index<"f"> f;
  const expr x = lm::tensor<"x", float, 2>{}(b, f);
  const expr centred = x - mean(f, x);
  return lm::layer("moments", lm::tensor<"variance", float, 1>{}(b) = mean(f, centred * centred));
}();

// A GPU reads such rows once, for the mean and the variance together.
TEST_P(conformance, variances_of_long_rows_survive_an_offset_a_trend_and_an_outlier) {
  constexpr i64 width = 100004;
  for (const emitter which : ways_of(GetParam())) {
    for (const layout order : {layout::dense, layout::transposed}) {
      SCOPED_TRACE(name_of(which) + ", " + name_of(order));
      const array x = random({3, width}, order), variance = blank({3});
      for (i64 f = 0; f < width; ++f) {
        x.set({0, f}, x(0, f) + 1000);
        x.set({1, f}, x(1, f) + static_cast<double>(f));
      }
      x.set({2, 0}, 1e4);
      run_on(which, erased<moments>, {{"x", x}, {"variance", variance}});
      const auto expected = [&](const point& at) {
        double centre = 0, squares = 0;
        for (i64 f = 0; f < width; ++f) centre += x(at[0], f) / width;
        for (i64 f = 0; f < width; ++f) squares += std::pow(x(at[0], f) - centre, 2);
        return squares / width;
      };
      EXPECT_TRUE(matches(variance, expected, {0, 2e-5}));
    }
  }
}

}  // namespace
}  // namespace lamina::testing
