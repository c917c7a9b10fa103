#include "common/idx.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <span>
#include <string>

#include "common/files.hpp"

namespace examples {
namespace {

class gzip_reader {
 public:
  explicit gzip_reader(const std::filesystem::path& path)
      : path_(path), file_(gzopen(path.c_str(), "rbe"), gzclose) {
    if (!file_) throw file_error(path, std::strerror(errno));
  }

  // False if the data ends first.
  bool fill(std::span<std::uint8_t> bytes) {
    const int count = gzread(file_.get(), bytes.data(), static_cast<unsigned>(bytes.size()));
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_ERRNO) throw file_error(path_, std::strerror(errno));
    if (status == Z_BUF_ERROR) throw file_error(path_, "is truncated: its gzip stream ends early");
    if (status != Z_OK) throw file_error(path_, "has a damaged gzip stream");
    return static_cast<std::size_t>(count) == bytes.size();
  }

 private:
  std::filesystem::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

}  // namespace

idx_array read_idx(const std::filesystem::path& path) {
  constexpr std::uint8_t unsigned_byte_code = 0x08;
  constexpr std::size_t chunk_bytes = std::size_t{1} << 20;

  gzip_reader reader(path);
  std::array<std::uint8_t, 4> word{};
  const auto read_word = [&] {
    if (!reader.fill(word)) throw file_error(path, "is truncated inside its header");
  };
  read_word();
  if (word[0] != 0 || word[1] != 0 || word[2] != unsigned_byte_code || word[3] == 0) {
    throw file_error(path, "is not an IDX file of unsigned bytes");
  }

  idx_array result;
  result.shape.resize(word[3]);
  std::size_t bytes = 1;
  for (std::size_t& extent : result.shape) {
    read_word();
    for (const std::uint8_t digit : word) extent = extent << 8 | digit;
    bytes *= extent;
    if (bytes > idx_array::max_bytes) throw file_error(path, "claims more data than the limit of 1 GiB");
  }

  while (result.values.size() < bytes) {
    const std::size_t done = result.values.size();
    result.values.resize(std::min(bytes, done + chunk_bytes));
    if (!reader.fill(std::span(result.values).subspan(done))) {
      throw file_error(path, "is truncated: too short for its shape " + describe_shape(result.shape));
    }
  }
  // Reading on to the end also makes zlib verify the checksum.
  if (reader.fill(std::span(word).first(1))) {
    throw file_error(path, "is too long for its shape " + describe_shape(result.shape));
  }
  return result;
}

}  // namespace examples
