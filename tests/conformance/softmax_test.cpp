#include <algorithm>

#include "conformance/rows.hpp"

namespace lamina::testing {
namespace {

constexpr const erased_layer& softmax_rows = erased<layers::softmax<float, 2>>;

std::function<double(const point&)> plain_softmax(const array& x, int first, int last) {
  const folded_rows most(x, first, last, -inf,
                         [&](double so_far, const point& at) { return std::max(so_far, x[at]); });
  const folded_rows total(
      x, first, last, 0, [&](double so_far, const point& at) { return so_far + std::exp(x[at] - most[at]); });
  return [=](const point& at) { return std::exp(x[at] - most[at]) / total[at]; };
}

TEST_P(conformance, softmax_matches_plain_loops) {
  for (const shape& extents : {shape{1, 1}, shape{301, 10}, shape{5, 33}, shape{9, 1000}, shape{2, 50257},
                               shape{0, 4}, shape{4, 0}}) {
    for (const layout order : all_layouts) {
      const array x = blank(extents, order).randomised(-9, 9);
      const array y = blank(extents, order == layout::strided ? layout::transposed : order);
      run(softmax_rows, {{"x", x}, {"y", y}});
      EXPECT_TRUE(matches(y, plain_softmax(x, 1, 1), {0, 5e-6})) << trace_of(extents, order);
    }
  }
}

TEST_P(conformance, softmax_takes_any_axis_run_of_axes_and_type) {
  const auto check = [&](const erased_layer& layer, const shape& extents, int first, int last,
                         tolerance allowed, double (*then)(double)) {
    for (const layout order : {layout::dense, layout::padded}) {
      const detail::type element = layer.code->tensors[0].element;
      const array x = array(element, extents, order).randomised(-4, 4);
      const array y(element, extents, order);
      run(layer, {{"x", x}, {"y", y}});
      const auto softmax = plain_softmax(x, first, last);
      EXPECT_TRUE(matches(
          y, [&](const point& at) { return then(softmax(at)); }, allowed))
          << trace_of(extents, order);
    }
  };
  const auto same = [](double value) { return value; };
  const auto logarithm = [](double value) { return std::log(value); };
  check(erased<layers::softmax<float, 4, 1, sqrt>>, {2, 21, 7, 19}, 1, 1, {0, 2e-6},
        [](double value) { return std::sqrt(value); });
  check(erased<layers::softmax_from<bfloat16, 5, 2>>, {2, 3, 4, 5, 7}, 2, 4, {0, 0x1.1p-8}, same);
  check(erased<layers::log_softmax<float, 3, 0>>, {37, 3, 11}, 0, 0, {4e-6}, logarithm);
  check(erased<layers::log_softmax_from<half, 3, -2>>, {3, 5, 13}, 1, 2, {0, 0x1.1p-11}, logarithm);
  check(erased<layers::softmax<double, 1, 0>>, {777}, 0, 0, {0, 1e-14}, same);
}

TEST_P(conformance, softmax_is_not_poisoned_by_a_masked_prefix) {
  for (const i64 masked : {0, 14, 30, 765, 4097, 140000}) {
    const array x = blank({1, masked + 3}).filled([&](const point& at) {
      return at[1] < masked ? -inf : static_cast<double>(at[1] - masked + 1);
    });
    const array y = blank(x.extents());
    run(softmax_rows, {{"x", x}, {"y", y}});
    std::vector<double> expected(masked, 0.0);
    expected.insert(expected.end(), {0.09003057, 0.24472847, 0.66524096});
    EXPECT_TRUE(matches(y, expected, {0, 1e-6})) << masked;
  }
}

TEST_P(conformance, softmax_of_a_masked_or_broken_row_is_nan) {
  for (const i64 width : awkward_widths) {
    for (const i64 place : {i64{0}, width / 2, width - 1}) {
      const array x =
          blank({5, width}).filled([](const point& at) { return at[0] < 2 ? -inf : (at[0] == 3 ? 0 : 1); });
      x.set({1, place}, nan);
      x.set({2, place}, inf);
      x.set({4, place}, nan);
      const array y = blank(x.extents());
      run(softmax_rows, {{"x", x}, {"y", y}});
      EXPECT_TRUE(matches(
          y, [&](const point& at) { return at[0] == 3 ? 1.0 / static_cast<double>(width) : nan; }, {0, 1e-6}))
          << place;
    }
  }
}

TEST_P(conformance, softmax_of_halves_accumulates_in_float) {
  const array y = blank<half>({70000});
  run(erased<layers::softmax<half, 1>>, {{"x", blank<half>({70000}).filled_with(0)}, {"y", y}});
  EXPECT_TRUE(matches(y, [](const point&) { return 1.43051e-5; }, {1e-10}));
}

TEST_P(conformance, softmax_works_in_place) {
  const array small = holding({1, 3}, {1, 2, 3});
  run(softmax_rows, {{"x", small}, {"y", small}});
  EXPECT_TRUE(matches(small, {0.09003057, 0.24472847, 0.66524096}, {1e-7}));
  for (const i64 width : {17, 4099, 200001}) {
    const array x = random({3, width});
    const array before = x.copied();
    run(softmax_rows, {{"x", x}, {"y", x}});
    EXPECT_TRUE(matches(x, plain_softmax(before, 1, 1), {0, 2e-6})) << width;
  }
}

TEST_P(conformance, views_may_interleave_but_not_overlap) {
  const array both = random({4, 18});
  const array x = both.viewed({4, 9}, {18, 2});
  const array y = both.viewed({4, 9}, {18, 2}, 1);
  run(softmax_rows, {{"x", x}, {"y", y}});
  EXPECT_TRUE(matches(y, plain_softmax(x, 1, 1), {0, 2e-6}));
  EXPECT_THAT(
      refusal(softmax_rows, {{"x", both.viewed({4, 8}, {18, 2}, 2)}, {"y", both.viewed({4, 8}, {18, 2})}}),
      ::testing::HasSubstr("exactly the same view"));
  EXPECT_THAT(refusal(softmax_rows, {{"x", random({4, 9})}, {"y", both.viewed({4, 9}, {8, 1})}}),
              ::testing::HasSubstr("y has elements that share memory"));
}

}  // namespace
}  // namespace lamina::testing
