// usage: fuzz_print FILE LAYERS
// Writes random layers as C++ for fuzz_kokkos. LAYERS is FIRST+COUNT or FIRST+COUNT+STEP for a run of seeds,
// or the id of a failing layer for its simplifications. One seed in seven also gives a gradient.

#include <algorithm>
#include <cstdio>
#include <fstream>

#include "fuzz/differentiable.hpp"
#include "fuzz/generate.hpp"
#include "fuzz/respell.hpp"
#include "support/built_gradient.hpp"

namespace lamina::fuzz {
namespace {

// By as many of the first float inputs as fit in one layer.
void print_gradient(std::ostream& file, int seed) {
  const recipe source = differentiable_layer(seed);
  const auto code = build(source);
  std::vector<const char*> wanted = testing::float_inputs(*code);
  wanted.resize(std::min<std::size_t>(wanted.size(), detail::max_outputs));
  while (!wanted.empty() && !testing::built_gradient(*code, wanted).is_within_limits()) wanted.pop_back();
  if (wanted.empty()) return;
  const std::string name = "differentiable_" + std::to_string(seed);
  file << as_cpp(source, name) << "const lm::fuzz::compiled_gradient " << name << "_entry(" << seed
       << ", lm::fuzz::on_every_emitter<lm::grad<" << name;
  for (const char* input : wanted) file << ", \"" << input << '"';
  file << ">>);\n\n";
}

}  // namespace
}  // namespace lamina::fuzz

int main(int argc, char** argv) {
  using namespace lamina::fuzz;
  if (argc != 3)
    return std::fputs("usage: fuzz_print FILE FIRST+COUNT[+STEP] | fuzz_print FILE ID\n", stderr), 2;
  const std::string wanted = argv[2];
  const std::size_t plus = wanted.find('+');
  const bool seeds = plus != std::string::npos;
  const int count = seeds ? std::stoi(wanted.substr(plus + 1))
                          : static_cast<int>(simplifications(recipe_for(wanted)).size());

  const int step = wanted.rfind('+') == plus ? 1 : std::stoi(wanted.substr(wanted.rfind('+') + 1));

  std::ofstream file(argv[1]);
  file << "#include \"fuzz/compiled.hpp\"\n\nnamespace lm = "
          "lamina;\n\nnamespace {\n\n";
  for (int k = 0; k < count; ++k) {
    const std::string id =
        seeds ? std::to_string(std::stoi(wanted) + k * step) : wanted + "." + std::to_string(k);
    const recipe source = recipe_for(id);
    const std::string name = "layer_" + std::to_string(k);
    // A respelling doubles the time to compile, so only the layers with the most ways to be planned get one.
    const bool respells =
        lamina::testing::built_layer(*build(source)).erased().plan->kind == lamina::pattern::contraction;
    file << as_cpp(source, name);
    if (respells) file << as_cpp(any_respelling(source, std::stoi(id)).layer, name + "_respelt");
    file << "const lm::fuzz::compiled_layer entry_" << k << "(\"" << id << "\", lm::fuzz::on_every_emitter<"
         << name << ">, " << (respells ? "&lm::testing::erased<" + name + "_respelt>" : "nullptr")
         << ");\n\n";
    if (seeds && std::stoi(id) % 7 == 6) print_gradient(file, std::stoi(id));
  }
  file << "}  // namespace\n";
  return file.flush() ? 0 : 1;
}
