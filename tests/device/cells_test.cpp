// lm::device::evaluate as a simulation uses it. This builds for any default execution space of Kokkos.

#include <Kokkos_Core.hpp>
#include <array>
#include <cmath>
#include <cstdint>
#include <memory>
#include <tuple>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lamina/device.hpp>
#include <lamina/layers/softmax.hpp>

#include "device/networks.hpp"

namespace lm = lamina;
using namespace lamina::literals;

namespace lamina::testing::cells {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr int cell_count = 37, inputs = 16, hidden = 64, outputs = 4;

template <class View>
auto on_host(const View& view) {
  return Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace{}, view);
}

template <class View>
View with_waves(const View& view, double phase) {
  const auto mirror = Kokkos::create_mirror_view(view);
  for (std::size_t k = 0; k < mirror.span(); ++k)
    mirror.data()[k] = std::sin(phase + 0.7 * static_cast<double>(k * k)) / 2;
  Kokkos::deep_copy(view, mirror);
  return view;
}

template <class T>
struct cell_network {
  Kokkos::View<T**> states = with_waves(Kokkos::View<T**>("states", cell_count, inputs), 1);
  Kokkos::View<T**, Kokkos::LayoutLeft> w1 =
      with_waves(Kokkos::View<T**, Kokkos::LayoutLeft>("w1", hidden, inputs), 2);
  Kokkos::View<const T*> b1 = with_waves(Kokkos::View<T*>("b1", hidden), 3);
  Kokkos::View<T**> w2 = with_waves(Kokkos::View<T**>("w2", outputs, hidden), 4);
  Kokkos::View<T**> results{"results", cell_count, outputs};
  Kokkos::View<T* [inputs]> slopes { "slopes", cell_count };

  // The first call has no fixed extent at all, and the second mixes every kind of array.
  KOKKOS_FUNCTION void operator()(int cell) const {
    lm::device::evaluate<network<T>>("x"_a = Kokkos::subview(states, cell, Kokkos::ALL), "w1"_a = w1,
                                     "b1"_a = b1, "w2"_a = w2,
                                     "y"_a = Kokkos::subview(results, cell, Kokkos::ALL));
    T x[inputs];
    for (int k = 0; k < inputs; ++k) x[k] = states(cell, k);
    const std::array<T, outputs> seed{1, -2, 3, -4};
    Kokkos::Array<T, inputs> slope;
    lm::device::evaluate<lm::grad<network<T>, "x">>("x"_a = x, "w1"_a = w1, "b1"_a = b1, "w2"_a = w2,
                                                    "y.grad"_a = seed, "x.grad"_a = slope);
    for (int k = 0; k < inputs; ++k) slopes(cell, k) = slope[k];
  }
};

template <class T>
void expect_plain_loops(double allowed) {
  const cell_network<T> cells;
  Kokkos::parallel_for(cell_count, cells);
  const auto states = on_host(cells.states), w2 = on_host(cells.w2), results = on_host(cells.results);
  const auto w1 = on_host(cells.w1);
  const auto b1 = on_host(cells.b1);
  const auto slopes = on_host(cells.slopes);
  for (int cell = 0; cell < cell_count; ++cell) {
    double y[outputs] = {}, slope[inputs] = {};
    for (int h = 0; h < hidden; ++h) {
      double total = b1(h), pull = 0;
      for (int k = 0; k < inputs; ++k) total += double{w1(h, k)} * states(cell, k);
      for (int o = 0; o < outputs; ++o) {
        y[o] += w2(o, h) * std::tanh(total);
        pull += double{w2(o, h)} * (o % 2 == 0 ? o + 1 : -o - 1);
      }
      for (int k = 0; k < inputs; ++k) slope[k] += pull * w1(h, k) / std::pow(std::cosh(total), 2);
    }
    for (int o = 0; o < outputs; ++o) ASSERT_NEAR(results(cell, o), y[o], allowed);
    for (int k = 0; k < inputs; ++k) ASSERT_NEAR(slopes(cell, k), slope[k], 5 * allowed);
  }
}

TEST(cells, run_a_network_and_its_gradient_on_views_subviews_and_arrays) {
  expect_plain_loops<float>(3e-6);
  expect_plain_loops<double>(1e-14);
}

TEST(cells, keep_only_accumulators_for_one_hidden_layer) {
  const Kokkos::View<float[hidden][inputs]> w1("w1");
  const Kokkos::View<float*> b1("b1", hidden);
  const Kokkos::View<float**> w2("w2", outputs, hidden);
  float x[inputs] = {}, y[outputs] = {}, slope[inputs] = {};
  const auto shared = lm::bundle("x"_a = x, "w1"_a = w1, "b1"_a = b1, "w2"_a = w2);
  const auto forward = lm::device::explain<network<float>>(shared, "y"_a = y);
  EXPECT_EQ(forward.local_bytes, sizeof y);
  EXPECT_THAT(forward.advice, IsEmpty());
  const auto backward =
      lm::device::explain<lm::grad<network<float>, "x">>(shared, "y.grad"_a = y, "x.grad"_a = slope);
  EXPECT_EQ(backward.local_bytes, sizeof slope);
  EXPECT_THAT(backward.advice, IsEmpty());
}

TEST(cells, say_which_extent_would_save_work) {
  const Kokkos::View<float*> line("line", 8);
  const Kokkos::View<float**> square("square", 8, 8);
  const auto open = lm::device::explain<network<float>>("x"_a = line, "w1"_a = square, "b1"_a = line,
                                                        "w2"_a = square, "y"_a = line);
  EXPECT_EQ(open.local_bytes, 0U);
  EXPECT_THAT(
      open.advice,
      ElementsAre(HasSubstr("along \"h\" are computed several times, because its extent is not fixed")));
}

TEST(cells, compute_each_hidden_value_once) {
  namespace item = lm::detail::item;
  item::fixed_shapes shapes{};
  for (const auto& [name, rows, columns] :
       {std::tuple("w1", 24, 8), std::tuple("w2", 32, 24), std::tuple("w3", 5, 32)}) {
    shapes.of[find_symbol(classifier.code.tensors, name)][0] = rows;
    shapes.of[find_symbol(classifier.code.tensors, name)][1] = columns;
  }
  const auto made = std::make_unique<item::schedule>(item::make_schedule(classifier.code, shapes));
  const item::fixed_extents fixed(classifier.code, shapes);
  int functions = 0;
  for (const item::step& each : made->steps) {
    int turns = each.code == lm::detail::op::tanh || each.code == lm::detail::op::exp ? 1 : 0;
    for (int scope = each.scope; scope != 0; scope = made->scopes[scope].parent)
      turns *= fixed.of_index(made->scopes[scope].index);
    functions += turns;
  }
  EXPECT_EQ(functions, 24 + 32 + 5);
}

inline constexpr auto energy = [] {
  lm::index<"i"> i;
  lm::index<"j"> j;
  const auto element = lm::tensor<"m", float, 2>{}(i, j);
  return lm::layer(
      "energy", lm::tensor<"e", double, 0>{}() += lm::scalar<"scale">{0.5F} * sum(i, j, element * element) +
                                                  lm::scalar<"offset", std::int32_t>{});
}();

TEST(cells, take_variables_scalars_and_bundles) {
  const std::array<std::array<float, 3>, 2> m{{{1, 2, 3}, {4, 5, 6}}};
  double total = 100;
  lm::device::evaluate<energy>("m"_a = m, "e"_a = total, "offset"_a = 1);
  EXPECT_EQ(total, 146.5);
  lm::device::evaluate<energy>("m"_a = lm::view(m[1].data(), {1, 2}), "e"_a = total, "offset"_a = 0,
                               "scale"_a = 2.0);
  EXPECT_EQ(total, 228.5);
#if !defined(__NVCC__)
  lm::device::evaluate<energy>(lm::bundle("m"_a = m, "scale"_a = -1), "e"_a = total, "offset"_a = -7);
  EXPECT_EQ(total, 130.5);
#endif
}

TEST(cells, are_checked_on_the_host) {
  const cell_network<float> cells;
  float x[inputs + 1] = {}, y[outputs] = {};
  const auto rest = lm::bundle("w1"_a = cells.w1, "b1"_a = cells.b1, "w2"_a = cells.w2, "y"_a = y);
  EXPECT_TRUE(
      lm::device::try_check<network<float>>(rest, "x"_a = Kokkos::subview(cells.states, 0, Kokkos::ALL)));
  EXPECT_THAT(lm::device::try_check<network<float>>(rest, "x"_a = x).message(),
              HasSubstr("index \"k\" is 1"));
  EXPECT_THROW(lm::device::check<network<float>>(rest, "x"_a = x), lm::error);

  double total = 0;
  const auto endless = lm::view(x, {std::int64_t{1} << 31, 1}, {0, 0});
  EXPECT_THAT(lm::device::try_check<energy>("m"_a = endless, "e"_a = total, "offset"_a = 0).message(),
              HasSubstr("too long for one work-item"));
}

inline constexpr auto softmax = lm::layers::softmax<float, 2>;

inline constexpr auto balanced = [] {
  lm::index<"i"> i;
  lm::index<"j"> j;
  const auto x = lm::tensor<"x", float, 2>{}(i, j);
  return lm::layer("balanced", lm::tensor<"y", float, 2>{}(i, j) = x - sum(i, x) - sum(j, x));
}();

TEST(cells, work_in_place_unless_the_check_refuses) {
  float square[2][2] = {{1, 2}, {3, 4}};
  const auto open = lm::view(&square[0][0], {2, 2});
  EXPECT_TRUE(lm::device::try_check<softmax>("x"_a = open, "y"_a = open));
  EXPECT_THAT(lm::device::try_check<balanced>("x"_a = open, "y"_a = open).message(),
              HasSubstr("still needs"));
  lm::device::check<balanced>("x"_a = square, "y"_a = square);
  lm::device::evaluate<balanced>("x"_a = square, "y"_a = square);
  EXPECT_THAT(square, ElementsAre(ElementsAre(-6, -7), ElementsAre(-8, -9)));
}

}  // namespace lamina::testing::cells

int main(int argc, char** argv) {
  ::testing::InitGoogleTest(&argc, argv);
  const Kokkos::ScopeGuard runtime(argc, argv);
  return RUN_ALL_TESTS();
}
