// int64 arithmetic that starts from 32-bit values and ends in one, as fixed-point arithmetic does. The order
// of its lanes then shows nowhere, so it is evaluated on dealt values, and only for the bits that are wanted.
// The compiler drops the ordinary form of each such node, unless something else uses it.
#pragma once

#include <cstdint>

#include <lamina/kokkos/evaluator/operations.hpp>
#include <lamina/kokkos/evaluator/phase.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

constexpr bool widens_a_word(const program& code, int id) {
  const node& self = code.nodes[id];
  return self.code == op::convert && self.result == type::i64 &&
         code.nodes[self.operands[0]].result != type::i64;
}

// Whether an int64 node is made of uniform values and words alone. A shared node is instantiated once but
// inlined for each use, so each use is taken off `budget`.
constexpr bool is_made_of_words(const program& code, const phase& work, int id, int& budget) {
  const node& self = code.nodes[id];
  if (work.leaves.contains(id) || --budget < 0) return false;
  if (self.uniform || widens_a_word(code, id)) return true;
  if (!is_elementwise(self.code) || is_conversion(self.code) || self.code == op::divide ||
      self.code == op::remainder)
    return false;
  for (int position = self.code == op::select ? 1 : 0; position < arity(self.code); ++position) {
    if (!is_made_of_words(code, work, self.operands[position], budget)) return false;
  }
  return true;
}

constexpr bool narrows_widened_words(const program& code, const phase& work, int id) {
  const node& self = code.nodes[id];
  if (self.uniform || (self.code != op::convert && self.code != op::saturate)) return false;
  int budget = tuning::most_dealt_operations;
  return (self.result == type::i32 || self.result == type::u32) &&
         code.nodes[self.operands[0]].result == type::i64 &&
         is_made_of_words(code, work, self.operands[0], budget);
}

struct long_node : node {
  bool widens;      // a varying word
  bool multiplies;  // two words
};

constexpr long_node long_node_at(const program& code, int id) {
  const node& self = code.nodes[id];
  return {self, !self.uniform && widens_a_word(code, id), multiplies_words(code, self)};
}

// `Values` is a loop body that has evaluated the nodes before the one that narrows.
template <const plan& Plan, class Values>
struct long_integers {
  const Values& values;

  // Each time nvcc reads a part of the plan, it keeps a copy of all of it.
  template <int Id>
  static constexpr auto node_at = long_node_at(Plan.code, Id);

  // Precondition: narrows_widened_words.
  template <int Id>
  LAMINA_INLINE auto narrowed() const {
    constexpr long_node self = node_at<Id>;
    using lane = lane_type<self.result>;
    if constexpr (self.code == op::convert) {
      return simd::as<lane>(low_word<self.operands[0]>());
    } else {
      constexpr range bounds = range_of(self.storage);
      const simd::dealt raised = simd::max(whole<self.operands[0]>(), simd::splat(bounds.low));
      return simd::as<lane>(simd::collect(simd::min(raised, simd::splat(bounds.high))));
    }
  }

 private:
  template <int Id>
  LAMINA_INLINE simd::i32 low_word() const {
    constexpr long_node self = node_at<Id>;
    constexpr int first = self.operands[0];
    if constexpr (self.code == op::constant) {
      return simd::splat(static_cast<std::int32_t>(self.constant.integer));
    } else if constexpr (self.widens) {
      return convert_value<type::i32, node_at<first>.result>(values.template get<first>());
    } else if constexpr (!self.uniform && self.code == op::shift_right) {
      // Up to 32 places, the sign plays no part. The rest are an arithmetic shift of the high word.
      const simd::i32 count = low_word<self.operands[1]>() & 63;
      if constexpr (includes(range{0, 32}, node_at<self.operands[1]>.values)) {
        return simd::collect_from(whole<first>(), simd::wrapping(count));
      } else {
        const simd::i32 near = simd::min(count, simd::splat(32));
        return simd::collect_from(whole<first>(), simd::wrapping(near)) >> (count - near);
      }
    } else {
      return simd::collect(whole<Id>());
    }
  }

  // Only the low words need be right.
  template <int Id>
  LAMINA_INLINE simd::dealt factor() const {
    if constexpr (node_at<Id>.widens) {
      return simd::deal_words(low_word<Id>());
    } else {
      return whole<Id>();
    }
  }

  template <int Id>
  LAMINA_INLINE simd::dealt whole() const {
    constexpr long_node self = node_at<Id>;
    constexpr int first = self.operands[0], second = self.operands[1];
    if constexpr (self.uniform) {
      return values.template get<Id>();
    } else if constexpr (self.widens && node_at<first>.values.low >= 0) {
      return simd::deal(simd::wrapping(low_word<Id>()));
    } else if constexpr (self.widens) {
      return simd::deal(low_word<Id>());
    } else if constexpr (self.multiplies) {
      return simd::multiply_words(factor<first>(), factor<second>());
    } else if constexpr (self.code == op::select) {
      const simd::dealt chosen = simd::deal(values.template get<first>());
      return (chosen & whole<second>()) | (~chosen & whole<self.operands[2]>());
    } else if constexpr (arity(self.code) == 1) {
      return apply<self.code>(whole<first>());
    } else {
      return apply<self.code>(whole<first>(), whole<second>());
    }
  }
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
