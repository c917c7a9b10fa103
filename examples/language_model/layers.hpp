#pragma once

// Every operation of a Llama model.

#include <cmath>
#include <cstdint>
#include <type_traits>

#include <lamina/formats.hpp>
#include <lamina/layers.hpp>

#include "common/gguf.hpp"

namespace examples::language {

namespace lm = lamina;

// Each is one index of all the layers here.
namespace along {
inline constexpr lm::index<"t"> token;
inline constexpr lm::index<"o"> output;
inline constexpr lm::index<"f"> feature;
}  // namespace along

// The elements of a matrix: floats, or the bytes of its blocks.
template <gguf_type Type>
using stored_as = std::conditional_t<
    Type == gguf_type::f32, float,
    std::conditional_t<Type == gguf_type::f16, lm::half,
                       std::conditional_t<Type == gguf_type::bf16, lm::bfloat16, std::uint8_t>>>;

template <gguf_type Type>
constexpr lm::expr weight(const lm::expr& row, const lm::expr& column) {
  const lm::tensor<"weights", stored_as<Type>, 2> weights;
  switch (Type) {
    case gguf_type::q8_0: return lm::formats::q8_0(weights, row, column);
    case gguf_type::q4_0: return lm::formats::q4_0(weights, row, column);
    case gguf_type::q5_0: return lm::formats::q5_0(weights, row, column);
    case gguf_type::q4_k: return lm::formats::q4_k(weights, row, column);
    case gguf_type::q6_k: return lm::formats::q6_k(weights, row, column);
    default: return weights(row, column);
  }
}

inline constexpr lm::tensor<"x", float, 2> input;
inline constexpr lm::tensor<"y", float, 2> result;

template <gguf_type Type>
inline constexpr auto embed = [] {
  using namespace along;
  const lm::expr row = lm::tensor<"ids", std::int32_t, 1>{}(token);
  return lm::layer("embed", lm::tensor<"state", float, 2>{}(token, feature) = 0,
                   result(token, feature) = weight<Type>(row, feature));
}();

// Activations take the 16 bits of their weights, so that matrix units can multiply the two.
template <gguf_type Type>
inline constexpr auto project = [] {
  using namespace along;
  const lm::expr value =
      Type == gguf_type::bf16 ? lm::cast<lm::bfloat16>(input(token, feature)) : input(token, feature);
  return lm::layer("project", result(token, output) = dot(feature, value, weight<Type>(output, feature)));
}();

inline constexpr int block_size = 32;

// Each row of x is a block.
inline constexpr auto quantize_blocks = [] {
  using namespace along;
  const lm::expr step = maximum(feature, abs(input(token, feature))) / 127;
  return lm::layer("quantize_blocks", lm::tensor<"steps", float, 1>{}(token) = step,
                   lm::tensor<"codes", std::int8_t, 2>{}(token, feature) =
                       lm::quantize<std::int8_t>(input(token, feature), step, 0));
}();

template <gguf_type Type>
inline constexpr auto project_bytes = [] {
  using namespace along;
  const lm::expr value = lm::tensor<"codes", std::int8_t, 2>{}(token, feature) *
                         lm::tensor<"steps", float, 2>{}(token, feature / block_size);
  return lm::layer("project_bytes",
                   result(token, output) = dot(feature, value, weight<Type>(output, feature)));
}();

// Adds x to the state, and gives the RMS norm of that.
inline constexpr auto add_and_norm = [] {
  using namespace along;
  const lm::expr sum = lm::tensor<"state", float, 2>{}(token, feature) + input(token, feature);
  const lm::expr scale = rsqrt(mean(feature, sum * sum) + lm::scalar<"epsilon", float>{});
  return lm::layer("add_and_norm", lm::tensor<"new_state", float, 2>{}(token, feature) = sum,
                   result(token, feature) = sum * scale * lm::tensor<"gain", float, 1>{}(feature));
}();

inline constexpr auto gate = [] {
  using namespace along;
  return lm::layer("gate", result(token, feature) = lm::silu(input(token, feature)) *
                                                    lm::tensor<"up", float, 2>{}(token, feature));
}();

// For each position and feature of a head. A sine has the sign with which it takes the other of its pair.
inline constexpr auto tabulate_turns = [] {
  using namespace along;
  const lm::expr speed = pow(lm::scalar<"base", float>{}, -2.0 * (feature / 2) / extent(feature));
  const lm::expr angle = token * speed / lm::tensor<"slowdowns", float, 1>{}(feature / 2);
  return lm::layer(
      "tabulate_turns", lm::tensor<"cosines", float, 2>{}(token, feature) = cos(angle),
      lm::tensor<"sines", float, 2>{}(token, feature) = select(feature % 2 == 0, -sin(angle), sin(angle)));
}();

// How many tokens the cache had before these.
inline constexpr lm::scalar<"start", std::int32_t> start;

// Turns each pair of a head's features by the token's position.
constexpr lm::expr turned(const auto& heads, const lm::expr& head) {
  using namespace along;
  return heads(token, head, feature) * lm::tensor<"cosines", float, 2>{}(start + token, feature) +
         heads(token, head, feature ^ 1) * lm::tensor<"sines", float, 2>{}(start + token, feature);
}

inline constexpr lm::tensor<"cached_keys", float, 3> cached_keys;
inline constexpr lm::tensor<"cached_values", float, 3> cached_values;

inline constexpr auto append_to_cache = [] {
  using namespace along;
  const lm::index<"h"> head;
  return lm::layer(
      "append_to_cache",
      cached_keys(head, start + token, feature) = turned(lm::tensor<"keys", float, 3>{}, head),
      cached_values(head, start + token, feature) = lm::tensor<"values", float, 3>{}(token, head, feature));
}();

// Several heads of queries share one of the cache.
inline constexpr auto attend = [] {
  using namespace along;
  const lm::index<"h"> head;
  const lm::index<"u"> earlier;
  const lm::tensor<"queries", float, 3> queries;
  const lm::expr shared = head / (extent(queries, 1) / extent(cached_keys, 0));
  const lm::expr product = dot(feature, turned(queries, head), cached_keys(shared, earlier, feature));
  const lm::expr score = select(earlier <= start + token, product * rsqrt(1.0 * extent(feature)), -INFINITY);
  const lm::expr odds = exp(score - maximum(earlier, score));
  return lm::layer("attend",
                   lm::tensor<"y", float, 3>{}(token, head, output) =
                       dot(earlier, odds, cached_values(shared, earlier, output)) / sum(earlier, odds));
}();

// Minus the logarithm of the probability that each row of logits gives the token that followed.
inline constexpr auto surprise = [] {
  using namespace along;
  const lm::expr peak = maximum(feature, input(token, feature));
  const lm::expr actual = input(token, lm::tensor<"ids", std::int32_t, 1>{}(token));
  return lm::layer("surprise", lm::tensor<"y", float, 1>{}(token) =
                                   log(sum(feature, exp(input(token, feature) - peak))) + peak - actual);
}();

inline constexpr lm::tensor<"logits", float, 1> logits;
inline constexpr lm::tensor<"choice", std::int32_t, 1> choice;

inline constexpr auto pick_likeliest =
    lm::layer("pick_likeliest", choice(0) = argmax(along::feature, logits(along::feature)));

// Draws from the likeliest "count" tokens, by a number from 0 to 1. Top-p goes by their own total, or by that
// of all tokens. It gives -1 if they are then too few to tell.
inline constexpr auto draw = [] {
  using along::feature;
  const lm::index<"r"> rank{lm::scalar<"count", std::int32_t>{}};
  const lm::scalar<"temperature", float> temperature;
  const lm::scalar<"top_p", float> top_p;
  const lm::scalar<"share", float> share;
  const auto odds = [&](const lm::expr& of) {
    return exp((logits(of) - maximum(feature, logits(feature))) / temperature);
  };
  const lm::expr candidate = argtop(rank, feature, logits(feature));
  const lm::expr listed = sum(rank, odds(candidate)), so_far = cumsum(rank, odds(candidate)),
                 before = so_far - odds(candidate);
  const lm::expr whole = select(lm::scalar<"among_all", std::int32_t>{}, sum(feature, odds(feature)), listed);
  const lm::expr is_kept = rank == 0 || before < top_p * whole;
  const lm::expr point = share * select(top_p < 1, maximum(rank, select(is_kept, so_far, 0)), whole);
  const lm::expr place = min(sum(rank, so_far <= point), sum(rank, is_kept) - 1);
  const lm::expr suffices =
      listed >= select(top_p < 1, top_p, share) * whole || extent(rank) == extent(feature);
  return lm::layer("draw", choice(0) = select(suffices, sum(rank, select(rank == place, candidate, 0)), -1));
}();

}  // namespace examples::language
