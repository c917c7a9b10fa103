#pragma once

// An entry is one file, named by a hash of its key: the key in full, the binary, and a checksum of both.
// A cache only saves time, so an entry that cannot be read or written is simply a miss.

#include <sys/stat.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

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

// Readers see the old file or all of the new one, and a failure leaves nothing behind.
LAMINA_COLD inline bool write_atomically(const std::string& path, std::string_view contents) {
  // The address of a local differs between threads that are here at the same time.
  std::string draft;
  draft = format("{}.{}.{}.part", path, getpid(), reinterpret_cast<std::uintptr_t>(&draft));
  std::FILE* file = std::fopen(draft.c_str(), "wbx");
  if (file == nullptr) return false;
  const bool written = std::fwrite(contents.data(), 1, contents.size(), file) == contents.size();
  if (std::fclose(file) == 0 && written && std::rename(draft.c_str(), path.c_str()) == 0) return true;
  static_cast<void>(std::remove(draft.c_str()));
  return false;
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
    for (std::size_t end = path_.find('/', 1); end != std::string::npos; end = path_.find('/', end + 1)) {
      mkdir(path_.substr(0, end).c_str(), S_IRWXU);
    }
    std::string contents = header_;
    contents += binary;
    contents += checksum(contents);
    write_atomically(path_, contents);
  }

 private:
  [[nodiscard]] std::string read_file() const {
    constexpr off_t largest_entry = off_t{1} << 28U;
    struct stat status{};
    if (stat(path_.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > largest_entry)
      return {};
    std::string contents(static_cast<std::size_t>(status.st_size), '\0');
    std::FILE* file = std::fopen(path_.c_str(), "rb");
    if (file == nullptr) return {};
    contents.resize(std::fread(contents.data(), 1, contents.size(), file));
    static_cast<void>(std::fclose(file));
    return contents;
  }

  std::string header_;
  std::string path_;
};

}  // namespace lamina::opencl::detail
