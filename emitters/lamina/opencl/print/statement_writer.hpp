#pragma once

#include <array>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include <lamina/opencl/print/source_writer.hpp>
#include <lamina/opencl/print/values.hpp>

namespace lamina::opencl::detail {

// An open loop, which prints as its counter. By default it is a single turn, with no loop in the source.
struct [[nodiscard]] counter : scope {
  std::string text = "0";

  counter() = default;
  LAMINA_COLD counter(scope&& body, std::string_view name) : scope(std::move(body)), text(name) {}
};

// Writes declarations and loops. Each returns what it declares, so that no other code has to spell its name.
// Where `pieces` follow a value or a condition, that is a pattern for `format`.
class statement_writer : public source_writer {
 public:
  template <class... Pieces>
  variable constant(data_type held, const piece& name, const piece& value, const Pieces&... pieces) {
    return write_constant(held, name, value, {piece(pieces)...});
  }

  // Two coordinates in one statement.
  LAMINA_COLD std::array<variable, 2> coordinates(const piece& first, const piece& first_value,
                                                  const piece& second, const piece& second_value) {
    line("const int {} = {}, {} = {};", first, first_value, second, second_value);
    return {{{first.str(), type::i32}, {second.str(), type::i32}}};
  }

  LAMINA_COLD variable declare(data_type held, const piece& name, const piece& initial) {
    line("{} {} = {};", c_type(held), name, initial);
    return {name.str(), held};
  }

  // In registers.
  LAMINA_COLD array_variable declare(const array_variable& array, std::string_view initial = "") {
    line(initial.empty() ? "{};" : "{} = {};", array.declaration(), initial);
    return array;
  }

  LAMINA_COLD array_variable declare_zeros(const array_variable& array) {
    return declare(array, array.extents.size() == 1 ? "{0}" : "{{0}}");
  }

  LAMINA_COLD array_variable declare_local(const array_variable& array) {
    line("{} {};", dialect::local, array.declaration());
    return array;
  }

  template <class... Pieces>
  array_variable local_pointer(data_type target, const piece& name, const piece& address,
                               const Pieces&... pieces) {
    return write_local_pointer(target, name, address, {piece(pieces)...});
  }

  LAMINA_COLD void assign(const piece& target, const piece& value) { line("{} = {};", target, value); }
  LAMINA_COLD void barrier(fence memory = fence::local) { line("{};", dialect::barrier(memory)); }

  // An empty condition always holds, and opens no block.
  template <class... Pieces>
  scope when(const piece& condition, const Pieces&... pieces) {
    return write_if(condition, {piece(pieces)...});
  }

  // From 0 to below `end`.
  LAMINA_COLD counter count(type held, std::string_view name, const piece& end) {
    return {block("for ({0} {1} = 0; {1} < {2}; ++{1})", c_type(held), name, end), name};
  }

  LAMINA_COLD counter count(type held, std::string_view name, const piece& first, const piece& end,
                            const piece& step) {
    return {block("for ({0} {1} = {2}; {1} < {3}; {1} += {4})", c_type(held), name, first, end, step), name};
  }

  // Any other loop. In `control`, {0} is its counter, and the pieces follow from {1}.
  template <class... Pieces>
  counter loop_over(std::string_view name, std::string_view control, const Pieces&... pieces) {
    return {block("for ({})", format(control, name, pieces...)), name};
  }

  // A loop whose counter is a constant to the compiler, so that arrays stay in registers.
  LAMINA_COLD counter repeat(std::string_view name, int turns) {
    if (turns > 1) line(dialect::unroll);
    return count(type::i32, name, turns);
  }

  LAMINA_COLD counter repeat_if_several(std::string_view name, int turns) {
    return turns > 1 ? repeat(name, turns) : counter();
  }

 private:
  LAMINA_COLD variable write_constant(data_type held, const piece& name, const piece& value,
                                      std::initializer_list<piece> pieces) {
    line("const {} {} = {};", c_type(held), name, format_pieces(value.str(), pieces));
    return {name.str(), held};
  }

  LAMINA_COLD array_variable write_local_pointer(data_type target, const piece& name, const piece& address,
                                                 std::initializer_list<piece> pieces) {
    line("{} const {} = {};", dialect::pointer(dialect::local, target), name,
         format_pieces(address.str(), pieces));
    return {target, name, {}};
  }

  LAMINA_COLD scope write_if(const piece& condition, std::initializer_list<piece> pieces) {
    const std::string text = format_pieces(condition.str(), pieces);
    return text.empty() ? scope() : block("if ({})", text);
  }
};

}  // namespace lamina::opencl::detail
