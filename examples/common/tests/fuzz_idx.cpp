#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <string>
#include <utility>

#include "common/files.hpp"
#include "common/idx.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const int file = memfd_create("idx", 0);
  if (ftruncate(file, 0) != 0 || std::cmp_not_equal(pwrite(file, data, size, 0), size)) std::abort();
  try {
    const examples::idx_array array = examples::read_idx("/proc/self/fd/" + std::to_string(file));
    double elements = 1;
    for (const std::size_t extent : array.shape) elements *= static_cast<double>(extent);
    if (elements != static_cast<double>(array.values.size())) std::abort();
  } catch (const examples::file_error&) {
    return 0;  // Refusing is right; any other exception is a finding.
  }
  return 0;
}
