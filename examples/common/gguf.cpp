#include "common/gguf.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "common/files.hpp"

namespace examples {
namespace {

constexpr std::uint32_t string_type = 8, array_type = 9;

template <class T>
double read_number(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return static_cast<double>(value);
}

struct number_type {
  std::size_t size = 0;
  double (*read)(const char*) = nullptr;
};

template <class T>
constexpr number_type as{sizeof(T), &read_number<T>};

// By their numbers in the file. Strings and arrays have no size.
constexpr std::array<number_type, 13> value_types{
    as<std::uint8_t>,  as<std::int8_t>,  as<std::uint16_t>, as<std::int16_t>, as<std::uint32_t>,
    as<std::int32_t>,  as<float>,        as<std::uint8_t>,  number_type{},    number_type{},
    as<std::uint64_t>, as<std::int64_t>, as<double>};

// Names come from the file, and end up on a terminal.
std::string in_quotes(std::string_view name) {
  std::string text(name.substr(0, 80));
  std::ranges::replace_if(text, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return '"' + text + '"';
}

}  // namespace

class gguf::cursor {
 public:
  cursor(const std::filesystem::path& path, std::string_view content) : path_(path), rest_(content) {}

  std::string_view rest() const { return rest_; }

  std::string_view take(std::uint64_t count, std::size_t size, const char* what) {
    if (count > rest_.size() / size)
      throw file_error(path_, std::string("is cut short or damaged: it ends within ") + what);
    const std::string_view taken = rest_.substr(0, count * size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <class T>
  T number(const char* what) {
    T value;
    std::memcpy(&value, take(1, sizeof value, what).data(), sizeof value);
    return value;
  }

  std::string_view text(const char* what) { return take(number<std::uint64_t>(what), 1, what); }

 private:
  const std::filesystem::path& path_;
  std::string_view rest_;
};

gguf::gguf(std::filesystem::path path, std::string_view content) : path_(std::move(path)) {
  if (!content.starts_with("GGUF")) throw file_error(path_, "is not a GGUF file");
  cursor from(path_, content.substr(4));
  const auto version = from.number<std::uint32_t>("its header");
  if (version != 2 && version != 3)
    throw file_error(path_, "has GGUF version " + std::to_string(version) +
                                "; only little-endian versions 2 and 3 can be read");
  const auto tensor_count = from.number<std::uint64_t>("its header");
  const auto pair_count = from.number<std::uint64_t>("its header");
  for (std::uint64_t pair = 0; pair < pair_count; ++pair) read_pair(from);
  read_tensors(from, tensor_count, content);
}

void gguf::read_pair(cursor& from) {
  constexpr const char* what = "its metadata";
  const std::string_view key = from.text(what);
  value found{from.number<std::uint32_t>(what), 1, {}};
  if (found.type == array_type) {
    found.type = from.number<std::uint32_t>(what);
    found.count = from.number<std::uint64_t>(what);
  }
  if (found.type >= value_types.size() || found.type == array_type)
    throw file_error(
        path_, "the value of " + in_quotes(key) + " has the unknown type " + std::to_string(found.type));
  found.bytes = from.rest();
  for (std::uint64_t each = 0; found.type == string_type && each < found.count; ++each) from.text(what);
  if (found.type != string_type) from.take(found.count, value_types.at(found.type).size, what);
  found.bytes.remove_suffix(from.rest().size());
  if (!values_.emplace(key, found).second)
    throw file_error(path_, "has the key " + in_quotes(key) + " twice");
}

void gguf::read_tensors(cursor& from, std::uint64_t count, std::string_view content) {
  constexpr const char* what = "its list of tensors";
  struct place {
    std::uint64_t offset, size;
  };
  std::map<std::string_view, place> places;
  for (std::uint64_t each = 0; each < count; ++each) {
    const std::string_view name = from.text(what);
    const auto refusal = [&](const std::string& cause) {
      return file_error(path_, "the tensor " + in_quotes(name) + " " + cause);
    };
    const auto rank = from.number<std::uint32_t>(what);
    if (rank < 1 || rank > 4) throw refusal("has " + std::to_string(rank) + " axes");
    std::vector<std::size_t> shape(rank);
    for (auto extent = shape.rbegin(); extent != shape.rend(); ++extent)
      *extent = from.number<std::uint64_t>(what);
    const auto type = from.number<std::uint32_t>(what);
    const auto* const block = std::ranges::find(
        gguf_blocks, type, [](const gguf_block& known) { return static_cast<std::uint32_t>(known.type); });
    if (block == gguf_blocks.end())
      throw refusal("has the type " + std::to_string(type) +
                    ", which is none of F32, F16, BF16, Q8_0, Q5_0, Q4_0, Q4_K and Q6_K");
    if (shape.back() % block->values != 0) throw refusal("has rows that are not whole blocks");
    std::uint64_t size = block->bytes;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (__builtin_mul_overflow(size, axis + 1 == rank ? shape[axis] / block->values : shape[axis], &size))
        throw refusal("is impossibly large");
    }
    if (!tensors_.emplace(name, gguf_tensor{block->type, std::move(shape), {}}).second)
      throw refusal("is listed twice");
    places[name] = {from.number<std::uint64_t>(what), size};
  }

  const std::vector<double> given = numbers("general.alignment");
  const double wanted = given.empty() ? 32 : given.front();
  const auto alignment = wanted >= 8 && wanted <= 0x1p30 ? static_cast<std::size_t>(wanted) : 0;
  if (!std::has_single_bit(alignment))
    throw file_error(path_, "its alignment is not a power of two from 8 on");
  const std::size_t start = (content.size() - from.rest().size() + alignment - 1) / alignment * alignment;
  const std::string_view data = content.substr(std::min(start, content.size()));
  for (const auto& [name, at] : places) {
    if (at.offset % alignment != 0)
      throw file_error(path_, "the tensor " + in_quotes(name) + " is not aligned");
    if (at.offset > data.size() || at.size > data.size() - at.offset)
      throw file_error(path_,
                       "is cut short or damaged: it ends before the tensor " + in_quotes(name) + " does");
    tensors_.at(name).bytes = data.substr(at.offset, at.size);
  }
  // Whoever copies the tensors then needs no more memory than the file has bytes.
  std::uint64_t total = 0;
  for (const auto& [name, at] : places) {
    total += at.size;
    if (total > data.size()) throw file_error(path_, "has tensors that overlap");
  }
}

std::vector<double> gguf::numbers(std::string_view key) const {
  const auto found = values_.find(key);
  if (found == values_.end()) return {};
  const number_type& type = value_types.at(found->second.type);
  if (type.read == nullptr) throw file_error(path_, in_quotes(key) + " is text, and should be a number");
  std::vector<double> all(found->second.count);
  for (std::size_t each = 0; each < all.size(); ++each)
    all[each] = type.read(&found->second.bytes[each * type.size]);
  return all;
}

std::vector<std::string_view> gguf::texts(std::string_view key) const {
  const auto found = values_.find(key);
  if (found == values_.end()) return {};
  if (found->second.type != string_type)
    throw file_error(path_, in_quotes(key) + " is a number, and should be text");
  cursor from(path_, found->second.bytes);
  std::vector<std::string_view> all(found->second.count);
  for (std::string_view& each : all) each = from.text("its metadata");
  return all;
}

}  // namespace examples
