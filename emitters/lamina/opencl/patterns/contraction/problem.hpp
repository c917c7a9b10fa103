#pragma once

// The facts about one call of a contraction that the choice of its kernel rests on.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <lamina/opencl/target/constants.hpp>
#include <lamina/opencl/tiles/run_motion.hpp>
#include <lamina/opencl/tiles/variant.hpp>

namespace lamina::opencl::detail {

// The indices in the order of the access's memory.
inline index_order order_by(const stage_call& call, int access_id, index_set indices) {
  const auto distance = [&](int index) { return access_id == none ? 0 : call.distance(access_id, index); };
  index_order order{};
  for (const int index : members{indices}) {
    int place = order.count++;
    for (; place > 0 && distance(order[place - 1]) < distance(index); --place)
      order[place] = order[place - 1];
    order[place] = static_cast<std::int8_t>(index);
  }
  return order;
}

// Whether the access can bring so many neighbouring positions of an index in one aligned load.
inline bool loads_across(const stage_call& call, int access_id, int index, int count) {
  const int bytes = count * size_of(element_of(call.layer_plan.code, access_id));
  return count > 1 && bytes >= 4 && is_plain(call.layer_plan.code.accesses[access_id]) &&
         call.bound.accesses[access_id].strides[index] == 1 && call.bound.extents[index] % count == 0 &&
         call.alignment(access_id, only(index)) >= std::min(bytes, chunk_bytes);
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
  // Whether it jumps after each word, and spells the place within one as a mask. Stored tunings know such a
  // layout as one along the depth.
  bool masks_words = false;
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
  // Whether the reductions are over pairs, and whether any of them has_costly_term.
  bool pairwise = false;
  bool costly = false;
  // Where a few long vectors multiply a matrix that is contiguous along its many lines: how many of those one
  // load brings. Otherwise 0.
  int lines_across = 0;

  // One side may depend on indices of the other that are `picking`: through a loaded subscript alone.
  explicit contraction_problem(const stage_call& call, index_set picking = 0) {
    const stage& step = call.step;
    const program& code = call.layer_plan.code;
    batches = call.bound.points(step.contraction.batch);
    depth = call.bound.points(step.contraction.depth);
    folded = step.contraction.fold != none;
    folds = call.bound.points(step.contraction.folded);
    classify_products(code, step.contraction);
    sides = {describe_side(call, 0, picking), describe_side(call, 1, picking)};

    const int longer = sides[0].lines > sides[1].lines ? 0 : 1;
    const int leader = side(longer).leader != none ? side(longer).leader : side(1 - longer).leader;
    depth_order = order_by(call, leader, step.contraction.depth);
    const int inner = depth_order[depth_order.size() - 1];
    for (problem_side& each : sides) {
      each.has_runs = each.leader != none && call.distance(each.leader, inner) == 1 &&
                      call.bound.extents[inner] >= constants::shortest_run;
      if (!each.has_runs) continue;
      const access& place = code.accesses[each.leader];
      const run_motion motion = motion_along(code, place, inner, chunk_bytes);
      each.along_depth = !motion.in_words;
      each.masks_words = motion.in_words && code.nodes[place.axes[motion.axis].value].code == op::bit_and;
    }
    const int output = step.stores[0].target;
    output_along_rows =
        call.nearest(output, step.contraction.rows) < call.nearest(output, step.contraction.columns);
    const bool swapped = swaps(contraction_form::direct);
    if (side(0, swapped).lines <= constants::most_streamed_rows &&
        depth >= constants::shortest_shared_depth && !call.target.is_cpu)
      lines_across = lines_in_a_load(call, side(1, swapped));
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
  static int lines_in_a_load(const stage_call& call, const problem_side& many) {
    if (many.leader == none || many.has_runs || many.indices == 0) return 0;
    const index_order order = order_by(call, call.step.stores[0].target, many.indices);
    const int count = std::min(chunk_bytes / size_of(element_of(call.layer_plan.code, many.leader)),
                               constants::most_lines_across);
    return loads_across(call, many.leader, order[order.size() - 1], count) ? count : 0;
  }

  void classify_products(const program& code, const contraction_pattern& terms) {
    const product& first = terms.products[0];
    products = terms.products.size();
    pairwise = terms.is_pairwise();
    sum_type = code.nodes[first.sum].result;
    product_encoding encoding = encoding_of(code, first);
    for (const product& term : terms.products) {
      if (code.nodes[term.sum].result != sum_type) sum_type = type::none;
      // One instruction serves all products, and it takes one kind of 16-bit float.
      const bool mixes_halves =
          encoding == product_encoding::halves && term.left.storage != first.left.storage;
      if (encoding_of(code, term) != encoding || mixes_halves) encoding = product_encoding::whole;
      costly = costly || (pairwise && has_costly_term(code, term));
      has_offsets = has_offsets || term.left.offset != none || term.right.offset != none;
    }
    if (encoding == product_encoding::bytes) packing = word_packing::bytes;
    if (encoding == product_encoding::halves) packing = word_packing::halves;
  }

  // Of the loads that run along the depth and the `needed` indices, but none of the `foreign`. A table of
  // scales counts as smaller for its blocks along the depth alone, because the keys of stored tunings follow
  // the leader.
  static int leader_of_side(const stage_call& call, index_set foreign, index_set needed) {
    const program& code = call.layer_plan.code;
    return leading_access_by(call.step.accesses, [&](int each) {
      const access& place = code.accesses[each];
      const index_set along = place.indices & call.step.contraction.depth;
      if (along == 0 || (place.indices & foreign) != 0 || !includes(place.indices, needed))
        return std::int64_t{none};
      std::int64_t elements = call.bound.points(place.indices);
      for (const int index : members{along})
        elements /= greatest(motion_along(code, place, index, 1).divisor, 1);
      return elements > 0 ? elements : none;
    });
  }

  static problem_side describe_side(const stage_call& call, int position, index_set picking) {
    const stage& step = call.step;
    const program& code = call.layer_plan.code;
    problem_side found;
    found.indices = step.contraction.lines(position);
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
    const index_set foreign = step.contraction.lines(1 - position);
    found.leader = leader_of_side(call, foreign & ~picking, (foreign & picking) != 0 ? found.indices : 0);
    return found;
  }
};

}  // namespace lamina::opencl::detail
