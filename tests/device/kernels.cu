// Every public header under nvcc, and layers in plain CUDA kernels. .ci/steps/nvcc compiles this, and checks
// that the kernels whose extents are fixed need no memory of their own.

#include <lamina/check.hpp>
#include <lamina/device.hpp>
#include <lamina/evaluate.hpp>
#include <lamina/formats.hpp>
#include <lamina/kokkos.hpp>
#include <lamina/lamina.hpp>
#include <lamina/layers.hpp>
#include <lamina/opencl.hpp>
#include <lamina/reference.hpp>

#include "device/networks.hpp"

namespace lm = lamina;
using namespace lamina::literals;
using lamina::testing::classifier;
using lamina::testing::network;

template <class T>
struct weights {
  T w1[64][16], b1[64], w2[4][64];
};

template <class T>
__global__ void network_and_gradient(const weights<T>* model, T* cells) {
  T x[16], y[4], slope[16];
  for (int k = 0; k < 16; ++k) x[k] = cells[k * blockDim.x + threadIdx.x];
  lm::device::evaluate<network<T>>("x"_a = x, "w1"_a = model->w1, "b1"_a = model->b1, "w2"_a = model->w2,
                                   "y"_a = y);
  lm::device::evaluate<lm::grad<network<T>, "x">>("x"_a = x, "w1"_a = model->w1, "b1"_a = model->b1,
                                                  "w2"_a = model->w2, "y.grad"_a = y, "x.grad"_a = slope);
  for (int k = 0; k < 16; ++k) cells[k * blockDim.x + threadIdx.x] = slope[k];
}

template __global__ void network_and_gradient(const weights<float>*, float*);
template __global__ void network_and_gradient(const weights<double>*, double*);

__global__ void two_hidden_layers(const float (*w1)[24][8], const float (*w2)[32][24], const float* w3,
                                  float* cells) {
  float y[5];
  lm::device::evaluate<classifier>("x"_a = lm::view(cells + threadIdx.x, {8}, {blockDim.x}), "w1"_a = *w1,
                                   "w2"_a = *w2, "w3"_a = lm::view(w3, {5, 32}), "y"_a = y);
  for (int o = 0; o < 5; ++o) cells[o * blockDim.x + threadIdx.x] = y[o];
}

inline constexpr auto norm_of_halves = lm::layers::layer_norm<lm::half, 1>;

__global__ void stock_layer(lm::half (*cells)[12], const lm::half (*parameters)[12]) {
  lm::device::evaluate<norm_of_halves>("x"_a = cells[threadIdx.x], "gain"_a = parameters[0],
                                       "bias"_a = parameters[1], "y"_a = cells[threadIdx.x]);
}

// The host's emitters, in a file that nvcc compiles.
void on_the_host(const weights<float>& model, float (&x)[16], float (&y)[4], const cl::CommandQueue& queue) {
  lm::device::check<network<float>>("x"_a = x, "w1"_a = model.w1, "b1"_a = model.b1, "w2"_a = model.w2,
                                    "y"_a = y);
  const auto all = lm::bundle("x"_a = lm::view(x, {16}), "w1"_a = lm::view(model.w1[0], {64, 16}),
                              "b1"_a = lm::view(model.b1, {64}), "w2"_a = lm::view(model.w2[0], {4, 64}),
                              "y"_a = lm::view(y, {4}));
  lm::kokkos::run<lm::layers::softmax<float, 1>>("x"_a = lm::view(y, {4}), "y"_a = lm::view(y, {4}));
  lm::check<network<float>>(lm::opencl::runner(queue), all);
}
