// Writes and adds at subscripts that are more than an index.
#include "conformance/fixture.hpp"

namespace lamina::testing {
namespace {
namespace scatters {

constexpr lm::index<"b"> b;
constexpr lm::index<"t"> t;
constexpr lm::index<"f"> f;
constexpr lm::index<"d"> d;
constexpr lm::tensor<"ids", i64, 1> ids;
constexpr lm::tensor<"x", float, 2> x;
constexpr lm::tensor<"y", float, 2> y;
constexpr lm::scalar<"start", int> start;

template <class T>
constexpr auto add_rows =
    lm::layer("add_rows", lm::tensor<"y", T, 2>{}(ids(t), f) += lm::tensor<"x", T, 2>{}(t, f));
constexpr auto write_rows = lm::layer("write_rows", y(ids(t), f) = x(t, f));

TEST_P(conformance, repeated_subscripts_all_add) {
  const array sums = blank({4, 1}).filled_with(0);
  run(erased<add_rows<float>>,
      {{"ids", holding<i64>({4}, {2, 0, 2, 2})}, {"x", holding({4, 1}, {1, 2, 4, 8})}, {"y", sums}});
  EXPECT_TRUE(matches(sums, {2, 0, 13, 0}));
}

TEST_P(conformance, an_added_sum_of_halves_does_not_stick) {
  const array sums = blank<lm::half>({1, 1}).filled_with(0);
  run(erased<add_rows<lm::half>>, {{"ids", blank<i64>({5000}).filled_with(0)},
                                   {"x", blank<lm::half>({5000, 1}).filled_with(1)},
                                   {"y", sums}});
  EXPECT_EQ(sums(0, 0), 5000);
}

TEST_P(conformance, rows_outside_are_skipped_and_the_last_write_wins) {
  for (const layout order : {layout::dense, layout::transposed, layout::reversed}) {
    for (const shape& sizes : {shape{0, 5, 3}, shape{9, 0, 3}, shape{1, 1, 1}, shape{40, 7, 1100},
                               shape{65, 300, 17}, shape{3000, 700, 33}}) {
      const auto [count, rows, width] = std::tuple(sizes[0], sizes[1], sizes[2]);
      const array places = blank<i64>({count}, order).randomised(-2, static_cast<double>(rows + 1));
      if (count > 1) places.set({1}, 0x1p32);
      const array values = blank({count, width}, order).filled(random<i8>({count, width}).values());
      const array before = blank({rows, width}).filled(random<i8>({rows, width}).values());
      const array last = before.copied(), total = before.copied();
      values.for_each([&](const point& at) {
        const point there{static_cast<i64>(places(at[0])), at[1]};
        if (there[0] < 0 || there[0] >= rows) return;
        last.set(there, values[at]);
        total.set(there, total[there] + values[at]);
      });
      const array written = before.copied(order), added = before.copied(order);
      run(erased<write_rows>, {{"ids", places}, {"x", values}, {"y", written}});
      run(erased<add_rows<float>>, {{"ids", places}, {"x", values}, {"y", added}});
      EXPECT_TRUE(matches(written, last.values())) << trace_of(sizes, order);
      EXPECT_TRUE(matches(added, total.values())) << trace_of(sizes, order);
    }
  }
}

constexpr auto histograms = [] {
  const lm::tensor<"x", u8, 2> bytes;
  return lm::layer("histograms", lm::tensor<"y", i32, 3>{}(b, bytes(b, t) / 16, bytes(b, t) % 16) += 1);
}();

TEST_P(conformance, a_histogram_counts_every_byte) {
  const array bytes = random<u8>({3, 20000});
  const array counts = blank<i32>({3, 16, 16}, layout::padded).filled_with(0), expected = counts.copied();
  bytes.for_each([&](const point& at) {
    const point bin{at[0], static_cast<i64>(bytes[at]) / 16, static_cast<i64>(bytes[at]) % 16};
    expected.set(bin, expected[bin] + 1);
  });
  run(erased<histograms>, {{"x", bytes}, {"y", counts}});
  EXPECT_TRUE(matches(counts, expected.values()));
}

constexpr auto append_product =
    lm::layer("append_product", y(start + t, f) = sum(d, x(t, d) * lm::tensor<"w", float, 2>{}(f, d)));

TEST_P(conformance, a_product_is_appended_to_a_cache) {
  const array input = random({37, 50}), weights = random({70, 50}), cache = blank({64, 70}).filled_with(9);
  run(erased<append_product>, {{"x", input}, {"w", weights}, {"y", cache}, {"start", 20}});
  const auto expected = [&](const point& at) {
    if (at[0] < 20 || at[0] >= 57) return 9.0;
    double total = 0;
    for (i64 k = 0; k < 50; ++k) total += input(at[0] - 20, k) * weights(at[1], k);
    return total;
  };
  EXPECT_TRUE(matches(cache, expected, {1e-5}));
  EXPECT_THAT(refusal(erased<append_product>, {{"x", input}, {"w", weights}, {"y", cache}, {"start", 28}}),
              ::testing::HasSubstr("64"));
}

constexpr auto overlap_and_add =
    lm::layer("overlap_and_add", lm::tensor<"y", float, 1>{}(2 * t + f) += x(t, f));

TEST_P(conformance, overlapping_frames_add_up) {
  const array signal = blank({7}).filled_with(100);
  run(erased<overlap_and_add>, {{"x", holding({3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9})}, {"y", signal}});
  EXPECT_TRUE(matches(signal, {101, 102, 107, 105, 113, 108, 109}));
}

}  // namespace scatters
}  // namespace
}  // namespace lamina::testing
