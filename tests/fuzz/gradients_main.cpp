// usage: fuzz_gradients FIRST_SEED COUNT [--opencl]
// Differentiates random layers at run time, and compares the interpreter's gradients with finite differences.
// Every third seed also checks a second derivative. --opencl also compares that emitter with the interpreter.

#include <cstdio>
#include <functional>
#include <string_view>

#include "fuzz/differentiable.hpp"
#include "fuzz/gradient_trial.hpp"

namespace lamina::fuzz {
namespace {

// Returns a mismatch in words, or nothing.
using attempt = std::function<std::string(const recipe&, gradient_tally&)>;

void shrink_and_print(int seed, const recipe& source, const std::string& mismatch, const attempt& again) {
  for (const recipe& simpler : differentiable_simplifications(source)) {
    gradient_tally unused;
    const std::string still = again(simpler, unused);
    if (!still.empty()) return shrink_and_print(seed, simpler, still, again);
  }
  print_wrong_gradient(seed, source, mismatch);
}

bool passes(int seed, const recipe& source, gradient_tally& counts, const attempt& trial) {
  const std::string mismatch = trial(source, counts);
  if (!mismatch.empty()) shrink_and_print(seed, source, mismatch, trial);
  return mismatch.empty();
}

// Returns whether none was wrong, and at most that share of the layers, and one more, went unchecked.
bool report(const char* what, const gradient_tally& counts, double allowed_share) {
  std::printf("%s of %d layers: %d match, %d undecided, %d too large, %d wrong; %d slopes are not zero\n",
              what, counts.layers(), counts.matched, counts.undecided, counts.too_large, counts.wrong,
              counts.slopes);
  const bool checked_enough = counts.undecided + counts.too_large <= 1 + allowed_share * counts.layers();
  if (!checked_enough) std::puts("too many of them are undecided or too large");
  return checked_enough && counts.wrong == 0;
}

}  // namespace
}  // namespace lamina::fuzz

int main(int argc, char** argv) {
  using namespace lamina::fuzz;
  const bool on_opencl = argc == 4 && std::string_view(argv[3]) == "--opencl";
  if (argc != 3 && !on_opencl)
    return std::fputs("usage: fuzz_gradients FIRST_SEED COUNT [--opencl]\n", stderr), 2;
  gradient_tally first, second;
  int wrong_on_opencl = 0;
  for (int seed = std::stoi(argv[1]), last = seed + std::stoi(argv[2]); seed < last; ++seed) {
    const recipe source = differentiable_layer(seed);
    const auto of = [&](derivative order) -> attempt {
      return [=](const recipe& layer, gradient_tally& counts) {
        return try_derivative(order, seed, layer, counts);
      };
    };
    if (!passes(seed, source, first, of(derivative::first))) continue;
    if (seed % 3 == 0) passes(seed, source, second, of(derivative::second));
    const auto emitted = [&](const recipe& layer, gradient_tally&) {
      using lamina::testing::emitter;
      // A GPU's kernels take PoCL several times as long to build.
      return try_gradients_on(seed % 3 == 2 ? emitter::opencl_as_gpu : emitter::opencl, seed, layer);
    };
    if (on_opencl && !passes(seed, source, first, emitted)) ++wrong_on_opencl;
  }
  const bool first_passed = report("gradients", first, 0.02) && first.slopes > 0;
  const bool second_passed = report("second derivatives", second, 0.25);
  if (on_opencl) std::printf("%d wrong on OpenCL\n", wrong_on_opencl);
  return first_passed && second_passed && wrong_on_opencl == 0 ? 0 : 1;
}
