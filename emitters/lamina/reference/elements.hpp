#pragma once

// Reads and writes elements whose type is known only at run time.

#include <cstdint>
#include <cstring>

#include <lamina/ir/type.hpp>
#include <lamina/support/isa.hpp>

namespace lamina::reference::detail {
inline namespace LAMINA_ISA {

using namespace lamina::detail;

// Calls `use` with a value of the C++ type that `storage` stands for.
template <class Use>
auto with_cpp_type(type storage, Use&& use) {
  switch (storage) {
    case type::i8: return use(std::int8_t{});
    case type::u8: return use(std::uint8_t{});
    case type::i16: return use(std::int16_t{});
    case type::u16: return use(std::uint16_t{});
    case type::i32: return use(std::int32_t{});
    case type::u32: return use(std::uint32_t{});
    case type::i64: return use(std::int64_t{});
    case type::f16: return use(half{});
    case type::bf16: return use(bfloat16{});
    case type::f32: return use(float{});
    default: return use(double{});
  }
}

inline double as_real(number value) {
  return value.integer != 0 ? static_cast<double>(value.integer) : value.real;
}

inline number read_element(const void* data, type storage, std::int64_t position) {
  return with_cpp_type(storage, [&]<class T>(T value) -> number {
    std::memcpy(&value, static_cast<const T*>(data) + position, sizeof value);
    if constexpr (is_float(type_of<T>)) {
      return {0, static_cast<double>(value)};
    } else {
      return {value, 0};
    }
  });
}

inline void write_element(void* data, type storage, std::int64_t position, number value) {
  with_cpp_type(storage, [&]<class T>(T element) {
    if constexpr (is_float(type_of<T>)) {
      element = T(static_cast<cpp_type<compute_type(type_of<T>)>>(value.real));
    } else {
      element = static_cast<T>(value.integer);
    }
    std::memcpy(static_cast<T*>(data) + position, &element, sizeof element);
  });
}

}  // namespace LAMINA_ISA
}  // namespace lamina::reference::detail
