// The steps of binding that every program needs: its extents and its bare subscripts.
#pragma once

#include <cstdint>

#include <lamina/analysis/binding.hpp>
#include <lamina/call/check_views.hpp>
#include <lamina/ir/arguments.hpp>
#include <lamina/support/error.hpp>

namespace lamina::detail {
inline namespace LAMINA_ISA {

[[gnu::cold]] inline status scratch_overflows(const program& code) {
  return failure(code.name, {"the size of its scratch memory overflows"});
}

class binder {
 public:
  binder(const program& code, const arguments& call, binding& result, bool has_kept_views = true)
      : code_(code), call_(call), result_(result), has_kept_views_(has_kept_views) {}

  // The first step, after check_views. It leaves out the extents that are given.
  [[gnu::noinline]] status find_extents() {
    LAMINA_TRY(infer_extents());
    return check_extent_values();
  }

  status give_extent(int index, std::int64_t given) {
    const char* const name = code_.indices[index].name;
    std::int64_t& extent = result_.extents[index];
    if (given < 0) return failure(code_.name, {"index \"", name, "\" is given the negative extent ", given});
    if (has(inferred_, index) && given != extent) {
      return failure(code_.name, {"index \"", name, "\" is given as ", given, " but is ", extent, " in ",
                                  tensor_name(sources_[index].tensor), " (axis ", sources_[index].axis, ")"});
    }
    extent = given;
    return {};
  }

  // The last step. It leaves out the axes that are not plain.
  [[gnu::noinline]] status bind_accesses() {
    LAMINA_TRY(check_extents());
    result_.scratch_bytes = 0;
    for (int id = 0; id < code_.accesses.size(); ++id) bind_access(code_.accesses[id], result_.accesses[id]);
    return result_.scratch_bytes > max_count ? scratch_overflows(code_) : status();
  }

  index_set empty_indices() const { return empty_; }

 private:
  struct axis_name {
    int tensor;
    int axis;
  };

  const char* tensor_name(int tensor) const { return code_.tensors[tensor].name; }

  status infer_extents() {
    for (const access& place : code_.accesses) {
      if (!has_kept_views_ && code_.tensors[place.tensor].use == role::kept) continue;
      for (int axis = 0; axis < place.rank; ++axis) {
        if (!is_plain_axis(place, axis)) continue;
        const int index = code_.nodes[place.axes[axis].value].symbol;
        const std::int64_t extent = call_.tensors[place.tensor].extents[axis];
        if (!has(inferred_, index)) {
          inferred_ |= only(index);
          sources_[index] = {place.tensor, axis};
          result_.extents[index] = extent;
        } else if (result_.extents[index] != extent) {
          return failure(code_.name,
                         {"index \"", code_.indices[index].name, "\" is ", result_.extents[index], " in ",
                          tensor_name(sources_[index].tensor), " (axis ", sources_[index].axis, ") but ",
                          extent, " in ", tensor_name(place.tensor), " (axis ", axis, ")"});
        }
      }
    }
    return {};
  }

  status check_extent_values() const {
    for (const int id : code_.extent_values) {
      const node& each = code_.nodes[id];
      const bool is_of_index = each.code == op::extent;
      const std::int64_t extent = is_of_index ? result_.extents[each.symbol]
                                              : call_.tensors[each.symbol].extents[each.constant.integer];
      if (extent <= INT32_MAX) continue;
      return failure(code_.name, {"the extent of ",
                                  is_of_index ? code_.indices[each.symbol].name : tensor_name(each.symbol),
                                  " is used as an int32 value, but is ", extent});
    }
    return {};
  }

  status check_extents() {
    for (int index = 0; index < code_.indices.size(); ++index) {
      if (code_.indices[index].counts_parts) result_.extents[index] = 0;
      const std::int64_t extent = result_.extents[index];
      if (has(code_.value_indices, index) && extent > INT32_MAX) {
        return failure(code_.name, {"index \"", code_.indices[index].name,
                                    "\" is used as an int32 value, but has the extent ", extent});
      }
      if (extent == 0) empty_ |= only(index);
    }
    // Every loop nest runs over the indices of an access or of a reduction, so only those products need fit.
    if (fits(only(code_.indices.size()) - 1)) return {};
    for (const node& each : code_.nodes) {
      if (!fits(each.indices | each.bound))
        return failure(code_.name, {"the product of its extents overflows"});
    }
    return {};
  }

  [[gnu::noinline]] bool fits(index_set indices) const {
    std::int64_t points = 1;
    for (const int index : members{indices & ~empty_}) {
      if (!multiply_within_limit(points, result_.extents[index])) return false;
    }
    return true;
  }

  [[gnu::always_inline]] void bind_access(const access& place, bound_access& bound) {
    bound.offset = 0;
    bound.inside = only(place.rank) - 1;
#pragma GCC unroll 16
    for (std::int64_t& stride : bound.strides) stride = 0;
    if (const tensor_symbol& tensor = code_.tensors[place.tensor]; !tensor.is_argument()) {
      if (tensor.use == role::temporary) return bind_temporary(place, bound);
      find_kept_memory(place, bound);
    }
    const tensor_argument& view = call_.tensors[place.tensor];
    for (int axis = 0; axis < place.rank; ++axis) {
      if (is_plain_axis(place, axis) && view.extents[axis] > 1)
        bound.strides[code_.nodes[place.axes[axis].value].symbol] += view.strides[axis];
    }
  }

  [[gnu::cold]] void bind_temporary(const access& place, bound_access& bound) {
    std::int64_t count = 1;
    for (int index = code_.indices.size() - 1; index >= 0; --index) {
      if (!has(place.indices, index)) continue;
      bound.strides[index] = count;
      count *= result_.extents[index];
    }
    const std::int64_t bytes = count * size_of(code_.tensors[place.tensor].element);
    bound.scratch_offset = take_scratch(bytes);
  }

  // The first access of a kept tensor takes the memory for all of them.
  [[gnu::cold]] void find_kept_memory(const access& place, bound_access& bound) {
    int first = 0;
    while (code_.accesses[first].tensor != place.tensor) ++first;
    const tensor_symbol& tensor = code_.tensors[place.tensor];
    bound.scratch_offset = &code_.accesses[first] == &place
                               ? take_scratch(result_.points(tensor.indices) * size_of(tensor.element))
                               : result_.accesses[first].scratch_offset;
  }

  // Too large a total stays just above max_count.
  std::int64_t take_scratch(std::int64_t bytes) {
    const std::int64_t offset = result_.scratch_bytes;
    result_.scratch_bytes = least(offset + rounded_up(bytes, scratch_alignment), max_count + 1);
    return offset;
  }

  const program& code_;
  const arguments& call_;
  binding& result_;
  bool has_kept_views_;
  index_set inferred_ = 0;
  index_set empty_ = 0;
  axis_name sources_[max_indices];
};

}  // namespace LAMINA_ISA
}  // namespace lamina::detail
