#include "conformance/rows.hpp"

namespace lamina::testing {
namespace {

constexpr const erased_layer& normalize_rows = erased<layers::normalize<float, 2>>;

std::function<double(const point&)> plain_normalize(const array& x, const array& scale, int features,
                                                    int last) {
  const folded_rows total(x, features, last, 1e-10,
                          [&](double so_far, const point& at) { return so_far + x[at] * x[at]; });
  return [=](const point& at) {
    return total[at] <= 1e-4 ? 0 : x[at] / std::sqrt(total[at]) * scale(at[features] % scale.size());
  };
}

TEST_P(conformance, normalize_takes_a_scale_table_of_any_length) {
  for (const i64 features : awkward_widths) {
    for (const i64 entries : {i64{1}, i64{5}, features, features + 2}) {
      const layout order = entries == 5 ? layout::padded : layout::dense;
      const array x = random({7, features}, order);
      const array scale = random({entries}, order);
      const array y = blank(x.extents(), order);
      run(normalize_rows, {{"x", x}, {"scale", scale}, {"y", y}});
      EXPECT_TRUE(matches(y, plain_normalize(x, scale, 1, 1), {0, 2e-6})) << features << " " << entries;
    }
  }
  EXPECT_EQ(refusal(normalize_rows, {{"x", random({1, 2})}, {"scale", blank({0})}, {"y", blank({1, 2})}}),
            "normalize: scale is read, but is empty on axis 0");
}

TEST_P(conformance, normalize_works_within_and_across_spatial) {
  constexpr layers::normalize_options across{.across_spatial = true,
                                             .scale = layers::scale_table::per_feature};
  for (const layout order : all_layouts) {
    const array x = random({2, 19, 5, 7}, order);
    const array scale = random({19});
    const array y = blank(x.extents(), order);
    run(erased<layers::normalize<float, 4, 1, abs>>, {{"x", x}, {"scale", scale}, {"y", y}});
    const auto within = plain_normalize(x, scale, 1, 1);
    EXPECT_TRUE(matches(y, [&](const point& at) { return std::fabs(within(at)); }, {0, 2e-6}))
        << name_of(order);

    const array halves = random<half>(x.extents(), order);
    const array half_scale = random<half>({19});
    const array out = blank<half>(x.extents(), order);
    run(erased<layers::normalize<half, 4, 1, identity, across>>,
        {{"x", halves}, {"scale", half_scale}, {"y", out}});
    EXPECT_TRUE(matches(out, plain_normalize(halves, half_scale, 1, 3), {0x1.1p-25, 0x1.1p-11}))
        << name_of(order);
  }
}

TEST_P(conformance, normalize_leaves_a_zero_vector_zero) {
  const array x = holding({3, 2}, {0, 0, 8, -15, 0.003, 0.004});
  const array one = holding({1}, {1});
  const array y = blank({3, 2});
  run(normalize_rows, {{"x", x}, {"scale", one}, {"y", y}});
  EXPECT_TRUE(matches(y, {0, 0, 0.47058824, -0.88235294, 0, 0}, {0, 3e-7}));
  run(normalize_rows, {{"x", x}, {"scale", one}, {"y", y}, {"epsilon", 0.0}, {"threshold", 0.0}});
  EXPECT_TRUE(matches(y, {0, 0, 0.47058824, -0.88235294, 0.6, 0.8}, {0, 3e-7}));
}

TEST_P(conformance, normalize_sums_of_many_terms_do_not_stick) {
  if (GetParam() == emitter::reference)
    GTEST_SKIP() << "the interpreter's long sums are tested with dense, in a tenth of the time";
  const array x = blank({1, i64{1} << 25}).filled_with(1);
  run(normalize_rows, {{"x", x}, {"scale", holding({1}, {1})}, {"y", x}});
  EXPECT_TRUE(matches(x, [](const point&) { return 1.726335e-4; }, {0, 1e-6}));
}

TEST_P(conformance, rms_norm_is_one_kernel_and_matches_plain_loops) {
  constexpr const auto& rms_norm = layers::rms_norm<float, 2>;
  EXPECT_EQ(explain<rms_norm>().kernels, 1);
  for (const layout order : all_layouts) {
    const array x = random({13, 131}, order);
    const array gain = random({131}, order);
    const array y = blank({13, 131}, order);
    run(erased<rms_norm>, {{"x", x}, {"gain", gain}, {"epsilon", 0.25}, {"y", y}});
    const folded_rows squares(x, 1, 1, 0,
                              [&](double so_far, const point& at) { return so_far + x[at] * x[at]; });
    EXPECT_TRUE(
        matches(y, [&](const point& at) { return x[at] / std::sqrt(squares[at] / 131 + 0.25) * gain(at[1]); },
                {0, 2e-6}))
        << name_of(order);
  }
}

TEST_P(conformance, rms_norm_works_in_place_without_a_gain) {
  const array x = holding<half>({2, 2, 2}, {1, -1, 1, -1, 0, 0, 0, 1000});
  run(erased<layers::rms_norm<half, 3, -2, identity, layers::rms_norm_options{.gain = false}>>,
      {{"x", x}, {"y", x}});
  EXPECT_TRUE(matches(x, {1, -1, 1, -1, 0, 0, 0, 2}));
}

TEST_P(conformance, layer_norm_matches_plain_loops) {
  constexpr const auto& layer_norm = layers::layer_norm<float, 3, 1>;
  EXPECT_EQ(explain<layer_norm>().kernels, 1);
  for (const shape& extents : {shape{5, 3, 37}, shape{2, 1, 4099}, shape{70, 2, 3}, shape{0, 2, 3}}) {
    for (const layout order : {layout::dense, layout::padded, layout::transposed}) {
      // The mean is far from zero, so that squares of the values themselves would lose the variance.
      const array x = blank(extents, order).randomised(99, 101);
      const array gain = random({extents[1], extents[2]}, order);
      const array bias = random(gain.extents());
      const array y = blank(extents, order);
      run(erased<layer_norm>, {{"x", x}, {"gain", gain}, {"bias", bias}, {"y", y}});
      const auto count = static_cast<double>(gain.size());
      const folded_rows mean(x, 1, 2, 0,
                             [&](double so_far, const point& at) { return so_far + x[at] / count; });
      const folded_rows variance(x, 1, 2, 0, [&](double so_far, const point& at) {
        return so_far + (x[at] - mean[at]) * (x[at] - mean[at]) / count;
      });
      const auto expected = [&](const point& at) {
        return (x[at] - mean[at]) / std::sqrt(variance[at] + 1e-5) * gain(at[1], at[2]) + bias(at[1], at[2]);
      };
      EXPECT_TRUE(matches(y, expected, {3e-4})) << trace_of(extents, order);
    }
  }
}

TEST_P(conformance, layer_norm_works_in_place_without_parameters) {
  constexpr layers::layer_norm_options bare{.gain = false, .bias = false};
  const array x = holding({2, 2}, {1, 7, 5, 5});
  run(erased<layers::layer_norm<float, 2, -1, relu, bare>>, {{"x", x}, {"y", x}, {"epsilon", 16.0}});
  EXPECT_TRUE(matches(x, {0, 0.6, 0, 0}, {0, 1e-6}));
}

}  // namespace
}  // namespace lamina::testing
