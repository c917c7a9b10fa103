#pragma once

#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include <lamina/ir/written.hpp>

// The language's functions and operators live beside expr, where argument-dependent lookup finds them.
namespace lamina::detail::language {

struct assignment;

template <class T>
concept literal = std::is_arithmetic_v<T> || std::is_same_v<T, half> || std::is_same_v<T, bfloat16>;

template <literal T>
constexpr written_node literal_node(T value) {
  written_node constant{};
  if constexpr (std::is_integral_v<T>) {
    const auto integer = static_cast<std::int64_t>(+value);
    const bool is_u32 = type_of<T> == type::u32;
    constant.element =
        is_u32 ? type::u32 : (integer == static_cast<std::int32_t>(integer) ? type::i32 : type::i64);
    constant.constant.integer = integer;
  } else {
    constant.element = type::f64;
    constant.constant.real = static_cast<double>(value);
  }
  return constant;
}

// Any value of the language. It owns a copy of everything that it is made of, so it cannot dangle.
class expr {
 public:
  template <literal T>
  constexpr expr(T value) : expr(literal_node(value)) {}

  constexpr explicit expr(const written_node& leaf) : table_{} { table_.add(leaf); }

  constexpr expr(written_node top, const expr* const* operands, int count)
      : table_(largest(operands, count)) {
    for (int k = 0; k < count; ++k)
      top.operands[k] = static_cast<std::int16_t>(table_.merge(operands[k]->table_));
    top.operand_count = count;
    table_.add(top);
  }

  constexpr expr(const written_node& top, std::initializer_list<const expr*> operands)
      : expr(top, operands.begin(), static_cast<int>(operands.size())) {}

  constexpr expr(const expr&) = default;
  constexpr ~expr() = default;

  // `e = e + e` on a variable gives it a new value; `y(i) = e` is an assignment for lamina::layer.
  constexpr expr& operator=(const expr&) & = default;
  [[nodiscard]] constexpr assignment operator=(const expr& value) const&&;

  friend constexpr const written_table& table_of(const expr& value) { return value.table_; }

 private:
  // Starting from the largest operand leaves the least to merge.
  static constexpr written_table largest(const expr* const* operands, int count) {
    if (count == 0) return {};
    const expr* best = operands[0];
    for (int k = 1; k < count; ++k)
      best = operands[k]->table_.nodes.count > best->table_.nodes.count ? operands[k] : best;
    return best->table_;
  }

  written_table table_;
};

struct assignment {
  expr target;
  expr value;
  store_mode mode = store_mode::write;
};

constexpr assignment expr::operator=(const expr& value) const&& { return {*this, value}; }

constexpr written_node operation_node(op code, type element = type::none) {
  written_node top{};
  top.code = code;
  top.element = element;
  return top;
}

constexpr expr combine(op code, std::initializer_list<const expr*> operands) {
  return {operation_node(code), operands};
}

}  // namespace lamina::detail::language

namespace lamina {

using expr = detail::language::expr;

}  // namespace lamina
