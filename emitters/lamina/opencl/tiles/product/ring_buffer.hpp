#pragma once

// Where the matrix units find one step of every operand, in a ring of such buffers in local memory.

#include <string>

#include <lamina/opencl/tiles/product/hopper.hpp>
#include <lamina/opencl/tiles/product/printer.hpp>

namespace lamina::opencl::detail {

LAMINA_COLD inline array_variable point_at_ring(product_printer& out, const piece& address) {
  return out.local_pointer(type::u8, "ring", "({}){}", dialect::pointer(dialect::local, type::u8), address);
}

LAMINA_COLD inline array_variable reserve_ring_in_ptx(product_printer& out, int bytes) {
  return point_at_ring(out, reserve_in_ptx(out, bytes));
}

class ring_buffer {
 public:
  // Declares where each operand's tile is, when so many buffers have been filled before.
  LAMINA_COLD ring_buffer(product_printer& out, const array_variable& ring, const piece& turn) : out_(out) {
    const tile_shape& shape = out.shape();
    const array_variable start = out.local_pointer(type::u8, "buffer", "{} + (uint){} % {} * {}", ring, turn,
                                                   shape.buffers, out.staged_bytes() / shape.buffers);
    int offset = 0;
    for (const int side : {0, 1}) {
      for (const operand& each : out.operands(side)) {
        tiles_[side].push_back(out.local_pointer(type::u8, each.stem + "_tile", "{} + {}", start, offset));
        offset += shape.lines(side) * out.line_bytes();
      }
    }
  }

  // A pointer to its bytes, line after line. Those of a side's operands follow each other.
  [[nodiscard]] const array_variable& tile(int side, const operand& source) const {
    return tiles_[side][source.position];
  }

  // Blocks of 8 lines are permuted alike, so `block_line`, a multiple of 8, stays a constant offset.
  [[nodiscard]] LAMINA_COLD std::string run_address(int side, const operand& source, const piece& block_line,
                                                    const piece& line, const piece& run) const {
    return format("{} + {} * {} + {}({}, {})", tile(side, source), block_line, out_.line_bytes(),
                  offset_function(out_.line_bytes()), line, run);
  }

  // In a turned tile: where 8 lines, from a multiple of 8, have one value of the step.
  [[nodiscard]] LAMINA_COLD std::string turned_address(int side, const operand& source, const variable& line,
                                                       const piece& value) const {
    return format("{0} + {1} / {2} * {3} + {4}({5}, {1} / 8 % 8)", tile(side, source), line,
                  turned_block_lines, turned_block_lines * out_.line_bytes(),
                  offset_function(2 * turned_block_lines), value);
  }

 private:
  [[nodiscard]] LAMINA_COLD std::string offset_function(int line_bytes) const {
    const int runs = line_bytes / chunk_bytes;
    const std::string name = format("run_offset{}", line_bytes);
    return out_.file().helper(name, format(R"(
// The runs of a line are permuted, so that the same run of 8 lines lies in different banks.
static uint {}(uint line, uint run) { return line * {} + (run ^ line / {} % {}) * 16; })",
                                           name, line_bytes, 8 / runs, runs));
  }

  product_printer& out_;
  array_list tiles_[2];
};

}  // namespace lamina::opencl::detail
