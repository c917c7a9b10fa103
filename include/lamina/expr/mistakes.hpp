#pragma once

#include <lamina/expr/name.hpp>
#include <lamina/ir/program.hpp>

// Instantiating one of these stops the compiler: its name states the mistake, and its argument the culprit.
namespace lamina::detail::mistakes {

template <name>
inline constexpr bool never = false;

#define LAMINA_MISTAKE(statement, advice)  \
  template <name Culprit, class... Detail> \
  struct statement {                       \
    static_assert(never<Culprit>, advice); \
  }

LAMINA_MISTAKE(layer_exceeds_the_limit_of, "this layer is too large: split it in two");
LAMINA_MISTAKE(name_declared_twice, "one name stands for two different things in this layer");
LAMINA_MISTAKE(layer_assigns_nothing, "a layer needs at least one assignment, like y(i) = x(i)");
LAMINA_MISTAKE(left_side_is_not_a_tensor, "only an element of a tensor, like y(i), can be assigned");
LAMINA_MISTAKE(output_assigned_twice, "a layer assigns each output once");
LAMINA_MISTAKE(output_is_read, "an output cannot be read: name its expression, and use that again");
LAMINA_MISTAKE(store_needs_saturate_quantize_or_cast, "the value may not fit this output's integer type");
LAMINA_MISTAKE(index_neither_reduced_nor_on_the_left, "reduce over this index, or add it to the output");
LAMINA_MISTAKE(index_has_no_extent, "this index subscripts no unpadded axis alone, so give it an extent");
LAMINA_MISTAKE(index_extent_must_be_an_integer_of_scalars,
               "an extent is made of integer scalars and extents");
LAMINA_MISTAKE(expected_distinct_indices_in, "this takes indices, each once; a reduction's body comes last");
LAMINA_MISTAKE(argtop_ranks_what_depends_on_its_rank, "in argtop(r, f, e), e cannot use r");
LAMINA_MISTAKE(subscript_is_not_an_integer, "a subscript of this tensor is a float: cast it");
LAMINA_MISTAKE(integer_tensor_padded_with_a_float, "the fill of an integer tensor is an integer");
LAMINA_MISTAKE(operator_needs_integers, "this operator does not take floats");
LAMINA_MISTAKE(tensor_has_no_such_axis, "extent(tensor, axis) takes an axis from 0 to its rank - 1");
LAMINA_MISTAKE(require_takes_only_scalars_and_extents,
               "a requirement cannot use an index or a tensor's values");
LAMINA_MISTAKE(wrong_number_of_subscripts, "a tensor takes as many subscripts as its rank");

LAMINA_MISTAKE(gradient_by_an_unknown_input, "the layer has no input of this name");
LAMINA_MISTAKE(gradient_by_an_integer, "only a float tensor or scalar has a gradient");
LAMINA_MISTAKE(operation_has_no_derivative, "give it a rule in ir/gradient/rules.hpp");
LAMINA_MISTAKE(gradient_of_no_float_output, "a gradient needs a layer with a float output");

LAMINA_MISTAKE(missing_argument, "the layer needs this argument");
LAMINA_MISTAKE(unknown_argument, "the layer has no tensor or scalar of this name");
LAMINA_MISTAKE(argument_given_twice, "pass each argument once");
LAMINA_MISTAKE(argument_is_not_a_view_for_this_emitter, "pass a view of memory that this emitter can reach");
LAMINA_MISTAKE(wrong_element_type, "the view's element type is not the tensor's");
LAMINA_MISTAKE(wrong_rank, "the view's rank is not the tensor's");
LAMINA_MISTAKE(output_is_const, "an output needs a view that can be written");
LAMINA_MISTAKE(fixed_extents_differ_along, "the arguments' types give this index two different extents");
LAMINA_MISTAKE(wrong_scalar_type, "a scalar takes a number, and an integer scalar takes an integer");

#undef LAMINA_MISTAKE

template <class Mistake>
void complain() {
  static_cast<void>(sizeof(Mistake));
}

// Naming `complain` instantiates it only after constant evaluation, which so adds no errors of its own.
template <class Mistake>
constexpr void report() {
  static_cast<void>(&complain<Mistake>);
}

template <class T>
struct expected {};
template <class T>
struct given {};
template <int Rank>
struct expected_rank {};
template <int Rank>
struct given_rank {};

template <mistake_kind Kind, name Culprit>
constexpr void report_in_definition() {
  using enum mistake_kind;
  namespace said = mistakes;
  if constexpr (Kind == too_large) report<said::layer_exceeds_the_limit_of<Culprit>>();
  if constexpr (Kind == name_declared_twice) report<said::name_declared_twice<Culprit>>();
  if constexpr (Kind == no_output) report<said::layer_assigns_nothing<Culprit>>();
  if constexpr (Kind == left_side_is_not_a_tensor) report<said::left_side_is_not_a_tensor<Culprit>>();
  if constexpr (Kind == rank_in_its_values) report<said::argtop_ranks_what_depends_on_its_rank<Culprit>>();
  if constexpr (Kind == output_assigned_twice) report<said::output_assigned_twice<Culprit>>();
  if constexpr (Kind == output_is_read) report<said::output_is_read<Culprit>>();
  if constexpr (Kind == narrowing_store) report<said::store_needs_saturate_quantize_or_cast<Culprit>>();
  if constexpr (Kind == free_index) report<said::index_neither_reduced_nor_on_the_left<Culprit>>();
  if constexpr (Kind == index_without_extent) report<said::index_has_no_extent<Culprit>>();
  if constexpr (Kind == index_extent_not_uniform)
    report<said::index_extent_must_be_an_integer_of_scalars<Culprit>>();
  if constexpr (Kind == reduction_needs_indices) report<said::expected_distinct_indices_in<Culprit>>();
  if constexpr (Kind == subscript_not_integer) report<said::subscript_is_not_an_integer<Culprit>>();
  if constexpr (Kind == float_padding) report<said::integer_tensor_padded_with_a_float<Culprit>>();
  if constexpr (Kind == needs_integers) report<said::operator_needs_integers<Culprit>>();
  if constexpr (Kind == no_such_axis) report<said::tensor_has_no_such_axis<Culprit>>();
  if constexpr (Kind == requirement_not_uniform)
    report<said::require_takes_only_scalars_and_extents<Culprit>>();
  if constexpr (Kind == gradient_by_unknown) report<said::gradient_by_an_unknown_input<Culprit>>();
  if constexpr (Kind == gradient_by_integer) report<said::gradient_by_an_integer<Culprit>>();
  if constexpr (Kind == gradient_without_rule) report<said::operation_has_no_derivative<Culprit>>();
  if constexpr (Kind == gradient_of_nothing) report<said::gradient_of_no_float_output<Culprit>>();
}

}  // namespace lamina::detail::mistakes
