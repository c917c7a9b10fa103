// usage: fuzz_print FILE LAYERS
// Writes random layers as C++ for fuzz_kokkos. LAYERS is FIRST+COUNT or FIRST+COUNT+STEP for a run of seeds,
// or the id of a failing layer for its simplifications.

#include <cstdio>
#include <fstream>

#include "fuzz/built_layer.hpp"
#include "fuzz/generate.hpp"
#include "fuzz/respell.hpp"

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
  file << "#include \"fuzz/compiled.hpp\"\n#include \"support/erase.hpp\"\n\nnamespace lm = "
          "lamina;\n\nnamespace {\n\n";
  for (int k = 0; k < count; ++k) {
    const std::string id =
        seeds ? std::to_string(std::stoi(wanted) + k * step) : wanted + "." + std::to_string(k);
    const recipe source = recipe_for(id);
    const std::string name = "layer_" + std::to_string(k);
    // A respelling doubles the time to compile, so only the layers with the most ways to be planned get one.
    const bool respells = built_layer(source).erased().plan->kind == lamina::pattern::contraction;
    file << as_cpp(source, name);
    if (respells) file << as_cpp(any_respelling(source, std::stoi(id)).layer, name + "_respelt");
    file << "const lm::fuzz::compiled_layer entry_" << k << "(\"" << id << "\", lm::testing::erased<" << name
         << ">, " << (respells ? "&lm::testing::erased<" + name + "_respelt>" : "nullptr") << ");\n\n";
  }
  file << "}  // namespace\n";
  return file.flush() ? 0 : 1;
}
