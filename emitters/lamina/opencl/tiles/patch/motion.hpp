#pragma once

// How a subscript moves within a patch. Where it moves alike in every patch, as 2 * j + kx - 1, j / 2 and
// f ^ 1 do, the elements that it names can be read ahead of time, as vectors, and once each.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include <lamina/opencl/print/kernel_printer.hpp>
#include <lamina/opencl/tiles/patch/variant.hpp>

namespace lamina::opencl::detail {

// The counter of the unrolled loop along one index of a patch.
LAMINA_COLD inline std::string step_name(kernel_printer& out, const patch_variant& variant, int index) {
  if (has(variant.whole, index)) return out.index_name(index);
  return out.names().get(format("step {}", index), format("{}_step", out.index_stem(index)));
}

// `text + count`, where empty text stands for 0.
LAMINA_COLD inline std::string plus(const std::string& text, std::int64_t count) {
  if (text.empty()) return format("{}", count);
  return count == 0 ? text : format("{} {} {}", text, count < 0 ? "-" : "+", magnitude(count));
}

// A value as the sum of a base, which is the same throughout a patch, and an offset, which is the same in
// every patch.
struct motion {
  // At each point of the patch. Empty if the value is no such sum.
  std::vector<int> offsets;
  // The offset less `constant`, in terms of the counters. Empty if that is 0.
  term varying;
  int constant = 0;
  // It divides the base. A base of 0 has the multiple 0.
  int multiple = 1;
  // A node. Values with the same one have the same base.
  int base = none;

  [[nodiscard]] bool known() const { return !offsets.empty(); }
  [[nodiscard]] bool moves() const { return !varying.text.empty(); }
  [[nodiscard]] bool is_exact() const { return known() && !moves() && multiple == 0; }
  [[nodiscard]] int low() const { return *std::min_element(offsets.begin(), offsets.end()); }
  [[nodiscard]] int high() const { return *std::max_element(offsets.begin(), offsets.end()); }
};

class patch_motions {
 public:
  // `moving` are the indices whose unrolled loops will surround the values.
  LAMINA_COLD patch_motions(kernel_printer& out, const patch_variant& variant, index_set moving)
      : out_(out),
        code_(out.code()),
        variant_(variant),
        moving_(moving),
        points_(static_cast<std::size_t>(variant.points(moving))) {}

  [[nodiscard]] index_set moving() const { return moving_; }

  LAMINA_COLD motion of(int id) {
    // Nodes follow their operands, so this needs no recursion.
    for (auto next = static_cast<int>(found_.size()); next <= id; ++next) {
      motion each = code_.nodes[next].result == type::i32 ? derive(next) : motion{};
      if (!each.known() && (code_.nodes[next].indices & moving_) == 0) each = still(next, 1, 0);
      found_.push_back(each);
    }
    return found_[static_cast<std::size_t>(id)];
  }

 private:
  // Keeps every product of two numbers here within an int, and the source short.
  static constexpr int largest = 1 << 14;
  static constexpr std::size_t longest_text = 96;

  [[nodiscard]] LAMINA_COLD motion still(int id, int multiple, int offset) const {
    return {std::vector<int>(points_, offset), {}, offset, multiple, multiple == 0 ? none : id};
  }

  LAMINA_COLD motion derive(int id) {
    const node& each = code_.nodes[id];
    if (each.code == op::index) return of_index(id, each.symbol);
    if (each.code == op::constant && magnitude(each.constant.integer) <= largest)
      return still(id, 0, static_cast<int>(each.constant.integer));
    for (const fixed_value& fixed : variant_.values) {
      if (fixed.node == id) return still(id, fixed.modulus, fixed.rest);
    }
    if (each.uniform || !is_elementwise(each.code) || arity(each.code) > 2) return {};
    const motion& left = found_[static_cast<std::size_t>(each.operands[0])];
    const motion& right = found_[static_cast<std::size_t>(each.operands[arity(each.code) - 1])];
    if (!left.known() || !right.known()) return {};
    const motion result = combine(id, each.code, left, right);
    const bool is_small = result.known() && result.low() >= -largest && result.high() <= largest &&
                          magnitude(result.constant) <= largest && result.multiple <= largest;
    return is_small && result.varying.text.size() <= longest_text ? result : motion{};
  }

  LAMINA_COLD motion of_index(int id, int index) {
    if (!has(moving_, index)) return still(id, has(variant_.whole, index) ? 0 : 1, 0);
    motion result = still(id, has(variant_.whole, index) ? 0 : variant_.sizes[index], 0);
    const int period = variant_.points(moving_ & (only(index) - 1));
    for (std::size_t point = 0; point < points_; ++point)
      result.offsets[point] = static_cast<int>(point) / period % variant_.sizes[index];
    result.varying = {step_name(out_, variant_, index)};
    return result;
  }

  [[nodiscard]] LAMINA_COLD motion combine(int id, op code, const motion& left, const motion& right) const {
    constexpr int longest_shift = 8;
    const bool shifts = right.is_exact() && right.constant >= 0 && right.constant <= longest_shift;
    if (code == op::add) return sum(id, left, right);
    if (code == op::subtract) return sum(id, left, scaled(id, right, -1));
    if (code == op::negate) return scaled(id, left, -1);
    if (code == op::multiply) return product(id, left, right);
    if (code == op::shift_left && shifts) return scaled(id, left, 1 << right.constant);
    if (code == op::shift_right && shifts)
      return divided(id, op::divide, left, still(id, 0, 1 << right.constant));
    if (code == op::divide || code == op::remainder) return divided(id, code, left, right);
    if (code != op::bit_and && code != op::bit_or && code != op::bit_xor) return {};
    const bool swaps = left.is_exact() || right.moves();
    const motion& value = swaps ? right : left;
    const motion& mask = swaps ? left : right;
    const motion result = masked(code, value, mask);
    return result.known() || code == op::bit_and ? result : flipped(id, value, mask);
  }

  [[nodiscard]] LAMINA_COLD static motion sum(int id, motion left, const motion& right) {
    for (std::size_t point = 0; point < left.offsets.size(); ++point)
      left.offsets[point] += right.offsets[point];
    if (right.moves())
      left.varying =
          left.moves() ? infix(left.varying, "+", right.varying, tightness::additive) : right.varying;
    if (right.multiple != 0) left.base = left.multiple == 0 ? right.base : id;
    left.constant += right.constant;
    left.multiple = std::gcd(left.multiple, right.multiple);
    return left;
  }

  [[nodiscard]] LAMINA_COLD motion scaled(int id, motion value, int factor) const {
    if (factor == 0) return still(id, 0, 0);
    if (factor == 1) return value;
    for (int& offset : value.offsets) offset *= factor;
    if (value.moves())
      value.varying = infix(value.varying, "*", {format("{}", factor)}, tightness::multiplicative);
    value.constant *= factor;
    value.multiple *= static_cast<int>(magnitude(factor));
    value.base = value.multiple == 0 ? none : id;
    return value;
  }

  [[nodiscard]] LAMINA_COLD motion product(int id, const motion& left, const motion& right) const {
    if (left.is_exact()) return scaled(id, right, left.constant);
    if (right.is_exact()) return scaled(id, left, right.constant);
    if (left.moves() || right.moves()) return {};
    return still(id, std::gcd(left.multiple, left.constant) * std::gcd(right.multiple, right.constant), 0);
  }

  // The value less whole blocks, so that no offset is negative and the least lies in the first block.
  [[nodiscard]] LAMINA_COLD static motion from_first_block(motion value, int block, int& blocks) {
    blocks = static_cast<int>(floor_divide(value.low(), block));
    for (int& offset : value.offsets) offset -= blocks * block;
    value.constant -= blocks * block;
    return value;
  }

  // Applies `offset symbol operand` to each offset, and then adds `constant`.
  template <class Operation>
  static void apply(motion& value, op code, int operand, int constant, Operation operation) {
    const term whole = value.constant == 0
                           ? value.varying
                           : term{plus(value.varying.text, value.constant), tightness::additive};
    const bool divides = code == op::divide || code == op::remainder;
    for (int& offset : value.offsets) offset = operation(offset) + constant;
    const bool moves = value.low() != value.high();
    value.varying = {};
    if (moves) {
      value.varying = infix(whole, name_of(code), {format("{}", operand)},
                            divides ? tightness::multiplicative : tightness::loose);
      if (!divides) value.varying = {value.varying.within(tightness::primary)};
    }
    value.constant = moves ? constant : value.offsets[0];
  }

  [[nodiscard]] LAMINA_COLD motion divided(int id, op code, const motion& dividend,
                                           const motion& divisor) const {
    if (!variant_.plain_divisions || divisor.moves()) return {};
    const int size = divisor.constant;
    int blocks = 0;
    if (divisor.is_exact() && size > 0 && dividend.multiple % size == 0) {
      motion result = from_first_block(dividend, size, blocks);
      const bool is_quotient = code == op::divide;
      apply(result, code, size, is_quotient ? blocks : 0,
            [&](int offset) { return is_quotient ? offset / size : offset % size; });
      result.multiple = is_quotient ? dividend.multiple / size : 0;
      result.base = result.multiple == 0 ? none : id;
      return result;
    }
    // Otherwise the patch has to lie within one of the blocks that make up both the base and the divisor.
    const int block = std::gcd(dividend.multiple, std::gcd(divisor.multiple, size));
    if (block == 0) return {};
    motion result = from_first_block(dividend, block, blocks);
    if (result.high() >= block) return {};
    if (code == op::divide) return still(id, 1, 0);
    result.multiple = block;
    result.base = id;
    return result;
  }

  // A mask that changes only high bits changes only the base.
  [[nodiscard]] LAMINA_COLD static motion flipped(int id, const motion& value, const motion& mask) {
    const int common = std::gcd(value.multiple, std::gcd(mask.multiple, mask.constant));
    if (mask.moves() || common == 0) return {};
    const int block = common & -common;
    int blocks = 0;
    motion result = from_first_block(value, block, blocks);
    result.multiple = block;
    result.base = id;
    return result.high() < block ? result : motion{};
  }

  // One that changes only low bits leaves the base alone, and one that keeps only those drops it.
  [[nodiscard]] LAMINA_COLD static motion masked(op code, const motion& value, const motion& mask) {
    const int bits = mask.constant;
    if (!mask.is_exact() || (bits < 0 && code != op::bit_and)) return {};
    const auto block = static_cast<int>(std::bit_ceil(static_cast<unsigned>(bits < 0 ? ~bits : bits) + 1));
    if (value.multiple % block != 0) return {};
    const bool drops_base = code == op::bit_and && bits >= 0;
    int blocks = 0;
    motion result = from_first_block(value, block, blocks);
    apply(result, code, bits, drops_base ? 0 : blocks * block, [&](int offset) {
      return code == op::bit_and ? offset & bits : (code == op::bit_or ? offset | bits : offset ^ bits);
    });
    if (drops_base) {
      result.multiple = 0;
      result.base = none;
    }
    return result;
  }

  kernel_printer& out_;
  const program& code_;
  const patch_variant& variant_;
  index_set moving_;
  std::size_t points_;
  std::vector<motion> found_;
};

}  // namespace lamina::opencl::detail
