#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <vector>

namespace examples {

// An IDX file of unsigned bytes, the format of MNIST.
struct idx_array {
  static constexpr std::size_t max_bytes = std::size_t{1} << 30;

  std::vector<std::size_t> shape;
  std::vector<std::uint8_t> values;
};

// The file may be gzipped. Memory grows with the data that is there, whatever the header claims.
idx_array read_idx(const std::filesystem::path& path);

}  // namespace examples
