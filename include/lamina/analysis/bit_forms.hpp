// Which bits of memory an integer of a block format is made of, at one position of a period. It follows the
// user's shifts, masks and sums, so their spelling does not matter.
#pragma once

#include <bit>
#include <cstdint>

#include <lamina/analysis/streams.hpp>

namespace lamina::detail {

// So many bits from bit `source` of a stream's period on, which become those from bit `target` on.
struct bit_run {
  int stream;
  int source;
  int target;
  int width;

  constexpr std::int64_t mask() const { return ((std::int64_t{1} << width) - 1) << target; }
};

// The value is (the runs ^ inverted) + addend. The runs do not overlap, and only their bits are inverted.
struct bit_form {
  bool is_known;
  fixed_vector<bit_run, 4> runs;
  std::int64_t occupied;  // by the runs
  std::int64_t inverted;
  std::int64_t addend;

  static constexpr bit_form constant(std::int64_t value) { return {true, {}, 0, 0, value}; }
  constexpr bool is_constant() const { return is_known && occupied == 0; }
  constexpr bool is_one_bit() const {
    return is_known && addend == 0 && std::has_single_bit(static_cast<std::uint64_t>(occupied));
  }

  constexpr bit_form masked(std::int64_t mask) const {
    if (!is_known) return {};
    // An addend can then change only the highest bit that is kept, which it inverts.
    const std::int64_t lowest = addend & -addend;
    if (addend != 0 && (mask < 0 || mask >= 2 * lowest)) return {};
    const std::int64_t flips = (inverted ^ lowest) & mask;
    bit_form kept{true, {}, occupied & mask, flips & occupied, flips & ~occupied};
    for (const bit_run& run : runs) {
      const auto bits = static_cast<std::uint64_t>(run.mask() & mask);
      if (bits == 0) continue;
      const int target = std::countr_zero(bits), width = std::popcount(bits);
      if (std::countr_one(bits >> target) != width) return {};
      kept.runs.push_back({run.stream, run.source + target - run.target, target, width});
    }
    return kept;
  }

  constexpr bit_form shifted_left(int count) const {
    if (!is_known || (occupied | magnitude(addend)) >> (62 - count) != 0) return {};
    bit_form moved{true, runs, occupied << count, inverted << count, addend * (std::int64_t{1} << count)};
    for (bit_run& run : moved.runs) run.target += count;
    return moved;
  }

  constexpr bit_form shifted_right(int count) const {
    if (!is_known || addend % (std::int64_t{1} << count) != 0) return {};
    bit_form moved{true, {}, occupied >> count, inverted >> count, addend >> count};
    for (const bit_run& run : runs) {
      const auto lost = static_cast<int>(greatest(count - run.target, 0));
      if (lost < run.width)
        moved.runs.push_back({run.stream, run.source + lost, run.target + lost - count, run.width - lost});
    }
    return moved;
  }

  constexpr bit_form negated() const {
    return {is_known, runs, occupied, inverted ^ occupied, -addend - occupied};
  }

  constexpr bit_form plus(const bit_form& other) const {
    if (!is_known || !other.is_known || (occupied & other.occupied) != 0) return {};
    bit_form sum{true, runs, occupied | other.occupied, inverted | other.inverted, addend + other.addend};
    for (const bit_run& run : other.runs) {
      if (sum.join(run)) continue;
      if (sum.runs.full()) return {};
      sum.runs.push_back(run);
    }
    return sum;
  }

  constexpr bit_form times(std::int64_t factor) const {
    if (factor == 0) return constant(0);
    const auto size = static_cast<std::uint64_t>(magnitude(factor));
    if (!std::has_single_bit(size)) return {};
    return (factor < 0 ? negated() : *this).shifted_left(std::countr_zero(size));
  }

  constexpr bit_form flipped(std::int64_t bits) const {
    if (!is_known || addend != 0 || bits < 0) return {};
    return {true, runs, occupied, inverted ^ (bits & occupied), bits & ~occupied};
  }

  constexpr bit_form wrapped(type storage) const {
    const range whole = range_of(storage);
    if (!is_known || includes(whole, {addend, addend + occupied})) return *this;
    const bit_form low = masked(whole.high - whole.low);
    return whole.low == 0 ? low : low.flipped(-whole.low).plus(constant(whole.low));
  }

 private:
  constexpr bool join(const bit_run& added) {
    for (bit_run& run : runs) {
      const bool touches = added.target == run.target + run.width || run.target == added.target + added.width;
      if (!touches || run.stream != added.stream || run.source - run.target != added.source - added.target)
        continue;
      const bit_run& lower = run.target < added.target ? run : added;
      run = {run.stream, lower.source, lower.target, run.width + added.width};
      return true;
    }
    return false;
  }
};

// The forms of some nodes, at one position after another.
class bit_tracer {
 public:
  constexpr bit_tracer(const depth_survey& survey, const stream_layout& layout, const node_set& roots)
      : survey_(survey), code_(survey.code()), layout_(layout), nodes_(code_, roots) {
    for (int slot = 0; slot < nodes_.ids.size(); ++slot)
      slots_[nodes_.ids[slot]] = static_cast<std::uint8_t>(slot);
  }

  // Going to the very next position takes the least work.
  constexpr void go_to(int position) {
    const bool is_next = position == position_ + 1;
    position_ = position;
    for (int slot = 0; slot < nodes_.ids.count; ++slot) {
      const int id = nodes_.ids.items[slot];
      if (is_next && !survey_.changes_at(id, position)) continue;
      if (survey_.is_positional(id)) {
        values_[slot] = survey_.value_at(id, position, [&](int input) { return value(input); });
      } else if (!is_float(code_.nodes.items[id].result)) {
        forms_[slot] = trace(code_.nodes.items[id]);
      }
    }
  }

  // Of a positional node.
  constexpr std::int64_t value(int id) const { return values_[slots_[id]]; }
  constexpr bit_form form(int id) const {
    return survey_.is_positional(id) ? bit_form::constant(value(id)) : forms_[slots_[id]];
  }
  // The element that a stream's load reads, as an unsigned integer.
  constexpr bit_form bits_of(int access_id) const {
    const int number = layout_.stream_of(access_id);
    const block_stream& stream = layout_.streams[number];
    const auto along = [&](int axis) {
      return axis == none ? 0 : static_cast<int>(value(code_.accesses[access_id].axes[axis].value));
    };
    const int element = along(stream.axis) * stream.span + along(stream.inner_axis) - stream.first;
    const bit_run run{number, 8 * stream.element_bytes * element, 0, 8 * stream.element_bytes};
    return {true, {{run}, 1}, run.mask(), 0, 0};
  }

 private:
  constexpr bit_form trace(const node& each) const {
    if (each.code == op::load && layout_.stream_of(each.symbol) != none)
      return bits_of(each.symbol).wrapped(element_of(code_, each.symbol));
    if (!is_elementwise(each.code)) return {};
    const bit_form a = form(each.operands[0]);
    if (each.code == op::convert) return a.wrapped(each.result);
    if (each.code == op::narrow) return a.wrapped(each.storage).wrapped(each.result);
    if (each.code == op::negate) return a.negated().wrapped(each.result);
    if (each.code == op::bit_not)
      return a.negated().plus(bit_form::constant(each.result == type::boolean ? 1 : -1)).wrapped(each.result);
    if (each.code == op::select) return selected(a, form(each.operands[1]), form(each.operands[2]));
    if (arity(each.code) != 2) return {};
    const bit_form b = form(each.operands[1]);
    const bool commutes = each.code == op::multiply || is_bitwise(each.code) || each.code == op::equal ||
                          each.code == op::not_equal;
    return (commutes && a.is_constant() ? combined(each.code, b, a) : combined(each.code, a, b))
        .wrapped(each.result);
  }

  static constexpr bit_form selected(const bit_form& condition, const bit_form& a, const bit_form& b) {
    if (condition.is_constant()) return condition.addend != 0 ? a : b;
    return a.is_constant() && b.is_constant() ? condition.times(a.addend - b.addend).plus(b) : bit_form{};
  }

  static constexpr bit_form combined(op code, const bit_form& a, const bit_form& b) {
    if (code == op::add) return a.plus(b);
    if (code == op::subtract) return a.plus(b.negated());
    if (!b.is_constant()) {
      const bool adds_bits = (code == op::bit_or || code == op::bit_xor) && a.addend == 0 && b.addend == 0;
      return adds_bits ? a.plus(b) : bit_form{};
    }
    const std::int64_t by = b.addend;
    const bool is_power = by > 0 && std::has_single_bit(static_cast<std::uint64_t>(by));
    if (code == op::bit_and) return a.masked(by);
    if (code == op::bit_xor) return a.flipped(by);
    if (code == op::bit_or && (a.occupied & by) == 0) return a.flipped(by);
    if (code == op::shift_left) return a.shifted_left(static_cast<int>(by & 31));
    if (code == op::shift_right) return a.shifted_right(static_cast<int>(by & 31));
    if (code == op::multiply) return a.times(by);
    if (code == op::remainder && is_power) return a.masked(by - 1);
    if (code == op::divide && is_power)
      return a.shifted_right(std::countr_zero(static_cast<std::uint64_t>(by)));
    if ((code != op::equal && code != op::not_equal) || !a.is_one_bit() || (by != 0 && by != a.occupied))
      return {};
    return a.shifted_right(a.runs[0].target).flipped((code == op::equal) == (by == 0) ? 1 : 0);
  }

  const depth_survey& survey_;
  const program& code_;
  const stream_layout& layout_;
  factor_nodes nodes_;
  int position_ = -1;
  std::uint8_t slots_[max_nodes] = {};
  std::int64_t values_[max_factor_nodes] = {};
  bit_form forms_[max_factor_nodes] = {};
};

}  // namespace lamina::detail
