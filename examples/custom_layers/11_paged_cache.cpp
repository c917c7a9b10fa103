// A paged cache keeps each sequence's tokens in pages of a common pool. One subscript finds a token through
// the table of pages, both where a layer writes it and where attention reads it.

#include "lesson.hpp"

namespace paged {

inline constexpr int page_size = 2;
inline constexpr lm::index<"b"> b;
inline constexpr lm::index<"d"> d;
inline constexpr lm::tensor<"pages", std::int32_t, 2> pages;
inline constexpr lm::tensor<"lengths", std::int32_t, 1> lengths;
inline constexpr lm::tensor<"pool", float, 3> pool;

constexpr auto cached(const lm::expr& token) {
  return pool(pages(b, token / page_size), token % page_size, d);
}

// One kernel finds the places, and another writes them. The rest of the pool is left as it is.
inline constexpr auto append = lm::layer("append", cached(lengths(b)) = lm::tensor<"x", float, 2>{}(b, d));

// No tensor has the sequence's length, so the index is given the longest. The keys are the values here.
inline constexpr auto attend = [] {
  const lm::index<"u"> u{extent(pages, 1) * page_size};
  const lm::expr score =
      select(u <= lengths(b), dot(d, lm::tensor<"query", float, 2>{}(b, d), cached(u)), -INFINITY);
  const lm::expr odds = exp(score - maximum(u, score));
  return lm::layer("attend", lm::tensor<"y", float, 2>{}(b, d) = dot(u, odds, cached(u)) / sum(u, odds));
}();

}  // namespace paged

void paged_cache(const lesson& each_emitter) {
  // The sequence has two tokens in page 2, and its next goes to page 0.
  const std::vector<std::int32_t> pages{2, 0}, lengths{2};
  std::vector<float> pool{9, 9, 9, 9, 9, 9, 9, 9, 1, 0, 2, 0};
  const auto cache = lm::bundle("pool"_a = lm::view(pool, {3, 2, 2}), "pages"_a = lm::view(pages, {1, 2}),
                                "lengths"_a = lengths);
  const std::vector<float> token{6, 0}, query{0, 1};
  each_emitter.run<paged::append, 2>({{pool, {6, 0, 9, 9, 9, 9, 9, 9, 1, 0, 2, 0}, pool}}, cache,
                                     "x"_a = lm::view(token, {1, 2}));

  std::vector<float> y(2);
  each_emitter.run<paged::attend>({{y, {3, 0}}}, cache, "query"_a = lm::view(query, {1, 2}),
                                  "y"_a = lm::view(y, {1, 2}));
}
