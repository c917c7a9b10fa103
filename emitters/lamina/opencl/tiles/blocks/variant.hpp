#pragma once

// What is decided about a product with weights in blocks before its source is written.

#include <array>
#include <cstddef>
#include <cstdint>

#include <lamina/opencl/tiles/blocks/window.hpp>
#include <lamina/opencl/tiles/variant.hpp>

namespace lamina::opencl::detail {

// How a work-group goes through one product. In a *step*, each of its lanes takes so many windows in turn.
struct step_shape {
  std::int16_t window_periods;
  std::int16_t turns;
  stream_units units;
};

struct block_variant {
  index_order batch;
  index_order rows;
  // A work-group has `lanes` work-items for each of its columns.
  std::int16_t columns;
  std::int16_t lanes;
  std::int16_t group_rows;
  std::array<step_shape, max_products> steps;
  std::int16_t wide;
  std::int16_t sorts;     // whether the rows are in slots, as sorted_rows.hpp has them
  type pair_type;         // of both factors if matrix units multiply them, and else float
  std::int8_t is_ragged;  // whether the depth may end among the four lanes that a column has in a warp

  [[nodiscard]] bool uses_units() const { return pair_type != type::f32; }
  [[nodiscard]] int word_values(const block_format& own) const {
    return own.byte_activations != none ? 4 : (uses_units() ? 2 : 1);
  }
  [[nodiscard]] int group_size() const { return columns * lanes; }
  [[nodiscard]] const step_shape& step(int product) const { return steps[static_cast<std::size_t>(product)]; }
  [[nodiscard]] int step_periods(int product) const {
    return lanes * step(product).turns * step(product).window_periods;
  }
  [[nodiscard]] int unit(int product, int stream) const {
    return step(product).units[static_cast<std::size_t>(stream)];
  }

  // Of a column in a stream's tile. An odd number puts neighbouring columns into different banks.
  [[nodiscard]] int tile_words(int product, const block_stream& stream) const {
    return static_cast<int>(divide_up(std::int64_t{step_periods(product)} * stream.bytes(), 4)) | 1;
  }
  // Of a lane's activations in a step, in 16-byte chunks. One more keeps the lanes of a warp in different
  // banks.
  [[nodiscard]] int lane_chunks(int product, const block_format& own) const {
    return step_periods(product) / lanes * own.layout.period / (4 * word_values(own)) | 1;
  }
};
static_assert(sizeof(block_variant) != sizeof(contraction_variant));

}  // namespace lamina::opencl::detail
