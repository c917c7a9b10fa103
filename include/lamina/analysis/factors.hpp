// How the factors of a product are encoded, which decides the instructions that can multiply them.
#pragma once

#include <bit>
#include <cstdint>

#include <lamina/analysis/access_map.hpp>

namespace lamina::detail {

// One side of a product: value = core - offset.
struct factor {
  int value;
  int core;
  int offset;    // an integer node that depends on no depth index, or none
  type storage;  // the narrowest type that holds `core` exactly
};

// Node `sum` equals the sum over the depth indices of left.value * right.value, all three of one type.
struct product {
  int sum;
  factor left;   // depends on batch, rows, depth and fold indices only
  factor right;  // depends on batch, columns, depth and fold indices only
  // If so, `sum` is instead any sum, maximum or minimum of a function of the two values: see pairs.hpp.
  bool is_pairwise = false;

  constexpr const factor& side(int number) const { return number == 0 ? left : right; }
};

// Splits an 8-bit value less its zero point, which as a whole would need 9 bits.
constexpr factor describe_factor(const program& code, int value, index_set depth) {
  const node& whole = code.nodes[value];
  if (whole.code == op::subtract && whole.result == type::i32 && size_of(narrowest_type(whole)) > 1) {
    const node& core = code.nodes[whole.operands[0]];
    if (size_of(narrowest_type(core)) == 1 && (code.nodes[whole.operands[1]].indices & depth) == 0) {
      return {value, whole.operands[0], whole.operands[1], narrowest_type(core)};
    }
  }
  return {value, value, none, narrowest_type(whole)};
}

// The narrowest values that both factors of a product can be multiplied as.
enum class product_encoding : std::uint8_t {
  whole,   // in the type of the sum
  halves,  // the same 16-bit float, into float
  bytes,   // 8-bit integers of either signedness, into int32; their offsets are taken off the sum
};

constexpr product_encoding encoding_of(const program& code, const product& pair) {
  if (pair.is_pairwise) return product_encoding::whole;
  const type sum = code.nodes[pair.sum].result;
  const type left = pair.left.storage, right = pair.right.storage;
  if (sum == type::i32 && size_of(left) == 1 && size_of(right) == 1) return product_encoding::bytes;
  const bool are_halves = sum == type::f32 && left == right && is_float(left) && size_of(left) == 2;
  return are_halves ? product_encoding::halves : product_encoding::whole;
}

// An integer as a float, perhaps less a zero point. Only these are known to be small enough that their sum
// cannot overflow sooner if a scale is taken out of it.
constexpr bool is_decoded_integer(const program& code, int id) {
  const node& value = code.nodes[id];
  const node& decoded = value.code == op::subtract ? code.nodes[value.operands[0]] : value;
  return decoded.code == op::convert && !is_float(code.nodes[decoded.operands[0]].result);
}

// The float `((load >> shift) & mask) + addend`: a weight of a few bits, which lies within its element.
struct bit_field {
  int load = none;
  int shift = none;  // a node, or none
  std::int64_t mask = 0;
  std::int64_t addend = 0;

  constexpr bool found() const { return load != none; }
};

constexpr bit_field bit_field_of(const program& code, int id) {
  if (code.nodes[id].code != op::convert || code.nodes[id].result != type::f32) return {};
  // If `id` applies `operation` to a small constant, returns that and moves on to the other operand.
  const auto peel = [&](op operation) -> std::int64_t {
    const node& step = code.nodes[id];
    if (step.code != operation || !is_integer(step.result)) return 0;
    for (int place = 1; place >= (operation == op::subtract ? 1 : 0); --place) {
      const node& other = code.nodes[step.operands[place]];
      if (other.code != op::constant || !includes(range_of(type::i16), other.values)) continue;
      id = step.operands[1 - place];
      return other.constant.integer;
    }
    return 0;
  };

  id = code.nodes[id].operands[0];
  bit_field field;
  // An unsigned difference would wrap.
  if (code.nodes[id].result == type::i32) {
    field.addend = -peel(op::subtract);
    field.addend += peel(op::add);
  }
  field.mask = peel(op::bit_and);
  range shifts{0, 0};
  if (code.nodes[id].code == op::shift_right) {
    field.shift = code.nodes[id].operands[1];
    shifts = code.nodes[field.shift].values;
    id = code.nodes[id].operands[0];
  }
  if (code.nodes[id].code != op::load || field.mask <= 0 || field.mask > UINT8_MAX) return {};
  const auto width = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(field.mask)));
  const int element_bits = 8 * size_of(element_of(code, code.nodes[id].symbol));
  if (element_bits > 32 || !includes(range{0, element_bits - width}, shifts)) return {};
  field.load = id;
  return field;
}

}  // namespace lamina::detail
