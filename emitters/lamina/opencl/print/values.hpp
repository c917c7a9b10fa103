#pragma once

// What printers hand to each other. Each of these has a `text`, and so can be an argument of `format`.

#include <cstdint>
#include <initializer_list>
#include <string>

#include <lamina/opencl/print/dialect.hpp>

namespace lamina::opencl::detail {

// How tightly an expression binds.
enum class tightness : std::uint8_t { loose, additive, multiplicative, unary, primary };

constexpr int precedence_of(tightness binds) {
  LAMINA_BEGIN_EXHAUSTIVE
  switch (binds) {
    case tightness::loose: break;
    case tightness::additive: return 1;
    case tightness::multiplicative: return 2;
    case tightness::unary: return 3;
    case tightness::primary: return 4;
  }
  LAMINA_END_EXHAUSTIVE
  return 0;
}

struct term {
  std::string text;
  tightness binds = tightness::primary;

  // The text, in parentheses unless it binds at least as tightly as `needed`.
  [[nodiscard]] LAMINA_COLD std::string within(tightness needed) const {
    return precedence_of(binds) >= precedence_of(needed) ? text : format("({})", text);
  }
};

// One that a kernel does not need is left without a name.
struct variable {
  std::string text;
  data_type held;

  [[nodiscard]] bool exists() const { return !text.empty(); }
};

// An array of `held`. Without extents it is a single value, or a pointer.
struct array_variable : variable {
  fixed_vector<int, 3> extents{};

  array_variable() = default;
  LAMINA_COLD array_variable(data_type element, const piece& name, std::initializer_list<int> sizes)
      : variable{name.str(), element} {
    for (const int size : sizes) extents.push_back(size);
  }

  // An element, or with fewer positions than extents, an inner array.
  template <class... Positions>
  [[nodiscard]] std::string at(const Positions&... positions) const {
    return subscripted({piece(positions)...});
  }

  [[nodiscard]] LAMINA_COLD std::string declaration() const {
    std::string declared = format("{} {}", c_type(held), text);
    for (const int size : extents) declared += format("[{}]", size);
    return declared;
  }

 private:
  [[nodiscard]] LAMINA_COLD std::string subscripted(std::initializer_list<piece> positions) const {
    std::string element = text;
    for (const piece& position : positions) element += format("[{}]", position);
    return element;
  }
};

// A position that follows from a counter which is not declared yet, such as the row of a work-item's n-th
// sum.
struct position_map {
  // Stands for the counter in `pattern`.
  static constexpr const char* argument = "{0}";

  std::string pattern;

  [[nodiscard]] LAMINA_COLD std::string operator()(const piece& count) const {
    return format(pattern, count);
  }
  [[nodiscard]] LAMINA_COLD position_map from(const piece& origin) const {
    return {format("{} + {}", origin, pattern)};
  }
};

}  // namespace lamina::opencl::detail
