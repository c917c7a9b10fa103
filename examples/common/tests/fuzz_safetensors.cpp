#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>

#include "common/safetensors.hpp"

namespace {

void check_tensors_lie_inside(std::string_view content) {
  for (const auto& [name, tensor] : examples::safetensors::parse(content, "input")) {
    if (tensor.bytes.begin() < content.begin() || tensor.bytes.end() > content.end()) std::abort();
    double elements = 1;
    for (const std::size_t extent : tensor.shape) elements *= static_cast<double>(extent);
    if (elements > static_cast<double>(tensor.bytes.size())) std::abort();
  }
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
      check_tensors_lie_inside(content);
    } catch (const examples::file_error&) {
      continue;  // Refusing is right; any other exception is a finding.
    }
  }
  return 0;
}
