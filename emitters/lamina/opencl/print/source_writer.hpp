#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/opencl/target/text.hpp>

namespace lamina::opencl::detail {

class source_writer;

// Holds blocks of the source open for as long as it lives. By default it holds none.
class [[nodiscard]] scope {
 public:
  scope() = default;
  scope(scope&& other) noexcept : out_(other.out_), blocks_(std::exchange(other.blocks_, 0)) {}
  scope& operator=(scope&&) = delete;
  ~scope();

  // Takes over the blocks that were opened last.
  void nest(scope&& inner) {
    if (inner.blocks_ > 0) out_ = inner.out_;
    blocks_ += std::exchange(inner.blocks_, 0);
  }

  // Goes on to the `else` of its innermost block, which must be an `if`.
  void otherwise(std::string_view condition = "") const;

 private:
  friend class source_writer;
  explicit scope(source_writer& out) : out_(&out), blocks_(1) {}

  source_writer* out_ = nullptr;
  int blocks_ = 0;
};

// Collects the indented lines of a function's body. Members that take a pattern format it as `format` does.
class source_writer {
 public:
  // The pattern may hold several lines.
  template <class... Pieces>
  void line(std::string_view pattern, const Pieces&... pieces) {
    write(pattern, {piece(pieces)...});
  }

  // Writes `pattern {`, or a bare brace, and indents what follows.
  template <class... Pieces>
  scope block(std::string_view pattern = "", const Pieces&... pieces) {
    write(pattern, {piece(pieces)...}, pattern.empty() ? "{" : " {");
    enter();
    return scope(*this);
  }

  // Separates paragraphs: never twice, and never at the start of a block.
  LAMINA_COLD void blank() {
    write_braces();
    if (!text_.empty() && !text_.ends_with("\n\n") && !text_.ends_with("{\n")) text_ += '\n';
  }

  // Names the innermost open block; 0 is the outermost.
  [[nodiscard]] std::size_t current_block() const { return blocks_.back(); }
  [[nodiscard]] bool is_open(std::size_t name) const {
    return std::ranges::find(blocks_, name) != blocks_.end();
  }

  [[nodiscard]] const std::string& text() {
    write_braces();
    return text_;
  }

 private:
  friend class scope;

  LAMINA_COLD void write(std::string_view pattern, std::initializer_list<piece> pieces,
                         std::string_view ending = "") {
    write_braces();
    const std::string lines = format_pieces(pattern, pieces).append(ending);
    bool at_line_start = true;
    for (const char letter : lines) {
      if (at_line_start && letter != '\n') text_.append(2 * blocks_.size(), ' ');
      text_ += letter;
      at_line_start = letter == '\n';
    }
    text_ += '\n';
  }

  LAMINA_COLD void enter() { blocks_.push_back(text_.size()); }

  // A destructor calls this and must not run out of memory, so the brace is written later.
  void leave() {
    blocks_.pop_back();
    ++owed_braces_;
  }

  LAMINA_COLD void write_braces() {
    for (; owed_braces_ > 0; --owed_braces_)
      text_.append(2 * (blocks_.size() + owed_braces_ - 1), ' ').append("}\n");
  }

  LAMINA_COLD void continue_with(std::string_view heading) {
    write_braces();
    text_.append(2 * (blocks_.size() - 1), ' ').append(format("} {} {\n", heading));
    blocks_.back() = text_.size();
  }

  std::string text_;
  std::vector<std::size_t> blocks_{0};
  std::size_t owed_braces_ = 0;
};

LAMINA_COLD inline scope::~scope() {
  for (; blocks_ > 0; --blocks_) out_->leave();
}

LAMINA_COLD inline void scope::otherwise(std::string_view condition) const {
  out_->continue_with(format(condition.empty() ? "else" : "else if ({})", condition));
}

}  // namespace lamina::opencl::detail
