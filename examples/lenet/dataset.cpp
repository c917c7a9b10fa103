#include "lenet/dataset.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "common/files.hpp"
#include "common/idx.hpp"

namespace examples::lenet {
namespace {

std::filesystem::path plain_or_gzipped(const std::filesystem::path& plain) {
  return std::filesystem::exists(plain) ? plain : std::filesystem::path(plain.string() + ".gz");
}

}  // namespace

image_set read_images(const std::filesystem::path& folder, const std::string& split, std::size_t limit) {
  const std::filesystem::path path = plain_or_gzipped(folder / (split + "-images-idx3-ubyte"));
  idx_array array = read_idx(path);
  const std::size_t count = array.shape.front();
  if (count == 0 || array.shape != std::vector{count, image_side, image_side}) {
    throw file_error(path, "has shape " + describe_shape(array.shape) + ", expected [1 or more, 28, 28]");
  }
  array.values.resize(std::min(count, limit) * image_pixels);
  array.values.shrink_to_fit();
  return {std::move(array.values)};
}

labelled_images read_labelled_images(const std::filesystem::path& folder, const std::string& split,
                                     std::size_t limit) {
  image_set images = read_images(folder, split, std::numeric_limits<std::size_t>::max());
  const std::filesystem::path path = plain_or_gzipped(folder / (split + "-labels-idx1-ubyte"));
  idx_array labels = read_idx(path);
  if (labels.shape != std::vector{images.count()}) {
    throw file_error(path, "has shape " + describe_shape(labels.shape) + ", but there are " +
                               std::to_string(images.count()) + " images");
  }
  if (const std::size_t largest = std::ranges::max(labels.values); largest >= class_count) {
    throw file_error(path, "has the label " + std::to_string(largest) + ", expected 0 to 9");
  }
  labels.values.resize(std::min(images.count(), limit));
  images.pixels.resize(labels.values.size() * image_pixels);
  return {std::move(images), std::move(labels.values)};
}

}  // namespace examples::lenet
