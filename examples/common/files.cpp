#include "common/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <system_error>

namespace examples {

mapped_file::mapped_file(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) throw file_error(path, std::strerror(errno));

  std::string failure;
  struct stat status = {};
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
    failure = "is not a regular file";
  } else if (status.st_size > 0) {
    size_ = static_cast<std::size_t>(status.st_size);
    address_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (address_ == MAP_FAILED) failure = std::string("cannot be mapped: ") + std::strerror(errno);
  }
  close(descriptor);
  if (!failure.empty()) throw file_error(path, failure);
}

mapped_file::~mapped_file() {
  if (address_ != nullptr) munmap(address_, size_);
}

void make_writable_folder(const std::filesystem::path& folder) {
  std::error_code failure;
  std::filesystem::create_directories(folder, failure);
  if (failure) throw file_error(folder, "cannot be made: " + failure.message());
  if (access(folder.c_str(), W_OK | X_OK) != 0)
    throw file_error(folder, std::string("cannot be written: ") + std::strerror(errno));
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  if (path.has_parent_path()) make_writable_folder(path.parent_path());

  std::error_code failure;
  const std::filesystem::path draft = path.string() + "." + std::to_string(getpid()) + ".part";
  std::ofstream stream(draft, std::ios::binary);
  stream << content;
  stream.close();
  if (stream) {
    std::filesystem::rename(draft, path, failure);
  } else {
    failure = {errno, std::generic_category()};
  }
  if (!stream || failure) {
    unlink(draft.c_str());
    throw file_error(path, "cannot be written: " + failure.message());
  }
}

std::string describe_shape(std::span<const std::size_t> shape) {
  std::string text = "[";
  for (const std::size_t extent : shape) {
    if (text.size() > 1) text += ", ";
    text += std::to_string(extent);
  }
  return text + "]";
}

}  // namespace examples
