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

inline constexpr auto rms_norm = [] {
  lm::index<"b"> b;
  lm::index<"f"> f;
  lm::tensor<"x", float, 2> x;
  lm::tensor<"gain", float, 1> gain;
  lm::tensor<"y", float, 2> y;
  lm::scalar<"eps", float> eps;
  auto scale = rsqrt(mean(f, x(b, f) * x(b, f)) + eps);
  return lm::layer("rms_norm", y(b, f) = x(b, f) * scale * gain(f));
}();

TEST_P(conformance, rms_norm_is_one_kernel_and_matches_plain_loops) {
  EXPECT_EQ(explain<rms_norm>().kernels, 1);
  for (const layout order : all_layouts) {
    const array x = random({13, 131}, order);
    const array gain = random({131}, order);
    const array y = blank({13, 131}, order);
    run(erased<rms_norm>, {{"x", x}, {"gain", gain}, {"eps", 0.25}, {"y", y}});
    const folded_rows squares(x, 1, 1, 0,
                              [&](double so_far, const point& at) { return so_far + x[at] * x[at]; });
    EXPECT_TRUE(
        matches(y, [&](const point& at) { return x[at] / std::sqrt(squares[at] / 131 + 0.25) * gain(at[1]); },
                {0, 2e-6}))
        << name_of(order);
  }
}

}  // namespace
}  // namespace lamina::testing
