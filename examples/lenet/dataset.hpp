#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace examples::lenet {

inline constexpr std::string_view default_data_folder = "/usr/share/datasets/fashion-mnist";
inline constexpr std::size_t image_side = 28;
inline constexpr std::size_t image_pixels = image_side * image_side;
inline constexpr std::array<std::string_view, 10> class_names = {
    "T-shirt", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Boot"};
inline constexpr std::size_t class_count = class_names.size();

struct image_set {
  std::vector<std::uint8_t> pixels;

  std::size_t count() const { return pixels.size() / image_pixels; }
  std::span<const std::uint8_t> image(std::size_t number) const {
    return std::span(pixels).subspan(number * image_pixels, image_pixels);
  }
};

// `split` is "train" or "t10k". The files may be gzipped or not. Gives between 1 and `limit` images.
image_set read_images(const std::filesystem::path& folder, const std::string& split, std::size_t limit);

struct labelled_images {
  image_set images;
  std::vector<std::uint8_t> labels;
};

labelled_images read_labelled_images(const std::filesystem::path& folder, const std::string& split,
                                     std::size_t limit);

}  // namespace examples::lenet
