#pragma once

// Source depends on the layout and size class of a call. Where there is no call, one is made up: dense
// row-major tensors, of the sizes that the user names.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <lamina/analysis/host_values.hpp>
#include <lamina/call/bind.hpp>
#include <lamina/opencl/target/stage_call.hpp>
#include <lamina/opencl/target/text.hpp>
#include <lamina/support/error.hpp>

namespace lamina::opencl {

// The extent of an index ("b"), the value of a scalar ("eps"), or the extent of a tensor's axis that no
// index subscripts alone ("table[0]").
struct setting {
  template <class Number>
    requires std::is_arithmetic_v<Number>
  setting(std::string new_name, Number new_value)
      : name(std::move(new_name)), value(static_cast<double>(new_value)) {}

  std::string name;
  double value;
};

namespace detail {

class example_call {
 public:
  LAMINA_COLD example_call(const program& code, const std::vector<setting>& settings)
      : code_(code), settings_(settings), used_(settings.size()) {
    choose_scalars();
    choose_extents();
    for (int index = 0; index < code_.indices.size(); ++index)
      derived_ |= code_.indices[index].is_derived ? only(index) : 0;
    // A gradient's results come last, and take the shapes of its inputs.
    for (int tensor = 0; tensor < count_arguments(code_); ++tensor) {
      if (code_.tensors[tensor].use == role::output) evaluate_extents(derived_);
      lay_out(tensor);
    }
    if (outcome_.ok() && keeps_values(code_))
      keep_first_failure(outcome_, lay_out_kept_tensors(code_, given_));
    for (std::size_t each = 0; each < used_.size(); ++each) {
      if (used_[each] == 0) {
        keep_first_failure(
            outcome_,
            failure(format("{}: \"{}\" is given twice, or is no free index, scalar or axis of this layer",
                           code_.name, settings_[each].name)));
      }
    }
  }

  // The first mistake in the settings. The arguments mean nothing unless it is ok.
  [[nodiscard]] const status& outcome() const { return outcome_; }
  [[nodiscard]] const arguments& given() const { return given_; }

 private:
  const setting* find(std::string_view name) {
    for (std::size_t each = 0; each < settings_.size(); ++each) {
      if (settings_[each].name != name) continue;
      used_[each] = 1;
      return &settings_[each];
    }
    return nullptr;
  }

  // 1 stands in for a value that is refused.
  [[nodiscard]] std::int64_t whole(const setting& given, range limits) {
    constexpr double exact = 0x1p53;
    const bool fits = given.value >= std::max(static_cast<double>(limits.low), -exact) &&
                      given.value <= std::min(static_cast<double>(limits.high), exact);
    if (!fits || static_cast<double>(static_cast<std::int64_t>(given.value)) != given.value) {
      keep_first_failure(outcome_, failure(format("{}: \"{}\" must be a whole number from {} to {}",
                                                  code_.name, given.name, limits.low, limits.high)));
      return 1;
    }
    return static_cast<std::int64_t>(given.value);
  }

  void choose_scalars() {
    for (int scalar = 0; scalar < code_.scalars.size(); ++scalar) {
      const scalar_symbol& symbol = code_.scalars[scalar];
      number& value = given_.scalars[scalar];
      value = symbol.has_default ? symbol.default_value : number{1, 1};
      const setting* named = find(symbol.name);
      if (named == nullptr) continue;
      if (!is_float(symbol.declared)) value.integer = whole(*named, range_of(symbol.declared));
      value.real = symbol.declared == type::f64 ? named->value : static_cast<float>(named->value);
    }
  }

  // Unnamed extents are as large as keeps the work near 2^30 points.
  void choose_extents() {
    int deepest = 1;
    for (const node& each : code_.nodes) deepest = std::max(deepest, count_of(each.indices | each.bound));
    usual_extent_ = std::int64_t{1} << std::min(12, 30 / deepest);
    for (int index = 0; index < code_.indices.size(); ++index) {
      const setting* named = code_.indices[index].extent == none ? find(code_.indices[index].name) : nullptr;
      extents_[index] = named != nullptr ? whole(*named, {1, max_count}) : usual_extent_;
    }
    for (tensor_argument& each : given_.tensors) std::ranges::fill(each.extents, usual_extent_);
    evaluate_extents(only(code_.indices.size()) - 1);
  }

  void evaluate_extents(index_set indices) {
    const std::vector<number> values = evaluate_at(0);
    for (const int index : members{indices}) {
      const int given = code_.indices[index].extent;
      if (given != none) extents_[index] = values[static_cast<std::size_t>(given)].integer;
    }
  }

  // Every node where the indices in `at_end` are at their last position and the others at 0. Loads give 0.
  [[nodiscard]] LAMINA_COLD std::vector<number> evaluate_at(index_set at_end) const {
    std::vector<number> values;
    for (const node& each : code_.nodes) {
      number value{};
      if (each.code == op::index) {
        value.integer = has(at_end, each.symbol) ? extents_[each.symbol] - 1 : 0;
      } else if (each.code != op::load && !is_reduction(each.code)) {
        value = host_value(code_, each, given_, extents_,
                           [&](int input) { return values[static_cast<std::size_t>(input)]; });
      }
      values.push_back(value);
    }
    return values;
  }

  // Just large enough for every subscript: a padded one is taken to overhang both ends alike.
  [[nodiscard]] LAMINA_COLD std::int64_t needed_extent(int tensor, int axis) const {
    const std::vector<number> first = evaluate_at(0);
    const std::vector<number> last = evaluate_at(~index_set{0});
    std::int64_t needed = 1;
    for (const access& place : code_.accesses) {
      if (place.tensor != tensor ||
          (code_.tensors[tensor].use == role::input && (place.indices & derived_) != 0))
        continue;
      const auto id = static_cast<std::size_t>(place.axes[axis].value);
      if (is_plain_axis(place, axis)) return last[id].integer + 1;
      const std::int64_t low = std::min(first[id].integer, last[id].integer);
      const std::int64_t high = std::max(first[id].integer, last[id].integer);
      needed = std::max(needed, high + 1 + (place.padded() ? std::min<std::int64_t>(low, 0) : 0));
      needed = std::max(needed, periodic_extent(place.axes[axis], last));
    }
    return needed;
  }

  // The last point says little about a remainder or a loaded subscript.
  [[nodiscard]] std::int64_t periodic_extent(const subscript& along,
                                             const std::vector<number>& values) const {
    const node& top = code_.nodes[along.value];
    if (along.kind != subscript_kind::computed) return 0;
    if (top.code == op::remainder) return values[static_cast<std::size_t>(top.operands[1])].integer;
    const node_set inputs = reachable(code_, just(along.value));
    for (const int id : inputs) {
      if (code_.nodes[id].code == op::load) return usual_extent_;
    }
    return 0;
  }

  LAMINA_COLD void lay_out(int tensor) {
    const tensor_symbol& symbol = code_.tensors[tensor];
    tensor_argument& view = given_.tensors[tensor];
    std::uint64_t inner = 1;
    for (int axis = symbol.rank - 1; axis >= 0; --axis) {
      const setting* named = find(format("{}[{}]", symbol.name, axis));
      view.extents[axis] = named != nullptr ? whole(*named, {1, max_count}) : needed_extent(tensor, axis);
      view.strides[axis] = static_cast<std::int64_t>(inner);
      inner *= static_cast<std::uint64_t>(view.extents[axis]);
    }
    // Any address will do that no other tensor has.
    view.data = &view;
    view.allocation = &view;
  }

  const program& code_;
  const std::vector<setting>& settings_;
  std::vector<int> used_;
  status outcome_;
  index_set derived_ = 0;
  std::int64_t usual_extent_ = 1;
  std::int64_t extents_[max_indices]{};
  arguments given_{};
};

}  // namespace detail
}  // namespace lamina::opencl
