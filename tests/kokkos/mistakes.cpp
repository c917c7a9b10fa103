// With WRONG or any of the other macros below defined, this must not compile.
#include <lamina/kokkos.hpp>

namespace lm = lamina;
using namespace lamina::literals;

// Stands for a device's memory, in a build of Kokkos that has none.
struct far_space : Kokkos::HostSpace {
  using memory_space = far_space;
  using device_type = Kokkos::Device<execution_space, far_space>;
};

#ifdef WRONG
using chosen_space = far_space;
#else
using chosen_space = Kokkos::HostSpace;
#endif

constexpr auto copy = [] {
  lm::index<"i"> i;
  lm::tensor<"x", float, 1> x;
  lm::tensor<"y", float, 1> y;
  return lm::layer("copy", y(i) = x(i));
}();

void run_copy(const Kokkos::View<float*, chosen_space>& x, float* y) {
  lm::kokkos::run<copy>("x"_a = x, "y"_a = lm::view(y, {4}));
#ifdef PACKS_A_BUNDLE
  lm::kokkos::pack<copy>(lm::bundle("x"_a = x));
#endif
#ifdef PREPARES_A_TEMPORARY
  auto call = lm::kokkos::prepare<copy>("x"_a = lm::kokkos::pack<copy>("x"_a = x), "y"_a = lm::view(y, {4}));
#else
  auto call = lm::kokkos::prepare<copy>("x"_a = x, "y"_a = lm::view(y, {4}));
#endif
#ifdef REPLACES_A_STRANGER
  call("z"_a = x);
#endif
  call("x"_a = x);
}
