// usage: fuzz_respellings FIRST_SEED COUNT
// Rewords each random layer in every way that it allows, and checks its forms and the interpreter's results.
// Nothing is compiled, so this covers many more layers than the emitters' programs do.

#include <cstdio>

#include "fuzz/generate.hpp"
#include "fuzz/trial.hpp"
#include "support/built_layer.hpp"

int main(int argc, char** argv) {
  using namespace lamina::fuzz;
  if (argc != 3) return std::fputs("usage: fuzz_respellings FIRST_SEED COUNT\n", stderr), 2;
  bool passed = true;
  for (const rewording how : all_rewordings) {
    tally counts;
    for (int seed = std::stoi(argv[1]), last = seed + std::stoi(argv[2]); seed < last; ++seed) {
      const recipe source = generate(seed);
      const std::optional<respelling> other = respell(source, how, seed);
      if (!other) continue;
      const lamina::testing::built_layer first(*build(source)), second(*build(other->layer));
      counts.add(*first.erased().plan);
      const std::string mismatch =
          try_respelling(std::to_string(seed), source, first.erased(), *other, second.erased(),
                         {lamina::testing::emitter::reference}, counts);
      if (mismatch.empty()) continue;
      ++counts.failures;
      print_failure(std::to_string(seed), mismatch);
    }
    std::printf("== %s\n", name_of(how));
    passed = counts.report() == 0 && counts.respelt_calls > 0 && passed;
  }
  return passed ? 0 : 1;
}
