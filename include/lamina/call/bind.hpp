#pragma once

#include <cstdint>

#include <lamina/analysis/host_values.hpp>
#include <lamina/call/binder.hpp>
#include <lamina/support/stack.hpp>

namespace lamina::detail {
inline namespace LAMINA_ISA {

// Binds a program whose requirements, given extents or subscripts have to be worked out on the host.
class evaluating_binder {
 public:
  evaluating_binder(const program& code, const arguments& call, binding& result, host_values& host)
      : code_(code), call_(call), result_(result), host_(host) {}

  // For a layer as it was written.
  status run() {
    LAMINA_TRY(check_views(code_, call_));
    LAMINA_TRY(bind());
    return is_refused() ? describe_refusal() : status();
  }

  // A requirement that fails, or a subscript that leaves its axis, only makes it refused. A call may then
  // take another plan, and must not have allocated a message.
  status bind() {
    binder steps(code_, call_, result_);
    LAMINA_TRY(bind_extents(steps));
    if (is_refused()) return {};
    LAMINA_TRY(steps.bind_accesses());
    host_.bound_nodes();
    for (int id = 0; id < code_.accesses.size(); ++id) {
      const access& place = code_.accesses[id];
      for (int axis = 0; axis < place.rank && (place.indices & steps.empty_indices()) == 0; ++axis) {
        if (!is_plain_axis(place, axis) && !bind_unproved_axis(place, axis, result_.accesses[id])) return {};
      }
    }
    return {};
  }

  // The extents alone, without a look at the views of kept tensors.
  status run_for_extents() {
    binder steps(code_, call_, result_, false);
    LAMINA_TRY(bind_extents(steps));
    return is_refused() ? describe_refusal() : status();
  }

  bool is_refused() const { return refusal_.message != nullptr || refusal_.place != nullptr; }

  // Once it is refused: the requirement's message, or null if it was a subscript.
  const char* failed_requirement() const { return refusal_.message; }

 private:
  struct refusal {
    const char* message = nullptr;
    const access* place = nullptr;
    int axis = 0;
    range taken{};  // by the subscript; empty if it overflows
  };

  status bind_extents(binder& steps) {
    LAMINA_TRY(steps.find_extents());
    host_.evaluate_uniform_nodes();
    for (const requirement& each : code_.requirements) {
      if (host_.integer(each.condition) != 0) continue;
      refusal_.message = each.message;
      return {};
    }
    for (int index = 0; index < code_.indices.size(); ++index) {
      if (code_.indices[index].extent != none)
        LAMINA_TRY(steps.give_extent(index, host_.integer(code_.indices[index].extent)));
    }
    return {};
  }

  // Folds the subscript into `bound`, and returns the least and greatest value that it takes, or an empty
  // range if it overflows.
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
    return fine && (!place.padded() || includes(range_of(type::i32), taken)) ? taken : range{1, 0};
  }

  [[gnu::noinline]] bool bind_unproved_axis(const access& place, int axis, bound_access& bound) {
    const subscript& each = place.axes[axis];
    const tensor_argument& view = call_.tensors[place.tensor];
    const std::int64_t stride = view.extents[axis] > 1 ? view.strides[axis] : 0;
    const range taken = each.kind == subscript_kind::computed ? host_.bounds(each.value)
                                                              : bind_affine(place, axis, stride, bound);
    if (taken.low <= taken.high) {
      if (includes(range{0, view.extents[axis] - 1}, taken)) return true;
      bound.inside &= ~only(axis);
      const bool is_skipped =
          each.kind == subscript_kind::computed && code_.tensors[place.tensor].use == role::output;
      if (place.padded() || is_skipped || (is_clamped(each) && view.extents[axis] > 0)) return true;
    }
    refusal_ = {nullptr, &place, axis, taken};
    return false;
  }

  bool is_clamped(const subscript& each) const {
    return each.kind == subscript_kind::computed && !host_.reaches_bounds(each.value);
  }

  [[gnu::cold]] status describe_refusal() const {
    const auto [message, place, axis, taken] = refusal_;
    if (place == nullptr) return failure(code_.name, {message});
    const char* const tensor = code_.tensors[place->tensor].name;
    if (taken.low > taken.high)
      return failure(code_.name, {"the subscript of ", tensor, " on axis ", axis, " overflows"});
    if (is_clamped(place->axes[axis]))
      return failure(code_.name, {tensor, " is read, but is empty on axis ", axis});
    return failure(code_.name, {"the subscript of ", tensor, " on axis ", axis, " runs from ", taken.low,
                                " to ", taken.high, ", but that axis has ",
                                call_.tensors[place->tensor].extents[axis], " elements"});
  }

  const program& code_;
  const arguments& call_;
  binding& result_;
  host_values& host_;
  refusal refusal_;
};

// Checks a call and finds its sizes. It allocates nothing unless it fails.
// Precondition: `result.accesses` has room for the program's.
[[gnu::noinline]] inline status bind_into(const program& code, const arguments& call, binding& result) {
  host_values host(code, call, result, LAMINA_ON_STACK(host_values::entry, code.nodes.size()));
  return evaluating_binder(code, call, result, host).run();
}

// Gives each kept tensor a row-major view without memory. Whoever makes a call's arguments does this last.
[[gnu::noinline]] inline status lay_out_kept_tensors(const program& code, arguments& call) {
  binding sizes;
  host_values host(code, call, sizes, LAMINA_ON_STACK(host_values::entry, code.nodes.size()));
  LAMINA_TRY(evaluating_binder(code, call, sizes, host).run_for_extents());
  for (const store& each : code.stores) {
    if (!is_kept(code, each.target)) continue;
    const access& target = code.accesses[each.target];
    tensor_argument& view = call.tensors[target.tensor] = {};
    std::int64_t count = 1;
    for (int axis = target.rank - 1; axis >= 0; --axis) {
      view.extents[axis] = sizes.extents[code.nodes[target.axes[axis].value].symbol];
      view.strides[axis] = count;
      if (!multiply_within_limit(count, greatest(view.extents[axis], 0))) return scratch_overflows(code);
    }
  }
  return {};
}

// Whether the call has an output take the place of an input that the plan reads after writing it.
inline bool spoils_an_input(const program& code, const arguments& call) {
  for (int output = 0; output < code.tensors.size(); ++output) {
    for (const int input : members{code.tensors[output].needs_intact}) {
      if (same_view(call.tensors[output], call.tensors[input], code.tensors[output].rank)) return true;
    }
  }
  return false;
}

// Binds a layer's canonical form, once the layer as it was written has accepted the call. Returns null, or
// else why the call has to run as it was written.
[[gnu::noinline]] inline const char* bind_canonical_into(const program& code, const arguments& call,
                                                         binding& result) {
  if (spoils_an_input(code, call)) return "an output replaces an input that another output needs";
  host_values host(code, call, result, LAMINA_ON_STACK(host_values::entry, code.nodes.size()));
  evaluating_binder steps(code, call, result, host);
  if (!steps.bind().ok()) return "its sizes overflow in that form";
  if (!steps.is_refused()) return nullptr;
  return steps.failed_requirement() != nullptr ? steps.failed_requirement()
                                               : "a subscript is clamped to its axis";
}

// A binding with room of its own for the program.
inline binding binding_for(const program& code) {
  binding result;
  result.owned = std::make_unique<bound_access[]>(static_cast<std::size_t>(code.accesses.size()));
  result.accesses = result.owned.get();
  return result;
}

inline status_or<binding> bind(const program& code, const arguments& call) {
  binding result = binding_for(code);
  LAMINA_TRY(bind_into(code, call, result));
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
[[gnu::noinline]] inline status bind_plainly_into(const program& code, const arguments& call,
                                                  binding& result) {
  LAMINA_TRY(check_views(code, call));
  binder steps(code, call, result);
  LAMINA_TRY(steps.find_extents());
  return steps.bind_accesses();
}

}  // namespace LAMINA_ISA
}  // namespace lamina::detail
