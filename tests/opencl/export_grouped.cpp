// Exports a layer that splits an index and adds to its output. usage: export_grouped PREFIX ROWS OUTPUTS

#include <fstream>
#include <string>

#include <lamina/opencl/source.hpp>

#include "product_layers.hpp"

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const std::string prefix = argv[1];
  const lamina::opencl::exported_layer exported = lamina::opencl::export_layer<lamina::testing::grouped>(
      lamina::opencl::devices::portable(), {{"b", std::stoi(argv[2])}, {"o", std::stoi(argv[3])}, {"c", 16}});
  std::ofstream source(prefix + ".cl");
  std::ofstream json(prefix + ".json");
  return source << exported.source << std::flush && json << exported.json << std::flush ? 0 : 1;
}
