#pragma once

// The instructions that multiply matrices of packed words, as data.

#include <cstdint>

#include <lamina/opencl/target/text.hpp>
#include <lamina/opencl/tiles/variant.hpp>
#include <lamina/support/error.hpp>

namespace lamina::opencl::detail {

// NVIDIA's, from Ampere on.
inline bool has_matrix_units(const device& target) { return target.nvidia_architecture >= 80; }

// Whether kernels may use wgmma.
inline bool has_group_matrix_units(const device& target) {
  return target.nvidia_architecture == 90 && target.ptx_retargeting;
}

// Who runs one instruction together.
enum class product_unit : std::uint8_t { warp, warp_group };

// How a warp's lanes share a matrix. Each entry is a pattern for `format`, in which {1} is the lane.
struct lane_layout {
  // The lanes that lie side by side along the rows, and along the columns.
  int lanes[2];
  // The row, and the column, of a lane's sum number {0} along that side.
  const char* sum_line[2];
  // For each side, the line and the 16-byte run that a lane names when its warp loads 16 lines of slab {0}.
  const char* load_line[2];
  const char* load_run[2];
  // The same in a turned tile: the first of 8 lines, and the value of the step.
  const char* turned_line[2] = {};
  const char* turned_value[2] = {};
};

inline constexpr lane_layout nvidia_lanes{
    .lanes = {8, 4},
    .sum_line = {"{0} * 8 + {1} / 4", "{0} / 2 * 8 + {1} % 4 * 2 + {0} % 2"},
    .load_line = {"{1} % 16", "{1} / 16 * 8 + {1} % 8"},
    .load_run = {"{0} * 2 + {1} / 16", "{0} * 2 + {1} / 8 % 2"},
    .turned_line = {"{1} / 8 % 2 * 8", "{1} / 16 * 8"},
    .turned_value = {"{0} * 16 + {1} / 16 * 8 + {1} % 8", "{0} * 16 + {1} % 16"},
};

// A lane loads a run of two doubles for itself. Both sides take the depth in the same order, so the two
// slabs of a step may take every other run, which keeps neighbouring lines in different banks.
inline constexpr lane_layout nvidia_double_lanes{
    .lanes = {8, 4},
    .sum_line = {nvidia_lanes.sum_line[0], nvidia_lanes.sum_line[1]},
    .load_line = {"{1} / 4", "{1} / 4"},
    .load_run = {"{1} % 4 * 2 + {0}", "{1} % 4 * 2 + {0}"},
};

struct instruction_shape {
  int rows;
  // 0 if it is that of the tile.
  int columns;
  // In values. The depth that one instruction takes is a *slab*.
  int depth;
};

struct product_instruction {
  product_unit unit;
  word_packing packing;
  instruction_shape shape;
  // A pattern for `format` that gives PTX. {0} and {1} are the operands' types, and {2} is the shape.
  const char* spelling;
  int warps = 0;
  const lane_layout* layout = nullptr;
  // A pattern, in which {0} and {1} say whether each side's tile is turned.
  const char* last_operands = "";

  [[nodiscard]] constexpr int slab_bytes() const {
    return shape.depth * (packing == word_packing::single ? 8 : 4 / static_cast<int>(packing));
  }
};

inline constexpr product_instruction product_instructions[] = {
    {.unit = product_unit::warp_group,
     .packing = word_packing::halves,
     .shape = {64, 0, 16},
     .spelling = "wgmma.mma_async.sync.aligned.{2}.f32.{0}.{1}",
     .warps = 4,
     .layout = &nvidia_lanes,
     .last_operands = "1, 1, 1, {0}, {1}"},
    {.unit = product_unit::warp_group,
     .packing = word_packing::bytes,
     .shape = {64, 0, 32},
     .spelling = "wgmma.mma_async.sync.aligned.{2}.s32.{0}.{1}",
     .warps = 4,
     .layout = &nvidia_lanes,
     .last_operands = "1"},
    {.unit = product_unit::warp,
     .packing = word_packing::halves,
     .shape = {16, 8, 16},
     .spelling = "mma.sync.aligned.{2}.row.col.f32.{0}.{1}.f32",
     .warps = 1,
     .layout = &nvidia_lanes},
    {.unit = product_unit::warp,
     .packing = word_packing::bytes,
     .shape = {16, 8, 32},
     .spelling = "mma.sync.aligned.{2}.row.col.s32.{0}.{1}.s32",
     .warps = 1,
     .layout = &nvidia_lanes},
    {.unit = product_unit::warp,
     .packing = word_packing::single,
     .shape = {16, 8, 8},
     .spelling = "mma.sync.aligned.{2}.row.col.f64.{0}.{1}.f64",
     .warps = 1,
     .layout = &nvidia_double_lanes},
};

LAMINA_COLD inline const product_instruction& instruction_for(product_unit unit, word_packing packing) {
  for (const product_instruction& each : product_instructions) {
    if (each.unit == unit && each.packing == packing) return each;
  }
  raise_bug("a bug in the OpenCL emitter chose a product that has no instruction");
}

}  // namespace lamina::opencl::detail
