// The stock attention layer, against answers that were worked out by hand and against plain loops.
#include <algorithm>

#include "fixture.hpp"
#include "support/chains.hpp"

namespace lamina::testing {
namespace {

constexpr const auto& with_every_option = layers::attention<float, chains::every_option>;

// With these scalars and lengths, it is plain causal attention.
struct attention_call {
  array queries, keys, values;
  array lengths = blank<i32>({keys.extents()[0]}).filled_with(static_cast<double>(keys.extents()[2]));
  array y = blank({queries.extents()[0], queries.extents()[1], queries.extents()[2], values.extents()[3]});
  int window = INT32_MAX;
  double cap = 1e6;
  double scale = 1;

  std::vector<argument> arguments() const {
    return {{"queries", queries}, {"keys", keys}, {"values", values}, {"lengths", lengths}, {"y", y},
            {"window", window},   {"cap", cap},   {"scale", scale}};
  }

  double by_plain_loops(const point& at) const {
    const i64 b = at[0], h = at[1], shared = h / (queries.extents()[1] / keys.extents()[1]);
    const i64 position = at[2] + static_cast<i64>(lengths(b)) - queries.extents()[2];
    double weighted = 0, total = 0;
    for (i64 u = std::max<i64>(position - window + 1, 0); u <= position; ++u) {
      double score = 0;
      for (i64 d = 0; d < keys.extents()[3]; ++d) score += queries(b, h, at[2], d) * keys(b, shared, u, d);
      const double weight = std::exp(cap * std::tanh(score * scale / cap));
      weighted += weight * values(b, shared, u, at[3]);
      total += weight;
    }
    return position < 0 ? 0 : weighted / total;
  }
};

attention_call of_equal_scores(i64 queries, const std::vector<double>& values) {
  const i64 keys = std::ssize(values);
  return {blank({1, 1, queries, 1}).filled_with(1), blank({1, 1, keys, 1}).filled_with(1),
          holding({1, 1, keys, 1}, values)};
}

class stock_attention : public conformance {};

INSTANTIATE_TEST_SUITE_P(on, stock_attention,
                         ::testing::Values(emitter::reference, emitter::kokkos_serial, emitter::kokkos_openmp,
                                           emitter::opencl, emitter::opencl_as_gpu),
                         [](const auto& each) { return name_of(each.param); });

TEST_P(stock_attention, aligns_the_last_query_with_the_last_key) {
  const attention_call fewer = of_equal_scores(2, {1, 2, 4, 8});
  run(erased<with_every_option>, fewer.arguments());
  EXPECT_TRUE(matches(fewer.y, {2.333333, 3.75}, {1e-6}));
  const attention_call more = of_equal_scores(4, {1, 2});
  run(erased<with_every_option>, more.arguments());
  EXPECT_TRUE(matches(more.y, {0, 0, 1, 1.5}, {1e-6}));
  const attention_call none = of_equal_scores(2, {});
  run(erased<with_every_option>, none.arguments());
  EXPECT_TRUE(matches(none.y, {0, 0}));
}

TEST_P(stock_attention, groups_its_heads) {
  const auto with_heads = [](i64 heads) {
    return attention_call{blank({1, heads, 1, 1}).filled_with(1), blank({1, 2, 1, 1}).filled_with(1),
                          holding({1, 2, 1, 1}, {10, 20})};
  };
  const attention_call six = with_heads(6);
  run(erased<with_every_option>, six.arguments());
  EXPECT_TRUE(matches(six.y, {10, 10, 10, 20, 20, 20}, {1e-5}));
  EXPECT_THAT(refusal(erased<with_every_option>, with_heads(5).arguments()),
              ::testing::HasSubstr("must be a multiple"));
}

TEST_P(stock_attention, has_the_own_key_in_its_window) {
  attention_call call = of_equal_scores(4, {1, 2, 4, 8});
  call.window = 2;
  run(erased<with_every_option>, call.arguments());
  EXPECT_TRUE(matches(call.y, {1, 1.5, 3, 6}, {1e-6}));
}

TEST_P(stock_attention, caps_before_it_masks) {
  attention_call call = of_equal_scores(1, {1, 2, 100});
  call.keys.filled({3, -1, 5});
  call.lengths.filled_with(2);
  call.cap = 2;
  run(erased<with_every_option>, call.arguments());
  EXPECT_TRUE(matches(call.y, {1.060966}, {1e-6}));
}

TEST_P(stock_attention, takes_scores_past_the_range_of_half) {
  const array keys = blank<half>({1, 1, 2, 64}).filled_with(40), y = blank<half>({1, 1, 1, 1});
  keys.set({0, 0, 1, 0}, 39.75);
  run(erased<layers::attention<half>>, {{"queries", blank<half>({1, 1, 1, 64}).filled_with(40)},
                                        {"keys", keys},
                                        {"values", holding<half>({1, 1, 2, 1}, {1, 3})},
                                        {"y", y}});
  EXPECT_TRUE(matches(y, {1.4454}, {1e-3}));
}

TEST_P(stock_attention, starts_after_a_masked_prefix) {
  attention_call call = of_equal_scores(1, std::vector<double>(4100, 1000));
  call.window = 3;
  for (int last = 1; last <= 3; ++last) {
    call.keys.set({0, 0, 4096 + last, 0}, last);
    call.values.set({0, 0, 4096 + last, 0}, last);
  }
  run(erased<with_every_option>, call.arguments());
  EXPECT_TRUE(matches(call.y, {2.5752104}, {1e-6}));
}

TEST_P(stock_attention, ignores_stale_rows_of_a_cache) {
  for (const auto& [queries, keys] : {std::pair<i64, i64>{37, 200}, {1, 1100}}) {
    attention_call call{random({3, 6, queries, 11}), random({3, 2, keys, 11}), random({3, 2, keys, 19})};
    call.lengths.filled({static_cast<double>(keys), 150, 5});
    call.window = 120;
    call.cap = 1.5;
    call.scale = 0.7;
    for (const array& cache : {call.keys, call.values})
      cache.filled([&](const point& at) {
        return static_cast<double>(at[2]) < call.lengths(at[0]) ? cache[at] : nan;
      });
    run(erased<with_every_option>, call.arguments());
    EXPECT_TRUE(matches(call.y, [&](const point& at) { return call.by_plain_loops(at); }, {2e-6}));
  }
}

}  // namespace
}  // namespace lamina::testing
