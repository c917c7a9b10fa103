#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>

#include "common/safetensors.hpp"

namespace {

void check_tensors_share_out_the_data(std::string_view content) {
  const examples::safetensors::directory tensors = examples::safetensors::parse(content, "input");
  std::uint64_t header_bytes = 0;
  std::memcpy(&header_bytes, content.data(), sizeof header_bytes);
  const std::string_view data = content.substr(sizeof header_bytes + header_bytes);
  std::string owners(data.size(), 0);
  for (const auto& [name, tensor] : tensors) {
    if (tensor.bytes.begin() < data.begin() || tensor.bytes.end() > data.end()) std::abort();
    for (const char& byte : tensor.bytes) ++owners[static_cast<std::size_t>(&byte - data.data())];
    double elements = 1;
    for (const std::size_t extent : tensor.shape) elements *= static_cast<double>(extent);
    // The narrowest elements have four bits.
    if (elements > 2 * static_cast<double>(tensor.bytes.size())) std::abort();
  }
  if (owners != std::string(data.size(), 1)) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  // Mutations seldom keep the header's length right, so the input is also tried as the header itself.
  const std::uint64_t length = size;
  std::string framed(reinterpret_cast<const char*>(&length), sizeof length);
  framed.append(input).append(64, '\0');
  for (const std::string_view content : {input, std::string_view(framed)}) {
    try {
      check_tensors_share_out_the_data(content);
    } catch (const examples::file_error&) {
      continue;  // Refusing is right; any other exception is a finding.
    }
  }
  return 0;
}
