#pragma once

#include <cstdint>
#include <limits>

#include <lamina/lamina.hpp>

namespace lamina::layers {

// The last query stands at the position of the last key.
struct attention_options {
  bool causal = false;    // a query sees no key after its own position
  bool window = false;    // adds the scalar "window": a query sees only keys that are fewer positions away
  bool grouped = false;   // keys and values have fewer heads, each shared by as many of the queries'
  bool lengths = false;   // adds the tensor "lengths": how many keys each sequence has
  bool soft_cap = false;  // adds the scalar "cap": a score becomes cap * tanh(score / cap)
  bool scale = false;     // adds the scalar "scale", in place of 1 / sqrt(the size of a head)
};

template <class T, attention_options Options = attention_options{}>
inline constexpr auto attention = [] {
  using real = detail::cpp_type<detail::compute_type(detail::type_of<T>)>;
  constexpr real infinity = std::numeric_limits<real>::infinity();
  index<"b"> b;
  index<"h"> h;
  index<"t"> t;
  index<"u"> u;
  index<"d"> d;
  index<"e"> e;
  tensor<"queries", T, 4> queries;
  tensor<"keys", T, 4> keys;
  tensor<"values", T, 4> values;
  tensor<"y", T, 4> y;
  const expr shared_head = Options.grouped ? h / (extent(queries, 1) / extent(keys, 1)) : expr(h);
  const expr length =
      Options.lengths ? clamp(tensor<"lengths", std::int32_t, 1>{}(b), 0, extent(u)) : extent(u);
  const expr position = t + (length - extent(t));

  expr score = dot(d, queries(b, h, t, d), keys(b, shared_head, u, d));
  score = score * (Options.scale ? expr(scalar<"scale", real>{}) : rsqrt(1.0 * extent(d)));
  if constexpr (Options.soft_cap) score = scalar<"cap", real>{} * tanh(score * (1 / scalar<"cap", real>{}));
  if constexpr (Options.causal) score = select(u <= position, score, -infinity);
  if constexpr (Options.window)
    score = select(abs(position - u) < scalar<"window", std::int32_t>{}, score, -infinity);
  expr value = values(b, shared_head, u, e);
  if constexpr (Options.lengths) {
    score = select(u < length, score, -infinity);
    value = select(u < length, value, 0);
  }
  const expr peak = maximum(u, score);
  const expr weight = exp(score - peak);
  const auto result = y(b, h, t, e) = select(peak == -infinity, 0, sum(u, weight * value) / sum(u, weight));
  if constexpr (Options.grouped) {
    return layer(
        "attention", result,
        require(extent(keys, 1) == extent(values, 1), "keys and values differ in heads (axis 1)"),
        require(extent(queries, 1) == 0 || (extent(keys, 1) > 0 && extent(queries, 1) % extent(keys, 1) == 0),
                "the heads of queries (axis 1) must be a multiple of those of keys"));
  } else {
    return layer("attention", result);
  }
}();

}  // namespace lamina::layers
