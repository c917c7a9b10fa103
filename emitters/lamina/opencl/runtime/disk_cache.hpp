#pragma once

// An entry is one file, named by a hash of its key: the key in full, the binary, and a checksum of both.
// A cache only saves time, so an entry that cannot be read or written is simply a miss.

#include <sys/stat.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

#include <lamina/opencl/target/text.hpp>

namespace lamina::opencl::detail {

inline constexpr std::size_t checksum_length = 16;

// 64-bit FNV-1a in hexadecimal. Changing any one byte changes it.
LAMINA_COLD inline std::string checksum(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325U;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3U;
  std::string text(checksum_length, '0');
  for (char& digit : text) {
    digit = std::string_view("0123456789abcdef")[hash >> 60U];
    hash <<= 4U;
  }
  return text;
}

struct file_closer {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using owned_file = std::unique_ptr<std::FILE, file_closer>;

// Readers see the old file or all of the new one, and a failure leaves nothing behind.
LAMINA_COLD inline bool write_atomically(const std::filesystem::path& path, std::string_view contents) {
  // The address of a local differs between threads that are here at the same time.
  std::filesystem::path draft = path;
  draft += format(".{}.{}.part", getpid(), reinterpret_cast<std::uintptr_t>(&draft));
  owned_file file(std::fopen(draft.c_str(), "wbx"));
  if (!file) return false;
  const bool written = std::fwrite(contents.data(), 1, contents.size(), file.get()) == contents.size();
  std::error_code failure;
  if (std::fclose(file.release()) == 0 && written) {
    std::filesystem::rename(draft, path, failure);
    if (!failure) return true;
  }
  std::filesystem::remove(draft, failure);
  return false;
}

// The driver runs what it finds in the cache, and std::filesystem cannot create a folder as its owner's
// alone.
LAMINA_COLD inline void create_private_folders(const std::filesystem::path& folder) {
  std::filesystem::path made;
  for (const std::filesystem::path& part : folder) mkdir((made /= part).c_str(), S_IRWXU);
}

class disk_cache_entry {
 public:
  // `key` is everything that the binary depends on.
  LAMINA_COLD disk_cache_entry(std::string_view folder, std::string_view key)
      : header_(format("lamina opencl cache 1\n{}\n{}", key.size(), key)),
        path_(format("{}/{}.bin", folder, checksum(header_))) {}

  // Empty if the entry is absent, damaged or another key's.
  [[nodiscard]] LAMINA_COLD std::string read() const {
    const std::string contents = read_file();
    if (contents.size() < header_.size() + checksum_length || !contents.starts_with(header_)) return {};
    const std::string_view covered(contents.data(), contents.size() - checksum_length);
    if (!contents.ends_with(checksum(covered))) return {};
    return std::string(covered.substr(header_.size()));
  }

  LAMINA_COLD void write(std::string_view binary) const {
    create_private_folders(path_.parent_path());
    std::string contents = header_;
    contents += binary;
    contents += checksum(contents);
    write_atomically(path_, contents);
  }

 private:
  [[nodiscard]] std::string read_file() const {
    constexpr std::uintmax_t largest_entry = std::uintmax_t{1} << 28U;
    std::error_code failure;
    const std::uintmax_t size = std::filesystem::file_size(path_, failure);
    if (failure || size > largest_entry) return {};
    const owned_file file(std::fopen(path_.c_str(), "rb"));
    if (!file) return {};
    std::string contents(static_cast<std::size_t>(size), '\0');
    contents.resize(std::fread(contents.data(), 1, contents.size(), file.get()));
    return contents;
  }

  std::string header_;
  std::filesystem::path path_;
};

}  // namespace lamina::opencl::detail
