#include "common/safetensors.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>
#include <tuple>

namespace examples {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

using nlohmann::json;

// A name from the file, escaped and cut so that it is safe to print.
std::string printable(const std::string& name) {
  return json(name.substr(0, 100)).dump(-1, ' ', true, json::error_handler_t::replace);
}

file_error tensor_error(const std::filesystem::path& path, const std::string& name,
                        const std::string& cause) {
  return {path, "tensor " + printable(name) + " " + cause};
}

// 0 for a type that is not known.
std::size_t element_bits(const std::string& type) {
  static const std::map<std::string, std::size_t> sizes = {
      {"F4", 4},      {"F6_E2M3", 6}, {"F6_E3M2", 6}, {"BOOL", 8},        {"U8", 8},          {"I8", 8},
      {"F8_E4M3", 8}, {"F8_E5M2", 8}, {"F8_E8M0", 8}, {"F8_E4M3FNUZ", 8}, {"F8_E5M2FNUZ", 8}, {"U16", 16},
      {"I16", 16},    {"F16", 16},    {"BF16", 16},   {"U32", 32},        {"I32", 32},        {"F32", 32},
      {"U64", 64},    {"I64", 64},    {"F64", 64},    {"C64", 64}};
  const auto found = sizes.find(type);
  return found == sizes.end() ? 0 : found->second;
}

bool has_sizes(const json& entry, const char* key) {
  return entry.contains(key) && entry[key].is_array() &&
         std::all_of(entry[key].begin(), entry[key].end(),
                     [](const json& item) { return item.is_number_unsigned(); });
}

safetensors::tensor parse_tensor(const json& entry, std::string_view data, const std::filesystem::path& path,
                                 const std::string& name) {
  if (!entry.contains("dtype") || !entry["dtype"].is_string() || !has_sizes(entry, "shape") ||
      !has_sizes(entry, "data_offsets") || entry["data_offsets"].size() != 2) {
    throw tensor_error(path, name, "needs a dtype, a shape and two data_offsets");
  }
  safetensors::tensor result{entry["dtype"], entry["shape"], {}};
  std::size_t bits = element_bits(result.type);
  if (bits == 0) throw tensor_error(path, name, "has the unknown type " + printable(result.type));

  std::size_t count = 1;
  bool overflows = false;
  for (const std::size_t extent : result.shape) overflows |= __builtin_mul_overflow(count, extent, &count);
  overflows |= __builtin_mul_overflow(bits, count, &bits);
  if (!overflows && bits % 8 != 0) throw tensor_error(path, name, "ends inside a byte");
  const std::size_t bytes = bits / 8;
  const std::size_t begin = entry["data_offsets"][0];
  const std::size_t end = entry["data_offsets"][1];
  if (overflows || begin > end || end - begin != bytes) {
    throw tensor_error(path, name, "has offsets that do not fit its shape " + describe_shape(result.shape));
  }
  if (end > data.size()) {
    throw file_error(path, "is truncated: tensor " + printable(name) + " ends " +
                               std::to_string(end - data.size()) + " bytes past the end");
  }
  result.bytes = data.substr(begin, bytes);
  return result;
}

// The format leaves no room for bytes that are in two tensors, or in none.
void check_coverage(const safetensors::directory& tensors, std::string_view data,
                    const std::filesystem::path& path) {
  std::vector<std::tuple<const char*, std::size_t, const std::string*>> pieces;
  for (const auto& [name, tensor] : tensors)
    pieces.emplace_back(tensor.bytes.data(), tensor.bytes.size(), &name);
  std::sort(pieces.begin(), pieces.end());
  for (const auto& [start, size, name] : pieces) {
    if (start < data.data()) throw tensor_error(path, *name, "overlaps another");
    if (start > data.data()) throw tensor_error(path, *name, "follows bytes that are in no tensor");
    data.remove_prefix(size);
  }
  if (!data.empty())
    throw file_error(path, "ends with " + std::to_string(data.size()) + " bytes that are in no tensor");
}

json parse_header(std::string_view text, const std::filesystem::path& path) {
  // The parser would skip a byte-order mark and stop at a zero byte, neither of which is JSON.
  const bool is_plain = !text.starts_with("\xef\xbb\xbf") && text.find('\0') == std::string_view::npos;
  json header = json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!is_plain || !header.is_object()) throw file_error(path, "has a header that is not a JSON object");

  const json& metadata = header["__metadata__"];
  const auto is_string = [](const json& value) { return value.is_string(); };
  if (!metadata.is_null() &&
      !(metadata.is_object() && std::all_of(metadata.begin(), metadata.end(), is_string))) {
    throw file_error(path, "has metadata that is not an object of strings");
  }
  header.erase("__metadata__");
  return header;
}

}  // namespace

safetensors::directory safetensors::parse(std::string_view content, const std::filesystem::path& path) {
  std::uint64_t header_bytes = 0;
  if (content.size() < sizeof header_bytes) throw file_error(path, "is truncated: it has no header");
  std::memcpy(&header_bytes, content.data(), sizeof header_bytes);
  content.remove_prefix(sizeof header_bytes);
  if (header_bytes > max_header_bytes) {
    throw file_error(path, "is not a safetensors file, or has a header over the limit of " +
                               std::to_string(max_header_bytes >> 20) + " MiB");
  }
  if (header_bytes > content.size()) throw file_error(path, "is truncated inside its header");

  const json header = parse_header(content.substr(0, header_bytes), path);
  const std::string_view data = content.substr(header_bytes);
  directory tensors;
  for (const auto& [name, entry] : header.items()) tensors[name] = parse_tensor(entry, data, path, name);
  check_coverage(tensors, data, path);
  return tensors;
}

safetensors::safetensors(const std::filesystem::path& path)
    : path_(path), file_(path), tensors_(parse(file_.content(), path)) {
  for (auto& [name, each] : tensors_) {
    const std::size_t alignment = (element_bits(each.type) + 7) / 8;
    if (reinterpret_cast<std::uintptr_t>(each.bytes.data()) % alignment == 0) continue;
    const std::vector<char>& copy = aligned_copies_.emplace_back(each.bytes.begin(), each.bytes.end());
    each.bytes = {copy.data(), copy.size()};
  }
}

const safetensors::tensor& safetensors::find(const std::string& name) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) throw tensor_error(path_, name, "is missing");
  return found->second;
}

const std::vector<std::size_t>& safetensors::shape(const std::string& name, std::size_t rank) const {
  const tensor& found = find(name);
  if (found.shape.size() != rank) {
    throw tensor_error(
        path_, name, "has shape " + describe_shape(found.shape) + ", expected rank " + std::to_string(rank));
  }
  return found.shape;
}

std::string_view safetensors::checked_bytes(const std::string& name, const std::string& type,
                                            const std::vector<std::size_t>& shape) const {
  const tensor& found = find(name);
  if (found.type != type) throw tensor_error(path_, name, "has type " + found.type + ", expected " + type);
  if (found.shape != shape) {
    throw tensor_error(path_, name,
                       "has shape " + describe_shape(found.shape) + ", expected " + describe_shape(shape));
  }
  return found.bytes;
}

void write_safetensors(const std::filesystem::path& path, const safetensors::directory& tensors) {
  json entries = json::object();
  std::string data;
  for (const auto& [name, each] : tensors) {
    const std::vector offsets = {data.size(), data.size() + each.bytes.size()};
    entries[name] = {{"dtype", each.type}, {"shape", each.shape}, {"data_offsets", offsets}};
    data += each.bytes;
  }
  std::string header = entries.dump();
  header.resize((header.size() + 7) / 8 * 8, ' ');  // Aligns the data.
  const std::uint64_t header_bytes = header.size();
  write_file(path,
             std::string(reinterpret_cast<const char*>(&header_bytes), sizeof header_bytes) + header + data);
}

}  // namespace examples
