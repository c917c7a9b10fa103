// lamina::kokkos::pack as a user meets it. The results of packed layers are tested beside the others.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <lamina/kokkos.hpp>
#include <lamina/layers.hpp>
#include <utility>
#include <vector>

namespace {

namespace lm = lamina;
using namespace lamina::literals;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr auto dense = lm::layers::dense<float>;

// Takes its weights as (input, output), so its panels are not those of dense.
constexpr auto matmul = [] {
  lm::index<"b"> b;
  lm::index<"i"> i;
  lm::index<"o"> o;
  lm::tensor<"x", float, 2> x;
  lm::tensor<"weights", float, 2> weights;
  lm::tensor<"bias", float, 1> bias;
  lm::tensor<"y", float, 2> y;
  return lm::layer("matmul", y(b, o) = dot(i, x(b, i), weights(i, o)) - bias(o));
}();

struct packing : testing::Test {
  std::vector<float> x{1, 2}, weights{1, 10, 100, 1000}, bias{0.5, 0.25}, y{-1, -1};

  template <const auto& Layer>
  auto packed_weights() const {
    return lm::kokkos::pack<Layer>("weights"_a = lm::view(weights, {2, 2}));
  }

  template <const auto& Layer>
  void run(const auto& given_x, const auto& given_weights, const auto& given_bias) {
    lm::kokkos::evaluate<Layer>("x"_a = given_x, "weights"_a = given_weights, "bias"_a = given_bias,
                                "y"_a = lm::view(y, {1, 2}));
  }

  void expect_refusal(const char* words, const auto& action) {
    EXPECT_THAT(action, testing::ThrowsMessage<lm::error>(HasSubstr(words)));
    EXPECT_THAT(y, ElementsAre(-1, -1));
  }

  auto row() const { return lm::view(x, {1, 2}); }
};

TEST_F(packing, owns_its_data_and_moves) {
  lm::kokkos::packed<float, 2> kept;
  kept = packed_weights<dense>();
  weights.assign(4, 0);
  const auto moved = std::move(kept);
  run<dense>(row(), moved, bias);
  EXPECT_THAT(y, ElementsAre(21.5, 2100.25));
  EXPECT_GE(moved.bytes(), 4 * sizeof(float));
}

TEST_F(packing, takes_any_input) {
  const auto backwards = lm::kokkos::pack<matmul>("bias"_a = lm::view(&bias[1], {2}, {-1}));
  run<matmul>(lm::kokkos::pack<matmul>("x"_a = row()), lm::view(weights, {2, 2}), backwards);
  EXPECT_THAT(y, ElementsAre(200.75, 2009.5));
}

// Its weights are part of an expression, so they are packed as a copy and not as panels.
constexpr auto scaled_dense = [] {
  lm::index<"b"> b;
  lm::index<"i"> i;
  lm::index<"o"> o;
  const lm::expr weight = lm::tensor<"weights", float, 2>{}(o, i) * 3 + 1;
  return lm::layer("scaled_dense",
                   lm::tensor<"y", float, 2>{}(b, o) = dot(i, lm::tensor<"x", float, 2>{}(b, i), weight));
}();

template <const auto& Layer, class T = float>
void expect_the_same_bits_at_any_batch_size(int inputs, int outputs) {
  constexpr int most_rows = 70;
  std::vector<T> x(static_cast<std::size_t>(most_rows + outputs) * inputs);
  std::ranges::generate(x, [step = 0.0F]() mutable { return T(std::sin(++step)); });
  const auto weights =
      lm::kokkos::pack<Layer>("weights"_a = lm::view(&x[std::size_t{most_rows} * inputs], {outputs, inputs}));
  const auto first_row_of = [&](int rows) {
    std::vector<float> y(static_cast<std::size_t>(rows) * outputs);
    std::vector<std::byte> scratch(4 << 20);
    lm::kokkos::evaluate<Layer>(std::span(scratch), "x"_a = lm::view(x, {rows, inputs}),
                                "weights"_a = weights, "y"_a = lm::view(y, {rows, outputs}));
    y.resize(outputs);
    return y;
  };
  const std::vector<float> alone = first_row_of(1);
  for (const int rows : {2, 3, 8, 13, most_rows})
    EXPECT_TRUE(first_row_of(rows) == alone)
        << Layer.name() << " of " << rows << " x " << inputs << " x " << outputs;
}

constexpr auto unbiased_dense = lm::layers::dense<float, lm::identity, {.bias = false}>;

TEST_F(packing, gives_a_row_the_same_bits_at_any_batch_size) {
  for (const int inputs : {19, 700, 2500}) {
    for (const int outputs : {1, 10, 96, 300}) {
      expect_the_same_bits_at_any_batch_size<unbiased_dense>(inputs, outputs);
      expect_the_same_bits_at_any_batch_size<scaled_dense>(inputs, outputs);
    }
  }
}

template <class T>
constexpr auto narrow_dense = [] {
  lm::index<"b"> b;
  lm::index<"i"> i;
  lm::index<"o"> o;
  return lm::layer("narrow_dense",
                   lm::tensor<"y", float, 2>{}(b, o) =
                       dot(i, lm::tensor<"x", T, 2>{}(b, i), lm::tensor<"weights", T, 2>{}(o, i)));
}();

template <class T>
void expect_narrow_panels() {
  for (const int inputs : {19, 2500}) expect_the_same_bits_at_any_batch_size<narrow_dense<T>, T>(inputs, 90);
  const std::vector<T> weights(std::size_t{256} * 1500);
  EXPECT_LT(lm::kokkos::pack<narrow_dense<T>>("weights"_a = lm::view(weights, {256, 1500})).bytes(),
            weights.size() * sizeof(T) + 1024);
}

TEST_F(packing, keeps_16_bit_floats_in_16_bits) {
  expect_narrow_panels<lm::half>();
  expect_narrow_panels<lm::bfloat16>();
}

// Tiles of a matrix unit, or panels that are widened, would take more than the stack has.
TEST_F(packing, makes_no_small_call_need_a_span) {
  const auto last_sum = []<class T>(T one, int rows, int inputs, int outputs, bool packs) {
    const std::vector<T> ones(static_cast<std::size_t>(std::max(rows, outputs)) * inputs, one);
    std::vector<float> sums(static_cast<std::size_t>(rows) * outputs);
    const auto others =
        lm::bundle("x"_a = lm::view(ones.data(), {rows, inputs}), "y"_a = lm::view(sums, {rows, outputs}));
    const auto matrix = lm::view(ones.data(), {outputs, inputs});
    if (packs) {
      lm::kokkos::evaluate<narrow_dense<T>>(
          others, "weights"_a = lm::kokkos::pack<narrow_dense<T>>("weights"_a = matrix));
    } else {
      lm::kokkos::evaluate<narrow_dense<T>>(others, "weights"_a = matrix);
    }
    return sums.back();
  };
  EXPECT_EQ(last_sum(lm::bfloat16(1), 4, 1000, 128, false), 1000);
  EXPECT_EQ(last_sum(lm::bfloat16(1), 1, 1000, 512, true), 1000);
  EXPECT_EQ(last_sum(lm::half(1), 40, 80, 60, true), 80);
}

constexpr auto grouped = [] {
  lm::index<"b"> b;
  lm::index<"o"> o;
  lm::index<"i"> i;
  lm::index<"k"> k;
  const auto sample = lm::padded(lm::tensor<"x", float, 3>{}, 0)(b, o / 2, i + k - 2);
  return lm::layer("grouped", lm::tensor<"y", float, 3>{}(b, o, i) =
                                  sum(k, sample * lm::tensor<"weights", float, 2>{}(o, k)));
}();

// A large batch of such short rows goes into the lanes, which may not change the order of the taps.
TEST_F(packing, leaves_a_window_its_form_and_its_bits) {
  const Kokkos::ScopeGuard runtime;
  std::vector<float> values(400);
  std::ranges::generate(values, [step = 0.0F]() mutable { return std::sin(++step); });
  const auto packed = lm::kokkos::pack<grouped>("weights"_a = lm::view(values.data(), {4, 5}));
  const auto first_of = [&](int batch) {
    std::vector<float> results(static_cast<std::size_t>(batch) * 16);
    const auto views =
        lm::bundle("x"_a = lm::view(values.data(), {batch, 2, 4}), "y"_a = lm::view(results, {batch, 4, 4}));
    EXPECT_THAT(lm::kokkos::explain<grouped>(views, "weights"_a = packed).forms,
                ElementsAre(lm::pattern::window));
    lm::kokkos::evaluate<grouped>(views, "weights"_a = packed);
    results.resize(16);
    return results;
  };
  EXPECT_EQ(first_of(1), first_of(40));
}

TEST_F(packing, refuses_what_does_not_fit) {
  const auto for_dense = packed_weights<dense>();
  expect_refusal("matmul: weights was packed for another layer",
                 [&] { run<matmul>(row(), for_dense, bias); });
  expect_refusal("x and weights are both packed",
                 [&] { run<dense>(lm::kokkos::pack<dense>("x"_a = row()), for_dense, bias); });
  expect_refusal("is 1 in x (axis 1) but 2 in weights",
                 [&] { run<dense>(lm::view(x, {1, 1}), for_dense, bias); });
  expect_refusal("empty, or was moved from",
                 [&] { run<dense>(row(), lm::kokkos::packed<float, 2>(), bias); });
  expect_refusal("weights is packed already",
                 [&] { return lm::kokkos::pack<dense>("weights"_a = for_dense); });
  expect_refusal("weights is not empty, but has no memory", [] {
    return lm::kokkos::pack<dense>("weights"_a = lm::view(static_cast<const float*>(nullptr), {2, 2}));
  });
}

}  // namespace
