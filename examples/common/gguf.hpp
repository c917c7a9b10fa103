#pragma once

// Reads GGUF files of version 2 or 3. Nothing is copied: names, values and tensors point into the file's
// bytes.

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>

#include <string_view>
#include <vector>

namespace examples {

// The numbers are the format's.
enum class gguf_type : std::uint8_t {
  f32 = 0,
  f16 = 1,
  q4_0 = 2,
  q5_0 = 6,
  q8_0 = 8,
  q4_k = 12,
  q6_k = 14,
  bf16 = 30
};

struct gguf_block {
  gguf_type type;
  std::size_t values;
  std::size_t bytes;
};

inline constexpr auto gguf_blocks = std::to_array<gguf_block>({{gguf_type::f32, 1, 4},
                                                               {gguf_type::f16, 1, 2},
                                                               {gguf_type::bf16, 1, 2},
                                                               {gguf_type::q8_0, 32, 34},
                                                               {gguf_type::q4_0, 32, 18},
                                                               {gguf_type::q5_0, 32, 22},
                                                               {gguf_type::q4_k, 256, 144},
                                                               {gguf_type::q6_k, 256, 210}});

struct gguf_tensor {
  gguf_type type;
  std::vector<std::size_t> shape;  // the slowest axis first, which is the reverse of the file's order
  std::string_view bytes;
};

class gguf {
 public:
  // `content` must outlive this. `path` is for the messages of file_error, which all members may throw.
  gguf(std::filesystem::path path, std::string_view content);

  const std::filesystem::path& path() const { return path_; }
  const std::map<std::string_view, gguf_tensor>& tensors() const { return tensors_; }

  // Each is empty if the file lacks the key. A single value counts as a list of one.
  std::vector<double> numbers(std::string_view key) const;
  std::vector<std::string_view> texts(std::string_view key) const;

 private:
  struct value {
    std::uint32_t type;
    std::uint64_t count;
    std::string_view bytes;
  };

  class cursor;
  void read_pair(cursor& from);
  void read_tensors(cursor& from, std::uint64_t count, std::string_view content);

  std::filesystem::path path_;
  std::map<std::string_view, value> values_;
  std::map<std::string_view, gguf_tensor> tensors_;
};

}  // namespace examples
