// Evaluates the nodes of a block format for a vector of columns, at a position of the period that is known at
// compile time. All that follows from the position is a literal.
#pragma once

#include <cstdint>
#include <utility>

#include <lamina/kokkos/evaluator/call.hpp>
#include <lamina/kokkos/evaluator/operations.hpp>
#include <lamina/kokkos/microkernels/group_kernels.hpp>
#include <lamina/plan/blocks.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::blocks {

template <const plan& Plan, int Stage>
inline constexpr block_product blocks_of = block_finder(Plan.code, Plan.stages[Stage]).find();

template <const plan& Plan, int Stage>
constexpr bool has_blocks() {
  if constexpr (may_have_blocks(Plan.code, Plan.stages[Stage])) return blocks_of<Plan, Stage>.found();
  return false;
}

// The entries of a table, in the type in which they are computed.
struct alignas(cache_line_bytes) table_entries {
  std::uint32_t bits[longest_table];
};

// Some periods of a panel. Each stream is interleaved: a period has, for each of its units in turn, that
// unit of every column.
struct period_job {
  address streams[max_streams];
  int64_t leads[max_streams];  // from what is read to what is fetched meanwhile
  int64_t periods;
  std::int32_t first_column;
  // A row may go through several panels at once, which lie so far apart.
  int ways;
  std::int32_t columns_apart;
  int64_t bytes_apart[max_streams];
  const table_entries* tables;
  const call* context;
};

// How a node is had at one position, if not by its own operation.
struct traced_node {
  bool is_literal = false;
  // Otherwise, unless `width` is 0, it is these bits of a unit plus `value`.
  int stream = 0;
  stream_unit unit{};
  int shift = 0;
  int width = 0;
  bool is_signed = false;
  std::int64_t value = 0;

  constexpr bool is_whole_unit() const {
    return width != 0 && width == 8 * unit.size && (is_signed || value == 0);
  }
};

struct traced_position {
  factor_nodes nodes;
  traced_node traces[max_factor_nodes];

  constexpr const traced_node& operator[](int id) const {
    int slot = 0;
    while (nodes.ids[slot] != id) ++slot;
    return traces[slot];
  }
};

constexpr traced_node as_field(const stream_layout& layout, const bit_form& form) {
  if (!form.is_known || form.runs.size() != 1 || form.runs[0].target != 0) return {};
  const bit_run& run = form.runs[0];
  const stream_unit unit = layout.streams[run.stream].unit_with(run.source / 8);
  const std::int64_t top = std::int64_t{1} << (run.width - 1);
  const bool is_signed = form.inverted == top && form.addend == -top;
  if (run.source + run.width > 8 * (unit.offset + unit.size) || (form.inverted != 0 && !is_signed)) return {};
  return {false,
          run.stream,
          unit,
          run.source - 8 * unit.offset,
          run.width,
          is_signed,
          is_signed ? 0 : form.addend};
}

constexpr traced_position trace_at(const program& code, depth_indices depth, const block_format& format,
                                   int position) {
  const depth_survey survey(code, format.weight_nodes(), depth);
  bit_tracer tracer(survey, format.layout, format.weight_nodes());
  tracer.go_to(position);
  traced_position found{survey.nodes(), {}};
  for (int slot = 0; slot < found.nodes.ids.size(); ++slot) {
    const int id = found.nodes.ids[slot];
    const node& each = code.nodes[id];
    if (survey.is_positional(id)) {
      found.traces[slot] = {.is_literal = true, .value = tracer.value(id)};
    } else if (each.code == op::load && format.layout.stream_of(each.symbol) != none &&
               is_float(each.result)) {
      found.traces[slot] = as_field(format.layout, tracer.bits_of(each.symbol));
    } else if (is_integer(each.result)) {
      found.traces[slot] = as_field(format.layout, tracer.form(id));
    }
  }
  return found;
}

// The nodes that a group shares, and that the varying part of its weights takes.
constexpr fixed_vector<int, max_factor_nodes> shared_inputs(const program& code, depth_indices depth,
                                                            const block_format& format) {
  const depth_survey survey(code, just(format.weights.varying), depth);
  const auto is_shared = [&](int id) { return survey.is_steady(id, format.group); };
  const auto is_stream = [&](int id) {
    return code.nodes[id].code == op::load && format.layout.stream_of(code.nodes[id].symbol) != none;
  };
  fixed_vector<int, max_factor_nodes> found{};
  for (const int id : reachable(code, just(format.weights.varying),
                                [&](int each) { return is_shared(each) || is_stream(each); })) {
    if (is_shared(id) && !survey.is_positional(id) && code.nodes[id].code != op::constant)
      found.push_back(id);
  }
  return found;
}

template <const plan& Plan, int Stage, int Product>
class panel_values {
 public:
  static constexpr const auto& code = Plan.code;
  static constexpr const auto& format = blocks_of<Plan, Stage>.formats[Product];

  template <int Id>
  using value_of = vector_of<code.nodes[Id].result>;

  // `streams` is where the period starts in each.
  LAMINA_INLINE panel_values(const period_job& job, const address* streams, int way, int vector)
      : job_(job), streams_(streams), way_(way), vector_(vector) {}

  LAMINA_INLINE panel_values of_vector(int vector) const { return {job_, streams_, way_, vector}; }

  template <int Id, int Position, bool TakesShared = false>
  LAMINA_INLINE value_of<Id> value() const {
    constexpr const node& self = code.nodes[Id];
    constexpr traced_node trace = traced<Position>[Id];
    constexpr auto operand = [](int place) { return code.nodes[Id].operands[place]; };
    if constexpr (trace.is_literal || self.code == op::constant) {
      constexpr number literal = trace.is_literal ? number{trace.value, 0} : self.constant;
      return splat_number<self.result>(literal);
    } else if constexpr (TakesShared && place_among_shared(Id) != none) {
      return simd::reinterpret<value_of<Id>>(shared_[place_among_shared(Id)]);
    } else if constexpr (trace.width != 0 && is_float(self.result)) {
      return float_field<element_of(code, self.symbol), Id, Position>();
    } else if constexpr (trace.width != 0) {
      return simd::reinterpret<value_of<Id>>(field<Id, Position>());
    } else if constexpr (self.code == op::scalar) {
      return splat_number<self.result>(job_.context->values.scalars[self.symbol]);
    } else if constexpr (self.code == op::index) {
      return simd::lane_numbers + (job_.first_column + way_ * job_.columns_apart + vector_ * simd::lanes);
    } else if constexpr (self.code == op::load) {
      constexpr int subscript = code.accesses[self.symbol].axes[0].value;
      return simd::reinterpret<value_of<Id>>(
          look_up < format.layout.tables[0] == Id ? 0 : 1,
          code.nodes[subscript].values.high + 1 > (value<subscript, Position, TakesShared>()));
    } else if constexpr (is_float_in_memory(Id, traced<Position>)) {
      return float_field<self.storage, operand(0), Position>();
    } else if constexpr (arity(self.code) == 1) {
      return apply_unary<Plan, Id>(value<operand(0), Position, TakesShared>());
    } else if constexpr (arity(self.code) == 2) {
      return apply_binary<Plan, Id>(value<operand(0), Position, TakesShared>(),
                                    value<operand(1), Position, TakesShared>());
    } else {
      return apply_ternary<self.code>(value<operand(0), Position, TakesShared>(),
                                      value<operand(1), Position, TakesShared>(),
                                      value<operand(2), Position, TakesShared>());
    }
  }

  // For the values that take them, in the group that starts at `Position`.
  template <int Position>
  LAMINA_INLINE void evaluate_shared() {
    [&]<int... Place>(std::integer_sequence<int, Place...>) LAMINA_INLINE_LAMBDA {
      ((shared_[Place] = simd::reinterpret<simd::i32>(value<shared[Place], Position>())), ...);
    }(std::make_integer_sequence<int, shared.size()>{});
  }

  // The product of some scales.
  template <const scale_list& Scales, int Position, int Count = Scales.size()>
  LAMINA_INLINE simd::f32 scale() const {
    if constexpr (Count == 0) {
      return simd::splat(1.0F);
    } else {
      const simd::f32 last = value<Scales[Count - 1].id, Position>();
      if constexpr (Scales[Count - 1].divides) return scale<Scales, Position, Count - 1>() / last;
      return Count == 1 ? last : simd::fence(scale<Scales, Position, Count - 1>() * last);
    }
  }

  template <int Number>
  LAMINA_INLINE simd::u32 quad() const {
    constexpr std::uint32_t inverted = format.quads.quads[Number].inverted;
    return quad_parts<Number, format.quads.quads[Number].parts.size()>() ^ inverted;
  }

 private:
  template <int Position>
  static constexpr traced_position traced = trace_at(code, blocks_of<Plan, Stage>.depth, format, Position);
  static constexpr auto shared = shared_inputs(code, blocks_of<Plan, Stage>.depth, format);

  static constexpr int place_among_shared(int id) {
    for (int place = 0; place < shared.size(); ++place) {
      if (shared[place] == id) return place;
    }
    return none;
  }

  static constexpr bool is_float_in_memory(int id, const traced_position& at) {
    const node& each = code.nodes[id];
    return each.code == op::bit_cast && is_float(each.result) && at[each.operands[0]].is_whole_unit() &&
           at[each.operands[0]].unit.size == size_of(each.storage);
  }

  template <class Storage>
  LAMINA_INLINE simd::computed<Storage> load_unit(int stream, int offset) const {
    return simd::load(pointer_to<const Storage>(streams_[stream] + int64_t{offset} * panel_columns) +
                      int64_t{vector_} * simd::lanes);
  }

  template <int Size>
  LAMINA_INLINE simd::u32 unit(int stream, int offset) const {
    using storage = cpp_type<Size == 1 ? type::u8 : (Size == 2 ? type::u16 : type::u32)>;
    return simd::as<std::uint32_t>(load_unit<storage>(stream, offset));
  }

  template <int Id, int Position>
  LAMINA_INLINE simd::u32 field() const {
    constexpr traced_node trace = traced<Position>[Id];
    const simd::u32 word = unit<trace.unit.size>(trace.stream, trace.unit.offset);
    if constexpr (trace.is_signed) {
      return simd::as<std::uint32_t>(simd::as<std::int32_t>(word << (32 - trace.shift - trace.width)) >>
                                     (32 - trace.width));
    } else {
      constexpr std::uint32_t mask =
          trace.shift + trace.width == 8 * trace.unit.size ? UINT32_MAX : ~(UINT32_MAX << trace.width % 32);
      return (word >> trace.shift & mask) + static_cast<std::uint32_t>(trace.value);
    }
  }

  template <type Storage, int Id, int Position>
  LAMINA_INLINE simd::f32 float_field() const {
    constexpr traced_node trace = traced<Position>[Id];
    if constexpr (trace.is_whole_unit()) {
      return load_unit<cpp_type<Storage>>(trace.stream, trace.unit.offset);
    } else {
      return with_same_bits<Storage>(simd::as<std::int32_t>(field<Id, Position>()));
    }
  }

  template <int Table, std::int64_t Entries>
  LAMINA_INLINE simd::u32 look_up(simd::i32 places) const {
    const std::uint32_t* const entries = job_.tables[Table].bits;
    if constexpr (Entries <= simd::lanes) {
      return simd::permute(simd::load(entries), places);
    } else if constexpr (Entries <= 2 * simd::lanes) {
      return simd::permute(simd::load(entries), simd::load(entries + simd::lanes), places);
    } else {
      return simd::load_each<std::uint32_t>([&](int lane) { return entries + places[lane]; });
    }
  }

  template <int Number, int Count>
  LAMINA_INLINE simd::u32 quad_parts() const {
    if constexpr (Count == 0) {
      return simd::u32{};
    } else {
      constexpr quad_part part = format.quads.quads[Number].parts[Count - 1];
      const simd::u32 kept = unit<part.unit.size>(part.stream, part.unit.offset) >> part.shift & part.kept;
      if constexpr (part.spreads()) {
        // A compiler would turn a known multiplier back into shifts.
        return quad_parts<Number, Count - 1>() |
               (kept * simd::fence(simd::splat(part.multiplier)) & part.mask);
      } else {
        return quad_parts<Number, Count - 1>() | (kept << __builtin_ctz(part.multiplier) & part.mask);
      }
    }
  }

  const period_job& job_;
  const address* streams_;
  int way_;
  int vector_;
  simd::i32 shared_[shared.size() + 1];
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::blocks
