// What is known at compile time of a product with weights in blocks: its kernels and its routines.
#pragma once

#include <cstdint>
#include <utility>

#include <lamina/kokkos/tiles/blocks/decoders.hpp>
#include <lamina/kokkos/tiles/blocks/plain_lines.hpp>
#include <lamina/kokkos/tiles/products/evaluation.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::blocks {

using contraction::index_order;
using contraction::value_phase;

// Gives a node in buffer 0, for the values of another in buffer 1. That other may be none.
template <const plan& Plan, int Id, int Given>
inline constexpr phase function_phase = [] {
  phase made{.indices = Plan.code.nodes[Id].indices};
  if (Given != none) made.give(Given, type::i32, 1);
  made.want(Id, Plan.code.nodes[Id].result, 0);
  made.finish(Plan.code, false);
  return made;
}();

struct stream_recipe {
  const block_stream* stream;
  int column_axis;  // the one that the column subscripts alone, if no other subscript has it; or none
  // For each axis that the stream does not follow, unless its subscript is bare.
  const routine* subscripts[max_rank];
  // Equal for all streams that interleave a tensor alike; 0 if this one does not take all of it.
  std::uint64_t packing;
};

struct format_recipe {
  const block_format* format;
  const block_kernels* kernels;
  stream_recipe streams[max_streams];
  const routine* tables[max_tables];
  const routine* activations;
  const routine* activation_scales[6];
  int plain_activations;          // the access, if they are only a load of floats; or none
  plain_line_kernel plain_lines;  // null unless the weights are only a load of floats
};

struct recipe {
  const block_product* product;
  index_order batch, rows;
  fixed_vector<format_recipe, max_products> formats;
  const routine* selector;
  const routine* epilogue;
  bool has_matrix_units;  // which multiply many rows faster in the general tiles
  room_needs needs;
};

constexpr int column_axis_of(const program& code, const block_stream& stream, int column) {
  const access& place = code.accesses[stream.access];
  int found = none;
  for (int axis = 0; axis < place.rank; ++axis) {
    if (!has(code.nodes[place.axes[axis].value].indices, column)) continue;
    if (found != none || place.axes[axis].kind != subscript_kind::bare) return none;
    found = axis;
  }
  return found;
}

constexpr std::uint64_t packing_of(const program& code, const block_product& product,
                                   const block_stream& stream) {
  const int column_axis = column_axis_of(code, stream, product.column);
  const bool has_known_span = product.depth.outer == none || literal_extent(code, product.depth.inner) != 0;
  if (column_axis == none || stream.advance == 0 || stream.first != 0 || !has_known_span) return 0;
  std::uint64_t hash = 0;
  for (const int each : {panel_columns, column_axis, stream.element_bytes, stream.axis, stream.inner_axis,
                         stream.span, stream.advance, stream.elements})
    hash = hash_mix(hash, static_cast<std::uint64_t>(each));
  for (const int cut : stream.cuts) hash = hash_mix(hash, static_cast<std::uint64_t>(cut));
  return hash | 1U;
}

// The node of a single depth index among those that `id` needs, or none.
constexpr int depth_node_under(const program& code, depth_indices depth, int id) {
  for (const int each : reachable(code, just(id))) {
    if (depth.outer == none && code.nodes[each].code == op::index && code.nodes[each].symbol == depth.inner)
      return each;
  }
  return none;
}

template <const plan& Plan, int Stage, int Product>
struct format_compiler {
  static constexpr const auto& code = Plan.code;
  static constexpr const auto& product = blocks_of<Plan, Stage>;
  static constexpr const auto& format = product.formats[Product];

  template <int Stream, int Axis>
  static constexpr const routine* subscript() {
    constexpr const block_stream& stream = format.layout.streams[Stream];
    constexpr detail::subscript along = code.accesses[stream.access].axes[Axis];
    if constexpr (stream.follows(Axis) || along.kind == subscript_kind::bare) {
      return nullptr;
    } else {
      return &routine_of<Plan, value_phase<Plan, along.value, type::i32>>;
    }
  }

  static constexpr format_recipe make() {
    format_recipe made{};
    made.format = &format;
    for_each_number<format.layout.streams.size()>([&](auto number) {
      constexpr const block_stream& stream = format.layout.streams[number];
      stream_recipe& own = made.streams[number] = {
          &stream, column_axis_of(code, stream, product.column), {}, packing_of(code, product, stream)};
      for_each_number<code.accesses[stream.access].rank>(
          [&](auto axis) { own.subscripts[axis] = subscript<decltype(number)::value, axis>(); });
    });
    for_each_number<format.layout.tables.size()>([&](auto number) {
      constexpr int load = format.layout.tables[number];
      made.tables[number] =
          &routine_of<Plan, function_phase<Plan, load, code.accesses[code.nodes[load].symbol].axes[0].value>>;
    });
    for_each_number<format.activations.scales.size()>([&](auto number) {
      constexpr int id = format.activations.scales[number].id;
      made.activation_scales[number] =
          &routine_of<Plan, function_phase<Plan, id, depth_node_under(code, product.depth, id)>>;
    });
    if constexpr (format.byte_activations != none) {
      made.kernels = &byte_decoder<Plan, Stage, Product>::kernels;
      made.activations = &routine_of<Plan, value_phase<Plan, format.byte_activations, type::i8>>;
    } else {
      made.kernels = &float_decoder<Plan, Stage, Product>::kernels;
      made.activations = &routine_of<Plan, value_phase<Plan, format.activations.varying, type::f32>>;
    }
    constexpr const node& right = code.nodes[format.weights.varying];
    if constexpr (right.code == op::load && format.weights.scales.empty() &&
                  format.layout.streams.size() == 1 && product.depth.outer == none) {
      constexpr const block_stream& stream = format.layout.streams[0];
      if constexpr (stream.access == right.symbol && stream.axis != none && stream.inner_axis == none &&
                    is_float(element_of(code, right.symbol))) {
        if (code.accesses[stream.access].axes[stream.axis].kind == subscript_kind::bare)
          made.plain_lines = &dot_plain_lines<cpp_type<element_of(code, right.symbol)>>;
      }
    }
    const node& left = code.nodes[format.activations.varying];
    const bool is_plain_load = left.code == op::load && is_plain(code.accesses[left.symbol]) &&
                               element_of(code, left.symbol) == type::f32;
    made.plain_activations = is_plain_load && format.activations.scales.empty() && product.depth.outer == none
                                 ? left.symbol
                                 : none;
    return made;
  }
};

// `Epilogue` is given the sums, or else the fold.
template <const plan& Plan, int Stage, const routine& Epilogue, bool HasMatrixUnits>
inline constexpr recipe recipe_of = [] {
  constexpr const block_product& product = blocks_of<Plan, Stage>;
  const int output = Plan.stages[Stage].stores[0].target;
  // The routines here are small, and only the epilogue's needs vary.
  constexpr room_needs usual_needs{.point_bytes = 16 * max_streams, .derives = true};
  recipe made{&product,
              contraction::order_by_axes(Plan.code, product.batch, output),
              contraction::order_by_axes(Plan.code, product.rows, output),
              {},
              nullptr,
              &Epilogue,
              HasMatrixUnits,
              Epilogue.needs.with(usual_needs)};
  for_each_number<product.formats.size()>([&](auto number) {
    const format_recipe own = format_compiler<Plan, Stage, number>::make();
    made.formats.push_back(own);
    made.needs = made.needs.with(own.activations->needs);
    for (int each = 0; each < own.format->activations.scales.size(); ++each)
      made.needs = made.needs.with(own.activation_scales[each]->needs);
  });
  if constexpr (product.selector != none) {
    made.selector = &routine_of<Plan, value_phase<Plan, product.selector, type::i32>>;
    made.needs = made.needs.with(made.selector->needs);
  }
  return made;
}();

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::blocks
