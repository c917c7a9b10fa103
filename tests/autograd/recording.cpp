#include "autograd/recording.hpp"

#include <fstream>
#include <sstream>
#include <stdexcept>

namespace lamina::testing {

std::map<std::string, recorded_call> read_recording(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::map<std::string, recorded_call> cases;
  std::string current;
  for (std::string name, rest; file >> name >> std::ws && std::getline(file, rest);) {
    if (name == "case") {
      current = rest;
      continue;
    }
    std::istringstream sizes(rest), numbers(rest.substr(rest.find(':') + 1));
    shape extents;
    for (std::int64_t extent = 0; sizes >> extent;) extents.push_back(extent);
    std::vector<double> values;
    for (double value = 0; numbers >> value;) values.push_back(value);
    cases[current].emplace(name, holding<double>(extents, values));
  }
  return cases;
}

}  // namespace lamina::testing
