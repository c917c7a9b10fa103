#include "conformance/requantizing.hpp"

namespace lamina::testing {
namespace {

const erased_layer& requantizing_by(rounding rule) {
  return rule == round_once ? erased<requantizing<round_once>> : erased<requantizing<round_twice>>;
}

TEST_P(conformance, requantize_follows_both_rules) {
  requantize_inputs drawn(4099);
  drawn.x.randomised(INT32_MIN, INT32_MAX);
  drawn.multiplier.randomised(INT32_MIN, INT32_MAX);
  drawn.shift.randomised(-40, 40);
  for (const requantize_inputs& given : {drawn, extreme_requantize_inputs()}) {
    for (const rounding rule : {round_once, round_twice}) {
      const array y = blank<i32>(given.x.extents());
      run(requantizing_by(rule), given.with_output(y));
      EXPECT_TRUE(matches(y, [&](const point& at) {
        return plainly_requantized(given.x.get(at).integer, given.multiplier.get(at).integer,
                                   std::clamp<i64>(given.shift.get(at).integer, -31, 30), rule);
      })) << (rule == round_once ? "once" : "twice");
    }
  }
}

TEST_P(conformance, the_roundings_differ_at_ties_and_just_under_them) {
  // A quarter of each sum.
  const requantize_inputs given(4);
  given.x.filled({6, -6, 5, -5});
  given.multiplier.filled_with(0x1p30);
  given.shift.filled_with(-1);
  const array y = blank<i32>({4});
  run(requantizing_by(round_once), given.with_output(y));
  EXPECT_TRUE(matches(y, {2, -1, 1, -1}));
  run(requantizing_by(round_twice), given.with_output(y));
  EXPECT_TRUE(matches(y, {2, -2, 2, -1}));
}

// Other ways from words through int64 and back.
constexpr auto through_long_integers = [] {
  index<"i"> i;
  const expr a = cast<i64>(tensor<"a", i32, 1>{}(i)), b = cast<i64>(tensor<"b", i32, 1>{}(i));
  const expr c = cast<i64>(tensor<"c", std::uint32_t, 1>{}(i));
  return layer(
      "through_long_integers",
      tensor<"chosen", i32, 1>{}(i) = saturate<i32>(select(i % 3 == 0, a * b >> 29, min(abs(a - c), c + b))),
      tensor<"shifted", i32, 1>{}(i) = cast<i32>(a * c >> i),
      tensor<"narrowed", i8, 1>{}(i) = cast<i8>(cast<i32>(a * b >> 20)));
}();

TEST_P(conformance, long_integers_between_words_keep_their_lanes) {
  const array a = random<i32>({259}), b = random<i32>({259}), c = random<std::uint32_t>({259});
  const array chosen = blank<i32>({259}), shifted = blank<i32>({259}), narrowed = blank<i8>({259});
  run(erased<through_long_integers>,
      {{"a", a}, {"b", b}, {"c", c}, {"chosen", chosen}, {"shifted", shifted}, {"narrowed", narrowed}});
  const auto times_a = [&](const array& other, const point& at) {
    return a.get(at).integer * other.get(at).integer;
  };
  EXPECT_TRUE(matches(chosen, [&](const point& at) {
    return saturated(at[0] % 3 == 0 ? static_cast<double>(times_a(b, at) >> 29)
                                    : std::min(std::abs(a[at] - c[at]), c[at] + b[at]),
                     chosen.element());
  }));
  EXPECT_TRUE(
      matches(shifted, [&](const point& at) { return static_cast<i32>(times_a(c, at) >> at[0] % 64); }));
  EXPECT_TRUE(matches(narrowed, [&](const point& at) { return static_cast<i8>(times_a(b, at) >> 20); }));
}

TEST(to_fixed_point, gives_the_nearest_multiplier_and_its_shift) {
  using ::testing::FieldsAre;
  EXPECT_THAT(to_fixed_point(1), FieldsAre(1 << 30, 1));
  EXPECT_THAT(to_fixed_point(0.1), FieldsAre(1717986918, -3));
  EXPECT_THAT(to_fixed_point(0.5 + 0x1p-32), FieldsAre((1 << 30) + 1, 0));
  EXPECT_THAT(to_fixed_point(1 - 0x1p-32), FieldsAre(1 << 30, 1));
  EXPECT_THAT(to_fixed_point(0x1p30 - 0.5), FieldsAre(INT32_MAX, 30));
  EXPECT_THAT(to_fixed_point(0x1p-32 - 0x1p-70), FieldsAre(1 << 30, -31));
  EXPECT_THAT(to_fixed_point(0x1.fp-33), FieldsAre(0, 0));
  EXPECT_THAT(to_fixed_point(0), FieldsAre(0, 0));
}

TEST(to_fixed_point, refuses_what_no_shift_reaches) {
  for (const double scale : {-1e-9, 0x1p30 - 0.25, inf, nan})
    EXPECT_THROW(to_fixed_point(scale), error) << scale;
  EXPECT_EQ(try_to_fixed_point(-1).message(),
            "to_fixed_point: the scale must be at least 0 and less than 2^30");
}

}  // namespace
}  // namespace lamina::testing
