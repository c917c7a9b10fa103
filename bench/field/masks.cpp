// Variants of attention, as their users would write them. PyTorch's side is masks.py.

#include "operands.hpp"

namespace bench::field {
namespace {

constexpr lm::expr scores() {
  return dot(d, tensor<"q", real, 4>{}(b, h, t, d), tensor<"key", real, 4>{}(b, h, u, d)) *
         rsqrt(1.0 * extent(d));
}

constexpr auto attention_where(const lm::expr& condition, const lm::expr& score) {
  const auto kept = select(condition, score, -INFINITY);
  const auto weight = exp(kept - maximum(u, kept));
  return tensor<"y", real, 4>{}(b, h, t, e) =
             sum(u, weight * tensor<"v", real, 4>{}(b, h, u, e)) / sum(u, weight);
}

constexpr tensor<"width", i32, 1> width;
constexpr tensor<"fading", float, 1> fading;
constexpr tensor<"document", i32, 1> document;
constexpr tensor<"lengths", i32, 1> lengths;

constexpr auto sliding_window =
    lm::layer("sliding_window", attention_where(u <= t && t - u < width(0), scores()));
constexpr auto soft_capped = lm::layer("soft_capped", attention_where(u <= t, 20 * tanh(scores() / 20)));
constexpr auto alibi = lm::layer("alibi", attention_where(u <= t, scores() + fading(h) * (u - t)));
constexpr auto documents =
    lm::layer("documents", attention_where(u <= t && document(t) == document(u), scores()));
constexpr auto padded_keys = lm::layer("padded_keys", attention_where(u < lengths(b), scores()));

const bool masks_listed = list_layers<sliding_window, soft_capped, alibi, documents, padded_keys>();

}  // namespace
}  // namespace bench::field
