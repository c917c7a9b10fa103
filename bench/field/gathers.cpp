// Rows of a table, chosen by loaded subscripts. PyTorch's side is gathers.py.

#include "shared_layers.hpp"

namespace bench::field {
namespace {

constexpr auto embedding_bag = [] {
  tensor<"table", real, 2> table;
  tensor<"ids", i32, 2> ids;
  tensor<"y", real, 2> y;
  return lm::layer("embedding_bag", y(b, f) = sum(k, table(ids(b, k), f)));
}();

constexpr auto placed_embedding = [] {
  tensor<"table", real, 2> table;
  tensor<"ids", i32, 2> ids;
  tensor<"position", real, 2> position;
  tensor<"y", real, 3> y;
  return lm::layer("placed_embedding", y(b, t, f) = table(ids(b, t), f) + position(t, f));
}();

constexpr auto weighted_bag = [] {
  tensor<"table", float, 2> table;
  tensor<"ids", i32, 2> ids;
  tensor<"weight", float, 2> weight;
  tensor<"y", float, 2> y;
  return lm::layer("weighted_bag", y(b, f) = sum(k, weight(b, k) * table(ids(b, k), f)));
}();

const bool gathers_listed = list_layers<embedding, embedding_bag, placed_embedding, weighted_bag>();

}  // namespace
}  // namespace bench::field
