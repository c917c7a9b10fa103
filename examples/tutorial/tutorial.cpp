// The steps of docs/tutorial.md.

#include <cmath>
#include <iostream>
#include <vector>

#include <lamina/check.hpp>
#include <lamina/kokkos.hpp>
#include <lamina/layers.hpp>
#include <lamina/opencl.hpp>

namespace lm = lamina;
using namespace lamina::literals;

inline constexpr auto gated_dense = [] {
  lm::index<"b"> b;
  lm::index<"i"> i;
  lm::index<"o"> o;
  lm::tensor<"x", float, 2> x;
  lm::tensor<"weights", float, 2> weights;
  lm::tensor<"gate", float, 1> gate;
  lm::tensor<"y", float, 2> y;
  auto total = dot(i, x(b, i), weights(o, i));
  return lm::layer("gated_dense", y(b, o) = lm::gelu(total) * lm::logistic(gate(o)));
}();

namespace {

std::vector<float> wave(int count) {
  std::vector<float> values(count);
  for (int k = 0; k < count; ++k) values[k] = std::sin(static_cast<float>(k)) / 4;
  return values;
}

}  // namespace

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard runtime(argc, argv);
  constexpr int rows = 32;
  constexpr int inputs = 100;
  constexpr int outputs = 60;
  std::vector<float> x = wave(rows * inputs);
  std::vector<float> weights = wave(outputs * inputs);
  std::vector<float> gate = wave(outputs);
  std::vector<float> y(std::size_t{rows} * outputs);

  std::cout << lm::explain<gated_dense>();

  const auto x_view = lm::view(x, {rows, inputs});
  const auto weights_view = lm::view(weights, {outputs, inputs});
  const auto y_view = lm::view(y, {rows, outputs});
  lm::kokkos::run<gated_dense>("x"_a = x_view, "weights"_a = weights_view, "gate"_a = gate, "y"_a = y_view);

  const lm::check_report report = lm::check<gated_dense>(
      lm::kokkos::runner(), "x"_a = x_view, "weights"_a = weights_view, "gate"_a = gate, "y"_a = y_view);
  std::cout << report << '\n';

  const auto packed = lm::kokkos::pack<gated_dense>("weights"_a = weights_view);
  lm::kokkos::run<gated_dense>("x"_a = x_view, "weights"_a = packed, "gate"_a = gate, "y"_a = y_view);

  std::cout << lm::opencl::source<gated_dense>();

  const cl::CommandQueue queue = cl::CommandQueue::getDefault();
  const cl::Buffer x_buffer(queue, x.begin(), x.end(), /*readOnly=*/true);
  const cl::Buffer weights_buffer(queue, weights.begin(), weights.end(), /*readOnly=*/true);
  const cl::Buffer gate_buffer(queue, gate.begin(), gate.end(), /*readOnly=*/true);
  const cl::Buffer y_buffer(CL_MEM_WRITE_ONLY, y.size() * sizeof(float));

  const lm::opencl::kernel<gated_dense> kernel(queue);
  const cl::Event done = kernel("x"_a = lm::opencl::view<float>(x_buffer, {rows, inputs}),
                                "weights"_a = lm::opencl::view<float>(weights_buffer, {outputs, inputs}),
                                "gate"_a = lm::opencl::view<float>(gate_buffer, {outputs}),
                                "y"_a = lm::opencl::view<float>(y_buffer, {rows, outputs}));
  done.wait();

  std::vector<float> from_device(y.size());
  cl::copy(queue, y_buffer, from_device.begin(), from_device.end());
  bool agree = report.largest_error < 1e-5;
  for (std::size_t k = 0; k < y.size(); ++k) agree = agree && std::fabs(y[k] - from_device[k]) < 1e-5;
  return agree ? 0 : 1;
}
