#pragma once

#include <cstdint>

#include <lamina/program/arguments.hpp>
#include <lamina/program/arithmetic.hpp>
#include <lamina/program/binding.hpp>
#include <lamina/program/check_views.hpp>
#include <lamina/program/error.hpp>

namespace lamina::detail {
inline namespace LAMINA_ISA {

// Works out a binding. Its tables are left uninitialised, since a call touches only a few entries.
class binder {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init)
  binder(const program& code, const arguments& call, binding& result)
      : code_(code), call_(call), result_(result) {}

  void run() {
    check_views(code_, call_);
    infer_extents();
    for (const int id : code_.host_nodes) {
      if (code_.nodes[id].uniform) values_[id] = value_of(code_.nodes[id]);
    }
    check_extent_values();
    for (const requirement& each : code_.requirements) {
      if (values_[each.condition].integer == 0) fail(code_.name, {each.message});
    }
    apply_given_extents();
    for (const int id : code_.host_nodes) bound_node(id);
    result_.scratch_bytes = 0;
    for (int id = 0; id < code_.accesses.size(); ++id) bind_access(code_.accesses[id], result_.accesses[id]);
  }

 private:
  struct axis_name {
    int tensor;
    int axis;
  };

  // How much is known of a subscript beyond its bounds.
  enum class certainty : std::uint8_t { bounded, reaches_bounds, takes_every_value };

  const char* tensor_name(int tensor) const { return code_.tensors[tensor].name; }

  void infer_extents() {
    for (const access& place : code_.accesses) {
      for (int axis = 0; axis < place.rank && !place.padded(); ++axis) {
        if (place.axes[axis].kind != subscript_kind::bare) continue;
        const int index = code_.nodes[place.axes[axis].value].symbol;
        const std::int64_t extent = call_.tensors[place.tensor].extents[axis];
        if (!has(inferred_, index)) {
          inferred_ |= only(index);
          sources_[index] = {place.tensor, axis};
          result_.extents[index] = extent;
        } else if (result_.extents[index] != extent) {
          fail(code_.name, {"index \"", code_.indices[index].name, "\" is ", result_.extents[index], " in ",
                            tensor_name(sources_[index].tensor), " (axis ", sources_[index].axis, ") but ",
                            extent, " in ", tensor_name(place.tensor), " (axis ", axis, ")"});
        }
      }
    }
  }

  number value_of(const node& each) const {
    switch (each.code) {
      case op::constant: return each.constant;
      case op::scalar: return call_.scalars[each.symbol];
      case op::extent: return {result_.extents[each.symbol], 0};
      case op::axis_extent: return {call_.tensors[each.symbol].extents[each.constant.integer], 0};
      default: break;
    }
    const auto operand = [&](int position) {
      return position < arity(each.code) ? values_[each.operands[position]] : number{};
    };
    return evaluate(code_, each, operand(0), operand(1), operand(2));
  }

  void check_extent_values() const {
    for (const int id : code_.extent_values) {
      const node& each = code_.nodes[id];
      if (value_of(each).integer <= INT32_MAX) continue;
      fail(code_.name, {"the extent of ",
                        each.code == op::extent ? code_.indices[each.symbol].name : tensor_name(each.symbol),
                        " is used as an int32 value, but is ", value_of(each).integer});
    }
  }

  void apply_given_extents() {
    for (int index = 0; index < code_.indices.size(); ++index) {
      const index_symbol& symbol = code_.indices[index];
      std::int64_t& extent = result_.extents[index];
      if (symbol.extent != none) {
        const std::int64_t given = values_[symbol.extent].integer;
        if (given < 0) fail(code_.name, {"index \"", symbol.name, "\" is given the negative extent ", given});
        if (has(inferred_, index) && given != extent) {
          fail(code_.name, {"index \"", symbol.name, "\" is given as ", given, " but is ", extent, " in ",
                            tensor_name(sources_[index].tensor), " (axis ", sources_[index].axis, ")"});
        }
        extent = given;
      }
      if (has(code_.value_indices, index) && extent > INT32_MAX) {
        fail(code_.name,
             {"index \"", symbol.name, "\" is used as an int32 value, but has the extent ", extent});
      }
      if (extent == 0) empty_ |= only(index);
    }
    // Every loop nest runs over the indices of an access or of a reduction, so only those products need fit.
    if (fits(only(code_.indices.size()) - 1)) return;
    for (const node& each : code_.nodes) {
      if (!fits(each.indices | each.bound)) fail(code_.name, {"the product of its extents overflows"});
    }
  }

  bool fits(index_set indices) const {
    std::int64_t points = 1;
    for (const int index : members{indices & ~empty_}) {
      if (!multiply_within_limit(points, result_.extents[index])) return false;
    }
    return true;
  }

  void bound_node(int id) {
    const node& each = code_.nodes[id];
    certainties_[id] = certainty::takes_every_value;
    if (each.uniform && !is_float(each.result)) {
      ranges_[id] = {values_[id].integer, values_[id].integer};
    } else if (each.code == op::index) {
      ranges_[id] = {0, greatest(result_.extents[each.symbol] - 1, 0)};
    } else if (each.code == op::load || is_reduction(each.code) || !is_integer(each.result)) {
      ranges_[id] = each.values;
      certainties_[id] = certainty::bounded;
    } else {
      ranges_[id] = range_after(each, [&](int position) { return ranges_[each.operands[position]]; });
      certainties_[id] =
          includes(ranges_[id], range_of(each.result)) ? certainty::bounded : certainty_of(each);
    }
  }

  certainty certainty_of(const node& each) const {
    const certainty left = certainties_[each.operands[0]];
    if (each.code == op::negate) return left;
    if (each.code < op::divide || each.code > op::multiply) return certainty::bounded;
    const node& a = code_.nodes[each.operands[0]];
    const node& b = code_.nodes[each.operands[1]];
    const certainty right = certainties_[each.operands[1]];
    const certainty weaker = left < right ? left : right;
    const certainty extremes = weaker == certainty::bounded ? weaker : certainty::reaches_bounds;
    if (each.code == op::divide || each.code == op::remainder) {
      if (!b.uniform || ranges_[each.operands[1]].low <= 0) return certainty::bounded;
      if (each.code == op::divide) return left;
      return left == certainty::takes_every_value ? extremes : certainty::bounded;
    }
    if ((a.indices & b.indices) != 0) return certainty::bounded;
    return each.code != op::multiply && (a.uniform || b.uniform) ? weaker : extremes;
  }

  // Adds `multiplier` times an affine node to the form; false on overflow.
  bool add_affine(int id, std::int64_t multiplier, bound_access& form) const {
    const node& each = code_.nodes[id];
    const int a = each.operands[0];
    const int b = each.operands[1];
    if (each.uniform || each.code == op::index) {
      std::int64_t& total = each.uniform ? form.offset : form.strides[each.symbol];
      return (!each.uniform || multiply_within_limit(multiplier, values_[id].integer)) &&
             multiply_within_limit(total += multiplier, 1);
    }
    switch (each.code) {
      case op::add: return add_affine(a, multiplier, form) && add_affine(b, multiplier, form);
      case op::subtract: return add_affine(a, multiplier, form) && add_affine(b, -multiplier, form);
      case op::multiply:
        return multiply_within_limit(multiplier, values_[code_.nodes[a].uniform ? a : b].integer) &&
               add_affine(code_.nodes[a].uniform ? b : a, multiplier, form);
      default: return add_affine(a, each.code == op::negate ? -multiplier : multiplier, form);
    }
  }

  // Folds the subscript into `bound`, and returns the least and greatest value that it takes.
  range bind_affine(const access& place, int axis, std::int64_t stride, bound_access& bound) const {
    const int id = place.axes[axis].value;
    bound_access form{};
    bool fine = add_affine(id, 1, form);
    range taken{form.offset, form.offset};
    std::int64_t offset = form.offset;
    fine = fine && multiply_within_limit(offset, stride);
    bound.offset += fine ? offset : 0;
    for (const int index : members{code_.nodes[id].indices}) {
      std::int64_t reach = form.strides[index];
      fine = fine && multiply_within_limit(reach, result_.extents[index] - 1);
      if (!fine) break;
      (reach < 0 ? taken.low : taken.high) += reach;
      std::int64_t step = reach;
      fine = multiply_within_limit(step, stride);
      if (fine && reach != 0) bound.strides[index] += form.strides[index] * stride;
    }
    if (!fine || (place.padded() && !includes(range_of(type::i32), taken))) {
      fail(code_.name, {"the subscript of ", tensor_name(place.tensor), " on axis ", axis, " overflows"});
    }
    return taken;
  }

  void bind_access(const access& place, bound_access& bound) {
    bound.offset = 0;
    bound.inside = 0;
    for (std::int64_t& stride : bound.strides) stride = 0;
    if (code_.tensors[place.tensor].use == role::temporary) return bind_temporary(place, bound);
    const tensor_argument& view = call_.tensors[place.tensor];
    const bool evaluated = (place.indices & empty_) == 0;
    for (int axis = 0; axis < place.rank; ++axis) {
      const subscript& each = place.axes[axis];
      const std::int64_t stride = view.extents[axis] > 1 ? view.strides[axis] : 0;
      range taken{0, -1};
      if (each.kind == subscript_kind::bare) {
        const int index = code_.nodes[each.value].symbol;
        bound.strides[index] += stride;
        taken.high = result_.extents[index] - 1;
      } else if (evaluated) {
        taken = each.kind == subscript_kind::affine ? bind_affine(place, axis, stride, bound)
                                                    : ranges_[each.value];
      }
      if (includes(range{0, view.extents[axis] - 1}, taken)) {
        bound.inside |= only(axis);
      } else if (evaluated && !place.padded()) {
        refuse_unless_clamped(place, axis, taken);
      }
    }
  }

  void refuse_unless_clamped(const access& place, int axis, range taken) const {
    const std::int64_t extent = call_.tensors[place.tensor].extents[axis];
    const subscript& each = place.axes[axis];
    if (each.kind == subscript_kind::computed && certainties_[each.value] == certainty::bounded) {
      if (extent > 0) return;
      fail(code_.name, {tensor_name(place.tensor), " is read, but is empty on axis ", axis});
    }
    fail(code_.name, {"the subscript of ", tensor_name(place.tensor), " on axis ", axis, " runs from ",
                      taken.low, " to ", taken.high, ", but that axis has ", extent, " elements"});
  }

  void bind_temporary(const access& place, bound_access& bound) {
    std::int64_t count = 1;
    for (int index = code_.indices.size() - 1; index >= 0; --index) {
      if (!has(place.indices, index)) continue;
      bound.strides[index] = count;
      count *= result_.extents[index];
    }
    const std::int64_t bytes = count * size_of(code_.tensors[place.tensor].element);
    result_.scratch_offsets[place.tensor] = result_.scratch_bytes;
    result_.scratch_bytes += (bytes + scratch_alignment - 1) / scratch_alignment * scratch_alignment;
    if (result_.scratch_bytes > max_count) fail(code_.name, {"the size of its scratch memory overflows"});
  }

  const program& code_;
  const arguments& call_;
  binding& result_;
  index_set inferred_ = 0;
  index_set empty_ = 0;
  axis_name sources_[max_indices];
  number values_[max_typed_nodes];
  range ranges_[max_typed_nodes];
  certainty certainties_[max_typed_nodes];
};

// Checks a call and finds its sizes. Throws lamina::error; allocates nothing otherwise.
[[gnu::noinline]] inline binding bind(const program& code, const arguments& call) {
  binding result;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  binder(code, call, result).run();
  return result;
}

}  // namespace LAMINA_ISA
}  // namespace lamina::detail
