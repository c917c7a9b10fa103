// usage: fuzz_schedules FIRST_SEED COUNT
// Follows the schedules that lm::device::evaluate would have for random layers and random gradients.

#include <cstdio>

#include "fuzz/differentiable.hpp"
#include "fuzz/generate.hpp"
#include "fuzz/gradient_trial.hpp"
#include "fuzz/trial.hpp"
#include "support/built_layer.hpp"
#include "support/scheduled.hpp"

int main(int argc, char** argv) {
  using namespace lamina::fuzz;
  using lamina::testing::emitter;
  if (argc != 3) return std::fputs("usage: fuzz_schedules FIRST_SEED COUNT\n", stderr), 2;
  tally counts;
  int wrong_gradients = 0;
  for (int seed = std::stoi(argv[1]), last = seed + std::stoi(argv[2]); seed < last; ++seed) {
    const recipe source = generate(seed);
    const lamina::testing::built_layer built(*build(source));
    const std::string id = std::to_string(seed);
    if (const std::string mismatch = try_layer(id, source, built.erased(), {emitter::device}, counts);
        !mismatch.empty()) {
      ++counts.failures;
      print_failure(id, mismatch);
    }
    const recipe smooth = differentiable_layer(seed);
    if (const std::string mismatch = try_gradients_on(emitter::device, seed, smooth); !mismatch.empty()) {
      ++wrong_gradients;
      print_wrong_gradient(seed, smooth, mismatch);
    }
  }
  const auto [followed, with_tables, left_out] = lamina::testing::schedules;
  std::printf("%d schedules were followed, %d of them with tables, and %d left out; %d gradients are wrong\n",
              followed, with_tables, left_out, wrong_gradients);
  return counts.report() == 0 && wrong_gradients == 0 && with_tables > 0 && left_out * 10 < followed ? 0 : 1;
}
