#pragma once

// What is decided about a contraction before its source is written.
//
// A *line* is a row or a column: one position along the free indices of one side of the product. A *run* is
// a few neighbouring values of one line along the depth. A *word* is what one multiplication takes.

#include <array>
#include <cstddef>
#include <cstdint>

#include <lamina/opencl/target/stage_call.hpp>
#include <lamina/opencl/tiles/pipeline_layout.hpp>

namespace lamina::opencl::detail {

// Stored tunings hold these numbers.
enum class contraction_form : std::int16_t {
  direct = 0,        // from global memory into registers: few rows, narrow outputs, small devices
  tiled = 1,         // through double-buffered tiles in local memory
  warp_matrix = 2,   // NVIDIA's mma.sync
  group_matrix = 3,  // NVIDIA's wgmma
  batched = 4,       // several small products in each work-group; never a stored winner
  pipelined = 5,     // wgmma, fed by Hopper's tensor copy engine
};

struct tile_shape {
  contraction_form form;
  // The sums that one work-group owns; in the direct form, one team of lanes; in the batched, one work-item.
  std::int16_t rows;
  std::int16_t columns;
  // The sums of one work-item; on the matrix units, of one warp or warp group.
  std::int16_t item_rows;
  std::int16_t item_columns;
  // Words of a line in one buffer of local memory, and the number of buffers. In the batched form, the
  // chunks of each factor that a work-item copies.
  std::int16_t step_words;
  std::int16_t buffers;
  // Direct form: the work-items that share a tile's depth or, if there is one, its fold.
  std::int16_t lanes;
  std::int16_t group_size;

  bool operator==(const tile_shape&) const = default;

  [[nodiscard]] constexpr int lines(int side) const { return side == 0 ? rows : columns; }
  [[nodiscard]] constexpr bool on_matrix_units() const {
    return form == contraction_form::warp_matrix || form == contraction_form::group_matrix ||
           form == contraction_form::pipelined;
  }
};

// Keeps transposed stores to a tile in different banks.
inline constexpr int tile_padding = 8;

// The bytes of local memory that a staged shape needs for so many factors on each side.
constexpr int tile_bytes(const tile_shape& shape, int row_factors, int column_factors, int word_bytes) {
  const int padding = shape.on_matrix_units() ? 0 : tile_padding;
  const int lines = row_factors * (shape.rows + padding) + column_factors * (shape.columns + padding);
  return shape.buffers * lines * shape.step_words * word_bytes;
}

// Enumerators equal the number of values in a word.
enum class word_packing : std::uint8_t { single = 1, halves = 2, bytes = 4 };

enum class run_edges : std::uint8_t {
  none,     // every run is whole
  ragged,   // a line's last run may be short
  shifted,  // unaligned runs are cut from aligned words, which a line's first and last runs cannot be
  masked,   // every value is placed and tested on its own
};

// Outermost first.
using index_order = fixed_vector<std::int8_t, max_indices>;

struct contraction_variant {
  // Loads that are contiguous along a run, by whether they are aligned to it. In the batched form, the first
  // are those that are copied into local memory. In the pipelined, they are the epilogue's loads and stores
  // that move a run of neighbouring columns at once.
  access_set aligned;
  access_set unaligned;
  // Padded loads that never leave their tensor.
  access_set inside;
  index_order batch;
  std::array<index_order, 2> lines;
  index_order depth;
  index_order fold;
  tile_shape shape;
  // Values in a run.
  std::int16_t run;
  word_packing packing;
  run_edges edges;
  // Whether side 0 holds the stage's right factors and columns.
  bool swapped;
  bool wide;
  // Whether the depth is cut into parts, which a second kernel adds up in order.
  bool split;
  // For each side, whether its memory follows the depth rather than the lines.
  std::array<bool, 2> along_depth;
  // Whether the sums are to be corrected for the factors' offsets.
  bool corrects;
  // Whether the parts of a float sum are so many that their total has to be blocked too.
  bool many_parts;
  // Direct form: whether a tile's columns are neighbours, of which each `aligned` load brings all at once.
  bool runs_across;
  // In a ring that `cp.async` fills: whether a side's factors are copied in runs of neighbouring lines.
  std::array<bool, 2> turned;
  pipeline_layout pipeline;
  // Where a side's lines are sorted by a subscript that they load: that side and that node. See
  // sorted_rows.hpp.
  std::int32_t sorted_side = none;
  std::int32_t selector = none;

  [[nodiscard]] const index_order& lines_of(int side) const { return lines[static_cast<std::size_t>(side)]; }
  // Precondition: the side has an index.
  [[nodiscard]] int innermost_line(int side) const { return lines_of(side)[lines_of(side).size() - 1]; }
  [[nodiscard]] bool follows_depth(int side) const { return along_depth[static_cast<std::size_t>(side)]; }
  // Whether an operand's tile lies in blocks of lines, in which the lines follow each other and not the
  // depth.
  [[nodiscard]] bool is_turned(int side, std::size_t position = 0) const {
    return turned[static_cast<std::size_t>(side)] || pipeline.copy(operand_number(side, position)).turned;
  }
  [[nodiscard]] int run_index() const { return depth[depth.size() - 1]; }
  [[nodiscard]] int run_words() const { return run / static_cast<int>(packing); }
  // The values of a line in one buffer of local memory.
  [[nodiscard]] int step_values() const { return shape.step_words * static_cast<int>(packing); }
  [[nodiscard]] int step_runs() const { return step_values() / run; }
  [[nodiscard]] bool is_pipelined() const { return shape.form == contraction_form::pipelined; }
};

inline constexpr int chunk_bytes = 16;
// The stage's number that holds the depth of one part of a split sum. The pipelined form counts it in steps.
inline constexpr int part_depth_slot = 0;
// Those of the batched form: the products of a work-group, and for each side the elements from one matrix of
// its copy to the next, and the chunks after which the copy has a gap.
inline constexpr int matrices_slot = 0, pitch_slot = 1, gap_period_slot = 3;

// The chunks of local memory for one factor of the batched form, and how many of them may be gaps.
constexpr int most_gaps(const tile_shape& shape) { return shape.group_size / 2; }
constexpr int copied_chunks(const tile_shape& shape) {
  return shape.step_words * shape.group_size + most_gaps(shape);
}

inline const factor& factor_of(const product& term, int side, bool swapped) {
  return (side == 0) != swapped ? term.left : term.right;
}

}  // namespace lamina::opencl::detail
