// The memory that a factor in a block format reads. A *stream* is what one line of it takes from one tensor:
// a few elements for each period.
#pragma once

#include <cstdint>

#include <lamina/analysis/periods.hpp>

namespace lamina::detail {

inline constexpr int max_streams = 4;
inline constexpr int max_tables = 2;
inline constexpr int longest_table = 256;
inline constexpr int most_period_bytes = 512;

// One, two or four bytes of a period, which are loaded together.
struct stream_unit {
  int offset;
  int size;
};

struct block_stream {
  int access;  // one of its loads. The subscripts of its other axes say where a line is.
  int element_bytes;
  // Element e of a line is at e / span along `axis`, and at e % span along `inner_axis`. Either may be none.
  int axis;
  int inner_axis;
  int span;
  // Period n has `elements` from first + n * advance on.
  int first;
  int advance;
  int elements;
  // The bytes of a period at which a unit has to start.
  bit_set<most_period_bytes> cuts;

  [[gnu::always_inline]] constexpr int bytes() const { return elements * element_bytes; }
  [[gnu::always_inline]] constexpr bool follows(int tensor_axis) const {
    return tensor_axis == axis || tensor_axis == inner_axis;
  }
  // Precondition: a unit starts there.
  [[gnu::always_inline]] constexpr int unit_size_at(int offset) const {
    const auto room = static_cast<int>(least(cuts.first_from(offset + 1), bytes()) - offset);
    return room >= 4 ? 4 : (room >= 2 ? 2 : 1);
  }
  constexpr stream_unit unit_with(int byte) const {
    const auto cut = static_cast<int>(greatest(cuts.last_before(byte + 1), 0));
    int offset = cut + (byte - cut) / 4 * 4;
    while (offset + unit_size_at(offset) <= byte) offset += unit_size_at(offset);
    return {offset, unit_size_at(offset)};
  }
};

struct stream_layout {
  int period = 0;  // 0 if the factor has none
  fixed_vector<block_stream, max_streams> streams{};
  // Loads from a short tensor of rank 1, at a subscript that is decoded too.
  fixed_vector<int, max_tables> tables{};
  // For each access: its stream plus 1, or 0.
  std::int8_t stream_numbers[max_accesses] = {};

  constexpr int stream_of(int access_id) const { return stream_numbers[access_id] - 1; }
};

// Finds the shortest period with which some values repeat, and the streams that they read.
class stream_finder {
 public:
  // The values may use the index `column` as a number.
  constexpr stream_finder(const depth_survey& survey, const node_set& values, int column)
      : survey_(survey), code_(survey.code()), values_(values), nodes_(code_, values), column_(column) {}

  constexpr stream_layout find() {
    constexpr int shortest = 32, wide_load = 16;
    stream_layout best;
    for (int period = shortest; period <= longest_period && nodes_.fits; period += shortest) {
      if (!lay_out(period)) continue;
      best = found_;
      for (const block_stream& each : found_.streams) {
        if (each.advance * each.element_bytes >= wide_load) return best;
      }
    }
    return best;
  }

 private:
  constexpr bool lay_out(int period) {
    found_ = {};
    found_.period = period;
    survey_.find_growth(nodes_, period, growth_);
    survey_.find_bounds(nodes_, period, bounds_);
    // The subscripts of a stream are not evaluated with it.
    const node_set used = reachable(code_, values_, [&](int id) {
      return survey_.is_positional(id) || (code_.nodes[id].code == op::load && !is_table(id));
    });
    for (const int id : used) {
      if (!take_in(id)) return false;
    }
    for (int number = 0; number < found_.streams.size(); ++number) {
      if (!measure(number)) return false;
    }
    return true;
  }

  constexpr bool is_table(int load) const {
    const access& place = code_.accesses[code_.nodes[load].symbol];
    return place.rank == 1 && !survey_.is_positional(place.axes[0].value) &&
           includes({0, longest_table - 1}, code_.nodes[place.axes[0].value].values);
  }

  constexpr bool take_in(int id) {
    const node& each = code_.nodes[id];
    if (size_of(each.result) == 8) return false;
    if (survey_.is_positional(id)) return growth_[id] == 0;
    if (each.code == op::index) return each.symbol == column_;
    if (each.code != op::load)
      return is_elementwise(each.code) || each.code == op::constant || each.code == op::scalar;
    const access& place = code_.accesses[each.symbol];
    if (place.padded() || code_.tensors[place.tensor].use != role::input) return false;
    if (!is_table(id)) return add_to_stream(each.symbol);
    if (found_.tables.full()) return false;
    found_.tables.push_back(id);
    return true;
  }

  constexpr bool add_to_stream(int access_id) {
    const access& place = code_.accesses[access_id];
    block_stream own{access_id, size_of(element_of(code_, access_id)), none, none, 1, 0, 0, 0, {}};
    for (int axis = 0; axis < place.rank; ++axis) {
      const int subscript = place.axes[axis].value;
      const bool is_positional = survey_.is_positional(subscript);
      if (is_positional && growth_[subscript] > 0 && growth_[subscript] <= most_period_bytes &&
          own.axis == none) {
        own.axis = axis;
        own.advance = static_cast<int>(growth_[subscript]);
      } else if (is_positional && growth_[subscript] == 0 && axis == place.rank - 1) {
        own.inner_axis = axis;
      } else if ((code_.nodes[subscript].indices & survey_.depth().all()) != 0) {
        return false;
      }
    }
    int number = 0;
    while (number < found_.streams.size() && !is_same(found_.streams[number], own)) ++number;
    if (number == max_streams) return false;
    if (number == found_.streams.size()) found_.streams.push_back(own);
    found_.stream_numbers[access_id] = static_cast<std::int8_t>(number + 1);
    return true;
  }

  constexpr bool is_same(const block_stream& a, const block_stream& b) const {
    const access &first = code_.accesses[a.access], &second = code_.accesses[b.access];
    bool same = first.tensor == second.tensor && a.axis == b.axis && a.inner_axis == b.inner_axis &&
                a.advance == b.advance;
    for (int axis = 0; same && axis < first.rank; ++axis)
      same = a.follows(axis) || first.axes[axis].value == second.axes[axis].value;
    return same;
  }

  constexpr range reach_along(int number, int axis) const {
    if (axis == none) return {0, 0};
    range reach{INT64_MAX, INT64_MIN};
    for (int each = 0; each < code_.accesses.size(); ++each) {
      if (found_.stream_of(each) == number)
        reach = hull(reach, bounds_[code_.accesses[each].axes[axis].value]);
    }
    return reach;
  }

  constexpr bool measure(int number) {
    block_stream& stream = found_.streams[number];
    const range outer = reach_along(number, stream.axis), inner = reach_along(number, stream.inner_axis);
    if (!includes({0, 1 << 20}, outer) || !includes({0, most_period_bytes}, inner)) return false;
    stream.span = static_cast<int>(inner.high) + 1;
    stream.advance *= stream.span;
    // A period keeps the bytes that the formula skips, so that a packed copy has all of the tensor.
    const auto end = static_cast<int>(outer.high + 1) * stream.span;
    stream.first = end <= stream.advance ? 0 : static_cast<int>(outer.low) * stream.span;
    stream.elements = static_cast<int>(greatest(end - stream.first, stream.advance));
    return stream.bytes() <= most_period_bytes;
  }

  const depth_survey& survey_;
  const program& code_;
  node_set values_;
  factor_nodes nodes_;
  int column_;
  stream_layout found_;
  std::int64_t growth_[max_nodes] = {};
  range bounds_[max_nodes] = {};
};

}  // namespace lamina::detail
