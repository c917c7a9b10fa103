#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "common/files.hpp"
#include "common/gguf.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view content(reinterpret_cast<const char*>(data), size);
  try {
    const examples::gguf file("input", content);
    for (const auto& [name, tensor] : file.tensors()) {
      if (tensor.bytes.begin() < content.begin() || tensor.bytes.end() > content.end()) std::abort();
    }
    if (file.texts("words").size() > size || file.numbers("counts").size() > size) std::abort();
  } catch (const examples::file_error&) {
    return 0;  // Refusing is right; any other exception is a finding.
  }
  return 0;
}
