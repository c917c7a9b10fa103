// Runs the random layers that fuzz_print wrote and that were compiled into this program.

#include <Kokkos_Core.hpp>

#include "fuzz/compiled.hpp"
#include "fuzz/generate.hpp"
#include "fuzz/trial.hpp"

namespace lamina::fuzz {
namespace {

std::vector<std::pair<std::string, testing::erased_layer>>& compiled_layers() {
  static std::vector<std::pair<std::string, testing::erased_layer>> layers;
  return layers;
}

}  // namespace

compiled_layer::compiled_layer(const char* id, const testing::erased_layer& layer) {
  compiled_layers().emplace_back(id, layer);
}

}  // namespace lamina::fuzz

int main(int argc, char** argv) {
  using namespace lamina::fuzz;
  using lamina::testing::emitter;
  const Kokkos::ScopeGuard runtime(argc, argv);
  tally counts;
  for (const auto& [id, layer] : compiled_layers()) {
    const std::string mismatch =
        try_layer(id, recipe_for(id), layer, {emitter::kokkos_serial, emitter::kokkos_openmp}, counts);
    if (mismatch.empty()) continue;
    ++counts.failures;
    print_failure(id, mismatch);
  }
  return counts.report();
}
