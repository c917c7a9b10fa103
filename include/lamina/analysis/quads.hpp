// Takes the codes of a block format out of memory four at a time. A *quad* is a word with a code in each
// byte, which an instruction for bytes multiplies as it is.
#pragma once

#include <bit>
#include <cstdint>

#include <lamina/analysis/bit_forms.hpp>

namespace lamina::detail {

// ((unit >> shift) & kept) * multiplier & mask. The multiplier shifts left, or spreads bits over the bytes.
struct quad_part {
  int stream;
  stream_unit unit;
  int shift;
  std::uint32_t kept;
  std::uint32_t multiplier;
  std::uint32_t mask;

  constexpr bool spreads() const { return !std::has_single_bit(multiplier); }
};

// The parts, joined by `|`, with some bits inverted.
struct quad {
  fixed_vector<quad_part, 6> parts;
  std::uint32_t inverted;
};

// The code at a position is its byte of a quad, which has `bits` bits, plus `addend`.
struct quad_layout {
  int bits = 0;  // 0 if the codes are no such fields
  int addend = 0;
  int spacing = 1;  // of a quad's four positions
  quad quads[longest_period / 4] = {};

  constexpr bool found() const { return bits != 0; }
};

[[gnu::always_inline]] constexpr int position_in_quads(int spacing, int number, int byte) {
  return number / spacing * 4 * spacing + number % spacing + byte * spacing;
}

class quad_finder {
 public:
  // It cuts the streams' units so that they start where the codes do.
  constexpr quad_finder(const depth_survey& survey, stream_layout& layout, int code) : layout_(layout) {
    bit_tracer tracer(survey, layout, just(code));
    bit_set<most_period_bytes> has_codes[max_streams] = {};
    for (int position = 0; position < layout.period; ++position) {
      tracer.go_to(position);
      const bit_form& form = forms_[position] = tracer.form(code);
      occupied_ |= form.occupied;
      are_fields_ = form.is_known && form.addend == forms_[0].addend && occupied_ <= UINT8_MAX &&
                    magnitude(form.addend) <= 256;
      if (!are_fields_) return;
      for (const bit_run& run : form.runs) {
        has_codes[run.stream].insert(run.source / 8);
        has_codes[run.stream].insert((run.source + run.width - 1) / 8);
      }
    }
    for (int number = 0; number < layout.streams.size(); ++number) {
      block_stream& stream = layout.streams[number];
      for (int byte = 1; stream.element_bytes == 1 && byte < stream.bytes(); ++byte) {
        if (has_codes[number].contains(byte) != has_codes[number].contains(byte - 1))
          stream.cuts.insert(byte);
      }
    }
  }

  // No quad has positions of two groups.
  constexpr quad_layout find(int group) const {
    if (!are_fields_ || occupied_ == 0) return {};
    quad_layout found{static_cast<int>(std::bit_width(static_cast<std::uint64_t>(occupied_))),
                      static_cast<int>(forms_[0].addend)};
    int least_cost = INT32_MAX;
    for (int spacing = 1; 4 * spacing <= group; spacing *= 2) {
      quad first{};
      if (!assemble(spacing, 0, first) || cost_of(first) >= least_cost) continue;
      least_cost = cost_of(first);
      found.spacing = spacing;
    }
    for (int number = 0; number < layout_.period / 4; ++number) {
      if (!assemble(found.spacing, number, found.quads[number])) return {};
    }
    return found;
  }

 private:
  // The bits in `mask` come from those of a unit that are `distance` lower.
  struct bit_move {
    int stream;
    stream_unit unit;
    int distance;
    std::uint32_t mask;

    constexpr std::uint32_t sources() const { return distance < 0 ? mask << -distance : mask >> distance; }
    constexpr bool shares_unit(const bit_move& other) const {
      return stream == other.stream && unit.offset == other.unit.offset;
    }
  };
  using move_list = fixed_vector<bit_move, 32>;

  static constexpr int cost_of(const quad& made) {
    int cost = 0;
    for (const quad_part& part : made.parts) cost += part.spreads() ? 5 : 3;
    return cost;
  }

  constexpr void add_moves(bit_run run, move_list& moves) const {
    while (run.width > 0) {
      const stream_unit unit = layout_.streams[run.stream].unit_with(run.source / 8);
      const int source = run.source - 8 * unit.offset;
      const auto width = static_cast<int>(least(run.width, 8 * unit.size - source));
      const bit_move added{run.stream, unit, run.target - source, ((1U << width) - 1) << run.target};
      int place = 0;
      while (place < moves.count &&
             !(moves[place].shares_unit(added) && moves[place].distance == added.distance))
        ++place;
      if (place == moves.count) moves.push_back(added);
      moves[place].mask |= added.mask;
      run = {run.stream, run.source + width, run.target + width, run.width - width};
    }
  }

  // All the moves from one unit as one multiplication; with a mask of 0 if its partial products would meet.
  static constexpr quad_part spreading(const move_list& moves, const bit_move& first) {
    std::uint32_t sources = 0, mask = 0;
    for (const bit_move& each : moves) sources |= each.shares_unit(first) ? each.sources() : 0;
    const int shift = std::countr_zero(sources);
    std::uint32_t multiplier = 0, covered = 0;
    for (const bit_move& each : moves) {
      if (!each.shares_unit(first)) continue;
      const int distance = each.distance + shift;
      if (distance < 0 || (covered & sources >> shift << distance) != 0) return {};
      covered |= sources >> shift << distance;
      multiplier |= 1U << distance;
      mask |= each.mask;
    }
    return {first.stream, first.unit, shift, sources >> shift, multiplier, mask};
  }

  constexpr bool assemble(int spacing, int number, quad& made) const {
    move_list moves{};
    for (int byte = 0; byte < 4; ++byte) {
      const bit_form& form = forms_[position_in_quads(spacing, number, byte)];
      made.inverted |= static_cast<std::uint32_t>(form.inverted) << (8 * byte);
      for (const bit_run& run : form.runs)
        add_moves({run.stream, run.source, run.target + 8 * byte, run.width}, moves);
    }
    std::uint32_t done = 0;
    for (const bit_move& each : moves) {
      if ((done & each.mask) != 0) continue;
      if (made.parts.full()) return false;
      quad_part part = moves.count > 2 ? spreading(moves, each) : quad_part{};
      if (std::popcount(part.multiplier) < 3) {
        part = {each.stream,
                each.unit,
                static_cast<int>(greatest(-each.distance, 0)),
                UINT32_MAX,
                1U << greatest(each.distance, 0),
                each.mask};
      }
      made.parts.push_back(part);
      done |= part.mask;
    }
    return true;
  }

  const stream_layout& layout_;
  bit_form forms_[longest_period] = {};
  std::int64_t occupied_ = 0;
  bool are_fields_ = false;
};

}  // namespace lamina::detail
