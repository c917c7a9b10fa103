#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <random>

#include "conformance/requantizing.hpp"

namespace lamina::testing {
namespace {

i32* words_of(const array& dense) { return reinterpret_cast<i32*>(dense.address({})); }

::testing::AssertionResult equals_gemmlowp(const requantize_inputs& given, const array& y) {
  const i32 *x = words_of(given.x), *multiplier = words_of(given.multiplier), *shift = words_of(given.shift);
  const i32* found = words_of(y);
  for (i64 i = 0, count = y.size(); i < count; ++i) {
    const i32 high = gemmlowp::SaturatingRoundingDoublingHighMul(
        static_cast<i32>(i64{x[i]} << std::max(shift[i], 0)), multiplier[i]);
    if (const i32 expected = gemmlowp::RoundingDivideByPOT(high, std::max(-shift[i], 0));
        found[i] != expected) {
      return ::testing::AssertionFailure() << x[i] << " by " << multiplier[i] << " and " << shift[i]
                                           << " gives " << found[i] << ", not " << expected;
    }
  }
  return ::testing::AssertionSuccess();
}

TEST_P(conformance, round_twice_equals_gemmlowp_at_the_extremes) {
  const requantize_inputs given = extreme_requantize_inputs();
  const array y = blank<i32>(given.x.extents());
  run(erased<requantizing<round_twice>>, given.with_output(y));
  EXPECT_TRUE(equals_gemmlowp(given, y));
}

TEST_P(conformance, round_twice_equals_gemmlowp_on_random_inputs) {
  // The emitters that are slow, or that repeat another's code, get fewer.
  const bool takes_all = GetParam() == emitter::kokkos_openmp || GetParam() == emitter::opencl;
  constexpr i64 batch = 100'000;
  const i64 count = takes_all ? 10'000'000 : batch;
  const requantize_inputs given(batch);
  const array y = blank<i32>({batch});
  i32 *x = words_of(given.x), *multiplier = words_of(given.multiplier), *shift = words_of(given.shift);
  std::mt19937_64 engine(1);
  for (i64 done = 0; done < count; done += batch) {
    for (i64 i = 0; i < batch; ++i) {
      const std::uint64_t words = engine(), choices = engine();
      // Sums of every size, and multipliers with any number of low zeros, which make ties.
      x[i] = static_cast<i32>(words) >> choices % 32;
      multiplier[i] = static_cast<i32>(words >> 32 << (choices >> 5) % 32);
      shift[i] = static_cast<i32>((choices >> 10) % 62) - 31;
    }
    run(erased<requantizing<round_twice>>, given.with_output(y));
    ASSERT_TRUE(equals_gemmlowp(given, y));
  }
}

}  // namespace
}  // namespace lamina::testing
