// How the emitter fits into a Kokkos program: Views, spaces, threads, memory and shutdown.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <thread>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lamina/check.hpp>
#include <lamina/kokkos.hpp>
#include <lamina/layers.hpp>

namespace {

std::atomic<long> allocations = 0;
// All of Lamina's scratch memory, and none of what Kokkos may allocate for a launch.
std::atomic<long> allocations_without_throwing = 0;
std::atomic<bool> out_of_memory = false;

}  // namespace

// Out of line, or g++ pairs malloc and free with new and delete, and warns.
[[gnu::noinline]] void* operator new(std::size_t size, const std::nothrow_t&) noexcept {
  ++allocations;
  ++allocations_without_throwing;
  return out_of_memory ? nullptr : std::malloc(size);
}
[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations;
  if (void* const memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

namespace {

namespace lm = lamina;
using namespace lamina::literals;
using testing::Each;
using testing::HasSubstr;
using testing::ThrowsMessage;
using host = Kokkos::DefaultHostExecutionSpace;

constexpr auto softmax = lm::layers::softmax<float, 2>;

// The maximum is over other indices than the sum, so the sums are staged in scratch memory.
constexpr auto share_of_largest = [] {
  lm::index<"i"> i;
  lm::index<"j"> j;
  lm::tensor<"x", float, 2> x;
  lm::tensor<"y", float, 2> y;
  lm::index<"k"> k;
  auto row_sum = sum(k, x(i, k));
  return lm::layer("share_of_largest", y(i, j) = x(i, j) * row_sum / maximum(i, row_sum));
}();

template <class View>
View filled(View x) {
  for (std::size_t i = 0; i < x.extent(0); ++i) {
    for (std::size_t j = 0; j < x.extent(1); ++j) x(i, j) = static_cast<float>((i * 31 + j * 17) % 23) / 4;
  }
  return x;
}

template <class Input, class Output>
void expect_softmax(const Input& x, const Output& y) {
  for (int i = 0; i < static_cast<int>(x.extent(0)); ++i) {
    const auto width = static_cast<int>(x.extent(1));
    double total = 0;
    for (int j = 0; j < width; ++j) total += std::exp(double{x(i, j)});
    for (int j = 0; j < width; ++j)
      ASSERT_NEAR(y(i, j) * total / std::exp(double{x(i, j)}), 1, 2e-6) << i << ", " << j;
  }
}

using matrix = Kokkos::View<float**, Kokkos::LayoutRight, Kokkos::HostSpace>;

TEST(views, of_any_layout_are_used_in_place) {
  const Kokkos::View<float**, Kokkos::LayoutLeft, Kokkos::HostSpace> by_columns("by_columns", 70, 45);
  const matrix by_rows("by_rows", 70, 45);
  const Kokkos::View<const float**, Kokkos::LayoutLeft, Kokkos::HostSpace> read_only = filled(by_columns);
  lm::kokkos::run<softmax>("x"_a = read_only, "y"_a = by_rows);
  expect_softmax(read_only, by_rows);

  const Kokkos::View<float***, Kokkos::HostSpace> cube("cube", 70, 50, 2);
  const auto slice = Kokkos::subview(cube, Kokkos::ALL, std::make_pair(3, 48), 1);
  const Kokkos::View<float* [45], Kokkos::HostSpace, Kokkos::MemoryUnmanaged> borrowed(by_rows.data(), 70);
  lm::kokkos::run<softmax>(host(), "x"_a = borrowed, "y"_a = slice);
  expect_softmax(borrowed, slice);
  EXPECT_EQ(cube(5, 2, 1) + cube(5, 48, 1) + cube(5, 10, 0), 0);
}

#if KOKKOS_VERSION >= 50000
TEST(views, may_be_passed_as_mdspans) {
  const matrix x = filled(matrix("x", 7, 45));
  const matrix y("y", 7, 45);
  lm::kokkos::run<softmax>("x"_a = x.to_mdspan(), "y"_a = lm::view(y.to_mdspan()));
  expect_softmax(x, y);
}
#endif

TEST(views, may_be_checked_against_the_reference) {
  const matrix x = filled(matrix("x", 7, 45));
  const matrix y("y", 7, 45);
  const auto report = lm::check<softmax>(lm::kokkos::runner(), "x"_a = x, "y"_a = y);
  EXPECT_LT(report.largest_error, 1e-6);
}

TEST(run, gives_the_same_bits_however_it_is_threaded) {
  for (const auto& [rows, columns] : {std::pair{1, 300001}, {3000, 100}, {20000, 10}}) {
    const matrix x = filled(matrix("x", rows, columns));
    std::vector<float> threaded(x.size());
    std::vector<float> alone(x.size());
    lm::kokkos::run<softmax>("x"_a = x, "y"_a = lm::view(threaded, {rows, columns}));
    expect_softmax(x, lm::view(threaded, {rows, columns}));
    lm::kokkos::evaluate<softmax>("x"_a = x, "y"_a = lm::view(alone, {rows, columns}));
    EXPECT_TRUE(alone == threaded);
#if defined(KOKKOS_ENABLE_SERIAL)
    alone.assign(x.size(), 0);
    lm::kokkos::run<softmax>(Kokkos::Serial(), "x"_a = x, "y"_a = lm::view(alone, {rows, columns}));
    EXPECT_TRUE(alone == threaded);
#endif
  }
}

TEST(run, may_be_called_by_threads_at_once) {
  std::atomic<int> wrong = 0;
  const auto call_repeatedly = [&](int width) {
    const std::vector<float> x(std::size_t{2000} * width, 1);
    std::vector<float> y(x.size());
    for (int call = 0; call < 1000; ++call) {
      const int rows = call % 100 == 0 ? 2000 : 3;
      float& last = y[rows * width - 1] = 0;
      lm::kokkos::run<softmax>("x"_a = lm::view(x, {rows, width}), "y"_a = lm::view(y, {rows, width}));
      if (last != 1.0F / static_cast<float>(width)) ++wrong;
    }
  };
  std::vector<std::thread> others;
  for (const int width : {5, 17, 33}) others.emplace_back(call_repeatedly, width);
  call_repeatedly(64);
  for (std::thread& each : others) each.join();
  EXPECT_EQ(wrong, 0);
}

TEST(run, of_a_small_layer_allocates_nothing) {
  const matrix x = filled(matrix("x", 3, 10));
  const matrix y("y", 3, 10);
  const host space;
  const long before = allocations;
  lm::kokkos::run<softmax>(space, "x"_a = x, "y"_a = y);
  lm::kokkos::run<share_of_largest>("x"_a = x, "y"_a = y);
  EXPECT_EQ(allocations, before);
}

TEST(prepare, allocates_once_and_never_in_a_run) {
  // With a temporary; with rows whose exponentials outgrow the stack; with one row for all threads.
  for (const auto& [rows, width] : {std::pair{20000, 20}, {40, 10000}, {1, 400000}, {1, 10}}) {
    const matrix x = filled(matrix("x", rows, width));
    const matrix y("y", rows, width);
    auto staged = lm::kokkos::prepare<share_of_largest>("x"_a = x, "y"_a = y);
    auto by_rows = lm::kokkos::prepare<softmax>("x"_a = x, "y"_a = y);
    const long before = allocations_without_throwing;
    for (int round = 0; round < 2; ++round) {
      staged();
      by_rows("x"_a = y);
      by_rows();
    }
    EXPECT_EQ(allocations_without_throwing, before);
    expect_softmax(x, y);
  }
}

TEST(run, without_memory_does_without_or_says_so) {
  const matrix x = filled(matrix("x", 20000, 20));
  const matrix wide = filled(matrix("wide", 1, 400000));
  std::vector<float> y(x.size(), 7);
  out_of_memory = true;
  const auto staged = [&] { lm::kokkos::run<share_of_largest>("x"_a = x, "y"_a = lm::view(y, {20000, 20})); };
  EXPECT_THAT(staged, ThrowsMessage<lm::error>(HasSubstr("share_of_largest: could not allocate")));
  EXPECT_THAT(y, Each(7));
  // In place, so that the output cannot hold the row's exponentials either.
  std::copy_n(wide.data(), wide.size(), y.begin());
  lm::kokkos::run<softmax>("x"_a = lm::view(y, {1, 400000}), "y"_a = lm::view(y, {1, 400000}));
  out_of_memory = false;
  expect_softmax(wide, lm::view(y, {1, 400000}));
}

TEST(evaluate, runs_inside_a_parallel_for) {
  const matrix x = filled(matrix("x", 64, 50));
  const matrix y("y", 64, 50);
  Kokkos::parallel_for("rows", Kokkos::RangePolicy<host>(0, 64), [=](int i) {
    lm::kokkos::evaluate<softmax>("x"_a = lm::view(&x(i, 0), {1, 50}), "y"_a = lm::view(&y(i, 0), {1, 50}));
  });
  expect_softmax(x, y);
}

TEST(evaluate, uses_the_callers_scratch_and_allocates_nothing) {
  const std::vector<float> threes(40000, 3);
  std::vector<float> results(threes.size(), 7);
  const auto x = lm::view(threes, {20000, 2});
  const auto y = lm::view(results, {20000, 2});
  const std::size_t needed = lm::kokkos::scratch_bytes<share_of_largest>("x"_a = x, "y"_a = y);
  ASSERT_GE(needed, 20000 * sizeof(float));
  std::vector<std::byte> memory(needed + 1);
  const auto with_scratch_from = [&](std::size_t first) {
    lm::kokkos::evaluate<share_of_largest>(std::span(memory).subspan(first), "x"_a = x, "y"_a = y);
  };
  EXPECT_THAT([&] { with_scratch_from(2); }, ThrowsMessage<lm::error>(HasSubstr("bytes of scratch memory")));
  EXPECT_THAT(results, Each(7));

  const long before = allocations;
  with_scratch_from(1);
  EXPECT_EQ(allocations, before);
  EXPECT_THAT(results, Each(3));
  lm::kokkos::evaluate<softmax>("x"_a = lm::view(threes, {1, 40000}), "y"_a = lm::view(results, {1, 40000}));
  EXPECT_THAT(results, Each(1.0F / 40000));
}

constexpr auto relu = [] {
  lm::index<"i"> i;
  lm::index<"j"> j;
  lm::tensor<"x", std::int8_t, 2> x;
  lm::tensor<"y", std::int8_t, 2> y;
  return lm::layer("relu", y(i, j) = lm::saturate<std::int8_t>(max(x(i, j), 0)));
}();

constexpr auto total = [] {
  lm::index<"i"> i;
  lm::index<"j"> j;
  lm::tensor<"x", std::int8_t, 2> x;
  lm::tensor<"y", std::int64_t, 0> y;
  return lm::layer("total", y() = sum(i, j, lm::cast<std::int64_t>(x(i, j))));
}();

// Needs 2 GiB, so it runs only with --gtest_also_run_disabled_tests.
TEST(size, DISABLED_takes_more_than_two_to_the_31_elements) {
  std::vector<std::int8_t> memory(std::size_t{65537} * 32769, -5);
  const auto x = lm::view(memory, {65537, 32769});
  std::int64_t sum = 0;
  lm::kokkos::run<total>("x"_a = x, "y"_a = lm::view(&sum));
  EXPECT_EQ(sum, -5 * std::ssize(memory));
  lm::kokkos::run<relu>("x"_a = x, "y"_a = x);
  EXPECT_EQ(std::count(memory.begin(), memory.end(), 0), std::ssize(memory));
}

// gtest runs suites in the order of their definitions, and this file is linked last.
TEST(shutdown, makes_run_an_error_but_not_evaluate) {
  std::vector<float> values{1, 1};
  const auto x = lm::view(values, {1, 2});
  auto call = lm::kokkos::prepare<softmax>("x"_a = x, "y"_a = x);
  Kokkos::finalize();
  EXPECT_THAT([&] { call(); }, ThrowsMessage<lm::error>(HasSubstr("softmax: Kokkos is not running")));
  EXPECT_THAT([&] { lm::kokkos::run<softmax>("x"_a = x, "y"_a = x); },
              ThrowsMessage<lm::error>(HasSubstr("softmax: Kokkos is not running")));
  EXPECT_THAT(values, Each(1));
  lm::kokkos::evaluate<softmax>("x"_a = x, "y"_a = x);
  EXPECT_THAT(values, Each(0.5F));
}

}  // namespace

int main(int count, char** words) {
  testing::InitGoogleTest(&count, words);
  Kokkos::initialize(count, words);
  const int status = RUN_ALL_TESTS();
  if (Kokkos::is_initialized()) Kokkos::finalize();
  return status;
}
