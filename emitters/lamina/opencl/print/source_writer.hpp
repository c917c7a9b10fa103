#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/opencl/target/text.hpp>

namespace lamina::opencl::detail {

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
