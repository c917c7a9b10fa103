// Runs layers that raise no floating-point exception, at sizes that fill no group or tile, with traps on.
// It is a program of its own because a driver's threads take their mode from the one that starts them.

#include <array>
#include <cfenv>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <vector>

#include <lamina/layers.hpp>
#include <lamina/opencl.hpp>

#include "support/opencl_device.hpp"

namespace lm = lamina;
using namespace lm::literals;

namespace {

constexpr auto quotient = [] {
  lm::index<"i"> i;
  lm::tensor<"x", float, 1> x;
  lm::tensor<"w", float, 1> w;
  lm::tensor<"y", float, 1> y;
  return lm::layer("quotient", y(i) = x(i) / w(i));
}();

constexpr auto shares = [] {
  lm::index<"b"> b;
  lm::index<"f"> f;
  lm::tensor<"x", float, 2> x;
  lm::tensor<"y", float, 2> y;
  return lm::layer("shares", y(b, f) = x(b, f) / lm::sum(f, x(b, f)));
}();

constexpr auto divided_product = [] {
  lm::index<"b"> b;
  lm::index<"i"> i;
  lm::index<"o"> o;
  lm::tensor<"x", float, 2> x;
  lm::tensor<"w", float, 2> w;
  lm::tensor<"scale", float, 2> scale;
  lm::tensor<"y", float, 2> y;
  return lm::layer("divided_product",
                   y(b, o) = 1 / lm::sum(i, (1 / x(b, i)) * lm::log2(w(o, i))) / scale(b, o));
}();

constexpr std::size_t capacity = 1 << 16;

cl::Buffer filled_with(float value) {
  std::vector<float> values(capacity, value);
  return {lm::testing::opencl_context(), CL_MEM_COPY_HOST_PTR, capacity * sizeof(float), values.data()};
}

// Calls the layer with the output `y` of these extents, and counts its elements that are not `expected`.
template <const auto& Layer, std::size_t Rank, class... Named>
int wrong_results(const std::int64_t (&extents)[Rank], double expected, const Named&... inputs) {
  const cl::CommandQueue& queue = lm::testing::opencl_queue();
  const cl::Buffer y = filled_with(0);
  lm::opencl::kernel<Layer>{queue}(inputs..., "y"_a = lm::opencl::view<float>(y, std::to_array(extents)));
  std::size_t count = 1;
  for (const std::int64_t extent : extents) count *= static_cast<std::size_t>(extent);
  std::vector<float> results(count);
  queue.enqueueReadBuffer(y, CL_TRUE, 0, count * sizeof(float), results.data());
  int wrong = 0;
  for (const float each : results) wrong += std::fabs(each / expected - 1) < 1e-4 ? 0 : 1;
  return wrong;
}

}  // namespace

int main() {
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  using lm::opencl::view;
  const cl::Buffer threes = filled_with(3);
  const cl::Buffer twos = filled_with(2);
  int wrong = 0;
  for (const int count : {3, 1003}) {
    wrong += wrong_results<quotient>({count}, 1.5, "x"_a = view<float>(threes, {count}),
                                     "w"_a = view<float>(twos, {count}));
  }
  for (const int rows : {19, 83}) {
    const auto x = view<float>(threes, {rows, 10});
    wrong += wrong_results<lm::layers::softmax<float, 2>>({rows, 10}, 0.1, "x"_a = x);
    wrong += wrong_results<shares>({rows, 10}, 0.1, "x"_a = x);
  }
  for (const auto [rows, depth, columns] : {std::array{35, 3, 37}, {35, 19, 37}, {3, 16385, 3}}) {
    wrong += wrong_results<divided_product>(
        {rows, columns}, 1.5 / depth, "x"_a = view<float>(threes, {rows, depth}),
        "w"_a = view<float>(twos, {columns, depth}), "scale"_a = view<float>(twos, {rows, columns}));
  }
  std::printf("no trap, and %d wrong results\n", wrong);
  return wrong == 0 ? 0 : 1;
}
