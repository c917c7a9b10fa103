#pragma once

#include <cstdint>

#include <lamina/program/binder.hpp>
#include <lamina/program/host_values.hpp>
#include <lamina/program/stack.hpp>

namespace lamina::detail {
inline namespace LAMINA_ISA {

// Binds a program whose requirements, given extents or subscripts have to be worked out on the host.
class evaluating_binder {
 public:
  evaluating_binder(const program& code, const arguments& call, binding& result, host_values& host)
      : code_(code), call_(call), result_(result), host_(host) {}

  void run() {
    binder steps(code_, call_, result_);
    steps.find_extents();
    host_.evaluate_uniform_nodes();
    for (const requirement& each : code_.requirements) {
      if (host_.integer(each.condition) == 0) fail(code_.name, {each.message});
    }
    for (int index = 0; index < code_.indices.size(); ++index) {
      if (code_.indices[index].extent != none)
        steps.give_extent(index, host_.integer(code_.indices[index].extent));
    }
    steps.bind_accesses();
    host_.bound_nodes();
    for (int id = 0; id < code_.accesses.size(); ++id) {
      const access& place = code_.accesses[id];
      for (int axis = 0; axis < place.rank && (place.indices & steps.empty_indices()) == 0; ++axis) {
        if (!is_plain_axis(place, axis)) bind_unproved_axis(place, axis, result_.accesses[id]);
      }
    }
  }

 private:
  const char* tensor_name(int tensor) const { return code_.tensors[tensor].name; }

  // Folds the subscript into `bound`, and returns the least and greatest value that it takes.
  range bind_affine(const access& place, int axis, std::int64_t stride, bound_access& bound) const {
    const int id = place.axes[axis].value;
    affine_form form;
    bool fine = host_.find_affine_form(id, form);
    range taken{form.constant, form.constant};
    std::int64_t offset = form.constant;
    fine = fine && multiply_within_limit(offset, stride);
    bound.offset += fine ? offset : 0;
    for (const int index : members{code_.nodes[id].indices}) {
      std::int64_t reach = form.coefficients[index];
      fine = fine && multiply_within_limit(reach, result_.extents[index] - 1);
      if (!fine) break;
      (reach < 0 ? taken.low : taken.high) += reach;
      std::int64_t step = reach;
      fine = multiply_within_limit(step, stride);
      if (fine && reach != 0) bound.strides[index] += form.coefficients[index] * stride;
    }
    if (!fine || (place.padded() && !includes(range_of(type::i32), taken))) {
      fail(code_.name, {"the subscript of ", tensor_name(place.tensor), " on axis ", axis, " overflows"});
    }
    return taken;
  }

  [[gnu::noinline]] void bind_unproved_axis(const access& place, int axis, bound_access& bound) const {
    const subscript& each = place.axes[axis];
    const tensor_argument& view = call_.tensors[place.tensor];
    const std::int64_t stride = view.extents[axis] > 1 ? view.strides[axis] : 0;
    const range taken = each.kind == subscript_kind::computed ? host_.bounds(each.value)
                                                              : bind_affine(place, axis, stride, bound);
    if (includes(range{0, view.extents[axis] - 1}, taken)) return;
    bound.inside &= ~only(axis);
    if (!place.padded()) refuse_unless_clamped(place, axis, taken);
  }

  [[gnu::cold]] void refuse_unless_clamped(const access& place, int axis, range taken) const {
    const std::int64_t extent = call_.tensors[place.tensor].extents[axis];
    const subscript& each = place.axes[axis];
    if (each.kind == subscript_kind::computed && !host_.reaches_bounds(each.value)) {
      if (extent > 0) return;
      fail(code_.name, {tensor_name(place.tensor), " is read, but is empty on axis ", axis});
    }
    fail(code_.name, {"the subscript of ", tensor_name(place.tensor), " on axis ", axis, " runs from ",
                      taken.low, " to ", taken.high, ", but that axis has ", extent, " elements"});
  }

  const program& code_;
  const arguments& call_;
  binding& result_;
  host_values& host_;
};

// Checks a call and finds its sizes. Throws lamina::error; allocates nothing otherwise.
// Precondition: `result.accesses` has room for the program's.
[[gnu::noinline]] inline void bind_into(const program& code, const arguments& call, binding& result) {
  host_values host(code, call, result, LAMINA_ON_STACK(host_values::entry, code.nodes.size()));
  evaluating_binder(code, call, result, host).run();
}

// The same, with room of its own.
inline binding bind(const program& code, const arguments& call) {
  binding result;
  result.owned = std::make_unique<bound_access[]>(static_cast<std::size_t>(code.accesses.size()));
  result.accesses = result.owned.get();
  bind_into(code, call, result);
  return result;
}

constexpr bool binds_plainly(const program& code) {
  for (const access& place : code.accesses) {
    if (place.padded()) return false;
  }
  return code.host_nodes.empty();
}

// bind_into for a program that binds_plainly. A file whose layers all do need not compile the host's
// arithmetic.
[[gnu::noinline]] inline void bind_plainly_into(const program& code, const arguments& call, binding& result) {
  binder steps(code, call, result);
  steps.find_extents();
  steps.bind_accesses();
}

}  // namespace LAMINA_ISA
}  // namespace lamina::detail
