// A subscript may be loaded. A bad id never reads outside the table: it is clamped, or gets padded's fill.

#include "lesson.hpp"

inline constexpr auto embedding = [] {
  lm::index<"t"> t;
  lm::index<"f"> f;
  lm::tensor<"ids", std::int64_t, 1> ids;
  lm::tensor<"table", float, 2> table;
  lm::tensor<"clamped", float, 2> clamped;
  lm::tensor<"zeroed", float, 2> zeroed;
  return lm::layer("embedding", clamped(t, f) = table(ids(t), f), zeroed(t, f) = padded(table, 0)(ids(t), f));
}();

void loaded_subscripts(const lesson& each_emitter) {
  const std::vector<std::int64_t> ids{1, 0, 7};
  const std::vector<float> table{1, 2, 3, 4, 5, 6};
  std::vector<float> clamped(6);
  std::vector<float> zeroed(6);
  each_emitter.run<embedding>({{clamped, {3, 4, 1, 2, 5, 6}}, {zeroed, {3, 4, 1, 2, 0, 0}}}, "ids"_a = ids,
                              "table"_a = lm::view(table, {3, 2}), "clamped"_a = lm::view(clamped, {3, 2}),
                              "zeroed"_a = lm::view(zeroed, {3, 2}));
}
