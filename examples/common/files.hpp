#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace examples {

struct file_error : std::runtime_error {
  file_error(const std::filesystem::path& path, const std::string& cause)
      : std::runtime_error(path.string() + ": " + cause) {}
};

// A regular file, mapped read-only.
class mapped_file {
 public:
  explicit mapped_file(const std::filesystem::path& path);
  mapped_file(const mapped_file&) = delete;
  mapped_file& operator=(const mapped_file&) = delete;
  ~mapped_file();

  std::string_view content() const { return {static_cast<const char*>(address_), size_}; }

 private:
  void* address_ = nullptr;
  std::size_t size_ = 0;
};

// Makes the folder if it is missing, and throws unless files can be made in it.
void make_writable_folder(const std::filesystem::path& folder);

// Replaces the file in one step, so that a failure leaves no half-written one. Makes missing folders.
void write_file(const std::filesystem::path& path, std::string_view content);

// As in "[60000, 28, 28]".
std::string describe_shape(std::span<const std::size_t> shape);

}  // namespace examples
