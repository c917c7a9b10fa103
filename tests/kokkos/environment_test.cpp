// What a call meets on the thread that makes it: a floating-point mode, a parallel region, a small stack.
#include <algorithm>
#include <cfenv>
#include <cmath>
#include <cstdint>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lamina/kokkos.hpp>
#include <lamina/layers.hpp>
#include <lamina/reference.hpp>

#include "support/small_stack.hpp"

namespace {

namespace lm = lamina;
using namespace lamina::literals;
using testing::Each;
using testing::FloatEq;

constexpr auto softmax = lm::layers::softmax<float, 2>;
constexpr auto dense = lm::layers::dense<float, lm::identity, {.bias = false}>;

constexpr auto quotient = [] {
  lm::index<"i"> i;
  lm::tensor<"x", float, 1> x;
  lm::tensor<"z", float, 1> z;
  return lm::layer("quotient", lm::tensor<"y", float, 1>{}(i) = x(i) / z(i) * lm::scalar<"gain", float>{1});
}();

class float_environment : public testing::Test {
 protected:
  void SetUp() override { std::fegetenv(&before_); }
  void TearDown() override { std::fesetenv(&before_); }

 private:
  std::fenv_t before_{};
};

void flush_denormals(bool flushes) {
#if defined(__x86_64__)
  constexpr lm::detail::float_mode flush_to_zero = 1U << 15;
#else
  constexpr lm::detail::float_mode flush_to_zero = 1U << 24;
#endif
  const lm::detail::float_mode mode = lm::detail::current_float_mode();
  lm::detail::set_float_mode(flushes ? mode | flush_to_zero : mode & ~flush_to_zero);
}

TEST_F(float_environment, every_worker_flushes_as_the_caller_does) {
  const std::vector<float> small(1 << 22, 0x1p-70F), large(small.size(), 0x1p70F);
  std::vector<float> y(small.size());
  for (const bool flushes : {false, true, false}) {
    flush_denormals(flushes);
    lm::kokkos::run<quotient>("x"_a = small, "z"_a = large, "y"_a = y);
    flush_denormals(false);
    EXPECT_EQ(std::ranges::count(y, flushes ? 0 : 0x1p-140F), std::ssize(y));
  }
}

TEST_F(float_environment, rounding_is_to_nearest_and_the_callers_is_restored) {
  const std::vector<float> ones(1 << 20, 1), threes(ones.size(), 3);
  std::vector<float> y(ones.size()), interpreted(1);
  const volatile double tenth = 0.1;
  const double gain = tenth;
  constexpr float expected = 1.0F / 3 * 0.1F;
  for (const int rounding : {FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO}) {
    std::fesetround(rounding);
    const lm::detail::float_mode mode = lm::detail::current_float_mode();
    lm::kokkos::run<quotient>("x"_a = ones, "z"_a = threes, "gain"_a = gain, "y"_a = y);
    lm::reference::run<quotient>("x"_a = lm::view(ones, {1}), "z"_a = lm::view(threes, {1}), "gain"_a = gain,
                                 "y"_a = interpreted);
    EXPECT_THROW(lm::kokkos::run<quotient>("x"_a = ones, "z"_a = interpreted, "y"_a = y), lm::error);
    EXPECT_TRUE(lm::detail::same_controls(lm::detail::current_float_mode(), mode));
    EXPECT_EQ(std::ranges::count(y, expected), std::ssize(y));
    EXPECT_EQ(interpreted[0], expected);
  }
}

TEST_F(float_environment, nothing_traps_and_the_callers_traps_are_restored) {
  const std::vector<float> threes(std::size_t{19} * 40000, 3), twos(3, 2), zeros(3, 0);
  std::vector<float> y(threes.size()), halves(3), infinite(3), product(4);
  const auto first = lm::view(threes, {3});
  std::feclearexcept(FE_ALL_EXCEPT);
  if (feenableexcept(FE_ALL_EXCEPT) == -1) GTEST_SKIP() << "this processor has no traps";
  lm::kokkos::run<quotient>("x"_a = first, "z"_a = twos, "y"_a = halves);
  lm::kokkos::evaluate<quotient>("x"_a = first, "z"_a = zeros, "gain"_a = 0.1, "y"_a = infinite);
  lm::reference::run<quotient>("x"_a = first, "z"_a = zeros, "y"_a = infinite);
  const auto weights = lm::kokkos::pack<dense>("weights"_a = lm::view(threes, {2, 5}));
  lm::kokkos::run<dense>("x"_a = lm::view(threes, {2, 5}), "weights"_a = weights,
                         "y"_a = lm::view(product, {2, 2}));
  for (const int width : {10, 40000})
    lm::kokkos::run<softmax>("x"_a = lm::view(threes, {19, width}), "y"_a = lm::view(y, {19, width}));
  EXPECT_EQ(fedisableexcept(FE_ALL_EXCEPT), FE_ALL_EXCEPT);
  EXPECT_THAT(halves, Each(1.5F));
  EXPECT_THAT(infinite, Each(INFINITY));
  EXPECT_THAT(product, Each(45));
  EXPECT_EQ(std::ranges::count(y, 1.0F / 40000), std::ssize(y));
}

// Each part is large enough for `run` to share it among threads, were it called from outside.
class parallel_region : public testing::Test {
 protected:
  static constexpr int parts = 4, rows = 256, width = 1024;

  void run_part(int part) {
    lm::kokkos::run<softmax>("x"_a = lm::view(x_, {rows, width}),
                             "y"_a = lm::view(y_, {parts, rows, width}).at(0, part));
  }
  void TearDown() override { EXPECT_EQ(std::ranges::count(y_, 1.0F / width), std::ssize(y_)); }

 private:
  std::vector<float> x_ = std::vector<float>(std::size_t{rows} * width, 1);
  std::vector<float> y_ = std::vector<float>(parts * x_.size());
};

#if defined(KOKKOS_ENABLE_OPENMP)
TEST_F(parallel_region, of_kokkos_runs_a_call_on_its_own_thread) {
  Kokkos::parallel_for("parts", Kokkos::RangePolicy<Kokkos::DefaultHostExecutionSpace>(0, parts),
                       [this](int part) { run_part(part); });
  Kokkos::fence();
}

TEST_F(parallel_region, of_a_kokkos_team_runs_a_call_on_its_own_thread) {
  using policy = Kokkos::TeamPolicy<Kokkos::DefaultHostExecutionSpace>;
  Kokkos::parallel_for("parts", policy(parts, 1),
                       [this](const policy::member_type& team) { run_part(team.league_rank()); });
  Kokkos::fence();
}

TEST_F(parallel_region, of_openmp_runs_a_call_on_its_own_thread) {
  for (const int threads : {1, 3}) {
#pragma omp parallel for num_threads(threads)
    for (int part = 0; part < parts; ++part) run_part(part);
  }
}
#endif

TEST(small_stack, is_enough_to_pack_run_and_evaluate) {
  const std::vector<float> ones(std::size_t{300} * 4096, 1);
  std::vector<float> y(std::size_t{300} * 300), pair(4);
  lm::testing::small_stack().run([&] {
    const auto x = lm::view(ones, {300, 4096});
    const auto weights = lm::kokkos::pack<dense>("weights"_a = x);
    lm::kokkos::run<dense>("x"_a = x, "weights"_a = weights, "y"_a = lm::view(y, {300, 300}));
    lm::kokkos::run<softmax>("x"_a = lm::view(y, {1, 90000}), "y"_a = lm::view(y, {1, 90000}));
    lm::kokkos::evaluate<softmax>("x"_a = lm::view(ones, {2, 2}), "y"_a = lm::view(pair, {2, 2}));
  });
  EXPECT_THAT(y, Each(FloatEq(1.0F / 90000)));
  EXPECT_THAT(pair, Each(0.5F));
}

}  // namespace
