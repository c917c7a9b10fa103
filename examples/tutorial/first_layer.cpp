#include <iostream>
#include <lamina/kokkos.hpp>
#include <lamina/opencl.hpp>
namespace lm = lamina;
using namespace lamina::literals;

inline constexpr auto rms_norm = [] {
  lm::index<"b"> b;
  lm::index<"f"> f;
  lm::tensor<"x", float, 2> x;
  lm::tensor<"y", float, 2> y;
  lm::scalar<"eps", float> eps{1e-6F};
  return lm::layer("rms_norm", y(b, f) = x(b, f) * rsqrt(mean(f, x(b, f) * x(b, f)) + eps));
}();

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard runtime(argc, argv);
  std::vector<float> x{1, 7, 3, 4}, y(4);
  lm::kokkos::run<rms_norm>("x"_a = lm::view(x, {2, 2}), "y"_a = lm::view(y, {2, 2}));

  const cl::Buffer buffer(x.begin(), x.end(), /*readOnly=*/false);
  const auto rows = lm::opencl::view<float>(buffer, {2, 2});
  const lm::opencl::kernel<rms_norm> norm(cl::CommandQueue::getDefault());
  norm("x"_a = rows, "y"_a = rows);
  cl::copy(buffer, x.begin(), x.end());
  std::cout << "kokkos " << y[1] << ", opencl " << x[1] << '\n';
}
