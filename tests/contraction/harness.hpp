// Runs contraction stages without Kokkos, so that these tests also build for other processors.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cstring>
#include <lamina/kokkos/patterns/contraction.hpp>
#include <lamina/kokkos/runtime/packed.hpp>
#include <lamina/layers.hpp>
#include <lamina/reference.hpp>
#include <memory>
#include <random>
#include <vector>

namespace harness {

namespace lm = lamina;
namespace core = lamina::detail;
using namespace lamina::literals;
using std::int64_t;

template <const auto& Layer, class... Named>
core::arguments gathered(const Named&... named) {
  core::arguments values;
  core::gather_into<Layer, core::host_memory>(values, named...).raise_if_failed();
  return values;
}

// Small whole numbers, whose float sums are exact in any order. The memory ends with the last element.
template <class T, std::size_t Rank>
struct tensor {
  std::vector<T> values;
  lm::host_view<T, Rank> view;

  // `reversed` makes the first axis the contiguous one.
  explicit tensor(std::array<int64_t, Rank> extents, int low = -4, int high = 4, bool reversed = false) {
    static std::minstd_rand generator;
    std::array<int64_t, Rank> strides{};
    int64_t count = 1;
    for (std::size_t step = 0; step < Rank; ++step) {
      const std::size_t axis = reversed ? step : Rank - 1 - step;
      strides[axis] = count;
      count *= extents[axis];
    }
    values.resize(count);
    for (T& value : values) {
      value = static_cast<T>(static_cast<float>(low + static_cast<int>(generator() % (high - low + 1))));
    }
    view = lm::view(values.data(), extents, strides);
  }
};

// Workers run one after another, last first, so that each takes tasks from the others' ranges too.
inline core::cpu::launcher in_turn(int workers) {
  return {workers, false, nullptr,
          [](const void*, int count, core::cpu::launcher::job work, const void* closure) {
            while (count > 0) work(closure, --count);
          }};
}

template <const auto& Layer>
void run(const core::arguments& values, int workers) {
  constexpr const core::plan& plan = core::plan_of<Layer>;
  static_assert(plan.kind == core::pattern::contraction);
  const core::binding sizes = core::bind(plan.code, values).value();
  if (sizes.points(plan.stages[0].outer) == 0) return;
  const core::cpu::call context{plan.code, values, sizes, nullptr};
  const auto& recipe = core::cpu::contraction::recipe_of<plan, 0>;
  const auto bytes =
      static_cast<std::size_t>(core::cpu::contraction::scratch_for(recipe, context, workers).bytes);
  // Filled with NaN, and exactly as long as was asked for, where a sanitizer sees any use past its end.
  constexpr std::align_val_t alignment{core::scratch_alignment};
  auto* scratch = static_cast<std::byte*>(::operator new(bytes, alignment));
  std::memset(scratch, 0xFF, bytes);
  core::cpu::contraction::run<plan.stages[0].contraction.fold != core::none>(recipe, context,
                                                                             in_turn(workers), scratch);
  ::operator delete(scratch, alignment);
}

// What `ask` says of the form that a call's product takes.
template <const auto& Layer, class Ask, class... Named>
auto ask_form(const Ask& ask, const Named&... named) {
  const auto values = gathered<Layer>(named...);
  const core::binding bound = core::bind(Layer.code, values).value();
  const auto& recipe = core::cpu::contraction::recipe_of<core::plan_of<Layer>, 0>;
  using core::cpu::contraction::bound_problem;
  std::vector<std::byte> room(bound_problem::room_bytes(recipe));
  const bound_problem whole(recipe, {core::plan_of<Layer>.code, values, bound, nullptr}, room.data());
  return ask(core::cpu::contraction::product_form(whole));
}

// Compares the layer with the reference interpreter: on 1 and 5 workers, with "weights" as given and packed.
template <const auto& Layer, class T, std::size_t Rank, class... Named>
void expect_right(tensor<T, Rank>& y, const Named&... named) {
  constexpr const core::plan& plan = core::plan_of<Layer>;
  const std::vector<T> before = y.values;
  lm::reference::run<Layer>("y"_a = y.view, named...);
  const std::vector<T> expected = y.values;

  core::arguments values = gathered<Layer>("y"_a = y.view, named...);
  constexpr int weights = core::find_symbol(plan.code.tensors, "weights");
  constexpr core::tensor_symbol symbol = plan.code.tensors[weights];
  using traits = core::packed_traits<core::cpp_type<symbol.element>, symbol.rank>;
  const auto packed = traits::template make<plan, weights>(values.tensors[weights]).value();
  for (const bool packs : {false, true}) {
    if (packs) values.tensors[weights] = traits::describe(packed);
    for (const int workers : {1, 5}) {
      std::copy(before.begin(), before.end(), y.values.begin());
      run<Layer>(values, workers);
      const auto wrong =
          std::mismatch(expected.begin(), expected.end(), y.values.begin()).first - expected.begin();
      ASSERT_EQ(wrong, std::ssize(expected)) << "packed " << packs << ", workers " << workers << ": "
                                             << +y.values[wrong] << " should be " << +expected[wrong];
    }
  }
}

struct shape {
  int64_t rows, inputs, outputs;
  friend std::ostream& operator<<(std::ostream& out, shape sizes) {
    return out << sizes.rows << " x " << sizes.inputs << " x " << sizes.outputs;
  }
};

// Around the sizes of tiles, panels, strips, blocks and passes, for every instruction set.
inline std::vector<shape> dense_shapes() {
  std::vector<shape> shapes{{0, 5, 3},     {3, 0, 5},      {60, 0, 70},    {3, 5, 0},      {1, 4200, 11},
                            {2, 16500, 9}, {9, 300, 21},   {13, 2100, 17}, {500, 9, 19},   {14, 6, 1100},
                            {300, 40, 2},  {101, 33, 135}, {1, 70, 700},   {10, 1030, 70}, {9, 1100, 260}};
  for (int64_t size = 1; size <= 67; ++size) shapes.push_back({size % 15 + 1, size * 5 % 67 + 1, size});
  return shapes;
}

}  // namespace harness
