#pragma once

// Says why a stage is slow in the variant that was chosen. It is silent about what costs little.

#include <algorithm>
#include <cstdint>
#include <string>

#include <lamina/call/explain_call.hpp>
#include <lamina/opencl/patterns/schedule.hpp>

namespace lamina::opencl::detail {

class stage_adviser {
 public:
  stage_adviser(const stage_call& call, call_explainer& out)
      : call_(call), code_(call.layer_plan.code), out_(out) {}

  LAMINA_COLD void on_map(const map_variant& variant) {
    if (form_of(call_) == pattern::contraction) return on_serial_fallback();
    const int along = innermost(variant.nest);
    for (const int each : call_.step.accesses) {
      on_neighbours(each, along);
      if (call_.step.kind == pattern::map) on_vectors(each, along);
    }
  }

  // An access is served well along any index on which a patch or its neighbours have several points.
  LAMINA_COLD void on_patches(const patch_variant& variant) {
    const int inner = innermost(variant.nest);
    index_set served = variant.moving(call_.step.outer);
    for (const int index : members{call_.step.outer}) served |= variant.spreads[index] > 1 ? only(index) : 0;
    for (const int each : call_.step.accesses) {
      const bool is_turned = call_.distance(each, inner) > 1 && call_.nearest(each, served) == 1;
      if (!is_turned && !moves_within_patches(code_, code_.accesses[each], inner)) on_neighbours(each, inner);
    }
  }

  LAMINA_COLD void on_row(const row_variant& variant) {
    const int outer = innermost(variant.outer);
    const int row = innermost(variant.row);
    for (const int each : call_.step.accesses) {
      // A CPU's caches serve a work-item's own row as well as they serve neighbouring rows.
      const bool across = variant.whole_groups ? strided_distance(call_.bound, each, outer) <
                                                     strided_distance(call_.bound, each, row)
                                               : variant.across;
      on_neighbours(each, across ? outer : row);
      if (!across && variant.team_size > 1 && !call_.step.row.nested) on_vectors(each, row);
    }
  }

  LAMINA_COLD void on_contraction(const contraction_variant& variant) {
    if (variant.is_pipelined()) return;
    const contraction_problem problem(call_);
    for (const int side : {0, 1}) {
      const int leader = problem.side(side, variant.swapped).leader;
      const bool is_copied = variant.shape.form == contraction_form::batched && leader != none &&
                             variant.aligned.contains(leader);
      if (leader != none && matters(leader) && !is_copied && !variant.is_turned(side))
        on_factor(leader, variant.lines_of(side), variant);
    }
    if (variant.shape.form == contraction_form::tiled && !problem.pairwise) on_matrix_units(problem);
  }

 private:
  static constexpr int word_bytes = 4;

  static int innermost(const nest_shape& nest) { return nest.count == 0 ? none : nest.innermost(); }

  [[nodiscard]] std::int64_t elements(int access_id) const {
    return call_.bound.points(code_.accesses[access_id].indices);
  }

  [[nodiscard]] bool matters(int access_id) const {
    const std::int64_t largest = elements(leading_access(code_, call_.step.accesses, call_.bound));
    return elements(access_id) >=
           std::max(constants::fewest_advised_elements, largest / constants::minor_access_ratio);
  }

  // Whether what lies between neighbours is used while it is still cached: by the work-item's own loops, as
  // in a pooling window, or by others if it is very little.
  [[nodiscard]] bool fills_gaps(int access_id, std::int64_t distance) const {
    const int bytes = size_of(element_of(code_, access_id));
    if (distance > constants::cache_line_bytes / bytes) return false;
    const index_set elsewhere = distance > constants::memory_sector_bytes / bytes ? call_.step.outer : 0;
    std::int64_t covered = 1;
    for (const int index : members{code_.accesses[access_id].indices & ~elsewhere}) {
      if (call_.distance(access_id, index) < distance) covered *= call_.bound.extents[index];
    }
    return covered >= distance;
  }

  // Neighbouring work-items take neighbouring positions of `index`.
  void on_neighbours(int access_id, int index) {
    if (index == none || !matters(access_id)) return;
    const access& place = code_.accesses[access_id];
    const bool is_computed = has(computed_indices(code_, place), index);
    const bool moves_evenly = !is_computed || blocked_motion_of(code_, place, index).size != 0;
    if (!moves_evenly || !fills_gaps(access_id, call_.distance(access_id, index)))
      out_.advise_on_access(access_id, index);
  }

  // Whole words coalesce one by one, and a CPU loads from anywhere.
  [[nodiscard]] bool needs_alignment(int access_id) const {
    return !call_.target.is_cpu && size_of(element_of(code_, access_id)) < word_bytes;
  }

  void on_vectors(int access_id, int index) {
    if (index == none || !is_plain(code_.accesses[access_id]) || !matters(access_id)) return;
    if (needs_alignment(access_id) && call_.distance(access_id, index) == 1 &&
        call_.alignment(access_id, only(index)) < word_bytes)
      on_unaligned_rows(access_id, "");
  }

  void on_unaligned_rows(int access_id, const char* remedy) {
    out_.advise(
        format("The rows of {0} do not start on multiples of {1} bytes, so they move in small pieces. "
               "It would be fast if its offset and its other strides were multiples of {1} bytes{2}.",
               out_.access_text(access_id), vector_bytes, remedy));
  }

  // A factor is read in runs along the depth, or else by neighbouring work-items from neighbouring lines.
  void on_factor(int leader, const index_order& lines, const contraction_variant& variant) {
    const access& place = code_.accesses[leader];
    const int inner = variant.run_index();
    if (variant.unaligned.contains(leader) && needs_alignment(leader))
      return on_unaligned_rows(leader, ", as they are after pack");
    if (has(computed_indices(code_, place), inner) && blocked_motion_of(code_, place, inner).size == 0)
      return out_.advise_on_access(leader, inner);
    if (call_.nearest(leader, call_.step.contraction.depth) == 1) return;
    const bool needs_runs = variant.shape.on_matrix_units() && variant.depth.size() == 1;
    on_neighbours(leader, needs_runs || lines.empty() ? inner : lines[lines.size() - 1]);
  }

  // A product of floats is the user's choice. One of narrower values may have been widened by accident.
  void on_matrix_units(const contraction_problem& problem) {
    if (!has_matrix_units(call_.target) || problem.packing != word_packing::single) return;
    for (const problem_side& side : problem.sides) {
      if (side.leader == none || size_of(element_of(code_, side.leader)) > 2) continue;
      return out_.advise(format(
          "The product with {} is taken in {}, which keeps it off the matrix units. It would be fast if both "
          "factors were 8-bit integers, or the same 16-bit float: cast<lm::half> makes one of a computed "
          "factor.",
          out_.access_text(side.leader), name_of(problem.sum_type)));
    }
  }

  void on_serial_fallback() {
    const contraction_problem problem(call_);
    std::string cause =
        "its parts would not fit one buffer, or the device's cap on loops. It would be fast on slices";
    if (!suits_contraction(problem)) {
      cause = problem.sum_type == type::none
                  ? "its sums differ in type. It would be fast if they had one type"
                  : format(
                        "a further reduction surrounds its sum, and one of the two has more than {} terms. "
                        "It would be fast with fewer",
                        longest_float_sum);
    }
    out_.advise(format("A contraction runs as a serial loop for each output, because {}.", cause));
  }

  const stage_call& call_;
  const program& code_;
  call_explainer& out_;
};

}  // namespace lamina::opencl::detail
