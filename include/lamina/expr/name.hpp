#pragma once

#include <cstddef>

namespace lamina::detail {

// A string literal as a template argument. nvcc deduces one only from a template that takes it as `auto`.
template <std::size_t Size>
struct name {
  char text[Size] = {};

  constexpr name() = default;
  constexpr name(const char (&literal)[Size]) {
    for (std::size_t position = 0; position < Size; ++position) text[position] = literal[position];
  }
};

constexpr std::size_t length_of(const char* text) {
  std::size_t length = 0;
  while (text[length] != '\0') ++length;
  return length;
}

template <std::size_t Length>
constexpr name<Length + 1> name_from(const char* text) {
  name<Length + 1> result;
  // The terminator is copied too: without it, clang prints some names as numbers.
  for (std::size_t position = 0; position <= Length; ++position) result.text[position] = text[position];
  return result;
}

// "o.2" for member 2 of the pack "o".
template <name Pack, std::size_t Member>
inline constexpr auto member_name = [] {
  constexpr std::size_t length = length_of(Pack.text);
  name<length + 3> result;
  for (std::size_t position = 0; position < length; ++position) result.text[position] = Pack.text[position];
  result.text[length] = '.';
  result.text[length + 1] = static_cast<char>('0' + Member);
  return result;
}();

}  // namespace lamina::detail
