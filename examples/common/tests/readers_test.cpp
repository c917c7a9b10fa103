#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <png.h>
#include <unistd.h>
#include <zlib.h>

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "common/contact_sheet.hpp"
#include "common/files.hpp"
#include "common/idx.hpp"
#include "common/safetensors.hpp"

namespace examples {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

class example_files : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(folder); }

  const std::filesystem::path& holding(const std::string& content) {
    write_file(path, content);
    return path;
  }

  std::string gzipped(const std::string& content) {
    gzFile file = gzopen(holding("").c_str(), "wb");
    gzwrite(file, content.data(), static_cast<unsigned>(content.size()));
    gzclose(file);
    return std::string(mapped_file(path).content());
  }

  auto is_refused(const std::string& cause) const {
    return testing::ThrowsMessage<file_error>(
        testing::AllOf(testing::StartsWith(path.string()), testing::HasSubstr(cause)));
  }

  std::filesystem::path folder = testing::TempDir() + "lamina_files_" + std::to_string(getpid());
  std::filesystem::path path = folder / "input";
};

std::string with_header(std::string header, const std::string& data = "", std::size_t misalignment = 0) {
  header.resize((header.size() + 7) / 8 * 8 + misalignment, ' ');
  const std::uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data;
}

std::string one_tensor(const std::string& type, const std::string& shape, const std::string& offsets) {
  return R"({"__metadata__":{"format":"pt"},"w":{"dtype":")" + type + R"(","shape":)" + shape +
         R"(,"data_offsets":)" + offsets + "}}";
}

const std::string one_and_minus_two = "\0\0\x80\x3f\0\0\0\xc0"s;
const std::string two_floats = one_tensor("F32", "[1,2]", "[0,8]");
const std::string two_by_three = "\0\0\x08\x02\0\0\0\x02\0\0\0\x03\1\2\3\4\5\xff"s;

TEST_F(example_files, safetensors_gives_only_the_tensor_that_was_asked_for) {
  const safetensors file(holding(with_header(two_floats, one_and_minus_two)));
  const auto values = file.floats("w", {1, 2});
  EXPECT_THAT(std::vector(values.begin(), values.end()), ElementsAre(1, -2));
  EXPECT_THAT(file.shape("w", 2), ElementsAre(1, 2));
  EXPECT_THAT([&] { file.floats("v", {1, 2}); }, is_refused("\"v\" is missing"));
  EXPECT_THAT([&] { file.floats("w", {2, 1}); }, is_refused("has shape [1, 2], expected [2, 1]"));
  EXPECT_THAT([&] { file.integers("w", {1, 2}); }, is_refused("has type F32, expected I32"));
  EXPECT_THAT([&] { file.shape("w", 1); }, is_refused("expected rank 1"));
}

std::string entry(const std::string& name, const std::string& type, const std::string& shape,
                  std::size_t begin, std::size_t end) {
  return '"' + name + R"(":{"dtype":")" + type + R"(","shape":)" + shape + R"(,"data_offsets":[)" +
         std::to_string(begin) + "," + std::to_string(end) + "]}";
}

void expect_one_and_minus_two(const safetensors& file) {
  const auto values = file.floats("w", {1, 2});
  ASSERT_EQ(reinterpret_cast<std::uintptr_t>(values.data()) % alignof(float), 0U);
  EXPECT_THAT(std::vector(values.begin(), values.end()), ElementsAre(1, -2));
}

TEST_F(example_files, safetensors_reads_the_data_after_an_unpadded_header) {
  for (std::size_t misalignment = 1; misalignment < 8; ++misalignment) {
    expect_one_and_minus_two(safetensors(holding(with_header(two_floats, one_and_minus_two, misalignment))));
  }
}

TEST_F(example_files, safetensors_passes_over_tensors_of_any_type_and_rank) {
  const std::vector<std::pair<std::size_t, std::vector<std::string>>> bytes_of_four_elements = {
      {2, {"F4"}},
      {3, {"F6_E2M3", "F6_E3M2"}},
      {4, {"BOOL", "U8", "I8", "F8_E4M3", "F8_E5M2", "F8_E8M0", "F8_E4M3FNUZ", "F8_E5M2FNUZ"}},
      {8, {"U16", "I16", "F16", "BF16"}},
      {16, {"U32", "I32", "F32"}},
      {32, {"U64", "I64", "F64", "C64"}}};
  for (const auto& [bytes, types] : bytes_of_four_elements) {
    for (const std::string& type : types) {
      SCOPED_TRACE(type);
      const std::string header = "{" + entry("unused", type, "[2,1,1,1,1,1,1,1,2]", 0, bytes) + "," +
                                 entry("w", "F32", "[1,2]", bytes, bytes + 8) + "," +
                                 entry("zero", type, "[0]", bytes, bytes) + "}";
      expect_one_and_minus_two(
          safetensors(holding(with_header(header, std::string(bytes, 'x') + one_and_minus_two))));
    }
  }
}

TEST_F(example_files, safetensors_needs_each_byte_to_be_in_one_tensor) {
  const auto beside_four_bytes = [](std::size_t begin, std::size_t end, std::size_t data_bytes) {
    const std::string shape = "[" + std::to_string(end - begin) + "]";
    return with_header("{" + entry("a", "U8", "[4]", 0, 4) + "," + entry("b", "U8", shape, begin, end) + "}",
                       std::string(data_bytes, 'x'));
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {beside_four_bytes(0, 4, 4), "overlaps"},
      {beside_four_bytes(3, 8, 8), "\"b\" overlaps"},
      {beside_four_bytes(2, 2, 4), "\"b\" overlaps"},
      {beside_four_bytes(5, 8, 8), "\"b\" follows bytes that are in no tensor"},
      {beside_four_bytes(4, 8, 11), "ends with 3 bytes"},
      {with_header(one_tensor("U8", "[1]", "[1,2]"), "xx"), "\"w\" follows bytes"},
      {with_header("{}", "xx"), "ends with 2 bytes"}};
  for (const auto& sample : cases) {
    EXPECT_THAT([&] { return safetensors(holding(sample.first)); }, is_refused(sample.second));
  }
}

TEST_F(example_files, safetensors_refuses_a_header_that_lies) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {std::string(8, '\xff'), "limit of 8 MiB"},
      {with_header("[1]"), "not a JSON object"},
      {with_header("{"), "not a JSON object"},
      {with_header("{}\0"s), "not a JSON object"},
      {with_header("\xef\xbb\xbf{}"), "not a JSON object"},
      {with_header(R"({"__metadata__":{"epoch":1}})"), "not an object of strings"},
      {with_header(R"({"__metadata__":[]})"), "not an object of strings"},
      {with_header(R"({"w":)" + std::string(100000, '[') + std::string(100000, ']') + "}"), "needs a dtype"},
      {with_header(R"({"\u001b[2J":1})"), R"("\u001b[2J")"},
      {with_header(one_tensor("F32", "[-2]", "[0,8]")), "needs a dtype"},
      {with_header(one_tensor("F32", "[2]", "[0]")), "needs a dtype"},
      {with_header(one_tensor("F33", "[2]", "[0,8]")), "unknown type"},
      {with_header(one_tensor("F4", "[3]", "[0,2]"), "xx"), "ends inside a byte"},
      {with_header(one_tensor("F32", "[3]", "[0,8]")), "do not fit"},
      {with_header(one_tensor("F32", "[2]", "[8,0]")), "do not fit"},
      {with_header(one_tensor("F32", "[4611686018427387906]", "[0,8]"), one_and_minus_two), "do not fit"},
      {with_header(one_tensor("U8", "[1000000000000]", "[0,1000000000000]")), "truncated"}};
  for (const auto& sample : cases) {
    EXPECT_THAT([&] { return safetensors(holding(sample.first)); }, is_refused(sample.second));
  }
}

TEST_F(example_files, idx_is_read_plain_or_gzipped) {
  for (const std::string& content : {two_by_three, gzipped(two_by_three)}) {
    const idx_array array = read_idx(holding(content));
    EXPECT_THAT(array.shape, ElementsAre(2, 3));
    EXPECT_THAT(array.values, ElementsAre(1, 2, 3, 4, 5, 255));
  }
}

TEST_F(example_files, idx_refuses_a_header_that_lies) {
  std::string wrong_checksum = gzipped(two_by_three);
  wrong_checksum[wrong_checksum.size() - 6] ^= 1;
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"<html>", "not an IDX file"},
      {"\0\0\x0d\x01\0\0\0\0"s, "not an IDX file of unsigned bytes"},
      {"\0\0\x08\x03"s + std::string(12, '\xff'), "limit of 1 GiB"},
      {"\0\0\x08\x01\x40\0\0\0"s, "too short for its shape [1073741824]"},
      {two_by_three + "x", "too long for its shape [2, 3]"},
      {wrong_checksum, "damaged"}};
  for (const auto& sample : cases) {
    EXPECT_THAT([&] { read_idx(holding(sample.first)); }, is_refused(sample.second));
  }
}

TEST_F(example_files, every_truncation_is_noticed) {
  const std::string tensors = with_header(two_floats, one_and_minus_two);
  for (std::size_t size = 0; size < tensors.size(); ++size) {
    EXPECT_THAT([&] { return safetensors(holding(tensors.substr(0, size))); }, is_refused("truncated"));
  }
  for (const std::string& content : {two_by_three, gzipped(two_by_three)}) {
    for (std::size_t size = 0; size < content.size(); ++size) {
      EXPECT_THAT([&] { read_idx(holding(content.substr(0, size))); }, is_refused("truncated")) << size;
    }
  }
}

TEST_F(example_files, a_missing_file_or_a_folder_is_named) {
  EXPECT_THAT([&] { return safetensors(path); }, is_refused("No such file"));
  EXPECT_THAT([&] { read_idx(path); }, is_refused("No such file"));
  std::filesystem::create_directories(path);
  EXPECT_THAT([&] { return safetensors(path); }, is_refused("not a regular file"));
  EXPECT_THAT([&] { read_idx(path); }, is_refused("Is a directory"));
  EXPECT_THAT([&] { write_file(path, "text"); }, is_refused("cannot be written"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 1) << "a draft was left behind";
}

TEST_F(example_files, the_contact_sheet_shows_each_image_and_caption) {
  constexpr std::size_t side = 8;
  const std::vector<std::uint8_t> grey(side * side, 200);
  std::vector<captioned_image> images(10, {grey, "", true});
  images.push_back({grey, "L-Tcut", false});
  write_contact_sheet(path, images, side);

  png_image header{};
  header.version = PNG_IMAGE_VERSION;
  ASSERT_NE(png_image_begin_read_from_file(&header, path.c_str()), 0);
  std::vector<std::array<std::uint8_t, 3>> pixels(std::size_t{header.width} * header.height);
  ASSERT_NE(png_image_finish_read(&header, nullptr, pixels.data(), 0, nullptr), 0);
  std::size_t image_pixels = 0;
  std::size_t red_pixels = 0;
  for (const auto& [red, green, blue] : pixels) {
    image_pixels += red == 200 && green == 200 && blue == 200;
    red_pixels += red > green;
  }
  EXPECT_EQ(image_pixels, 11 * side * side * 3 * 3);
  EXPECT_EQ(red_pixels, (7U + 7U) * 2 * 2) << "L and T have seven dots each";
}

}  // namespace
}  // namespace examples
