#pragma once

#include <lamina/expr/conversions.hpp>
#include <lamina/expr/operands.hpp>

namespace lamina {
namespace detail::language {

// `operands` are the indices and then the body. Over an empty pack there is one value to reduce.
constexpr expr reduce_operands(op code, const expr* const* operands, int count) {
  const expr* body = operands[count - 1];
  if (count == 1) return code == op::argmax ? expr(0) : *body;
  const expr* reordered[max_written_operands] = {body};
  for (int k = 1; k < count; ++k) reordered[k] = operands[k - 1];
  return {operation_node(code), reordered, count};
}

constexpr expr mean_of_operands(const expr* const* operands, int count) {
  const expr body = as_float(*operands[count - 1]);
  if (count == 1) return body;
  const expr* summed[max_written_operands] = {};
  for (int k = 0; k < count; ++k) summed[k] = k + 1 < count ? operands[k] : &body;
  expr points = as_float(extent(*operands[0]));
  for (int k = 1; k + 1 < count; ++k) points *= as_float(extent(*operands[k]));
  return reduce_operands(op::sum, summed, count) / points;
}

template <class... Items>
concept indices_then_body = sizeof...(Items) >= 2 && (0 + ... + width_of<Items>) <= max_written_operands &&
                            ((pack<Items> || std::is_convertible_v<Items, expr>) && ...);

template <op Code, class... Items>
constexpr expr reduce(const Items&... items) {
  return with_expanded(
      [](const expr* const* operands, int count) { return reduce_operands(Code, operands, count); },
      items...);
}

template <class... Items>
  requires indices_then_body<Items...>
constexpr expr sum(const Items&... items) {
  return reduce<op::sum>(items...);
}

template <class... Items>
  requires indices_then_body<Items...>
constexpr expr prod(const Items&... items) {
  return reduce<op::prod>(items...);
}

template <class... Items>
  requires indices_then_body<Items...>
constexpr expr maximum(const Items&... items) {
  return reduce<op::maximum>(items...);
}

template <class... Items>
  requires indices_then_body<Items...>
constexpr expr minimum(const Items&... items) {
  return reduce<op::minimum>(items...);
}

// The position of the first greatest value, counted row-major over the indices in the order given.
template <class... Items>
  requires indices_then_body<Items...>
constexpr expr argmax(const Items&... items) {
  return reduce<op::argmax>(items...);
}

// The sum of the values along `index` up to its position, that one included. The index stays free.
constexpr expr cumsum(const expr& index, const expr& values) {
  return combine(op::cumsum, {&values, &index});
}

// The position along `index` of the value that has the place `rank`, from 0, in the order of argmax.
constexpr expr argtop(const expr& rank, const expr& index, const expr& values) {
  return combine(op::argtop, {&values, &rank, &index});
}

// Always a float.
template <class... Items>
  requires indices_then_body<Items...>
constexpr expr mean(const Items&... items) {
  return with_expanded(mean_of_operands, items...);
}

template <class Index>
  requires indices_then_body<Index, expr>
constexpr expr dot(const Index& index, const expr& a, const expr& b) {
  return sum(index, a * b);
}

}  // namespace detail::language

using detail::language::argmax;
using detail::language::argtop;
using detail::language::cumsum;
using detail::language::dot;
using detail::language::maximum;
using detail::language::mean;
using detail::language::minimum;
using detail::language::prod;
using detail::language::sum;

}  // namespace lamina
