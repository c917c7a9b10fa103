// Measures the SIMD layer's float functions against the C library's double ones.
// Usage: lamina-sweep-floats [STEP [FUNCTION...]], to try every STEP-th bit pattern; by default every float.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <string_view>

#include <lamina/kokkos/simd/simd.hpp>

namespace {

namespace simd = lamina::detail::simd;

constexpr double unbounded = std::numeric_limits<double>::infinity();

struct function {
  const char* name;
  simd::f32 (*approximate)(simd::f32);
  double (*exact)(double);
  double allowed_ulps = 4;
};

#define SAME_NAME(name)                                                                     \
  function {                                                                                \
    #name, [](simd::f32 x) { return simd::name(x); }, [](double x) { return std::name(x); } \
  }

constexpr function functions[] = {
    SAME_NAME(exp),
    SAME_NAME(log),
    SAME_NAME(tanh),
    SAME_NAME(erf),
    {"erfc", [](simd::f32 x) { return simd::erfc(x); }, [](double x) { return std::erfc(x); }, 6},
    SAME_NAME(expm1),
    SAME_NAME(log1p),
    SAME_NAME(log2),
    SAME_NAME(sin),
    SAME_NAME(cos),
    {"x^-2.5", [](simd::f32 x) { return simd::pow(x, simd::splat(-2.5F)); },
     [](double x) { return std::pow(x, -2.5); }},
    {"x^7", [](simd::f32 x) { return simd::pow(x, simd::splat(7.0F)); },
     [](double x) { return std::pow(x, 7.0); }},
    {"1.375^x", [](simd::f32 x) { return simd::pow(simd::splat(1.375F), x); },
     [](double x) { return std::pow(1.375, x); }},
};

double ulps_between(float found, double exact) {
  if (std::isnan(exact) || std::isnan(found)) return std::isnan(exact) && std::isnan(found) ? 0 : unbounded;
  if (std::signbit(found) != std::signbit(exact)) return unbounded;
  if (std::isinf(found) && found == static_cast<float>(exact)) return 0;
  const auto binade =
      __builtin_bit_cast(double, __builtin_bit_cast(std::uint64_t, exact) & 0x7FF0000000000000U);
  if (std::isinf(binade)) return unbounded;
  return std::abs(found - exact) / std::fmax(binade * 0x1p-23, 0x1p-149);
}

double worst_in(const function& tested, simd::f32 inputs) {
  const simd::f32 found = tested.approximate(inputs);
  double worst = 0;
  for (int lane = 0; lane < simd::lanes; ++lane) {
    worst = std::fmax(worst, ulps_between(found[lane], tested.exact(inputs[lane])));
  }
  return worst;
}

double worst_of(const function& tested, std::uint32_t step) {
  double worst = 0;
  for (const float special : {0.0F, 1.0F, simd::infinity, 0x1p-149F, std::numeric_limits<float>::max()}) {
    worst = std::fmax(worst, worst_in(tested, simd::select(simd::lane_numbers < 2, simd::splat(special),
                                                           simd::splat(-special))));
  }
  const std::int64_t vectors = (std::int64_t{1} << 32) / step / simd::lanes;
#if defined(_OPENMP)
#pragma omp parallel for schedule(dynamic, 4096) reduction(max : worst)
#endif
  for (std::int64_t vector = 0; vector < vectors; ++vector) {
    const simd::u32 counts =
        simd::as<std::uint32_t>(simd::lane_numbers) + static_cast<std::uint32_t>(vector * simd::lanes);
    worst = std::fmax(worst, worst_in(tested, simd::as<float>(counts * step)));
  }
  return worst;
}

}  // namespace

int main(int count, char** words) {
  const long step = count > 1 ? std::strtol(words[1], nullptr, 10) : 1;
  if (step < 1 || step > (1 << 24)) {
    std::fprintf(stderr, "usage: %s [STEP [FUNCTION...]], with STEP from 1 to 2^24\n", words[0]);
    return 2;
  }
  for (int word = 2; word < count; ++word) {
    if (std::ranges::none_of(
            functions, [&](const function& each) { return std::string_view(each.name) == words[word]; })) {
      std::fprintf(stderr, "%s: no function is called %s\n", words[0], words[word]);
      return 2;
    }
  }
  bool passed = true;
  for (const function& tested : functions) {
    if (count > 2 && std::find(words + 2, words + count, std::string_view(tested.name)) == words + count)
      continue;
    const double worst = worst_of(tested, static_cast<std::uint32_t>(step));
    std::printf("%-8s %-8s %.2f ULP\n", simd::instruction_set_name, tested.name, worst);
    std::fflush(stdout);
    passed = passed && worst <= tested.allowed_ulps;
  }
  return passed ? 0 : 1;
}
