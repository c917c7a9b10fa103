#pragma once

#include <charconv>
#include <cmath>
#include <cstdint>
#include <string>

#include <lamina/ir/program.hpp>

namespace lamina::detail {

// The shortest text that reads back as the same value, in any locale.
[[gnu::cold]] inline std::string number_text(number value, type held) {
  char digits[32];
  char* const last = digits + sizeof digits;
  if (!is_float(held)) return {digits, std::to_chars(digits, last, value.integer).ptr};
  if (held == type::f64) return {digits, std::to_chars(digits, last, value.real).ptr};
  return {digits, std::to_chars(digits, last, static_cast<float>(value.real)).ptr};
}

[[gnu::cold]] inline void append_indices(std::string& text, const program& code, index_set indices) {
  const char* separator = "";
  for (const int index : members{indices}) {
    text.append(separator).append(code.indices[index].name);
    if (code.indices[index].counts_blocks) text += ".block";
    separator = ", ";
  }
}

// Prints a program in index notation. A value that is used twice gets a line of its own, so the text grows
// linearly with the program.
class formula_printer {
 public:
  explicit formula_printer(const program& code) : code_(code) {}

  [[gnu::cold]] std::string print() {
    for (const store& each : code_.stores) count_use(written_value(each));
    for (const requirement& each : code_.requirements) count_use(each.condition);
    std::int16_t names = 0;
    for (int id = 0; id < code_.nodes.size(); ++id) {
      if (uses_[id] < 2 || is_short(id)) continue;
      append_name(++names, id);
      text_ += " = ";
      append(id, loosest);
      text_ += '\n';
      names_[id] = names;
    }
    for (const store& each : code_.stores) {
      append_access(code_.accesses[each.target]);
      text_ += adds(each.mode) ? " += " : " = ";
      append(written_value(each), loosest);
      text_ += '\n';
    }
    for (const requirement& each : code_.requirements) {
      text_ += "require ";
      append(each.condition, loosest);
      text_ += '\n';
    }
    return text_;
  }

  // On one line, so what is nested deeply in a subscript is left out.
  [[gnu::cold]] std::string print_access(int access_id) {
    depth_left_ = 6;
    append_access(code_.accesses[access_id]);
    return text_;
  }

 private:
  enum binding_power { loosest, bitwise, comparing, shifting, adding, multiplying, prefix, call };

  int written_value(const store& each) const {
    return each.mode == store_mode::add ? code_.nodes[each.value].operands[1] : each.value;
  }

  static int power_of(op code) {
    if (code == op::negate || code == op::bit_not) return prefix;
    if (code == op::multiply || code == op::divide || code == op::remainder) return multiplying;
    if (code == op::add || code == op::subtract) return adding;
    if (code == op::shift_left || code == op::shift_right) return shifting;
    if (is_comparison(code)) return comparing;
    return is_bitwise(code) ? bitwise : call;
  }

  [[gnu::cold]] void count_use(int id) {
    if (uses_[id]++ > 0) return;
    const node& each = code_.nodes[id];
    for (int position = 0; position < arity(each.code); ++position) count_use(each.operands[position]);
    if (each.code != op::load) return;
    const access& place = code_.accesses[each.symbol];
    for (int axis = 0; axis < place.rank; ++axis) count_use(place.axes[axis].value);
    if (place.padded()) count_use(place.fill);
  }

  bool is_short(int id) const {
    const node& each = code_.nodes[id];
    if (each.code == op::convert) return is_short(each.operands[0]);
    if (each.code != op::load) return arity(each.code) == 0;
    const access& place = code_.accesses[each.symbol];
    bool plain = true;
    for (int axis = 0; axis < place.rank; ++axis) plain = plain && !place.evaluates(axis);
    return plain;
  }

  [[gnu::cold]] void append_name(int name, int id) {
    text_.append("t").append(number_text({name, 0}, type::i32));
    if (code_.nodes[id].indices == 0) return;
    text_ += '(';
    append_indices(text_, code_, code_.nodes[id].indices);
    text_ += ')';
  }

  [[gnu::cold]] void append_access(const access& place) {
    text_.append(place.padded() ? "padded(" : "").append(code_.tensors[place.tensor].name);
    if (place.padded()) {
      text_ += ", ";
      append(place.fill, loosest);
      text_ += ')';
    }
    text_ += '(';
    if (place.rank == 0) append_indices(text_, code_, place.indices);
    for (int axis = 0; axis < place.rank; ++axis) {
      text_ += axis > 0 ? ", " : "";
      append(place.axes[axis].value, loosest);
    }
    text_ += ')';
  }

  // The order of an argmax's indices matters. Its position is `earlier * extent(last) + last`, or one index.
  [[gnu::cold]] void append_counted_indices(int position) {
    const node& each = code_.nodes[position];
    if (each.code == op::index) return append(position, loosest);
    append_counted_indices(code_.nodes[each.operands[0]].operands[0]);
    text_ += ", ";
    append(each.operands[1], loosest);
  }

  [[gnu::cold]] void append_call(const node& each) {
    text_ += name_of(each.code);
    if (is_conversion(each.code)) text_.append("<").append(name_of(each.storage)).append(">");
    text_ += '(';
    if (each.code == op::argmax) {
      append_counted_indices(each.operands[1]);
    } else {
      if (each.code == op::argtop) {
        append(each.operands[1], loosest);
        text_ += ", ";
      }
      append_indices(text_, code_, each.bound);
    }
    for (int position = 0; position < (each.bound != 0 ? 1 : arity(each.code)); ++position) {
      text_ += position > 0 || each.bound != 0 ? ", " : "";
      append(each.operands[position], loosest);
    }
    text_ += ')';
  }

  [[gnu::cold]] void append_operator(const node& each, int context) {
    const int power = power_of(each.code);
    text_ += power < context ? "(" : "";
    if (power == prefix) {
      text_ += name_of(each.code);
    } else {
      append(each.operands[0], power < adding ? adding : power);
      text_.append(" ").append(name_of(each.code)).append(" ");
    }
    append(each.operands[arity(each.code) - 1], power < adding ? adding : power + 1);
    text_ += power < context ? ")" : "";
  }

  [[gnu::cold]] void append(int id, int context) {
    const node& each = code_.nodes[id];
    if (names_[id] != 0) return append_name(names_[id], id);
    switch (each.code) {
      case op::constant: text_ += number_text(each.constant, each.result); return;
      case op::scalar: text_ += code_.scalars[each.symbol].name; return;
      case op::index: return append_indices(text_, code_, each.indices);
      case op::extent: text_.append("extent(").append(code_.indices[each.symbol].name).append(")"); return;
      case op::axis_extent:
        text_.append("extent(").append(code_.tensors[each.symbol].name).append(", ");
        text_.append(number_text(each.constant, type::i32)).append(")");
        return;
      case op::load: return append_access(code_.accesses[each.symbol]);
      default: break;
    }
    if (each.code == op::convert && is_short(id)) return append(each.operands[0], context);
    if (--depth_left_ < 0) {
      text_ += "...";
    } else {
      power_of(each.code) == call ? append_call(each) : append_operator(each, context);
    }
    ++depth_left_;
  }

  const program& code_;
  std::string text_;
  int depth_left_ = max_nodes;
  std::int16_t uses_[max_nodes] = {};
  std::int16_t names_[max_nodes] = {};
};

// One line for each named value, output and requirement. Pass a layer's own program, not its plan's.
[[gnu::cold]] inline std::string formula(const program& code) { return formula_printer(code).print(); }

}  // namespace lamina::detail
