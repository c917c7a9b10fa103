// What the host can tell of a call that a work-item will make.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <lamina/device/call.hpp>

namespace lamina::device {

struct explanation {
  std::size_t local_bytes;          // in arrays of hidden values and accumulators
  std::vector<std::string> advice;  // a sentence for each thing that is slow; empty if nothing is
};

}  // namespace lamina::device

namespace lamina::detail::item {
inline namespace LAMINA_ISA {

// `needs_intact` is the schedule's.
inline status check_call(const program& code, const std::uint32_t* needs_intact, const arguments& call) {
  const status_or<binding> sizes = bind(code, call);
  LAMINA_TRY(sizes);
  for (int index = 0; index < code.indices.size(); ++index) {
    if (sizes->extents[index] > INT32_MAX)
      return failure(code.name, {"index \"", code.indices[index].name, "\" is too long for one work-item"});
  }
  for (int tensor = 0; tensor < count_arguments(code); ++tensor) {
    const tensor_symbol& symbol = code.tensors[tensor];
    for (int axis = 0; axis < symbol.rank; ++axis) {
      if (call.tensors[tensor].extents[axis] > INT32_MAX)
        return failure(code.name, {symbol.name, " is too long for one work-item on axis ", axis});
    }
    for (const int input : members{needs_intact[tensor]}) {
      if (sizes->points(symbol.indices) == 0 ||
          !same_view(call.tensors[tensor], call.tensors[input], symbol.rank))
        continue;
      return failure(code.name, {"output ", symbol.name, " overlaps ", code.tensors[input].name,
                                 ", which one work-item still needs after writing it"});
    }
  }
  return {};
}

inline device::explanation explanation_of(const program& code, std::size_t local_bytes, index_set repeated,
                                          index_set fixed) {
  device::explanation result{local_bytes, {}};
  for (const int index : members{repeated}) {
    result.advice.push_back(
        std::string("Costly values along \"") + code.indices[index].name +
        "\" are computed several times, because " +
        (has(fixed, index) ? "there are too many to keep." : "its extent is not fixed at compile time."));
  }
  return result;
}

struct input_sets {
  std::uint32_t needs_intact[max_arguments];
};

// A schedule is too large to become part of the program, so these take from it at compile time.
constexpr input_sets inputs_needed_intact(const schedule& made) {
  input_sets found{};
  for (int tensor = 0; tensor < max_arguments; ++tensor)
    found.needs_intact[tensor] = made.needs_intact[tensor];
  return found;
}

constexpr std::size_t bytes_in_tables(const schedule& made) {
  std::size_t total = 0;
  for (const table& each : made.tables) total += static_cast<std::size_t>(each.size) * size_of(each.element);
  return total;
}

template <const auto& Layer>
struct checking {
  template <class... Named>
  status operator()([[maybe_unused]] const Named&... given) const {
    if constexpr (has_mistakes<Layer, Named...>) {
      return {};
    } else {
      arguments call;
      LAMINA_TRY(gather_all<Layer, host_memory>(Layer.code, call, item::described<Layer>(given)...));
      constexpr input_sets inputs = inputs_needed_intact(schedule_of<Layer, Named...>);
      return check_call(Layer.code, inputs.needs_intact, call);
    }
  }
};

template <const auto& Layer>
struct explaining {
  template <class... Named>
  device::explanation operator()(const Named&... /*given*/) const {
    if constexpr (has_mistakes<Layer, Named...>) {
      return {};
    } else {
      constexpr std::size_t bytes = bytes_in_tables(schedule_of<Layer, Named...>);
      constexpr index_set repeated = schedule_of<Layer, Named...>.repeated;
      constexpr index_set fixed = fixed_extents(Layer.code, shapes_of<Layer, Named...>()).fixed_indices();
      return explanation_of(Layer.code, bytes, (repeated & ~fixed) != 0 ? repeated & ~fixed : repeated,
                            fixed);
    }
  }
};

}  // namespace LAMINA_ISA
}  // namespace lamina::detail::item
