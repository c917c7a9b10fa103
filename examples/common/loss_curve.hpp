#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace examples {

// Draws the loss of each step and a mean of nearby steps as an SVG file. Needs at least one loss, and finite
// ones.
void write_loss_curve(const std::filesystem::path& path, std::span<const double> losses, std::size_t epochs);

}  // namespace examples
