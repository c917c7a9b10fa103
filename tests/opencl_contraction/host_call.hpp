#pragma once

// Arguments for any of these layers, made at run time. Floats are small integers, so that sums are exact in
// any order and results can be compared byte for byte.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <string_view>
#include <vector>

#include <lamina/ir/arguments.hpp>

namespace lamina::testing {

enum class spacing : std::uint8_t {
  aligned,     // the last axis is padded to 16 bytes
  skewed,      // an odd offset and odd strides
  transposed,  // the first axis is the contiguous one
  reversed,    // the first axis has a negative stride
  far,         // the first axis, of extent 1, has a stride beyond 32 bits
};

struct tensor_shape {
  std::string_view name;
  std::vector<std::int64_t> extents;
  spacing layout = spacing::aligned;
};

class host_call {
 public:
  host_call(const detail::program& code, const std::vector<tensor_shape>& shapes) : memory_(shapes.size()) {
    std::mt19937 random(7);
    for (const tensor_shape& shape : shapes) {
      const int tensor = detail::find_symbol(code.tensors, shape.name.data());
      const detail::type element = code.tensors[tensor].element;
      detail::tensor_argument& argument = arguments_.tensors[tensor];
      const auto [start, count] = lay_out(shape, argument);
      std::vector<std::byte>& bytes = memory_.at(static_cast<std::size_t>(tensor));
      bytes.resize(static_cast<std::size_t>(count * size_of(element)));
      fill(bytes, element, random);
      argument.data = bytes.data() + start * size_of(element);
      argument.address = reinterpret_cast<std::intptr_t>(argument.data);
    }
  }

  host_call(const host_call&) = delete;
  host_call& operator=(const host_call&) = delete;
  ~host_call() = default;

  [[nodiscard]] const detail::arguments& arguments() const { return arguments_; }
  // With the gaps between rows, and margins.
  [[nodiscard]] const std::vector<std::vector<std::byte>>& memory() const { return memory_; }

 private:
  struct placement {
    std::int64_t start;
    std::int64_t count;
  };

  static placement lay_out(const tensor_shape& shape, detail::tensor_argument& argument) {
    constexpr std::int64_t margin = 16;
    const auto rank = static_cast<int>(shape.extents.size());
    std::int64_t span = 1;
    for (int step = 0; step < rank; ++step) {
      const int axis = shape.layout == spacing::transposed ? step : rank - 1 - step;
      argument.extents[axis] = shape.extents[static_cast<std::size_t>(axis)];
      argument.strides[axis] = span;
      span *= argument.extents[axis];
      span = shape.layout == spacing::skewed ? span | 1 : (span + margin - 1) / margin * margin;
    }
    std::int64_t start = shape.layout == spacing::skewed ? margin + 1 : margin;
    if (shape.layout == spacing::reversed) {
      start += argument.strides[0] * (argument.extents[0] - 1);
      argument.strides[0] = -argument.strides[0];
    }
    if (shape.layout == spacing::far) argument.strides[0] = std::int64_t{1} << 33;
    return {start, span + 3 * margin};
  }

  template <class T>
  static void fill_with_small_integers(std::vector<std::byte>& bytes, std::mt19937& random) {
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(T)) {
      const auto value = static_cast<T>(static_cast<float>(random() % 7) - 3);
      std::memcpy(&bytes[at], &value, sizeof(T));
    }
  }

  static void fill(std::vector<std::byte>& bytes, detail::type element, std::mt19937& random) {
    switch (element) {
      case detail::type::f16: return fill_with_small_integers<half>(bytes, random);
      case detail::type::bf16: return fill_with_small_integers<bfloat16>(bytes, random);
      case detail::type::f32: return fill_with_small_integers<float>(bytes, random);
      case detail::type::f64: return fill_with_small_integers<double>(bytes, random);
      default:
        for (std::byte& each : bytes) each = static_cast<std::byte>(random());
    }
  }

  std::vector<std::vector<std::byte>> memory_;
  detail::arguments arguments_{};
};

}  // namespace lamina::testing
