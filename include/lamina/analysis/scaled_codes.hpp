// Splits a factor into what changes with each position along the depth, and what a whole group shares.
#pragma once

#include <cstdint>

#include <lamina/analysis/periods.hpp>

namespace lamina::detail {

// The fewest and the most positions that share a scale. A longer run counts as several groups.
inline constexpr int short_group = 16, long_group = 32;

struct scale_term {
  int id;
  bool divides;
};
using scale_list = fixed_vector<scale_term, 6>;

struct added_term {
  int id = none;
  bool is_subtracted = false;
};

// The factor is `varying` times the scales.
struct scaled_factor {
  int varying = none;
  scale_list scales{};
};

// A varying value that is (code + zero) * scales + offset, and is then rounded to the type `rounding`.
struct linear_code {
  int code = none;  // an integer
  added_term zero;
  scale_list scales{};
  added_term offset;
  type rounding = type::f32;
};

class factor_splitter {
 public:
  constexpr explicit factor_splitter(const depth_survey& survey) : survey_(survey), code_(survey.code()) {}

  constexpr scaled_factor without_scales(int id) const {
    scaled_factor found{id, {}};
    while (code_.nodes[found.varying].result == type::f32 && found.scales.size() < most_own_scales) {
      const node& each = code_.nodes[found.varying];
      const int place = each.code == op::multiply || each.code == op::divide ? steady_operand(each) : none;
      if (place == none || (each.code == op::divide && place == 0)) break;
      found.scales.push_back({each.operands[place], each.code == op::divide});
      found.varying = each.operands[1 - place];
    }
    return found;
  }

  // Its code is none if the value is no such thing.
  constexpr linear_code as_linear(int id) const {
    linear_code found;
    if (code_.nodes[id].code == op::narrow && is_float(code_.nodes[id].result)) {
      found.rounding = code_.nodes[id].storage;
      id = code_.nodes[id].operands[0];
    }
    if (is_float(code_.nodes[id].result)) found.offset = take_addend(id);
    const scaled_factor scaled = without_scales(id);
    found.scales = scaled.scales;
    id = scaled.varying;
    if (is_float(code_.nodes[id].result)) found.zero = take_addend(id);
    if (code_.nodes[id].code == op::convert && is_float(code_.nodes[id].result))
      id = code_.nodes[id].operands[0];
    if (is_float(code_.nodes[id].result)) return {};
    // A literal stays with the code. Unsigned or large integers might wrap.
    const node& whole = code_.nodes[id];
    if (found.zero.id == none && whole.result == type::i32 && arity(whole.code) == 2 &&
        !is_literal(whole.operands[0]) && !is_literal(whole.operands[1]) &&
        includes({-(1 << 22), 1 << 22}, whole.values))
      found.zero = take_addend(id);
    found.code = id;
    return found;
  }

  // The signed byte that a varying value is, or none.
  constexpr int as_byte(int id) const {
    if (code_.nodes[id].code == op::convert && is_float(code_.nodes[id].result))
      id = code_.nodes[id].operands[0];
    return code_.nodes[id].result == type::i32 && includes(range_of(type::i8), code_.nodes[id].values) ? id
                                                                                                       : none;
  }

 private:
  static constexpr int most_own_scales = 3;

  constexpr bool is_literal(int id) const { return code_.nodes[id].code == op::constant; }

  // Of two, where the other varies; or none.
  constexpr int steady_operand(const node& each) const {
    const bool first = survey_.is_steady(each.operands[0], short_group);
    return first == survey_.is_steady(each.operands[1], short_group) ? none : (first ? 0 : 1);
  }

  // If `id` adds or subtracts a steady value, returns that and moves on to the other operand.
  constexpr added_term take_addend(int& id) const {
    const node& each = code_.nodes[id];
    const int place = each.code == op::add || each.code == op::subtract ? steady_operand(each) : none;
    if (place == none || (each.code == op::subtract && place == 0)) return {};
    id = each.operands[1 - place];
    return {each.operands[place], each.code == op::subtract};
  }

  const depth_survey& survey_;
  const program& code_;
};

}  // namespace lamina::detail
