// Runs the random layers that fuzz_print wrote and that were compiled into this program.

#include <Kokkos_Core.hpp>
#include <cstdio>
#include <map>

#include "fuzz/compiled.hpp"
#include "fuzz/differentiable.hpp"
#include "fuzz/generate.hpp"
#include "fuzz/gradient_trial.hpp"
#include "fuzz/trial.hpp"

namespace lamina::fuzz {
namespace {

struct entry {
  std::string id;
  testing::erased_layer layer;
  const testing::erased_layer* respelt;
};

std::vector<entry>& compiled_layers() {
  static std::vector<entry> layers;
  return layers;
}

std::map<int, testing::erased_layer>& compiled_gradients() {
  static std::map<int, testing::erased_layer> by_seed;
  return by_seed;
}

}  // namespace

compiled_gradient::compiled_gradient(int seed, const testing::erased_layer& gradient) {
  compiled_gradients().emplace(seed, gradient);
}

compiled_layer::compiled_layer(const char* id, const testing::erased_layer& layer,
                               const testing::erased_layer* respelt) {
  compiled_layers().push_back({id, layer, respelt});
}

}  // namespace lamina::fuzz

int main(int argc, char** argv) {
  using namespace lamina::fuzz;
  using lamina::testing::emitter;
  const Kokkos::ScopeGuard runtime(argc, argv);
  tally counts;
  const std::vector emitters{emitter::kokkos_serial, emitter::kokkos_openmp};
  for (const auto& [id, layer, respelt] : compiled_layers()) {
    const recipe source = recipe_for(id);
    std::string mismatch = try_layer(id, source, layer, emitters, counts);
    tally unused;
    if (mismatch.empty()) mismatch = try_layer(id, source, layer, {emitter::device}, unused);
    if (mismatch.empty() && respelt != nullptr)
      mismatch = try_respelling(id, source, layer, any_respelling(source, std::stoi(id)), *respelt, emitters,
                                counts);
    if (mismatch.empty()) continue;
    ++counts.failures;
    print_failure(id, mismatch);
  }
  int wrong_gradients = 0;
  for (const auto& [seed, gradient] : compiled_gradients()) {
    const recipe source = differentiable_layer(seed);
    const std::string mismatch = try_gradient_on(
        {emitter::kokkos_serial, emitter::kokkos_openmp, emitter::device}, seed, source, gradient);
    if (mismatch.empty()) continue;
    ++wrong_gradients;
    print_wrong_gradient(seed, source, mismatch);
  }
  std::printf("%zu gradients, %d wrong\n", compiled_gradients().size(), wrong_gradients);
  return counts.report() == 0 && wrong_gradients == 0 ? 0 : 1;
}
