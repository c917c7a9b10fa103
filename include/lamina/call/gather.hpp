#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include <boost/hana/for_each.hpp>
#include <boost/hana/tuple.hpp>

#include <lamina/call/bind.hpp>
#include <lamina/call/plan_of.hpp>
#include <lamina/expr/flatten.hpp>
#include <lamina/expr/named.hpp>
#include <lamina/expr/operands.hpp>
#include <lamina/expr/reference_to.hpp>
#include <lamina/ir/arguments.hpp>
#include <lamina/support/error.hpp>
#include <lamina/support/float_mode.hpp>
#include <lamina/views/view.hpp>

namespace lamina::detail {
inline namespace LAMINA_ISA {

// A container stands for a view of its elements, which are writable if it is.
template <class Value>
[[gnu::always_inline]] inline decltype(auto) as_view(Value& value) {
  if constexpr (mdspan_like<Value>) {
    return detail::view_of_mdspan(value);
  } else if constexpr (contiguous<Value>) {
    return lamina::view(value);
  } else {
    return (value);
  }
}

// What a bundle refers to stands for itself.
template <class Value>
  requires is_wrapped_reference<std::remove_const_t<Value>>
[[gnu::always_inline]] inline decltype(auto) as_view(Value& value) {
  return as_view(value.get());
}

// The view or number that a named argument passes.
template <class Named>
using passed_by = std::remove_cvref_t<decltype(as_view(std::declval<decltype(Named::value)&>()))>;

template <const auto& Layer, class Memory, name Name, class View>
constexpr bool tensor_is_right() {
  using traits = typename Memory::template traits<View>;
  using element = typename traits::element;
  using namespace mistakes;
  constexpr tensor_symbol symbol = Layer.code.tensors[find_symbol(Layer.code.tensors, Name.text)];
  if constexpr (std::is_void_v<element>) {
    report<argument_is_not_a_view_for_this_emitter<Name, given<View>>>();
  } else if constexpr (type_of<element> != symbol.element) {
    report<wrong_element_type<Name, expected<cpp_type<symbol.element>>, given<element>>>();
  } else if constexpr (traits::rank != symbol.rank) {
    report<wrong_rank<Name, expected_rank<symbol.rank>, given_rank<traits::rank>>>();
  } else if constexpr (symbol.use == role::output && std::is_const_v<element>) {
    report<output_is_const<Name>>();
  } else {
    return true;
  }
  return false;
}

// Precondition: the layer has an argument of this name.
template <const auto& Layer, class Memory, class Named>
constexpr bool argument_is_right() {
  using value = passed_by<Named>;
  constexpr int scalar = find_symbol(Layer.code.scalars, Named::label.text);
  if constexpr (scalar == none) {
    return tensor_is_right<Layer, Memory, Named::label, value>();
  } else {
    constexpr type declared = Layer.code.scalars[scalar].declared;
    constexpr bool right = is_integer(declared) ? std::is_integral_v<value> : language::literal<value>;
    if constexpr (!right) {
      mistakes::report<mistakes::wrong_scalar_type<Named::label, mistakes::expected<cpp_type<declared>>,
                                                   mistakes::given<value>>>();
    }
    return right;
  }
}

template <const auto& Layer, class Memory, is_bundle Bundle>
constexpr bool argument_is_right() {
  return []<class... Named>(boost::hana::tuple<Named...>*) {
    return (argument_is_right<Layer, Memory, Named>() && ...);
  }(static_cast<flattened<Bundle>*>(nullptr));
}

// Whether the value can be described at all.
template <class Memory, class Value>
[[gnu::always_inline]] inline status check_value([[maybe_unused]] Value& value) {
  using traits = typename Memory::template traits<std::remove_const_t<Value>>;
  if constexpr (is_wrapped_reference<std::remove_const_t<Value>>) {
    return check_value<Memory>(value.get());
  } else if constexpr (mdspan_like<Value>) {
    return check_mdspan(value);
  } else if constexpr (requires { traits::check(value); }) {
    return traits::check(value);
  } else {
    return {};
  }
}

template <const auto& Layer, class Memory, name Name, class Value>
status gather_tensor(Value& value, arguments& call) {
  using view = std::remove_cvref_t<decltype(as_view(value))>;
  constexpr int tensor = find_symbol(Layer.code.tensors, Name.text);
  if constexpr (tensor_is_right<Layer, Memory, Name, view>()) {
    LAMINA_TRY(check_value<Memory>(value));
    call.tensors[tensor] = Memory::template traits<view>::describe(as_view(value));
  }
  return {};
}

// A float scalar from a number of another type, whatever the caller's floating-point mode.
template <class T>
[[gnu::noinline]] number rounded_scalar(T value, type declared) {
  const float_mode_scope mode;
  // Through memory, since the compiler would move the arithmetic itself across the change of mode.
  asm volatile("" : "+m"(value));
  number result = language::scalar_value(value, declared);
  asm volatile("" : "+m"(result));
  return result;
}

// `outcome` keeps the first failure.
template <const auto& Layer, class Memory, class Named>
void gather_one(const Named& given, arguments& call, status& outcome) {
  if constexpr (find_symbol(Layer.code.tensors, Named::label.text) != none) {
    keep_first_failure(outcome, gather_tensor<Layer, Memory, Named::label>(given.value, call));
  } else {
    constexpr int scalar = find_symbol(Layer.code.scalars, Named::label.text);
    constexpr type declared = Layer.code.scalars[scalar].declared;
    const passed_by<Named> value = as_view(given.value);
    if constexpr (is_integer(declared)) {
      if (!std::in_range<cpp_type<declared>>(+value)) {
        return keep_first_failure(
            outcome, failure(Layer.code.name, message_parts{"the value of ", Named::label.text,
                                                            " does not fit its type, ", name_of(declared)}));
      }
    }
    constexpr bool may_round = is_float(declared) && !std::is_same_v<passed_by<Named>, cpp_type<declared>>;
    call.scalars[scalar] =
        may_round ? rounded_scalar(value, declared) : language::scalar_value(value, declared);
  }
}

template <const auto& Layer, class Memory, is_bundle Bundle>
void gather_one(const Bundle& given, arguments& call, status& outcome) {
  boost::hana::for_each(references_in(given),
                        [&](const auto& each) { gather_one<Layer, Memory>(each, call, outcome); });
}

// `held` has the scalars' defaults. It is the layer's program or its plan's, whichever the caller needs
// anyway. Precondition: the arguments' names and types are right.
template <const auto& Layer, class Memory, class... Named>
[[gnu::always_inline]] inline status gather_all(const program& held, arguments& call, const Named&... given) {
  for (int scalar = 0; scalar < held.scalars.size(); ++scalar)
    call.scalars[scalar] = held.scalars[scalar].default_value;
  status outcome;
  (gather_one<Layer, Memory>(given, call, outcome), ...);
  if constexpr (keeps_values(Layer.code)) {
    if (outcome.ok()) return lay_out_kept_tensors(Layer.code, call);
  }
  return outcome;
}

struct naming_mistake {
  enum { no_mistake, unknown, repeated, missing } kind;
  const char* culprit;
};

template <class... Named>
constexpr naming_mistake check_names(const program& code) {
  const char* const given[] = {Named::label.text..., nullptr};
  for (int k = 0; k < static_cast<int>(sizeof...(Named)); ++k) {
    const int tensor = find_symbol(code.tensors, given[k]);
    if (tensor == none ? find_symbol(code.scalars, given[k]) == none : !code.tensors[tensor].is_argument()) {
      return {naming_mistake::unknown, given[k]};
    }
    if (times_given<Named...>(given[k]) > 1) return {naming_mistake::repeated, given[k]};
  }
  for (const tensor_symbol& each : code.tensors) {
    if (each.is_argument() && times_given<Named...>(each.name) == 0)
      return {naming_mistake::missing, each.name};
  }
  for (const scalar_symbol& each : code.scalars) {
    if (!each.has_default && times_given<Named...>(each.name) == 0)
      return {naming_mistake::missing, each.name};
  }
  return {naming_mistake::no_mistake, ""};
}

template <const auto& Layer, class... Named>
constexpr bool names_are_right() {
  if constexpr ((named<Named> && ...) && (is_bundle<Named> || ...)) {
    return []<class... Plain>(boost::hana::tuple<Plain...>*) {
      return names_are_right<Layer, Plain...>();
    }(static_cast<flattened<Named...>*>(nullptr));
  } else if constexpr ((named<Named> && ...) && is_valid<Layer>) {
    constexpr naming_mistake found = check_names<Named...>(Layer.code);
    [[maybe_unused]] constexpr auto culprit = name_from<length_of(found.culprit)>(found.culprit);
    if constexpr (found.kind == naming_mistake::unknown)
      mistakes::report<mistakes::unknown_argument<culprit>>();
    if constexpr (found.kind == naming_mistake::repeated)
      mistakes::report<mistakes::argument_given_twice<culprit>>();
    if constexpr (found.kind == naming_mistake::missing)
      mistakes::report<mistakes::missing_argument<culprit>>();
    return found.kind == naming_mistake::no_mistake;
  }
  return false;
}

// Checks named arguments and bundles against a layer at compile time, and puts them in the program's order.
// `Memory::traits<View>` tells what an emitter makes of a view:
//   element    its element type, const if it is read-only, or void if the emitter does not take it
//   rank
//   describe   a function from the view to its tensor_argument
//   check      if it has one, a function from the view to a status, which has to be ok for `describe`
template <const auto& Layer, class Memory, class... Named>
status gather_into(arguments& call, const Named&... given) {
  static_assert((named<Named> && ...), "arguments are passed by name, like \"x\"_a = view");
  if constexpr (names_are_right<Layer, Named...>()) {
    if constexpr ((argument_is_right<Layer, Memory, Named>() && ...))
      return gather_all<Layer, Memory>(plan_of<Layer>.code, call, given...);
  }
  return {};
}

}  // namespace LAMINA_ISA
}  // namespace lamina::detail
