#pragma once

#include <cstdint>

#include <lamina/program/arguments.hpp>
#include <lamina/program/binding.hpp>
#include <lamina/program/check_views.hpp>
#include <lamina/program/error.hpp>
#include <lamina/program/host_values.hpp>

namespace lamina::detail {
inline namespace LAMINA_ISA {

// Works out a binding.
class binder {
 public:
  binder(const program& code, const arguments& call, binding& result)
      : code_(code), call_(call), result_(result), host_(code, call, result) {}

  void run() {
    check_views(code_, call_);
    infer_extents();
    host_.evaluate_uniform_nodes();
    check_extent_values();
    for (const requirement& each : code_.requirements) {
      if (host_.integer(each.condition) == 0) fail(code_.name, {each.message});
    }
    apply_given_extents();
    host_.bound_nodes();
    result_.scratch_bytes = 0;
    for (int id = 0; id < code_.accesses.size(); ++id) bind_access(code_.accesses[id], result_.accesses[id]);
  }

 private:
  struct axis_name {
    int tensor;
    int axis;
  };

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

  void check_extent_values() const {
    for (const int id : code_.extent_values) {
      const node& each = code_.nodes[id];
      if (host_.value_of(each).integer <= INT32_MAX) continue;
      fail(code_.name, {"the extent of ",
                        each.code == op::extent ? code_.indices[each.symbol].name : tensor_name(each.symbol),
                        " is used as an int32 value, but is ", host_.value_of(each).integer});
    }
  }

  void apply_given_extents() {
    for (int index = 0; index < code_.indices.size(); ++index) {
      const index_symbol& symbol = code_.indices[index];
      std::int64_t& extent = result_.extents[index];
      if (symbol.extent != none) {
        const std::int64_t given = host_.integer(symbol.extent);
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

  // Folds the subscript into `bound`, and returns the least and greatest value that it takes.
  range bind_affine(const access& place, int axis, std::int64_t stride, bound_access& bound) const {
    const int id = place.axes[axis].value;
    bound_access form{};
    bool fine = host_.add_affine(id, 1, form);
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

  [[gnu::always_inline]] void bind_access(const access& place, bound_access& bound) {
    bound.offset = 0;
    bound.inside = only(place.rank) - 1;
#pragma GCC unroll 16
    for (std::int64_t& stride : bound.strides) stride = 0;
    if (code_.tensors[place.tensor].use == role::temporary) return bind_temporary(place, bound);
    const tensor_argument& view = call_.tensors[place.tensor];
    for (int axis = 0; axis < place.rank; ++axis) {
      const subscript& each = place.axes[axis];
      const std::int64_t stride = view.extents[axis] > 1 ? view.strides[axis] : 0;
      if (each.kind == subscript_kind::bare && !place.padded()) {
        bound.strides[code_.nodes[each.value].symbol] += stride;
      } else if ((place.indices & empty_) == 0) {
        bind_unproved_axis(place, axis, stride, bound);
      }
    }
  }

  [[gnu::noinline]] void bind_unproved_axis(const access& place, int axis, std::int64_t stride,
                                            bound_access& bound) const {
    const subscript& each = place.axes[axis];
    const range taken = each.kind == subscript_kind::computed ? host_.bounds(each.value)
                                                              : bind_affine(place, axis, stride, bound);
    if (includes(range{0, call_.tensors[place.tensor].extents[axis] - 1}, taken)) return;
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

  [[gnu::cold]] void bind_temporary(const access& place, bound_access& bound) {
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
  host_values host_;
};

// Checks a call and finds its sizes. Throws lamina::error; allocates nothing otherwise.
[[gnu::noinline]] inline binding bind(const program& code, const arguments& call) {
  binding result;
  binder(code, call, result).run();
  return result;
}

}  // namespace LAMINA_ISA
}  // namespace lamina::detail
