// Mistakes in layers, and in calls on the host.

#include <cstddef>
#include <cstdint>
#include <vector>

#include <lamina/layers.hpp>
#include <lamina/reference.hpp>

#include "either.hpp"

namespace lm = lamina;
using namespace lamina::literals;

// A stand-in for Kokkos's own, which this file does not include.
template <class AccessSpace, class MemorySpace>
struct Kokkos::SpaceAccessibility {
  static constexpr bool accessible = MemorySpace::on_the_host;
};

namespace {

constexpr lm::index<"i"> i;
constexpr lm::index<"k"> k;
constexpr lm::tensor<"x", float, 1> x;
constexpr lm::tensor<"y", float, 1> y;
constexpr lm::tensor<"codes", std::int8_t, 1> codes;
constexpr lm::tensor<"bytes", std::int8_t, 1> bytes;
constexpr lm::tensor<"words", std::int16_t, 1> words;

constexpr lm::tensor<"square", float, 2> square;
constexpr lm::scalar<"count", int> count{3};
constexpr lm::scalar<"step", float> step;

// Each step adds two operations.
constexpr lm::expr chain(int steps) {
  lm::expr value = x(i);
  for (int done = 0; done < steps; ++done) value = value * value + value;
  return value;
}

#define DEFINE(variable, ...)                                  \
  constexpr auto variable = lm::layer(#variable, __VA_ARGS__); \
  [[maybe_unused]] constexpr auto variable##_kind = lm::detail::plan_of<variable>.kind

// expect: layer_exceeds_the_limit_of<.*"384 operations"
DEFINE(large, y(i) = chain(EITHER(190, 191)));
// expect: name_declared_twice<.*"count"
DEFINE(twice, y(i) = x(i) * count * (lm::scalar<EITHER("other", "count"), float>{}));
// expect: layer_assigns_nothing<.*"idle"
DEFINE(idle, EITHER(y(i) = 1, lm::require(count > 0, "count must be positive")));
// expect: left_side_is_not_a_tensor<.*"backwards"
DEFINE(backwards, EITHER(y(i) = x(i) + 1, x(i) + 1 = y(i)));
// expect: store_needs_saturate_quantize_or_cast<.*"tally"
constexpr lm::tensor<"tally", std::int16_t, 1> tally;
DEFINE(added_to_words, EITHER(tally(i) = codes(i), tally(i) += codes(i)));
// expect: argtop_ranks_what_depends_on_its_rank<.*"i"
DEFINE(ranked, y(i) = argtop(i, k, EITHER(x(k), square(i, k))));
// expect: operator_needs_integers<.*"bit_cast"
DEFINE(reinterpreted, y(i) = lm::bit_cast<lm::half>(EITHER(codes, x)(i)));
// expect: output_assigned_twice<.*"y"
DEFINE(reassigned, y(i) = 1, EITHER(x, y)(i) = 2);
// expect: output_is_read<.*"y"
DEFINE(accumulating, y(i) = EITHER(x, y)(i) + 1);
// expect: store_needs_saturate_quantize_or_cast<.*"bytes"
DEFINE(overflowing, bytes(i) = EITHER(lm::saturate<std::int8_t>, lm::identity)(codes(i) + 1));
// expect: store_needs_saturate_quantize_or_cast<.*"words"
DEFINE(truncating, words(i) = EITHER(lm::cast<std::int16_t>, lm::identity)(x(i)));
// expect: index_neither_reduced_nor_on_the_left<.*"k"
DEFINE(unreduced, y(i) = EITHER(sum(k, square(i, k)), square(i, k)));
// expect: index_has_no_extent<.*"k"
DEFINE(endless, y(i) = sum(k, x(EITHER(k, i + k))));
// expect: index_extent_must_be_an_integer_of_scalars<.*"tap"
DEFINE(ragged, y(i) = sum(lm::index<"tap">{EITHER(count, codes(i))}, x(i)));
// expect: expected_distinct_indices_in<.*"sum"
DEFINE(swapped, y(i) = EITHER(sum(k, x(k)), sum(x(k), k)));
// expect: subscript_is_not_an_integer<.*"x"
DEFINE(fractional, y(i) = x(i * EITHER(count, step)));
// expect: integer_tensor_padded_with_a_float<.*"codes"
DEFINE(filled, y(i) = padded(codes, EITHER(1, 0.5))(i));
// expect: operator_needs_integers<.*"&"
DEFINE(masked, y(i) = EITHER(codes, x)(i) & 15);
// expect: tensor_has_no_such_axis<.*"square"
DEFINE(measured, y(i) = extent(square, EITHER(1, 2)));
// expect: require_takes_only_scalars_and_extents<.*"positive"
DEFINE(picky, y(i) = x(i), lm::require(EITHER(step, x(i)) > 0, "positive"));

#define DIFFERENTIATE(variable, ...) \
  [[maybe_unused]] constexpr auto variable = lm::detail::plan_of<lm::grad<__VA_ARGS__>>.kind

constexpr lm::tensor<"ids", std::int32_t, 1> ids;
constexpr auto looked_up = lm::layer("looked_up", y(i) = x(ids(i)));
// expect: gradient_by_an_integer<.*"ids"
DIFFERENTIATE(by_ids, looked_up, EITHER("x", "ids"));
// expect: gradient_by_an_unknown_input<.*"nope"
DIFFERENTIATE(by_a_stranger, looked_up, EITHER("x", "nope"));
// expect: gradient_by_an_unknown_input<.*"y"
DIFFERENTIATE(by_an_output, looked_up, EITHER("x", "y"));
constexpr auto signs = lm::layer("signs", EITHER(y, ids)(i) = x(i) < 0);
// expect: gradient_of_no_float_output<.*"signs"
DIFFERENTIATE(of_integers, signs, "x");

constexpr auto rule = lm::require(count > 0, "count must be positive");
#define FOUR_RULES rule, rule, rule, rule
// expect: at most 8 outputs and 16 requirements
[[maybe_unused]] constexpr auto fussy =
    lm::layer("fussy", y(i) = 1, FOUR_RULES, FOUR_RULES, FOUR_RULES, FOUR_RULES, EITHER(x(i) = 1, rule));

constexpr auto scaled = lm::layer("scaled", y(i) = x(i) * step * count);

[[maybe_unused]] void calls(float* floats, const float* constants, [[maybe_unused]] double* doubles) {
  const auto in = "x"_a = lm::view(constants, {4});
  const auto out = "y"_a = lm::view(floats, {4});
  const auto one = "step"_a = 1;
  using lm::reference::run;

  // expect: wrong_number_of_subscripts<.*"square".*expected_rank<2>.*given_rank<1>
  static_cast<void>(EITHER(x, square)(i));
  // expect: missing_argument<.*"step"
  run<scaled>(in, out, EITHER(one, "count"_a = 1));
  // expect: missing_argument<.*"x"
  run<scaled>(EITHER(in, "count"_a = 1), out, one);
  // expect: unknown_argument<.*"stpe"
  run<scaled>(in, out, lm::arg<EITHER("step", "stpe")> = 1.0);
  // expect: argument_given_twice<.*"step"
  run<scaled>(in, out, one, EITHER("count"_a = 1, one));
  // expect: argument_is_not_a_view_for_this_emitter<.*"x"
  run<scaled>(EITHER(in, "x"_a = constants), out, one);
  // expect: wrong_element_type<.*"x".*expected<float>.*given<double>
  run<scaled>("x"_a = lm::view(EITHER(floats, doubles), {4}), out, one);
  // expect: wrong_rank<.*"y".*expected_rank<1>.*given_rank<2>
  run<scaled>(in, EITHER(out, ("y"_a = lm::view(floats, {2, 2}))), one);
  // expect: output_is_const<.*"y"
  run<scaled>(in, "y"_a = lm::view(EITHER(floats, constants), {4}), one);
  // expect: wrong_scalar_type<.*"count"
  run<scaled>(in, out, one, "count"_a = EITHER(2, 2.5));
  // expect: arguments are passed by name
  run<scaled>(in, out, EITHER(one, 1.0F));
  // expect: a layer is made of assignments
  static_cast<void>(lm::layer("comparing", EITHER(y(i) = x(i), y(i) == x(i))));
  // expect: a tensor has a rank from 0 to 6
  static_cast<void>(lm::tensor<"deep", float, EITHER(6, 7)>{});
  // expect: an index's extent cannot be negative
  static_cast<void>(lm::index<"tap", EITHER(2, -2)>{});
  // expect: quantized_dense reads int8_t or uint8_t
  static_cast<void>(lm::layers::quantized_dense_raw<EITHER(std::int8_t, std::int16_t), std::int8_t>);
  // expect: a requantising layer takes identity or relu
  static_cast<void>(
      lm::layers::quantized_dense<std::int8_t, std::int8_t, std::int8_t, EITHER(lm::relu, lm::logistic),
                                  lm::layers::quantized_dense_options{.requantize = lm::round_once}>);
  // expect: a tensor holds double, float
  static_cast<void>(lm::tensor<"flags", EITHER(std::uint8_t, bool), 1>{});
  // expect: saturate<T> and quantize<T> take an integer type
  static_cast<void>(lm::saturate<EITHER(int, float)>(x(i)));
  // expect: the axis must be from -Rank to Rank - 1
  static_cast<void>(lm::layers::detail::axis_of<2, EITHER(1, 2)>);
}

constexpr auto shifted_by = lm::layer(
    "shifted_by", lm::tensor<"sums", float, 1>{}(i) = codes(i) + count + lm::scalar<"shift", int>{});

// A mistake is reported once for each name, so these cases use other names than those above.
[[maybe_unused]] void bundles(std::vector<float>& floats, const std::vector<std::int8_t>& small) {
  const auto in = lm::bundle("codes"_a = small);
  const auto out = lm::bundle("sums"_a = floats);
  const auto one = lm::bundle("shift"_a = 1);
  using lm::reference::run;

  // expect: missing_argument<.*"shift"
  run<shifted_by>(in, out, EITHER(one, lm::bundle()));
  // expect: unknown_argument<.*"cuont"
  run<shifted_by>(in, out, lm::bundle(one, lm::arg<EITHER("count", "cuont")> = 1));
  // expect: argument_given_twice<.*"shift"
  run<shifted_by>(in, out, one, lm::arg<EITHER("count", "shift")> = 1);
  // expect: argument_given_twice<.*"codes"
  run<shifted_by>(in, out, lm::bundle(one, EITHER(lm::bundle(), in)));
  // expect: argument_given_twice<.*"count"
  run<shifted_by>(in, out, lm::bundle("count"_a = 1, lm::arg<EITHER("shift", "count")> = 1));
  // expect: argument_given_twice<.*"sums"
  static_cast<void>(lm::bundle(out, EITHER(in, out)));
  // expect: wrong_element_type<.*"codes".*given<float>
  run<shifted_by>(lm::bundle("codes"_a = EITHER(small, floats)), out, one);
  // expect: output_is_const<.*"sums"
  run<shifted_by>(in, lm::bundle("sums"_a = EITHER(floats, std::vector<float>(4))), one);
  // expect: wrong_scalar_type<.*"shift"
  run<shifted_by>(in, out, lm::bundle("shift"_a = EITHER(2, 2.5)));
  // expect: a bundle holds named arguments
  static_cast<void>(lm::bundle(in, EITHER(one, 1.0F)));
}

template <bool OnTheHost>
struct space {
  using execution_space = void;
  static constexpr bool on_the_host = OnTheHost;
};

struct tiled_mapping {
  [[maybe_unused]] static bool is_strided() { return false; }
};

struct strided_mapping {
  static bool is_strided() { return true; }
  static int stride(std::size_t /*axis*/) { return 1; }
  int operator()(int position) const { return position; }
};

template <class Handle, class Reference = float&, class Mapping = strided_mapping, bool OnTheHost = true>
struct span {
  struct accessor_type {
    using element_type = float;
    using reference = Reference;
    using memory_space = space<OnTheHost>;
  };
  static constexpr std::size_t rank() { return 1; }
  static Handle data_handle() { return {}; }
  static Mapping mapping() { return {}; }
  static int extent(std::size_t /*axis*/) { return 0; }
  static int stride(std::size_t axis) { return Mapping::stride(axis); }
};

[[maybe_unused]] void mdspans(float* floats) {
  const auto pass = [&](const auto& given) {
    lm::reference::run<scaled>("x"_a = given, "y"_a = lm::view(floats, {0}), "step"_a = 1);
  };
  // expect: accessor does not refer to plain elements
  pass(span<float*, EITHER(float&, float)>{});
  // expect: accessor does not refer to plain elements
  pass(span<EITHER(float*, float**)>{});
  // expect: layout has no strides
  pass(span<float*, float&, EITHER(strided_mapping, tiled_mapping)>{});
  // expect: memory that the host cannot reach
  pass(span<float*, float&, strided_mapping, EITHER(true, false)>{});
}

}  // namespace
