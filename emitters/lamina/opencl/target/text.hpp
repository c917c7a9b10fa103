#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

// Text is generated once for each variant, so such code is compiled for size, which is also quicker.
#define LAMINA_COLD [[gnu::cold, gnu::noinline]]

namespace lamina::opencl::detail {

// One argument of `format`: an integer, borrowed text, or anything that has a `text`.
// Printers make thousands, so the constructors stay out of line, which is quicker to compile.
class piece {
 public:
  // NOLINTBEGIN(google-explicit-constructor): arguments convert where they stand.
  LAMINA_COLD piece(const char* text) : text_(text) {}
  LAMINA_COLD piece(std::string_view text) : text_(text) {}
  LAMINA_COLD piece(const std::string& text) : text_(text) {}
  template <class Value>
    requires std::same_as<decltype(Value::text), std::string>
  piece(const Value& value) : piece(value.text) {}
  template <std::integral Integer>
  LAMINA_COLD piece(Integer number) : number_(static_cast<std::int64_t>(number)), is_number_(true) {}
  // NOLINTEND(google-explicit-constructor)

  void append_to(std::string& text) const {
    if (!is_number_) {
      text += text_;
      return;
    }
    std::array<char, 24> digits{};
    text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number_).ptr);
  }

  [[nodiscard]] LAMINA_COLD std::string str() const {
    std::string text;
    append_to(text);
    return text;
  }

 private:
  std::string_view text_;
  std::int64_t number_ = 0;
  bool is_number_ = false;
};

LAMINA_COLD inline std::string format_pieces(std::string_view pattern, std::initializer_list<piece> pieces) {
  std::string text;
  std::size_t next = 0;
  while (!pattern.empty()) {
    const bool numbered = pattern.size() > 2 && pattern[0] == '{' && pattern[2] == '}' && pattern[1] >= '0' &&
                          pattern[1] <= '9';
    std::size_t chosen = pieces.size();
    if (numbered) {
      chosen = static_cast<std::size_t>(pattern[1] - '0');
    } else if (pattern.starts_with("{}")) {
      chosen = next++;
    }
    if (chosen < pieces.size()) {
      pieces.begin()[chosen].append_to(text);
      pattern.remove_prefix(numbered ? 3 : 2);
    } else {
      text += pattern.front();
      pattern.remove_prefix(1);
    }
  }
  return text;
}

// Replaces `{}` by the next argument and `{0}` to `{9}` by that argument, in any locale.
// Other braces, and those for which there is no argument, stay.
// It is an object so that argument-dependent lookup cannot find std::format instead.
inline constexpr auto format = [](std::string_view pattern, const auto&... pieces) {
  return format_pieces(pattern, {piece(pieces)...});
};

// Appends `item` to a list, with `separator` between items.
LAMINA_COLD inline void append_item(std::string& list, std::string_view separator, std::string_view item) {
  if (!list.empty()) list += separator;
  list += item;
}

}  // namespace lamina::opencl::detail
