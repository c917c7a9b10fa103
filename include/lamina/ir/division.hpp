// The spellings that divide an index into blocks.
#pragma once

#include <cstdint>

#include <lamina/ir/program.hpp>
#include <lamina/support/isa.hpp>

namespace lamina::detail {

enum class block_part : std::uint8_t {
  block,     // k / 32, or k >> 5
  position,  // k % 32, or k & 31
  start,     // k - k % 32, or k & -32
};

struct index_division {
  int index = none;
  block_part part = block_part::block;
  std::int64_t size = 0;  // of a block; 0 if it is not a literal
  int divisor = none;     // the uniform node that gives the size, if it is not a literal

  constexpr bool found() const { return index != none; }
  constexpr bool has_blocks_of(const index_division& other) const {
    return index == other.index && size == other.size && divisor == other.divisor;
  }
};

inline namespace LAMINA_ISA {

constexpr index_division division_of(const program& code, int id) {
  const node& whole = code.nodes[id];
  if (whole.result != type::i32 || !is_elementwise(whole.code) || arity(whole.code) != 2) return {};
  const bool swaps = whole.code == op::bit_and && code.nodes[whole.operands[0]].code == op::constant;
  const node& dividend = code.nodes[whole.operands[swaps ? 1 : 0]];
  const int by = whole.operands[swaps ? 0 : 1];
  if (dividend.code != op::index) return {};
  const int index = dividend.symbol;
  const bool is_literal = code.nodes[by].code == op::constant;
  const std::int64_t literal = is_literal ? code.nodes[by].constant.integer : 0;
  const auto is_power_of_two = [](std::int64_t value) {
    return value > 0 && value < INT32_MAX && (value & (value - 1)) == 0;
  };

  if (whole.code == op::divide || whole.code == op::remainder) {
    if (!code.nodes[by].uniform || (is_literal && literal <= 0)) return {};
    return {index, whole.code == op::divide ? block_part::block : block_part::position, literal,
            is_literal ? none : by};
  }
  if (whole.code == op::subtract && code.nodes[by].code != op::subtract) {
    const index_division rest = division_of(code, by);
    if (rest.index == index && rest.part == block_part::position)
      return {index, block_part::start, rest.size, rest.divisor};
  }
  if (whole.code == op::shift_right && is_literal && (literal & 31) < 31)
    return {index, block_part::block, std::int64_t{1} << (literal & 31)};
  if (whole.code == op::bit_and && is_literal && is_power_of_two(literal + 1))
    return {index, block_part::position, literal + 1};
  if (whole.code == op::bit_and && is_literal && is_power_of_two(-literal))
    return {index, block_part::start, -literal};
  return {};
}

}  // namespace LAMINA_ISA

}  // namespace lamina::detail
