// From the types of a call's named arguments to its schedule.
#pragma once

#include <cstdint>
#include <type_traits>

#include <lamina/call/gather.hpp>
#include <lamina/device/execute.hpp>
#include <lamina/device/scheduler.hpp>
#include <lamina/ir/rename.hpp>

namespace lamina::detail::item {

template <class Named>
using value_of = std::remove_reference_t<decltype((std::declval<const Named&>().value))>;

// `passed::Key`: a tensor's position, or the complement of a scalar's.
template <const auto& Layer, class Named>
inline constexpr int key_of_argument = find_symbol(Layer.code.tensors, Named::label.text) != none
                                           ? find_symbol(Layer.code.tensors, Named::label.text)
                                           : ~find_symbol(Layer.code.scalars, Named::label.text);

// The argument as the host's checks take it.
template <const auto& Layer, class Named>
auto described(const Named& given) {
  if constexpr (key_of_argument<Layer, Named> < 0) {
    return arg<Named::label> = std::remove_const_t<value_of<Named>>(given.value);
  } else {
    return arg<Named::label> = tensor_traits<value_of<Named>>::on_host(given.value);
  }
}

template <const auto& Layer, class Named>
constexpr bool is_taken() {
  using traits = tensor_traits<value_of<Named>>;
  if constexpr (key_of_argument<Layer, Named> < 0) {
    return argument_is_right<Layer, host_memory, Named>();
  } else if constexpr (is_tensor<value_of<Named>>) {
    return tensor_is_right<Layer, host_memory, Named::label,
                           host_view<typename traits::element, traits::rank>>();
  } else {
    using given = mistakes::given<std::remove_const_t<value_of<Named>>>;
    mistakes::report<mistakes::argument_is_not_a_view_for_this_emitter<Named::label, given>>();
    return false;
  }
}

template <const auto& Layer, class Named>
constexpr void note_shape(fixed_shapes& shapes) {
  if constexpr (key_of_argument<Layer, Named> >= 0) {
    using traits = tensor_traits<value_of<Named>>;
    for (int axis = 0; axis != traits::rank; ++axis)
      shapes.of[key_of_argument<Layer, Named>][axis] = traits::fixed_extent(axis);
    if (nests_elements<value_of<Named>>) shapes.arrays |= only(key_of_argument<Layer, Named>);
  }
}

template <const auto& Layer, class... Named>
constexpr fixed_shapes shapes_of() {
  fixed_shapes shapes{};
  (note_shape<Layer, Named>(shapes), ...);
  return shapes;
}

template <const auto& Layer, class... Named>
inline constexpr auto schedule_of =
    make_schedule(with_unified_indices(Layer.code), shapes_of<Layer, Named...>());

template <const auto& Layer, class... Named>
constexpr bool fits_shapes() {
  constexpr int conflict = fixed_extents(Layer.code, shapes_of<Layer, Named...>()).conflict();
  if constexpr (conflict != none) {
    constexpr const char* culprit = Layer.code.indices[conflict].name;
    mistakes::report<mistakes::fixed_extents_differ_along<name_from<length_of(culprit)>(culprit)>>();
  } else if constexpr (schedule_of<Layer, Named...>.is_too_large) {
    using too_large = mistakes::layer_exceeds_the_limit_of<"4096 steps or 512 loops of one work-item">;
    // Unless it depends on the layer, clang reports it as soon as it reads this template.
    mistakes::report<std::enable_if_t<schedule_of<Layer, Named...>.is_too_large, too_large>>();
  } else {
    return true;
  }
  return false;
}

template <const auto& Layer, class... Named>
constexpr bool find_mistakes() {
  static_assert((named<Named> && ...), "arguments are passed by name, like \"x\"_a = view");
  if constexpr (names_are_right<Layer, Named...>()) {
    if constexpr ((is_taken<Layer, Named>() && ...)) return !fits_shapes<Layer, Named...>();
  }
  return true;
}

// True, with a compile error that says why, if the call cannot be scheduled.
template <const auto& Layer, class... Named>
inline constexpr bool has_mistakes = find_mistakes<Layer, Named...>();

template <const auto& Layer, class... Named>
LAMINA_ITEM_INLINE void run(const Named&... given) {
  if constexpr (!has_mistakes<Layer, Named...>) {
    using arguments_type = call_arguments<passed<key_of_argument<Layer, Named>, value_of<Named>>...>;
    using runner = machine<listing<schedule_of<Layer, Named...>>, arguments_type>;
    typename runner::frame state;
    runner::run(state, arguments_type{{given.value}...});
  }
}

template <class Named>
constexpr auto unwrapped(const Named& given) {
  if constexpr (is_wrapped_reference<std::remove_const_t<value_of<Named>>>) {
    return arg<Named::label> = given.value.get();
  } else {
    return named_argument<Named::label, value_of<Named>&>{given.value};
  }
}

// Calls `Use{}` with the arguments of a call, and those in its bundles.
template <class Use, class... Named>
constexpr auto with_bundles_opened(const Named&... given) {
  return boost::hana::unpack(detail::flatten(given...),
                             [](const auto&... each) { return Use{}(item::unwrapped(each)...); });
}

template <const auto& Layer>
struct running {
  template <class... Named>
  LAMINA_ITEM_INLINE void operator()(const Named&... given) const {
    item::run<Layer>(given...);
  }
};

}  // namespace lamina::detail::item
