// The file that these tests damage was written by the Python package gguf 0.19.0.
#include "common/gguf.hpp"

#include <gmock/gmock.h>

#include <cstring>
#include <string>

#include "common/files.hpp"

namespace examples {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string two_tensors() {
  return std::string(
      mapped_file(std::filesystem::path(__FILE__).parent_path() / "seeds/gguf/two_tensors.gguf").content());
}

// With a number written so many bytes after the end of a name.
template <class T>
std::string changed(const std::string& name, std::size_t after, T number) {
  std::string content = two_tensors();
  std::memcpy(&content.at(content.find(name) + name.size() + after), &number, sizeof number);
  return content;
}

std::string refusal_of(const std::string& content) {
  try {
    return "no error, and tensors: " + std::to_string(gguf("model.gguf", content).tensors().size());
  } catch (const file_error& error) {
    return error.what();
  }
}

TEST(gguf, reads_values_and_tensors) {
  const std::string content = two_tensors();
  const gguf file("model.gguf", content);
  EXPECT_THAT(file.texts("words"), ElementsAre("one", "", "three"));
  EXPECT_THAT(file.numbers("counts"), ElementsAre(3, -1));
  EXPECT_THAT(file.numbers("share"), ElementsAre(0.5));
  EXPECT_THAT(file.numbers("absent"), IsEmpty());
  EXPECT_THROW(file.numbers("words"), file_error);
  EXPECT_THROW(file.texts("share"), file_error);
  const gguf_tensor& blocks = file.tensors().at("blocks");
  EXPECT_EQ(blocks.type, gguf_type::q4_0);
  EXPECT_THAT(blocks.shape, ElementsAre(2, 32));
  EXPECT_EQ(blocks.bytes.size(), 36);
  float gain[3];
  std::memcpy(gain, file.tensors().at("gain").bytes.data(), sizeof gain);
  EXPECT_THAT(gain, ElementsAre(1, 2, 3));
}

TEST(gguf, refuses_a_file_that_ends_anywhere_before_its_last_tensor) {
  const std::string content = two_tensors();
  constexpr std::size_t padding = 28;
  for (std::size_t size = 4; size < content.size() - padding; ++size)
    EXPECT_THAT(refusal_of(content.substr(0, size)), HasSubstr("model.gguf: is cut short")) << size;
  EXPECT_THAT(refusal_of(""), HasSubstr("is not a GGUF file"));
}

TEST(gguf, names_what_is_wrong) {
  constexpr std::uint64_t huge = std::uint64_t{1} << 62;
  EXPECT_THAT(refusal_of(changed("GGUF", 0, 0x03000000)), HasSubstr("only little-endian"));
  EXPECT_THAT(refusal_of(changed("GGUF", 4, huge)), testing::Not(HasSubstr("no error")));
  EXPECT_THAT(refusal_of(changed("words", 8, huge)), HasSubstr("ends within its metadata"));
  EXPECT_THAT(refusal_of(changed("counts", 8, huge)), HasSubstr("ends within its metadata"));
  EXPECT_THAT(refusal_of(changed("share", 0, 13)), HasSubstr("\"share\" has the unknown type 13"));
  EXPECT_THAT(refusal_of(changed("general.alignment", 4, 0)), HasSubstr("alignment is not a power of two"));
  EXPECT_THAT(refusal_of(changed("blocks", 0, 5)), HasSubstr("has 5 axes"));
  EXPECT_THAT(refusal_of(changed("blocks", 4, 33)), HasSubstr("not whole blocks"));
  EXPECT_THAT(refusal_of(changed("blocks", 12, huge)), HasSubstr("impossibly large"));
  EXPECT_THAT(refusal_of(changed("blocks", 20, 20)), HasSubstr("\"blocks\" has the type 20"));
  EXPECT_THAT(refusal_of(changed("blocks", 24, 2)), HasSubstr("is not aligned"));
  EXPECT_THAT(refusal_of(changed("gain", 4, 24)), HasSubstr("overlap"));
}

}  // namespace
}  // namespace examples
