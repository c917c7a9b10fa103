// Running sums.
#include "conformance/fixture.hpp"
#include "kokkos/pattern_check.hpp"

namespace lamina::testing {
namespace {
namespace scans {

constexpr lm::index<"b"> b;
constexpr lm::index<"i"> i;

template <class T>
constexpr auto running =
    lm::layer("running", lm::tensor<"y", T, 2>{}(b, i) = cumsum(i, lm::tensor<"x", T, 2>{}(b, i)));

TEST_P(conformance, running_sums_of_integers_wrap) {
  for (const layout order : {layout::dense, layout::transposed, layout::reversed}) {
    for (const shape& sizes : {shape{2, 0}, shape{1, 1}, shape{3, 33}, shape{131, 70}, shape{2, 70001}}) {
      const array x = random<i32>(sizes, order), y = blank<i32>(sizes, order);
      run(erased<running<i32>>, {{"x", x}, {"y", y}});
      std::uint32_t total = 0;
      const auto expected = [&](const point& at) {
        total = (at[1] == 0 ? 0 : total) + static_cast<std::uint32_t>(static_cast<i32>(x[at]));
        return static_cast<i32>(total);
      };
      EXPECT_TRUE(matches(y, expected)) << trace_of(sizes, order);
    }
  }
}

TEST_P(conformance, a_long_running_sum_stays_accurate) {
  constexpr i64 length = 1 << 22;
  const array y = blank({1, length});
  run(erased<running<float>>, {{"x", blank({1, length}).filled_with(0.1)}, {"y", y}});
  EXPECT_TRUE(matches(y, [](const point& at) { return 0.1 * static_cast<double>(at[1] + 1); }, {0, 1e-5}));
}

TEST_P(conformance, an_infinity_stays_in_a_running_sum) {
  const array y = blank({1, 3});
  run(erased<running<float>>, {{"x", holding({1, 3}, {1, inf, 2})}, {"y", y}});
  EXPECT_TRUE(matches(y, {1, inf, inf}));
}

TEST(scans_on_the_cpu, give_the_same_bits_on_any_number_of_threads) {
  const array x = random<double>({3, 30000}), y = blank<double>({3, 30000});
  const auto bits_on = [&](int workers) {
    detail::cpu::execute(detail::cpu::compiled_of<detail::plan_of<running<double>>>,
                         arguments_for(running<double>.code, {{"x", x}, {"y", y}}),
                         patterns::pretended_threads(workers))
        .raise_if_failed();
    return patterns::bytes_of(y);
  };
  const std::string alone = bits_on(1);
  for (const int workers : {2, 7, 64}) EXPECT_TRUE(bits_on(workers) == alone) << workers << " workers";
}

constexpr auto sample = [] {
  const lm::tensor<"x", lm::half, 2> x;
  const auto below = cumsum(i, x(b, i)) <= lm::scalar<"share">{} * sum(i, x(b, i));
  return lm::layer("sample", lm::tensor<"y", i32, 1>{}(b) = sum(i, below));
}();

TEST_P(conformance, a_running_sum_picks_a_sample) {
  const array y = blank<i32>({2});
  run(erased<sample>, {{"x", holding<lm::half>({2, 4}, {1, 1, 4, 2, 5, 0, 2, 1})}, {"y", y}, {"share", 0.5}});
  EXPECT_TRUE(matches(y, {2, 0}));
}

}  // namespace scans
}  // namespace
}  // namespace lamina::testing
