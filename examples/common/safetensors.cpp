#include "common/safetensors.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>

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
std::size_t element_bytes(const std::string& type) {
  static const std::map<std::string, std::size_t> sizes = {
      {"BOOL", 1}, {"U8", 1},  {"I8", 1},  {"F8_E4M3", 1}, {"F8_E5M2", 1}, {"U16", 2}, {"I16", 2}, {"F16", 2},
      {"BF16", 2}, {"U32", 4}, {"I32", 4}, {"F32", 4},     {"U64", 8},     {"I64", 8}, {"F64", 8}};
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
  if (result.shape.size() > safetensors::max_rank) {
    throw tensor_error(path, name, "has more than " + std::to_string(safetensors::max_rank) + " axes");
  }
  std::size_t bytes = element_bytes(result.type);
  if (bytes == 0) throw tensor_error(path, name, "has the unknown type " + printable(result.type));

  bool overflows = false;
  for (const std::size_t extent : result.shape) overflows |= __builtin_mul_overflow(bytes, extent, &bytes);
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

  const json header = json::parse(content.substr(0, header_bytes), nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) throw file_error(path, "has a header that is not a JSON object");
  directory tensors;
  for (const auto& [name, entry] : header.items()) {
    if (name != "__metadata__") tensors[name] = parse_tensor(entry, content.substr(header_bytes), path, name);
  }
  return tensors;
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
                                            const std::vector<std::size_t>& shape,
                                            std::size_t alignment) const {
  const tensor& found = find(name);
  if (found.type != type) throw tensor_error(path_, name, "has type " + found.type + ", expected " + type);
  if (found.shape != shape) {
    throw tensor_error(path_, name,
                       "has shape " + describe_shape(found.shape) + ", expected " + describe_shape(shape));
  }
  if (reinterpret_cast<std::uintptr_t>(found.bytes.data()) % alignment != 0) {
    throw tensor_error(path_, name, "is misaligned; save the file again with a current safetensors");
  }
  return found.bytes;
}

}  // namespace examples
