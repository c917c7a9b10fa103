#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

// Text is generated once for each variant, so such code is compiled for size, which is also quicker.
#define LAMINA_COLD [[gnu::cold, gnu::noinline]]

namespace lamina::opencl::detail {

// One argument of `format`: borrowed text or an integer.
class piece {
 public:
  // NOLINTBEGIN(google-explicit-constructor): arguments convert where they stand.
  piece(const char* text) : text_(text) {}
  piece(std::string_view text) : text_(text) {}
  piece(const std::string& text) : text_(text) {}
  template <std::integral Integer>
  piece(Integer number) : number_(static_cast<std::int64_t>(number)), is_number_(true) {}
  // NOLINTEND(google-explicit-constructor)

  void append_to(std::string& text) const {
    if (!is_number_) {
      text += text_;
      return;
    }
    std::array<char, 24> digits{};
    text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number_).ptr);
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

// Collects indented lines of C. Every member that takes a pattern formats it as `format` does.
class source_writer {
 public:
  explicit source_writer(int depth = 0) : depth_(depth) {}

  // The pattern may hold several lines.
  template <class... Pieces>
  void line(std::string_view pattern, const Pieces&... pieces) {
    write(pattern, {piece(pieces)...});
  }

  // Writes `pattern {`, or a bare brace, and indents what follows.
  template <class... Pieces>
  void open(std::string_view pattern = "", const Pieces&... pieces) {
    write(pattern, {piece(pieces)...}, pattern.empty() ? "{" : " {");
    ++depth_;
    blocks_.push_back(text_.size());
  }

  // With a `sequel` such as "else", the next block opens on the same line.
  LAMINA_COLD void close(std::string_view sequel = "") {
    --depth_;
    blocks_.pop_back();
    if (sequel.empty()) {
      write("}", {});
    } else {
      open("} {}", sequel);
    }
  }

  // Separates paragraphs: never twice, and never at the start of a block.
  LAMINA_COLD void blank() {
    if (!text_.empty() && !text_.ends_with("\n\n") && !text_.ends_with("{\n")) text_ += '\n';
  }

  // Names the innermost open block; 0 is the outermost.
  [[nodiscard]] std::size_t block() const { return blocks_.back(); }
  [[nodiscard]] bool is_open(std::size_t block) const {
    return std::ranges::find(blocks_, block) != blocks_.end();
  }
  [[nodiscard]] const std::string& text() const { return text_; }

 protected:
  LAMINA_COLD void write(std::string_view pattern, std::initializer_list<piece> pieces,
                         std::string_view ending = "") {
    const std::string lines = format_pieces(pattern, pieces).append(ending);
    bool at_line_start = true;
    for (const char letter : lines) {
      if (at_line_start && letter != '\n') text_.append(2 * static_cast<std::size_t>(depth_), ' ');
      text_ += letter;
      at_line_start = letter == '\n';
    }
    text_ += '\n';
  }

 private:
  std::string text_;
  int depth_;
  std::vector<std::size_t> blocks_{0};
};

}  // namespace lamina::opencl::detail
