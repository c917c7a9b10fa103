#pragma once

// The tiles that the matrix units read: a ring of buffers in local memory, each with one step of every
// operand. Aligned loads are copied there in the background; any other factor is evaluated on its way in.

#include <string>
#include <vector>

#include <lamina/opencl/tiles/product/group_tile.hpp>
#include <lamina/opencl/tiles/product/ring_buffer.hpp>

namespace lamina::opencl::detail {

class tile_ring {
 public:
  // Writes the declaration.
  LAMINA_COLD tile_ring(product_printer& out, const product_instruction& instruction)
      : out_(out),
        for_groups_(instruction.unit == product_unit::warp_group),
        start_(for_groups_ ? reserve_ring_in_ptx(out, out.staged_bytes()) : reserve()) {}

  [[nodiscard]] const array_variable& address() const { return start_; }

  // Steps whose products may still be running when the next ones start.
  [[nodiscard]] int overlapping() const { return for_groups_ && out_.shape().buffers > 3 ? 1 : 0; }
  // Steps that are loaded ahead of the products.
  [[nodiscard]] int ahead() const { return out_.shape().buffers - 1 - overlapping(); }

  [[nodiscard]] LAMINA_COLD bool only_copies() const {
    for (const int side : {0, 1}) {
      for (const operand& each : out_.operands(side)) {
        if (!out_.variant().is_turned(side) && !is_copied(each)) return false;
      }
    }
    return true;
  }

  // Declares where each operand's tile is for a step.
  [[nodiscard]] LAMINA_COLD ring_buffer buffer_of(const piece& step) const { return {out_, start_, step}; }

  // Starts to fill the buffer of a step, if that is below `steps`.
  LAMINA_COLD void load(const group_shares& shares, const piece& step, const variable& steps) const {
    {
      const scope exists = out_.when("{} < {}", step, steps);
      const ring_buffer buffer = buffer_of(step);
      for (const run_share& share : shares.of) load_side(buffer, shares.group, share, step);
    }
    write_ptx(out_, "cp.async.commit_group");
  }

  // Starts the first `ahead()` steps.
  LAMINA_COLD void load_first_steps(const group_shares& shares, const variable& steps) const {
    // Others may still be reading the last step of the fold's previous position.
    if (out_.step().contraction.fold != none) out_.barrier();
    out_.unroll_on_gpu(1);
    const counter step = out_.count(type::i32, "next", ahead());
    load(shares, step, steps);
  }

  // Waits until the whole group has filled the oldest of the `ahead()` steps under way.
  LAMINA_COLD void await_step() const {
    write_ptx(out_, format("cp.async.wait_group {}", ahead() - 1));
    if (for_groups_) write_ptx(out_, "fence.proxy.async.shared::cta");
    out_.barrier();
  }

 private:
  [[nodiscard]] LAMINA_COLD array_variable reserve() const {
    const array_variable memory({type::u32, 4}, "memory", {out_.staged_bytes() / chunk_bytes});
    out_.line("{} {} __attribute__((aligned(128)));", dialect::local, memory.declaration());
    return point_at_ring(out_, memory);
  }

  // Where a work-item puts its run of a line.
  LAMINA_COLD static std::string own_run(const ring_buffer& buffer, const run_share& share,
                                         const operand& source, const counter& line) {
    return buffer.run_address(share.side, source, format("{} * {}", line, share.line_stride),
                              share.first_line, share.run);
  }

  [[nodiscard]] bool is_copied(const operand& source) const {
    const int access_id = out_.code().nodes[source.id].symbol;
    return is_copy(out_.code(), source) && out_.variant().aligned.contains(access_id) &&
           has(strided_indices(out_.code(), out_.code().accesses[access_id]), out_.variant().run_index());
  }

  LAMINA_COLD void load_side(const ring_buffer& buffer, const group_tile& group, const run_share& share,
                             const piece& step) const {
    if (out_.variant().is_turned(share.side)) return copy_turned(buffer, group, share.side, step);
    std::vector<operand> copied;
    std::vector<operand> evaluated;
    for (const operand& each : out_.operands(share.side))
      (is_copied(each) ? copied : evaluated).push_back(each);
    const scope apart = out_.block();
    const variable first = share.place_run(out_, group, step);
    if (!evaluated.empty()) evaluate(buffer, group, share, first, evaluated);
    if (!copied.empty()) copy(buffer, group, share, first, copied);
  }

  LAMINA_COLD void evaluate(const ring_buffer& buffer, const group_tile& group, const run_share& share,
                            const variable& first, const std::vector<operand>& sources) const {
    const run_array values{sources[0].storage, out_.variant().run};
    const data_type run{values.unit(), values.units()};
    const run_tile runs = share.registers(out_, group, sources);
    runs.declare();
    load_runs(out_, group.slice(), first, {&runs});
    const counter line = out_.repeat("line", share.lines);
    for (const held_runs& each : runs.operands()) {
      out_.line("*({})({}) =\n    {};", dialect::pointer(dialect::local, run),
                own_run(buffer, share, each.source, line), vector_from(each.runs.at(line), run));
    }
  }

  LAMINA_COLD void copy(const ring_buffer& buffer, const group_tile& group, const run_share& share,
                        const variable& first, const std::vector<operand>& sources) const {
    const contraction_variant& variant = out_.variant();
    const variable bytes = out_.constant(type::i32, "bytes", "clamp({1} - {2}, ({0})0, ({0}){3}) * {4}",
                                         c_type(out_.position_type()), group.slice().depth_end, first,
                                         variant.run, chunk_bytes / variant.run);
    place_indices(out_, variant.depth, out_.define("position", "{} > 0 ? {} : 0", bytes, first));
    const counter line = out_.repeat("line", share.lines);
    group.slice().place_clamped_line(out_, share.side, share.line_in_outputs(group)(line));
    for (const operand& each : sources) {
      const int access_id = out_.code().nodes[each.id].symbol;
      out_.assume_stride(access_id, variant.run_index(), 1);
      const std::string source = out_.element(access_id);
      out_.line("{}({},\n           &{}, {});", copy_function(out_.file()),
                own_run(buffer, share, each, line), source, bytes);
    }
  }

  // Eight neighbouring work-items bring one value of a block's lines.
  LAMINA_COLD void copy_turned(const ring_buffer& buffer, const group_tile& group, int side,
                               const piece& step) const {
    const contraction_variant& variant = out_.variant();
    const product_slice& slice = group.slice();
    const int values_at_once = out_.shape().group_size / 8;
    const counter turn = out_.repeat("turn", variant.step_values() / values_at_once);
    slice.pick_weights(out_);
    const variable value =
        out_.constant(type::i32, "value", "{} * {} + {} / 8", turn, values_at_once, group.item());
    const variable at =
        out_.define("at", "{} + {} * {} + {}", slice.depth_begin, step, variant.step_values(), value);
    place_indices(out_, variant.depth, out_.define("position", "min({}, {} - 1)", at, slice.depth_end));
    const counter block = out_.repeat("block", out_.shape().lines(side) / turned_block_lines);
    const variable line =
        out_.constant(type::u32, "line", "{} * {} + {} % 8 * 8", block, turned_block_lines, group.item());
    place_indices(out_, variant.lines_of(side),
                  out_.define(line_name(side), "min({} + (int){}, {} - 8)", group.first_line(side), line,
                              slice.sizes.lines[side]));
    for (const operand& each : out_.operands(side)) {
      const int access_id = out_.code().nodes[each.id].symbol;
      out_.assume_stride(access_id, variant.innermost_line(side), 1);
      const std::string source = out_.element(access_id);
      out_.line("{}({},\n           &{}, {} < {} ? 16 : 0);", copy_function(out_.file()),
                buffer.turned_address(side, each, line, value), source, at, slice.depth_end);
    }
  }

  product_printer& out_;
  bool for_groups_;
  array_variable start_;
};

}  // namespace lamina::opencl::detail
