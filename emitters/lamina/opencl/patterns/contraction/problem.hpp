#pragma once

// The facts about one call of a contraction that the choice of its kernel rests on.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include <lamina/opencl/tiles/run_motion.hpp>
#include <lamina/opencl/tiles/variant.hpp>

namespace lamina::opencl::detail {

// How many elements the access moves for a step along the index, roughly; INT64_MAX if it stays.
inline std::int64_t distance_along(const stage_call& call, int access_id, int index) {
  const program& code = call.layer_plan.code;
  const access& place = code.accesses[access_id];
  if (!has(place.indices, index) || call.bound.extents[index] == 1) return INT64_MAX;
  const std::int64_t stride = call.bound.accesses[access_id].strides[index];
  std::int64_t distance = stride == 0 ? INT64_MAX : std::abs(stride);
  for (int axis = 0; axis < place.rank; ++axis) {
    const subscript& along = place.axes[axis];
    if (along.kind != subscript_kind::computed || !has(code.nodes[along.value].indices, index)) continue;
    const std::int64_t step = call.argument_of(access_id)->strides[axis];
    if (step != 0) distance = std::min(distance, std::abs(step));
  }
  return distance;
}

// The indices in the order of the access's memory.
inline index_order order_by(const stage_call& call, int access_id, index_set indices) {
  const auto distance = [&](int index) {
    return access_id == none ? 0 : distance_along(call, access_id, index);
  };
  index_order order{};
  for (const int index : members{indices}) {
    int place = order.count++;
    for (; place > 0 && distance(order[place - 1]) < distance(index); --place)
      order[place] = order[place - 1];
    order[place] = static_cast<std::int8_t>(index);
  }
  return order;
}

// The left factors and rows, or the right factors and columns.
struct problem_side {
  index_set indices = 0;
  std::int64_t lines = 1;
  // Its distinct factors.
  int factors = 0;
  // The load that brings most of its data, if any does.
  int leader = none;
  // Whether the leader brings several values of a line at once, and whether all of them lie together.
  bool has_runs = false;
  bool along_depth = false;
  // Whether a factor is more than a load.
  bool computed = false;
};

struct contraction_problem {
  std::array<problem_side, 2> sides;
  index_order depth_order{};
  std::int64_t batches = 1;
  std::int64_t depth = 1;
  std::int64_t folds = 1;
  int products = 1;
  bool folded = false;
  // That of all products; none if they differ.
  type sum_type = type::none;
  // The densest packing that every factor allows.
  word_packing packing = word_packing::single;
  bool has_offsets = false;
  bool output_along_rows = false;

  explicit contraction_problem(const stage_call& call) {
    const stage& step = call.step;
    const program& code = call.layer_plan.code;
    batches = call.bound.points(step.contraction.batch);
    depth = call.bound.points(step.contraction.depth);
    folded = step.contraction.fold != none;
    if (folded) folds = call.bound.points(code.nodes[step.contraction.fold].bound);
    classify_products(code, step);
    sides = {describe_side(call, 0), describe_side(call, 1)};

    const int longer = sides[0].lines > sides[1].lines ? 0 : 1;
    const int leader = side(longer).leader != none ? side(longer).leader : side(1 - longer).leader;
    depth_order = order_by(call, leader, step.contraction.depth);
    const int inner = depth_order[depth_order.size() - 1];
    constexpr int shortest_worthwhile = 8;
    for (problem_side& each : sides) {
      each.has_runs = each.leader != none && distance_along(call, each.leader, inner) == 1 &&
                      call.bound.extents[inner] >= shortest_worthwhile;
      each.along_depth =
          each.has_runs && !motion_along(code, code.accesses[each.leader], inner, chunk_bytes).in_words;
    }
    const int output = step.stores[0].target;
    output_along_rows =
        nearest(call, output, step.contraction.rows) < nearest(call, output, step.contraction.columns);
  }

  [[nodiscard]] const problem_side& side(int position, bool swapped = false) const {
    return sides[(position == 0) != swapped ? 0 : 1];
  }

  [[nodiscard]] std::int64_t outputs() const { return batches * sides[0].lines * sides[1].lines; }

  // Neighbouring work-items take neighbouring columns. Those are the many lines in the direct form, and in
  // the others the ones along which the output is contiguous.
  [[nodiscard]] bool swaps(contraction_form form) const {
    return form == contraction_form::direct ? sides[0].lines > sides[1].lines : output_along_rows;
  }

 private:
  static std::int64_t nearest(const stage_call& call, int access_id, index_set indices) {
    std::int64_t least = INT64_MAX;
    for (const int index : members{indices}) least = std::min(least, distance_along(call, access_id, index));
    return least;
  }

  void classify_products(const program& code, const stage& step) {
    products = step.contraction.products.size();
    sum_type = code.nodes[step.contraction.products[0].sum].result;
    const type first = step.contraction.products[0].left.storage;
    bool bytes = sum_type == type::i32;
    bool halves = sum_type == type::f32 && size_of(first) == 2 && is_float(first);
    for (const product& term : step.contraction.products) {
      if (code.nodes[term.sum].result != sum_type) sum_type = type::none;
      for (const factor& each : {term.left, term.right}) {
        bytes = bytes && size_of(each.storage) == 1;
        halves = halves && each.storage == first;
        has_offsets = has_offsets || each.offset != none;
      }
    }
    if (bytes) packing = word_packing::bytes;
    if (halves) packing = word_packing::halves;
  }

  static problem_side describe_side(const stage_call& call, int position) {
    const stage& step = call.step;
    const program& code = call.layer_plan.code;
    problem_side found;
    found.indices = position == 0 ? step.contraction.rows : step.contraction.columns;
    found.lines = call.bound.points(found.indices);
    for (int term = 0; term < step.contraction.products.size(); ++term) {
      const factor& own = factor_of(step.contraction.products[term], position, false);
      const auto is_same = [&](const product& other) {
        return factor_of(other, position, false).value == own.value;
      };
      if (std::none_of(step.contraction.products.begin(), step.contraction.products.begin() + term, is_same))
        ++found.factors;
      found.computed = found.computed || code.nodes[own.core].code != op::load;
    }
    const index_set foreign = position == 0 ? step.contraction.columns : step.contraction.rows;
    std::int64_t best = 0;
    for (const int access_id : step.accesses) {
      const access& place = code.accesses[access_id];
      if ((place.indices & step.contraction.depth) == 0 || (place.indices & foreign) != 0) continue;
      // Tables of scales are smaller than the values that they scale.
      std::int64_t elements = call.bound.points(place.indices);
      for (const int index : members{place.indices & step.contraction.depth}) {
        elements /= std::max<std::int64_t>(motion_along(code, place, index, 1).divisor, 1);
      }
      if (elements > best) {
        best = elements;
        found.leader = access_id;
      }
    }
    return found;
  }
};

}  // namespace lamina::opencl::detail
