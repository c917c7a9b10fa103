#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/files.hpp"

namespace examples {

// A safetensors file. Its tensors live as long as this object. They are read where they are mapped, unless
// they are not aligned to their elements there.
class safetensors {
 public:
  static constexpr std::size_t max_header_bytes = std::size_t{8} << 20;

  struct tensor {
    std::string type;
    std::vector<std::size_t> shape;
    std::string_view bytes;
  };
  using directory = std::map<std::string, tensor>;

  // Each tensor has the bytes that its shape and type call for, and each byte after the header is in one.
  static directory parse(std::string_view content, const std::filesystem::path& path);

  explicit safetensors(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }

  // Each of these throws unless the tensor is there, with the given rank or shape.
  const std::vector<std::size_t>& shape(const std::string& name, std::size_t rank) const;
  std::span<const float> floats(const std::string& name, const std::vector<std::size_t>& shape) const {
    return elements<float>(name, "F32", shape);
  }
  std::span<const std::int32_t> integers(const std::string& name,
                                         const std::vector<std::size_t>& shape) const {
    return elements<std::int32_t>(name, "I32", shape);
  }

 private:
  const tensor& find(const std::string& name) const;
  std::string_view checked_bytes(const std::string& name, const std::string& type,
                                 const std::vector<std::size_t>& shape) const;

  template <class T>
  std::span<const T> elements(const std::string& name, const std::string& type,
                              const std::vector<std::size_t>& shape) const {
    const std::string_view bytes = checked_bytes(name, type, shape);
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  std::filesystem::path path_;
  mapped_file file_;
  directory tensors_;
  std::vector<std::vector<char>> aligned_copies_;
};

// Each tensor must have the bytes that its shape and type call for.
void write_safetensors(const std::filesystem::path& path, const safetensors::directory& tensors);

}  // namespace examples
