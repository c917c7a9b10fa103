// Runs the baseline copy of mixed_layers.cpp in a program that also holds the AVX2 copy.
// With any argument, it runs the AVX2 copy instead.
#include <cstdio>
#include <vector>

#include <Kokkos_Core.hpp>

const char* baseline_layers(float* values, float* spare);
const char* avx2_layers(float* values, float* spare);

int main(int count, char**) {
  const Kokkos::ScopeGuard kokkos;
  std::vector<float> values(65536, 1);
  std::vector<float> spare(65536);
  std::puts((count > 1 ? avx2_layers : baseline_layers)(values.data(), spare.data()));
  return values.back() == 1.0F / 256 ? 0 : 1;
}
