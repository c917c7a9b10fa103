#include "kokkos_device.hpp"

#include <fstream>

namespace bench::on_kokkos {
namespace {

std::string processor_name() {
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "an unnamed processor";
}

}  // namespace

std::string open() {
  if (!Kokkos::is_initialized()) Kokkos::initialize();
  return processor_name() + ", " + std::to_string(Kokkos::DefaultHostExecutionSpace().concurrency()) +
         " threads";
}

}  // namespace bench::on_kokkos
