#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace examples {

struct captioned_image {
  std::span<const std::uint8_t> pixels;  // Grey, row by row.
  std::string caption;                   // Letters are drawn, anything else is a gap.
  bool correct;                          // The caption is green if so, and red if not.
};

// Writes square images of `side` pixels as a PNG, ten to a row. Needs at least one image.
void write_contact_sheet(const std::filesystem::path& path, const std::vector<captioned_image>& images,
                         std::size_t side);

}  // namespace examples
