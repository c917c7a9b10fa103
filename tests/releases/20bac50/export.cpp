// Writes PREFIX.cl and PREFIX.json, for a layer that needs several kernels and scratch memory.

#include <cmath>
#include <cstdint>
#include <fstream>
#include <string>

#include <lamina/lamina.hpp>
#include <lamina/opencl/source.hpp>

namespace {

namespace lm = lamina;

constexpr auto centred_scores = [] {
  lm::index<"b"> b;
  lm::index<"i"> i;
  lm::index<"o"> o;
  lm::tensor<"x", float, 2> x;
  lm::tensor<"weights", std::int8_t, 2> weights;
  lm::tensor<"y", float, 2> y;
  lm::tensor<"best", std::int32_t, 1> best;
  lm::scalar<"gain", float> gain{1};
  lm::scalar<"ceiling", float> ceiling{INFINITY};
  lm::scalar<"first", std::int32_t> first{0};
  auto score = dot(i, x(b, i), weights(o, i));
  return lm::layer("centred_scores", y(b, o) = min(gain * (score - mean(o, score)), ceiling),
                   best(b) = first + argmax(o, score));
}();

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const lm::opencl::exported_layer layer = lm::opencl::export_layer<centred_scores>(
      lm::opencl::devices::portable(), {{"b", 3}, {"i", 20}, {"o", 8}, {"gain", 0.5}, {"first", 100}});
  const std::string prefix = argv[1];
  return (std::ofstream(prefix + ".cl") << layer.source).flush() &&
                 (std::ofstream(prefix + ".json") << layer.json).flush()
             ? 0
             : 1;
}
