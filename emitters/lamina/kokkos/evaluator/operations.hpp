// The element-wise operations of the node table, on vectors.
#pragma once

#include <cstdint>

#include <lamina/ir/op.hpp>
#include <lamina/ir/ranges.hpp>
#include <lamina/ir/type.hpp>
#include <lamina/kokkos/simd/simd.hpp>
#include <lamina/plan/plan.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

constexpr type type_in_lanes(type any) { return any == type::boolean ? type::i32 : compute_type(any); }

template <type Type>
using lane_type = cpp_type<type_in_lanes(Type)>;

template <type Type>
using vector_of = simd::vec<lane_type<Type>>;

template <type Type>
LAMINA_INLINE vector_of<Type> splat_number(number value) {
  if constexpr (is_float(Type)) {
    return simd::splat(static_cast<lane_type<Type>>(value.real));
  } else {
    return simd::splat(static_cast<lane_type<Type>>(Type == type::boolean ? -value.integer : value.integer));
  }
}

template <op Code, class V>
LAMINA_INLINE V apply(V x) {
#define LAMINA_UNARY(name)          \
  if constexpr (Code == op::name) { \
    return simd::name(x);           \
  } else
  // clang-format off
  LAMINA_UNARY(negate) LAMINA_UNARY(abs) LAMINA_UNARY(floor) LAMINA_UNARY(ceil) LAMINA_UNARY(round)
  LAMINA_UNARY(rint) LAMINA_UNARY(sqrt) LAMINA_UNARY(exp) LAMINA_UNARY(expm1) LAMINA_UNARY(log)
  LAMINA_UNARY(log1p) LAMINA_UNARY(log2) LAMINA_UNARY(tanh) LAMINA_UNARY(erf) LAMINA_UNARY(sin)
  LAMINA_UNARY(cos) LAMINA_UNARY(tan) LAMINA_UNARY(asin) LAMINA_UNARY(acos) LAMINA_UNARY(atan)
  LAMINA_UNARY(sinh) LAMINA_UNARY(cosh) LAMINA_UNARY(erfc)
  if constexpr (Code == op::rsqrt) {
    return simd::splat(simd::element<V>{1}) / simd::sqrt(x);
  } else {
    static_assert(Code == op::bit_not, "this operation has no vector form");
    return ~x;
  }
  // clang-format on
#undef LAMINA_UNARY
}

template <op Code, class V>
LAMINA_INLINE simd::mask compare(V a, V b) {
  if constexpr (Code == op::less) {
    return a < b;
  } else if constexpr (Code == op::less_equal) {
    return a <= b;
  } else if constexpr (Code == op::equal) {
    return a == b;
  } else {
    static_assert(Code == op::not_equal, "this comparison has no vector form");
    return a != b;
  }
}

template <op Code, class V>
LAMINA_INLINE V shift(V value, V count) {
  using lane = simd::element<V>;
  const V within_width = count & simd::splat(lane{8 * sizeof(lane) - 1});
  if constexpr (Code == op::shift_left) {
    return simd::as<lane>(simd::wrapping(value) << simd::wrapping(within_width));
  } else {
    return value >> within_width;
  }
}

template <op Code, class V>
LAMINA_INLINE V apply(V a, V b) {
  if constexpr (Code == op::add) {
    return simd::add(a, b);
  } else if constexpr (Code == op::subtract) {
    return simd::subtract(a, b);
  } else if constexpr (Code == op::multiply && simd::is_float<V>) {
    return simd::fence(a * b);  // The phase decides what is fused, not the compiler.
  } else if constexpr (Code == op::multiply) {
    return simd::multiply(a, b);
  } else if constexpr (Code == op::divide && simd::is_float<V>) {
    return a / b;
  } else if constexpr (Code == op::divide) {
    return simd::floor_divide(a, b);
  } else if constexpr (Code == op::remainder) {
    return simd::floor_remainder(a, b);
  } else if constexpr (Code == op::pow) {
    return simd::pow(a, b);
  } else if constexpr (Code == op::min) {
    return simd::min(a, b);
  } else if constexpr (Code == op::max) {
    return simd::max(a, b);
  } else if constexpr (Code == op::bit_and) {
    return a & b;
  } else if constexpr (Code == op::bit_or) {
    return a | b;
  } else if constexpr (Code == op::bit_xor) {
    return a ^ b;
  } else {
    static_assert(Code == op::shift_left || Code == op::shift_right, "this operation has no vector form");
    return shift<Code>(a, b);
  }
}

// Division or remainder by a positive constant, which compilers turn into a multiplication or a shift.
template <op Code, std::int32_t Divisor, bool MayBeNegative>
LAMINA_INLINE simd::i32 divide_by_constant(simd::i32 dividend) {
  if constexpr ((Divisor & (Divisor - 1)) == 0) {
    return Code == op::divide ? dividend >> __builtin_ctz(Divisor) : dividend & (Divisor - 1);
  } else {
    const auto bits = simd::as<std::uint32_t>(dividend);
    // For a negative a, floor(a / d) is ~(~a / d).
    const simd::u32 flip = MayBeNegative ? simd::as<std::uint32_t>(dividend >> 31) : simd::u32{};
    const simd::u32 quotient = ((bits ^ flip) / std::uint32_t{Divisor}) ^ flip;
    return simd::as<std::int32_t>(Code == op::divide ? quotient : bits - quotient * std::uint32_t{Divisor});
  }
}

template <type To, type From>
LAMINA_INLINE vector_of<To> convert_value(vector_of<From> value) {
  if constexpr (From == type::boolean) {
    return simd::select(value, simd::splat(lane_type<To>{1}), vector_of<To>{});
  } else {
    return simd::convert<lane_type<To>>(value);
  }
}

template <type Storage, type Result, class V>
LAMINA_INLINE vector_of<Result> narrow_value(V value) {
  using stored = cpp_type<Storage>;
  auto computed = simd::convert<lane_type<Storage>>(value);
  if constexpr (simd::is_short_float<stored>) {
    stored memory[simd::lanes];
    simd::store(memory, computed);
    computed = simd::load(memory);
  } else if constexpr (Storage == type::u8 || Storage == type::u16) {
    computed &= static_cast<std::int32_t>(range_of(Storage).high);
  } else if constexpr (sizeof(stored) < 4) {
    constexpr int dropped = 32 - 8 * size_of(Storage);
    computed = simd::as<std::int32_t>(simd::wrapping(computed) << dropped) >> dropped;
  }
  return simd::convert<lane_type<Result>>(computed);
}

template <type Storage, class V>
LAMINA_INLINE vector_of<compute_type(Storage)> with_same_bits(V value) {
  if constexpr (Storage == type::bf16) {
    return simd::as<float>(simd::wrapping(value) << 16);
  } else if constexpr (Storage == type::f16) {
    std::uint16_t words[simd::lanes];
    half memory[simd::lanes];
    simd::store(words, value);
    __builtin_memcpy(memory, words, sizeof words);
    return simd::load(memory);
  } else {
    return simd::reinterpret<vector_of<Storage>>(value);
  }
}

// Whether a float node is a clamp between constants that an int32 holds, as in `quantize`.
constexpr bool is_clamped_to_words(const program& code, int id) {
  const auto is_bound = [&](int bound) {
    const node& each = code.nodes[bound];
    return each.code == op::constant && each.constant.real >= -0x1p30 && each.constant.real <= 0x1p30;
  };
  const node& outer = code.nodes[id];
  if (!is_float(outer.result) || outer.code != op::min || !is_bound(outer.operands[1])) return false;
  const node& inner = code.nodes[outer.operands[0]];
  return inner.code == op::max && is_bound(inner.operands[1]);
}

template <type Storage, type From, bool IsClamped>
LAMINA_INLINE vector_of<Storage> saturate_value(vector_of<From> value) {
  using lane = lane_type<From>;
  constexpr range target = range_of(Storage);
  if constexpr (!is_float(From)) {
    constexpr range source = range_of(From);
    if constexpr (source.low < target.low)
      value = simd::max(value, simd::splat(static_cast<lane>(target.low)));
    if constexpr (source.high > target.high)
      value = simd::min(value, simd::splat(static_cast<lane>(target.high)));
    return simd::convert<lane_type<Storage>>(value);
  } else if constexpr (size_of(Storage) < 4) {
    const auto ordered = simd::select(simd::is_nan(value), vector_of<From>{}, value);
    const auto raised = simd::at_least(simd::splat(static_cast<lane>(target.low)), ordered);
    return simd::convert<std::int32_t>(simd::at_most(simd::splat(static_cast<lane>(target.high)), raised));
  } else if constexpr (IsClamped && Storage == type::i32) {
    return simd::convert<std::int32_t>(simd::select(simd::is_nan(value), vector_of<From>{}, value));
  } else {
    return simd::saturate<lane_type<Storage>>(value);
  }
}

// These three give an element-wise node of a plan from its operands.
template <const plan& Plan, int Id, class V>
LAMINA_INLINE vector_of<Plan.code.nodes[Id].result> apply_unary(V value) {
  constexpr node self = Plan.code.nodes[Id];
  constexpr type from = Plan.code.nodes[self.operands[0]].result;
  if constexpr (self.code == op::convert) {
    return convert_value<self.result, from>(value);
  } else if constexpr (self.code == op::narrow) {
    return narrow_value<self.storage, self.result>(value);
  } else if constexpr (self.code == op::bit_cast) {
    return with_same_bits<self.storage>(value);
  } else if constexpr (self.code == op::saturate) {
    return simd::convert<lane_type<self.result>>(
        saturate_value<self.storage, from, is_clamped_to_words(Plan.code, self.operands[0])>(value));
  } else {
    return apply<self.code>(value);
  }
}

template <const plan& Plan, int Id, class V>
LAMINA_INLINE vector_of<Plan.code.nodes[Id].result> apply_binary(V a, V b) {
  constexpr op code = Plan.code.nodes[Id].code;
  constexpr const node& left = Plan.code.nodes[Plan.code.nodes[Id].operands[0]];
  constexpr const node& right = Plan.code.nodes[Plan.code.nodes[Id].operands[1]];
  constexpr auto is_number = [](const node& value) {
    return value.code == op::constant && is_float(value.result) && !__builtin_isnan(value.constant.real);
  };
  if constexpr (is_comparison(code)) {
    return compare<code>(a, b);
  } else if constexpr ((code == op::min || code == op::max) && (is_number(left) || is_number(right))) {
    const V bound = is_number(left) ? a : b, other = is_number(left) ? b : a;
    return code == op::max ? simd::at_least(bound, other) : simd::at_most(bound, other);
  } else if constexpr ((code == op::divide || code == op::remainder) && left.result == type::i32 &&
                       right.code == op::constant && right.constant.integer > 0) {
    return divide_by_constant<code, right.constant.integer, (left.values.low < 0)>(a);
  } else if constexpr (multiplies_words(Plan.code, Plan.code.nodes[Id])) {
    return simd::multiply_words(a, b);
  } else {
    return apply<code>(a, b);
  }
}

template <op Code, class First, class V>
LAMINA_INLINE V apply_ternary(First a, V b, V c) {
  if constexpr (Code == op::select) {
    return simd::select(a, b, c);
  } else {
    static_assert(Code == op::fma, "this operation has no vector form");
    return simd::fused_multiply_add(a, b, c);
  }
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
