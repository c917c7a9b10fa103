// usage: fuzz_opencl FIRST_SEED COUNT [STEP]
// OpenCL source is made at run time, so these layers are built, run and shrunk without compiling any C++.

#include <cstdio>

#include "fuzz/generate.hpp"
#include "fuzz/trial.hpp"
#include "support/built_layer.hpp"

namespace lamina::fuzz {
namespace {

std::string try_on_opencl(const std::string& id, const recipe& source, tally& counts) {
  const testing::built_layer built(*build(source));
  // A GPU's kernels take PoCL several times as long to build, so it gets them for one layer in eight, and for
  // blocks.
  const int seed = std::stoi(id);
  const auto which =
      seed / 4 % 8 == 0 || has_blocks(seed) ? testing::emitter::opencl_as_gpu : testing::emitter::opencl;
  if (!testing::has_types_of(which, built.erased())) {
    std::printf("skipped %s: the device has no double\n", id.c_str());
    return "";
  }
  std::string mismatch = try_layer(id, source, built.erased(), {which}, counts);
  // A respelling doubles the builds, so only the layers with the most ways to be planned get one.
  if (!mismatch.empty() || built.erased().plan->kind != pattern::contraction) return mismatch;
  const respelling other = any_respelling(source, seed);
  return try_respelling(id, source, built.erased(), other, testing::built_layer(*build(other.layer)).erased(),
                        {which}, counts);
}

void shrink_and_print(const std::string& id, const recipe& source, const std::string& mismatch) {
  const std::vector<recipe> candidates = simplifications(source);
  for (std::size_t k = 0; k < candidates.size(); ++k) {
    tally unused;
    const std::string simpler = id + "." + std::to_string(k);
    const std::string still = try_on_opencl(simpler, candidates[k], unused);
    if (!still.empty()) return shrink_and_print(simpler, candidates[k], still);
  }
  print_failure(id, mismatch);
}

}  // namespace
}  // namespace lamina::fuzz

int main(int argc, char** argv) {
  using namespace lamina::fuzz;
  if (argc != 3 && argc != 4) return std::fputs("usage: fuzz_opencl FIRST_SEED COUNT [STEP]\n", stderr), 2;
  tally counts;
  const int count = std::stoi(argv[2]), step = argc == 4 ? std::stoi(argv[3]) : 1;
  for (int seed = std::stoi(argv[1]), last = seed + count * step; seed < last; seed += step) {
    const recipe source = generate(seed);
    const std::string mismatch = try_on_opencl(std::to_string(seed), source, counts);
    if (mismatch.empty()) continue;
    print_failure(std::to_string(seed), mismatch);
    // Shrinking is slow, and the first failure is the one to look at.
    if (counts.failures++ == 0) {
      shrink_and_print(std::to_string(seed), source, mismatch);
    }
  }
  const bool all_skipped = count > 0 && counts.layers == tally{}.layers;
  return all_skipped ? 0 : counts.report();
}
