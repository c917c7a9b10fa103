// A prepared call gives the bits of `run`, on its own arguments and on others, and refuses what does not fit.
#include <algorithm>
#include <array>
#include <cfenv>
#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lamina/kokkos.hpp>
#include <lamina/layers.hpp>

#include "support/small_stack.hpp"

namespace {

namespace lm = lamina;
using namespace lamina::literals;
using std::int64_t;
using testing::Each;
using testing::HasSubstr;
using testing::ThrowsMessage;
using floats = std::vector<float>;

constexpr lm::index<"b"> b;
constexpr lm::index<"i"> i;
constexpr lm::index<"k"> k;
constexpr lm::tensor<"x", float, 2> x;
constexpr lm::tensor<"y", float, 2> y;

constexpr auto softmax = lm::layers::softmax<float, 2>;
constexpr auto dense = lm::layers::dense<float, lm::relu>;
constexpr auto scaled = lm::layer("scaled", y(b, i) = x(b, i) * lm::scalar<"gain", float>{2} + i);
constexpr auto shifted =
    lm::layer("shifted", y(b, i) = lm::padded(x, -1)(b, i + lm::scalar<"shift", int>{1}));
// The sums go through a temporary.
constexpr auto staged =
    lm::layer("staged", y(b, i) = x(b, i) * sum(k, x(b, k)) / maximum(b, sum(k, x(b, k))));

constexpr auto squared = [] {
  const lm::expr code = lm::tensor<"x", std::uint8_t, 1>{}(i);
  return lm::layer("squared",
                   lm::tensor<"y", std::uint8_t, 1>{}(i) = lm::saturate<std::uint8_t>(code * code));
}();

floats some_values(int64_t count, int seed) {
  floats values(count);
  for (int64_t at = 0; at < count; ++at)
    values[at] = static_cast<float>((at * 37 + seed * 11) % 101) / 29 - 1;
  return values;
}

auto is_refused_with(const char* words) { return ThrowsMessage<lm::error>(HasSubstr(words)); }

struct shape {
  int64_t rows, width;
};

// From calls that are played from a script to calls that are shared among threads.
constexpr shape shapes[] = {{1, 10}, {1, 16}, {3, 37}, {40, 5}, {20, 70}, {2, 0}, {300, 301}, {1, 70000}};

template <const auto& Layer>
void expect_bits_of_run(shape size, bool in_place) {
  SCOPED_TRACE(testing::Message() << Layer.code.name << " of " << size.rows << " x " << size.width);
  const int64_t count = size.rows * size.width;
  const auto matrix = [&](floats& values) { return lm::view(values, {size.rows, size.width}); };
  const auto by_run = [&](floats input) {
    floats output(count);
    lm::kokkos::run<Layer>("x"_a = matrix(input), "y"_a = matrix(output));
    return output;
  };
  floats input(count), output(count, 7);
  auto call = lm::kokkos::prepare<Layer>("x"_a = matrix(input), "y"_a = matrix(output));
  EXPECT_THAT(output, Each(7));
  for (int round = 0; round < 3; ++round) {
    floats other = some_values(count, round + 5), elsewhere(count);
    std::ranges::copy(some_values(count, round), input.begin());
    call("x"_a = matrix(other), "y"_a = matrix(elsewhere));
    EXPECT_EQ(elsewhere, by_run(other));
    call();
    EXPECT_EQ(output, by_run(input));
    call(lm::bundle("x"_a = matrix(other)));
    EXPECT_EQ(output, elsewhere);
    if (!in_place || round == 0) continue;
    call("x"_a = matrix(other), "y"_a = matrix(other));
    EXPECT_EQ(other, elsewhere);
    call("y"_a = matrix(input));
    EXPECT_EQ(input, by_run(some_values(count, round)));
  }
}

TEST(prepare, gives_the_bits_of_run_on_any_views) {
  for (const shape size : shapes) {
    expect_bits_of_run<softmax>(size, true);
    expect_bits_of_run<scaled>(size, true);
    expect_bits_of_run<shifted>(size, false);
    expect_bits_of_run<staged>(size, false);
  }
}

// y may replace x, and top may replace gain, though each needs what the other replaces.
constexpr auto crossed =
    lm::layer("crossed", y(b, i) = x(b, i) * lm::tensor<"gain", float, 1>{}(i),
              lm::tensor<"top", float, 1>{}(i) = maximum(b, k, x(b, i) * lm::tensor<"w", float, 1>{}(k)));

TEST(prepare, keeps_an_input_that_another_output_needs) {
  static_assert(lm::detail::plan_of<crossed>.has_canonical);
  const floats w{1};
  floats input{1, 4, 3, 2}, gain{5, 6}, output(4), top(2);
  const auto matrix = [](floats& values) { return lm::view(values, {2, 2}); };
  auto call = lm::kokkos::prepare<crossed>("x"_a = matrix(input), "gain"_a = gain, "w"_a = w,
                                           "y"_a = matrix(output), "top"_a = top);
  call();
  call("y"_a = matrix(input), "top"_a = gain);
  EXPECT_EQ(input, (floats{5, 24, 15, 12}));
  EXPECT_EQ(gain, (floats{3, 4}));
  EXPECT_EQ(output, input);
  EXPECT_EQ(top, gain);
}

TEST(prepare, gives_the_bits_of_run_for_products) {
  for (const auto [rows, depth, width] : {std::array<int64_t, 3>{1, 8, 8},
                                          {1, 400, 120},
                                          {3, 21, 70},
                                          {17, 1100, 9},
                                          {2, 0, 5},
                                          {300, 3, 3},
                                          {200, 130, 150}}) {
    SCOPED_TRACE(testing::Message() << rows << " x " << depth << " x " << width);
    const floats inputs[] = {some_values(rows * depth, 1), some_values(rows * depth, 2)};
    const floats weights[] = {some_values(width * depth, 3), some_values(width * depth, 4)};
    const floats bias = some_values(width, 5);
    floats found(rows * width), expected(found);
    const auto x_of = [&, extents = std::array{rows, depth}](int which) {
      return lm::view(inputs[which].data(), extents);
    };
    const auto y_of = [extents = std::array{rows, width}](floats& values) {
      return lm::view(values.data(), extents);
    };
    const auto compare = [&](const auto& first, const auto& second) {
      const auto constants = lm::bundle("weights"_a = first, "bias"_a = bias);
      auto call = lm::kokkos::prepare<dense>(Kokkos::DefaultHostExecutionSpace(), "x"_a = x_of(0), constants,
                                             "y"_a = y_of(found));
      for (int round = 0; round < 2; ++round) {
        call();
        lm::kokkos::run<dense>("x"_a = x_of(0), constants, "y"_a = y_of(expected));
        EXPECT_EQ(found, expected);
        call("x"_a = x_of(1), "weights"_a = second);
        lm::kokkos::run<dense>("x"_a = x_of(1), "weights"_a = second, "bias"_a = bias,
                               "y"_a = y_of(expected));
        EXPECT_EQ(found, expected);
      }
    };
    const auto first = lm::view(weights[0], {width, depth}), second = lm::view(weights[1], {width, depth});
    compare(first, second);
    compare(lm::kokkos::pack<dense>("weights"_a = first), lm::kokkos::pack<dense>("weights"_a = second));
  }
}

// Neither goes through a script: the one reads its input through a window, and the other through a table.
TEST(prepare, follows_other_views_in_a_padded_convolution_and_a_table) {
  constexpr const auto& convolution = lm::layers::conv2d<float, lm::identity, {.bias = false}>;
  const floats ones(9, 1), twos(9, 2);
  floats sums(9);
  auto convolve = lm::kokkos::prepare<convolution>(
      "x"_a = lm::view(ones, {1, 1, 3, 3}), "weights"_a = lm::view(ones, {1, 1, 3, 3}), "padding_y"_a = 1,
      "padding_x"_a = 1, "y"_a = lm::view(sums, {1, 1, 3, 3}));
  const std::vector<std::uint8_t> threes(2000, 3), fives(2000, 5);
  std::vector<std::uint8_t> squares(2000);
  auto look_up = lm::kokkos::prepare<squared>("x"_a = threes, "y"_a = squares);
  for (int round = 0; round < 2; ++round) {
    convolve();
    EXPECT_EQ(sums, (floats{4, 6, 4, 6, 9, 6, 4, 6, 4}));
    convolve("x"_a = lm::view(twos, {1, 1, 3, 3}));
    EXPECT_EQ(sums, (floats{8, 12, 8, 12, 18, 12, 8, 12, 8}));
    look_up();
    EXPECT_THAT(squares, Each(9));
    look_up("x"_a = fives);
    EXPECT_THAT(squares, Each(25));
  }
}

TEST(prepare, runs_again_on_its_own_arguments_or_on_others) {
  const floats samples{1, 1, 2, 2, 3, 3}, ones(4, 1), bias{0, -5};
  floats results(6);
  const auto weights = lm::kokkos::pack<dense>("weights"_a = lm::view(ones, {2, 2}));
  const auto sample = [&](int64_t row) { return lm::view(&samples[2 * row], {1, 2}); };
  const auto result = [&](int64_t row) { return lm::view(&results[2 * row], {1, 2}); };

  auto call = lm::kokkos::prepare<dense>("x"_a = sample(0), "weights"_a = weights, "bias"_a = bias,
                                         "y"_a = result(0));
  call();
  for (int row = 1; row < 3; ++row) call("x"_a = sample(row), "y"_a = result(row));

  EXPECT_EQ(results, (floats{2, 0, 4, 0, 6, 1}));
  EXPECT_THAT([&] { call("weights"_a = lm::view(ones, {2, 2})); }, is_refused_with("weights must be packed"));
}

TEST(prepare, takes_other_scalars_for_one_run) {
  const floats input{1, 2, 3};
  floats output(3);
  const auto views = lm::bundle("x"_a = lm::view(input, {1, 3}), "y"_a = lm::view(output, {1, 3}));
  auto scale = lm::kokkos::prepare<scaled>(views);
  auto shift = lm::kokkos::prepare<shifted>(views, "shift"_a = 0);
  for (int round = 0; round < 2; ++round) {
    scale("gain"_a = 10);
    EXPECT_EQ(output, (floats{10, 21, 32}));
    scale();
    EXPECT_EQ(output, (floats{2, 5, 8}));
    shift();
    EXPECT_EQ(output, input);
    shift("shift"_a = 2);
    EXPECT_EQ(output, (floats{3, -1, -1}));
  }
}

TEST(prepare, refuses_what_does_not_fit_and_writes_nothing) {
  const floats input(12, 1);
  floats memory(13, 7);
  const auto output = lm::view(memory.data(), {3, 4});
  EXPECT_THAT(
      [&] { std::ignore = lm::kokkos::prepare<softmax>("x"_a = lm::view(input, {4, 3}), "y"_a = output); },
      is_refused_with("is 4 in x"));
  auto call = lm::kokkos::prepare<softmax>("x"_a = lm::view(input, {3, 4}), "y"_a = output);
  auto shift = lm::kokkos::prepare<shifted>("x"_a = lm::view(input, {3, 4}), "y"_a = output);
  const auto at = [](const void* start) { return lm::view(static_cast<const float*>(start), {3, 4}); };
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT([&] { call("x"_a = lm::view(input, {2, 6})); },
                is_refused_with("x has the extent 2 on axis 0"));
    EXPECT_THAT([&] { call("x"_a = lm::view(input.data(), {3, 4}, {1, 3})); },
                is_refused_with("x has the stride 1"));
    EXPECT_THAT([&] { call("x"_a = at(nullptr)); }, is_refused_with("has no memory"));
    EXPECT_THAT([&] { call("x"_a = at(reinterpret_cast<const char*>(input.data()) + 1)); },
                is_refused_with("not aligned"));
    for (int again = 0; again < 2; ++again)
      EXPECT_THAT([&] { call("x"_a = at(&memory[1])); }, is_refused_with("exactly the same view"));
    EXPECT_THAT([&] { shift("x"_a = output); }, is_refused_with("cannot write one in place"));
    EXPECT_THAT(memory, Each(7));
    call();
    EXPECT_EQ(std::ranges::count(memory, 0.25F), 12);
    std::ranges::fill(memory, 7);
  }
}

TEST(prepare, can_be_moved) {
  floats values(4, 1);
  const auto matrix = lm::view(values, {1, 4});
  std::vector<lm::kokkos::prepared<scaled>> calls(2);
  EXPECT_THAT([&] { calls[0](); }, is_refused_with("is empty, or was moved from"));
  calls[0] = lm::kokkos::prepare<scaled>("x"_a = matrix, "y"_a = matrix);
  calls[0]();
  calls[1] = std::move(calls[0]);
  calls[1]();
  EXPECT_EQ(values, (floats{4, 7, 10, 13}));
}

TEST(prepare, runs_in_any_rounding_mode_on_a_small_stack_and_in_a_parallel_region) {
  for (const shape size : shapes) {
    const floats input = some_values(size.rows * size.width, 1);
    floats found(input.size()), expected(input.size());
    const auto from = lm::view(input, {size.rows, size.width});
    lm::kokkos::run<softmax>("x"_a = from, "y"_a = lm::view(expected, {size.rows, size.width}));
    lm::kokkos::prepared<softmax> call;
    lm::testing::small_stack().run([&] {
      call = lm::kokkos::prepare<softmax>("x"_a = from, "y"_a = lm::view(found, {size.rows, size.width}));
      std::fesetround(FE_UPWARD);
      for (int round = 0; round < 2; ++round) call("x"_a = from);
      EXPECT_EQ(std::fegetround(), FE_UPWARD);
      std::fesetround(FE_TONEAREST);
    });
    EXPECT_EQ(found, expected);
#if defined(KOKKOS_ENABLE_OPENMP)
    std::ranges::fill(found, 0);
#pragma omp parallel num_threads(2)
#pragma omp single
    call();
    EXPECT_EQ(found, expected);
#endif
  }
}

template <const auto& Layer, class... Named>
bool is_played_from_a_script(const Named&... named) {
  namespace cpu = lm::detail::cpu;
  const cpu::launcher alone{.may_allocate = true};
  lm::detail::arguments values;
  cpu::gather_arguments<Layer>(values, named...).raise_if_failed();
  cpu::prepared_call call(cpu::compiled_of<lm::detail::plan_of<Layer>>, alone.workers);
  call.prepare(values, alone).raise_if_failed();
  call.run(nullptr, {}, alone).raise_if_failed();
  return call.has_script();
}

TEST(prepare, plays_small_calls_from_a_script) {
  const floats input(std::size_t{400} * 120, 1);
  floats output(input.size());
  const auto row = lm::bundle("x"_a = lm::view(input, {1, 10}), "y"_a = lm::view(output, {1, 10}));
  EXPECT_TRUE(is_played_from_a_script<softmax>(row));
  EXPECT_TRUE(is_played_from_a_script<scaled>(row));
  EXPECT_TRUE(is_played_from_a_script<staged>(row));
  const auto weights = lm::view(input, {120, 400});
  const auto rest = lm::bundle("x"_a = lm::view(input, {1, 400}), "bias"_a = lm::view(input, {120}),
                               "y"_a = lm::view(output, {1, 120}));
  EXPECT_TRUE(is_played_from_a_script<dense>(rest, "weights"_a = weights));
  EXPECT_TRUE(
      is_played_from_a_script<dense>(rest, "weights"_a = lm::kokkos::pack<dense>("weights"_a = weights)));
}

TEST(prepare, runs_a_gradient_that_keeps_values_on_other_views) {
  static constexpr const auto& backward = lm::grad<dense, "x">;
  const floats weights{1, 2, 3, -4}, bias{0, 0}, seed{10, 1}, first{1, 0}, second{0, 1};
  floats found(2);
  const auto packed = lm::kokkos::pack<backward>("weights"_a = lm::view(weights, {2, 2}));
  auto call = lm::kokkos::prepare<backward>("x"_a = lm::view(first, {1, 2}), "weights"_a = packed,
                                            "bias"_a = bias, "y.grad"_a = lm::view(seed, {1, 2}),
                                            "x.grad"_a = lm::view(found, {1, 2}));
  call();
  EXPECT_EQ(found, (floats{13, 16}));
  call("x"_a = lm::view(second, {1, 2}));
  EXPECT_EQ(found, (floats{10, 20}));
}

}  // namespace
