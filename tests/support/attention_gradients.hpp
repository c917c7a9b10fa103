// The three products of attention's backward pass, as chains whose weights the formula rounds to 16 bits.
#pragma once

#include "support/chains.hpp"

namespace lamina::testing::chains {

// Causal, in a window, with the last query at the last key. "peak", "factor" and "offset" belong to each
// query.
template <class T>
struct attention_gradients {
  static constexpr tensor<"q", T, 3> queries{};
  static constexpr tensor<"k", T, 3> keys{};
  static constexpr tensor<"v", T, 3> values{};
  static constexpr tensor<"dy", T, 3> dy{};

  static constexpr expr is_seen() {
    const expr distance = t + (extent(u) - extent(t)) - u;
    return distance >= 0 && distance < scalar<"window", std::int32_t>{1 << 30};
  }
  static constexpr expr scale() { return rsqrt(1.0 * extent(d)); }
  static constexpr expr factor() { return tensor<"factor", float, 2>{}(h, t); }
  static constexpr expr weight() {
    const expr score = dot(d, queries(h, t, d), keys(h, u, d)) * scale();
    return exp(masked(is_seen(), score) - tensor<"peak", float, 2>{}(h, t));
  }
  static constexpr expr of_score() {
    const expr pull = dot(e, dy(h, t, e), values(h, u, e)) * factor() + tensor<"offset", float, 2>{}(h, t);
    return cast<T>(select(is_seen(), weight() * pull, 0));
  }
};

template <class T, class Result = T>
inline constexpr auto gradient_of_queries = [] {
  using of = attention_gradients<T>;
  return layer("gradient_of_queries",
               tensor<"y", Result, 3>{}(h, t, d) = dot(u, of::of_score(), of::keys(h, u, d)) * of::scale());
}();

template <class T>
inline constexpr auto gradient_of_keys = [] {
  using of = attention_gradients<T>;
  return layer("gradient_of_keys",
               tensor<"y", T, 3>{}(h, u, d) = dot(t, of::of_score(), of::queries(h, t, d)) * of::scale());
}();

template <class T>
inline constexpr auto gradient_of_values = [] {
  using of = attention_gradients<T>;
  return layer("gradient_of_values",
               tensor<"y", T, 3>{}(h, u, e) = dot(t, cast<T>(of::weight() * of::factor()), of::dy(h, t, e)));
}();

}  // namespace lamina::testing::chains
