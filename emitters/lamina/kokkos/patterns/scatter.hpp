// The scatter pattern: writes and adds at computed subscripts. Once the points are sorted by their cells,
// each element has one worker, which takes its points in their order.
#pragma once

#include <cstdint>

#include <lamina/kokkos/evaluator/indirect.hpp>
#include <lamina/kokkos/evaluator/operations.hpp>
#include <lamina/kokkos/threads/launcher.hpp>
#include <lamina/kokkos/tiles/ordered/sorted_points.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::ordered {

template <type Value, type Element, bool Adds>
class scatter {
 public:
  static launcher team(const stage& step, const call& context, const launcher& threads) {
    return threads.for_cycles(static_cast<double>(context.sizes.points(step.outer)) / 2);
  }

  static void run(const stage& step, const call& context, const launcher& threads) {
    if (context.script != nullptr) context.script->abandon();
    const scatter all(step, context);
    const int64_t width = from_inside(all.nest_, 0).extent;
    const int64_t length = even_part(width, tuning::longest_scattered_piece, simd::lanes);
    const tiling pieces(all.nest_, length, 1);
    const int64_t places = divide_up(tuning::scattered_values_in_a_task, length);
    team(step, context, threads)
        .run(divide_up(all.points_.count, places) * pieces.count(), [&](int64_t number, int) {
          int64_t origin[max_indices]{};
          const loop lanes = pieces.locate(number % pieces.count(), origin).inner;
          const int64_t first = number / pieces.count() * places;
          all.take_cells(first, least(first + places, all.points_.count), origin, lanes);
        });
  }

 private:
  using stored = cpp_type<Element>;
  using given = cpp_type<Value>;
  using vector = vector_of<compute_type(Element)>;

  scatter(const stage& step, const call& context)
      : step_(step),
        context_(context),
        input_(input_of(step, context)),
        output_(step.stores[0].target),
        points_(step, context),
        nest_(order_loops(step, context.sizes, step.ordered.places.within, output_)) {}

  // Takes each cell whose first point has a place from `first` to below `end`.
  void take_cells(int64_t first, int64_t end, const int64_t* origin, loop lanes) const {
    const line<const given> values = line_at<const given>(context_, input_, origin, lanes.index);
    const tensor_argument& view = context_.values.tensors[context_.code.accesses[output_].tensor];
    const line<stored> results{
        static_cast<stored*>(view.data) + context_.elements_to(output_, step_.ordered.places.within, origin),
        lanes.index == none ? 0 : context_.sizes.accesses[output_].strides[lanes.index]};
    while (first > 0 && first < end && points_.cell_at(first) == points_.cell_at(first - 1)) ++first;
    for (int64_t next = first; first < end; first = next) {
      const std::int32_t cell = points_.cell_at(first);
      while (next < points_.count && points_.cell_at(next) == cell) ++next;
      const line<stored> slice{results.first + elements_to_cell(view, cell), results.step};
      for (int64_t lane = 0; lane < lanes.extent; lane += simd::lanes) {
        take_vector({&values[lane], values.step}, {&slice[lane], slice.step},
                    static_cast<int>(least(lanes.extent - lane, simd::lanes)), first, next);
      }
    }
  }

  int64_t elements_to_cell(const tensor_argument& view, int64_t cell) const {
    int64_t offset = 0;
    for (int axis = max_rank - 1; cell != 0; --axis) {
      if (!has(step_.ordered.places.addressed_axes, axis)) continue;
      const int64_t rest = cell < view.extents[axis] ? 0 : cell / view.extents[axis];
      offset += (cell - rest * view.extents[axis]) * view.strides[axis];
      cell = rest;
    }
    return offset;
  }

  template <class T>
  LAMINA_INLINE static vector load(const T* first, int64_t step, int count) {
    return load_lanes<T>(address_of(first), count == 1 ? 0 : step * int64_t{sizeof(T)}, count);
  }

  // Precondition: the places from `first` to below `end` are those of one cell.
  LAMINA_INLINE void take_vector(line<const given> values, line<stored> results, int count, int64_t first,
                                 int64_t end) const {
    const auto value_at = [&](int64_t place) {
      return load(values.first + points_.elements_to(input_, place), values.step, count);
    };
    vector result{};
    if constexpr (Adds) {
      while (first < end) {
        const int64_t block_end = least(first + tuning::terms_in_a_block, end);
        vector block = value_at(first++);
        while (first < block_end) block = apply<op::add>(block, value_at(first++));
        result = apply<op::add>(result, block);
      }
      if (!step_.ordered.adds_to_zeros)
        result = apply<op::add>(result, load(results.first, results.step, count));
    } else {
      result = value_at(end - 1);
    }
    if (results.step == 1 && count == simd::lanes) return simd::store(results.first, result);
    stored narrowed[simd::lanes];
    simd::store(narrowed, result);
    for (int lane = 0; lane < count; ++lane) results[lane] = narrowed[lane];
  }

  const stage& step_;
  const call& context_;
  int input_;
  int output_;
  sorted_points points_;
  loop_nest nest_;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::ordered
