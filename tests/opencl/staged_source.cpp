// Prints a layer of several stages for the snapshots, since every stock layer has one. Its values are too
// wide for a chain.

#include <iostream>

#include <lamina/opencl/source.hpp>

namespace lm = lamina;

constexpr auto attention = [] {
  lm::index<"t"> t;
  lm::index<"u"> u;
  lm::index<"d"> d;
  lm::index<"e"> e;
  lm::tensor<"q", float, 2> q;
  lm::tensor<"k", float, 2> k;
  lm::tensor<"v", float, 2> v;
  lm::tensor<"y", float, 2> y;
  const auto score = lm::sum(d, q(t, d) * k(u, d));
  const auto weight = lm::exp(score - lm::maximum(u, score));
  return lm::layer("attention", y(t, e) = lm::sum(u, weight / lm::sum(u, weight) * v(u, e)));
}();

int main() {
  std::cout << lm::opencl::source<attention>(lm::opencl::devices::portable(),
                                             {{"t", 512}, {"u", 512}, {"d", 64}, {"e", 320}});
}
