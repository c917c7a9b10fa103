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

// A safetensors file. Its tensors are read where they are mapped, and live as long as this object.
class safetensors {
 public:
  static constexpr std::size_t max_header_bytes = std::size_t{8} << 20;
  static constexpr std::size_t max_rank = 8;

  struct tensor {
    std::string type;
    std::vector<std::size_t> shape;
    std::string_view bytes;
  };
  using directory = std::map<std::string, tensor>;

  // Every tensor of the result lies inside `content` and has the bytes that its shape and type call for.
  static directory parse(std::string_view content, const std::filesystem::path& path);

  explicit safetensors(const std::filesystem::path& path)
      : path_(path), file_(path), tensors_(parse(file_.content(), path)) {}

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
                                 const std::vector<std::size_t>& shape, std::size_t alignment) const;

  template <class T>
  std::span<const T> elements(const std::string& name, const std::string& type,
                              const std::vector<std::size_t>& shape) const {
    const std::string_view bytes = checked_bytes(name, type, shape, alignof(T));
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  std::filesystem::path path_;
  mapped_file file_;
  directory tensors_;
};

}  // namespace examples
