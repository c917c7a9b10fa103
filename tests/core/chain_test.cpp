// Which layers are chains, and what their plans say.
#include <gmock/gmock.h>

#include "support/chains.hpp"

namespace lamina::testing::chains {
namespace {

template <const auto& Layer>
constexpr const detail::chain_pattern& chain_of() {
  const auto& stages = detail::plan_of<Layer>.chained->stages;
  return stages[stages.size() - 1].chain;
}

template <const auto&... Layers>
void expect_one_kernel() {
  for (const explanation& plan : {explain<Layers>()...}) {
    EXPECT_EQ(plan.pattern, pattern::chain) << plan;
    EXPECT_EQ(plan.kernels, 1) << plan;
    EXPECT_EQ(plan.temporaries, 0) << plan;
  }
}

template <const auto&... Layers>
void expect_masked_attention() {
  expect_one_kernel<Layers...>();
  for (const detail::chain_pattern* chain : {&chain_of<Layers>()...}) {
    EXPECT_TRUE(chain->has_product());
    EXPECT_TRUE(chain->has_mask());
  }
}

constexpr auto masked_then_scaled =
    layer("masked_then_scaled", y(h, t, e) = attend(masked(u <= t) * rsqrt(1.0 * extent(d))));
constexpr auto multiplied_by_its_mask =
    layer("multiplied_by_its_mask", y(h, t, e) = sum(u, relu(scores()) * (u <= t) * v(h, u, e)));

constexpr auto rectified = layer("rectified", y(h, t, e) = sum(u, relu(masked(u <= t)) * v(h, u, e)));

TEST(chain, is_one_kernel_in_every_spelling_and_variant) {
  expect_masked_attention<causal, divided_inside, added_mask, guarded, masked_then_scaled,
                          multiplied_by_its_mask, rectified, documents, with_tensors, sigmoid, paged,
                          layers::attention<half, every_option>>();
  expect_one_kernel<cross_entropy, kernel_sums, gated_network, layers::attention<double>>();
}

TEST(chain, gives_heads_that_share_their_keys_the_same_rows) {
  EXPECT_THAT(explain<paged>().text, ::testing::HasSubstr("batch h.block; rows h, t; keys u"));
}

TEST(chain, stages_only_what_is_no_part_of_it) {
  const explanation plan = explain<nearest_code>();
  EXPECT_EQ(plan.kernels, 2);
  EXPECT_THAT(plan.text, ::testing::HasSubstr("row; parallel over u; along d\n  chain; rows t; keys u"));
}

// A row of nothing but such scores has weights after all.
constexpr auto nearly_masked = layer("nearly_masked", y(h, t, e) = attend(select(u <= t, scores(), -1e9)));
constexpr auto masked_on_top_only =
    layer("masked_on_top_only", y(h, t, e) = attend(scores(), select(u <= t, v(h, u, e), 0)));
constexpr auto masked_by_its_scores =
    layer("masked_by_its_scores", y(h, t, e) = attend(masked(scores() > 0)));

TEST(chain, skips_nothing_that_may_count) {
  expect_one_kernel<nearly_masked, masked_on_top_only, masked_by_its_scores>();
  EXPECT_FALSE(chain_of<nearly_masked>().has_mask());
  EXPECT_FALSE(chain_of<masked_on_top_only>().has_mask());
  EXPECT_FALSE(chain_of<masked_by_its_scores>().has_mask());
}

constexpr auto probabilities =
    layer("probabilities", y(h, t, u) = weights(scores()) / sum(u, weights(scores())));
constexpr auto spread_of_scores =
    layer("spread_of_scores", tensor<"y", float, 2>{}(h, t) = sum(u, abs(scores() - maximum(u, scores()))));
constexpr auto pooled_convolution =
    layer("pooled_convolution",
          tensor<"y", float, 1>{}(t) =
              maximum(u, dot(d, tensor<"x", float, 1>{}(u + d), w(t, d)) + tensor<"bias", float, 1>{}(u)));

TEST(chain, leaves_other_layers_to_their_stages) {
  EXPECT_FALSE(detail::plan_of<probabilities>.has_chained);
  EXPECT_FALSE(detail::plan_of<spread_of_scores>.has_chained);
  EXPECT_FALSE(detail::plan_of<pooled_convolution>.has_chained);
}

}  // namespace
}  // namespace lamina::testing::chains
