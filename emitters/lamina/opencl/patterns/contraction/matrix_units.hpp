#pragma once

// The forms for NVIDIA's matrix units. A ring of buffers in local memory holds several steps of the depth.
// Aligned loads are copied there in the background; any other factor is evaluated on its way in.

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/opencl/tiles/group_tile.hpp>
#include <lamina/opencl/tiles/multiply.hpp>
#include <lamina/opencl/tiles/ptx.hpp>
#include <lamina/opencl/tiles/run_reader.hpp>

namespace lamina::opencl::detail {

class matrix_form {
 public:
  explicit matrix_form(product_printer& out)
      : out_(out),
        shape_(out.shape()),
        by_groups_(shape_.form == contraction_form::group_matrix),
        line_bytes_(shape_.step_words * 4),
        overlapping_(by_groups_ && shape_.buffers > 3 ? 1 : 0),
        ahead_(shape_.buffers - 1 - overlapping_) {}

  LAMINA_COLD void print() {
    out_.describe(format(
        "Each work-group sums {} x {} outputs on the matrix units, and each {} {} x {} of them.", shape_.rows,
        shape_.columns, by_groups_ ? "four warps" : "warp", shape_.item_rows, shape_.item_columns));
    declare_ring();
    place_group_tile(out_);
    out_.line("const int lane = item % 32, warp = item / 32;");
    const int across = shape_.columns / shape_.item_columns;
    if (by_groups_) {
      out_.line("const int warp_row = warp * 16, warp_column = 0;");
    } else {
      out_.line("const int warp_row = warp / {0} * {1}, warp_column = warp % {0} * {2};", across,
                shape_.item_rows, shape_.item_columns);
    }
    const std::array shares = {run_share(out_, 0), run_share(out_, 1)};
    const std::string row = "warp_row + u * 8 + lane / 4";
    const std::string column = "warp_column + v / 2 * 8 + lane % 4 * 2 + v % 2";
    const register_tile tile{by_groups_ ? 2 : shape_.item_rows / 8, shape_.item_columns / 4,
                             "first_row + " + row, "first_column + " + column};
    begin_sums(out_, tile);
    sum_along_depth(shares, tile);
    store_group_tile(out_, tile, end_sums(out_, tile), row, column, "ring");
  }

 private:
  [[nodiscard]] matrix_types types_of(int term) const {
    return {out_.operand_of(term, 0).storage, out_.operand_of(term, 1).storage};
  }

  LAMINA_COLD void declare_ring() {
    const int runs = line_bytes_ / chunk_bytes;
    out_.file().helper(format("run_offset{}", line_bytes_), format(R"(
// The runs of a line are permuted, so that the same run of 8 lines lies in different banks.
static uint run_offset{0}(uint line, uint run) { return line * {0} + (run ^ line / {1} % {2}) * 16; })",
                                                                   line_bytes_, 8 / runs, runs));
    if (!by_groups_) {
      out_.line("local uint4 memory[{}] __attribute__((aligned(128)));", local_bytes(out_) / chunk_bytes);
      out_.line("local uchar* const ring = (local uchar*)memory;");
      return;
    }
    out_.describe(
        "To run it, take its PTX, delete each trap with the comment mark behind it, and set the target to "
        "sm_90a.");
    out_.file().retarget_ptx(retarget_to_hopper);
    out_.line("uint ring_address;");
    out_.line(
        R"(__asm__ volatile("{}{ .shared .align 1024 .b8 ring[{}]; mov.u32 %0, ring; }" : "=r"(ring_address));)",
        hopper_only, local_bytes(out_));
    out_.line("local uchar* const ring = (local uchar*)(size_t)ring_address;");
  }

  // Declares where each operand's tile is for a step.
  LAMINA_COLD void place_tiles(std::string_view step) {
    int offset = 0;
    out_.line("local uchar* const buffer = ring + (uint){} % {} * {};", step, shape_.buffers,
              local_bytes(out_) / shape_.buffers);
    for (const int side : {0, 1}) {
      for (const operand& each : out_.operands(side)) {
        out_.line("local uchar* const {}_tile = buffer + {};", each.name, offset);
        offset += shape_.lines(side) * line_bytes_;
      }
    }
  }

  // Blocks of 8 lines are permuted alike, so `block_line`, a multiple of 8, stays a constant offset.
  [[nodiscard]] std::string run_address(const operand& source, std::string_view block_line,
                                        std::string_view line, std::string_view run) const {
    return format("{0}_tile + {1} * {2} + run_offset{2}({3}, {4})", source.name, block_line, line_bytes_,
                  line, run);
  }

  [[nodiscard]] std::string own_run(const operand& source, const run_share& share) const {
    return run_address(source, format("line * {}", share.line_stride), share.first_line, share.run);
  }

  LAMINA_COLD void sum_along_depth(const std::array<run_share, 2>& shares, const register_tile& tile) {
    const auto load_step = [&] {
      out_.open("if (next < steps)");
      place_tiles("next");
      for (const int side : {0, 1}) load(side, shares[static_cast<std::size_t>(side)]);
      out_.close();
      out_.line("{}", ptx_statement("cp.async.commit_group"));
    };
    declare_steps(out_);
    if (out_.step().contraction.fold != none) out_.barrier();
    out_.unroll("1");
    out_.open("for (int next = 0; next < {}; ++next)", ahead_);
    load_step();
    out_.close();

    out_.open("for ({} step = 0; step < steps; ++step)", out_.address_type());
    out_.define("next", format("step + {}", ahead_));
    out_.line("{}", ptx_statement(format("cp.async.wait_group {}", ahead_ - 1)));
    if (by_groups_) out_.line("{}", ptx_statement("fence.proxy.async.shared::cta"));
    out_.barrier();
    if (by_groups_) {
      // Copies are quick to start, and should start early. Evaluation is slow, and hides behind the products.
      const auto is_quick = [&](const operand& each) { return is_copied(each); };
      const bool copies =
          std::ranges::all_of(out_.operands(0), is_quick) && std::ranges::all_of(out_.operands(1), is_quick);
      if (copies) load_step();
      start_group_products();
      if (!copies) load_step();
      out_.line("{}", ptx_statement(format("wgmma.wait_group.sync.aligned {}", overlapping_), true));
    } else {
      load_step();
      multiply_in_warps();
    }
    out_.close();
    if (by_groups_) await_group_products(tile);
  }

  [[nodiscard]] bool is_copied(const operand& source) const {
    const int access_id = out_.code().nodes[source.id].symbol;
    return is_copy(out_.code(), source) && out_.variant().aligned.contains(access_id) &&
           has(strided_indices(out_.code(), out_.code().accesses[access_id]), out_.variant().run_index());
  }

  LAMINA_COLD void load(int side, const run_share& share) {
    const contraction_variant& variant = out_.variant();
    std::vector<operand> copied;
    std::vector<operand> evaluated;
    for (const operand& each : out_.operands(side)) {
      (is_copied(each) ? copied : evaluated).push_back(each);
    }
    out_.open();
    out_.define("first", format("depth_begin + next * {} + {} * {}", out_.variant().step_values(), share.run,
                                variant.run));
    if (!evaluated.empty()) evaluate(side, evaluated, share);
    if (!copied.empty()) copy(side, copied, share);
    out_.close();
  }

  LAMINA_COLD void evaluate(int side, const std::vector<operand>& sources, const run_share& share) {
    run_reader reader(out_, side, sources, share.lines, share.line());
    reader.declare();
    read_runs(out_, {&reader});
    out_.repeat("line", share.lines);
    for (const operand& each : sources) {
      out_.line(
          "*(local uint4*)({0}) =\n    (uint4)({1}[line][0], {1}[line][1], {1}[line][2], {1}[line][3]);",
          own_run(each, share), each.name);
    }
    out_.close();
  }

  LAMINA_COLD void copy(int side, const std::vector<operand>& sources, const run_share& share) {
    const contraction_variant& variant = out_.variant();
    out_.line("const int bytes = clamp(depth_end - first, ({0})0, ({0}){1}) * {2};", out_.address_type(),
              variant.run, chunk_bytes / variant.run);
    out_.define("position", "bytes > 0 ? first : 0");
    out_.place(variant.depth, "position");
    out_.repeat("line", share.lines);
    out_.place_clamped_line(side, share.line());
    for (const operand& each : sources) {
      const int access_id = out_.code().nodes[each.id].symbol;
      out_.assume_stride(access_id, variant.run_index(), 1);
      const std::string source = out_.element(access_id);
      out_.line("{}({},\n           &{}, bytes);", copy_function(out_.file()), own_run(each, share), source);
    }
    out_.close();
  }

  LAMINA_COLD void start_group_products() {
    place_tiles("step");
    out_.line("{}", ptx_statement("wgmma.fence.sync.aligned", true));
    out_.repeat("slab", line_bytes_ / 32);
    for (int term = 0; term < out_.step().contraction.products.size(); ++term) {
      out_.line("{}({}, {}_tile + warp / 4 * {} + slab * 32, {}_tile + slab * 32);",
                group_product_function(out_.file(), types_of(term), shape_.columns), out_.sums(term),
                out_.operand_of(term, 0).name, 64 * line_bytes_, out_.operand_of(term, 1).name);
    }
    out_.close();
    out_.line("{}", ptx_statement("wgmma.commit_group.sync.aligned", true));
  }

  LAMINA_COLD void await_group_products(const register_tile& tile) {
    out_.line("{}", ptx_statement("wgmma.wait_group.sync.aligned 0", true));
    out_.line("// Keeps the compiler from reading a sum before that wait.");
    out_.repeat("u", tile.rows);
    out_.repeat("v", tile.columns);
    for (int term = 0; term < out_.step().contraction.products.size(); ++term) {
      out_.line(R"(__asm__ volatile("" : {}({}[u][v]) :: "memory");)", types_of(term).constraint(),
                out_.sums(term));
    }
    out_.close_blocks(2);
  }

  // The fragments of 8 columns: a load brings those of 16.
  static std::string column_fragments(const operand& source) {
    return format("v % 2 == 0 ? {0}_fragments[v / 2].lo : {0}_fragments[v / 2].hi", source.name);
  }

  LAMINA_COLD void multiply_in_warps() {
    place_tiles("step");
    out_.repeat("slab", line_bytes_ / 32);
    for (const int side : {0, 1}) {
      const int blocks = (side == 0 ? shape_.item_rows : shape_.item_columns) / 16;
      for (const operand& each : out_.operands(side)) {
        out_.line("uint4 {}_fragments[{}];", each.name, blocks);
        out_.repeat("block", blocks);
        out_.line("{}_fragments[block] = {}(\n    {});", each.name, fragment_function(out_.file()),
                  side == 0 ? run_address(each, "block * 16", "warp_row + lane % 16", "slab * 2 + lane / 16")
                            : run_address(each, "block * 16", "warp_column + lane / 16 * 8 + lane % 8",
                                          "slab * 2 + lane / 8 % 2"));
        out_.close();
        if (each.totalled) add_to_totals(side, each, blocks);
      }
    }
    out_.repeat("u", shape_.item_rows / 16);
    out_.repeat("v", shape_.item_columns / 8);
    for (int term = 0; term < out_.step().contraction.products.size(); ++term) {
      out_.line("{0}(&{1}[2 * u][2 * v], &{1}[2 * u + 1][2 * v], {2}_fragments[u],\n    {3});",
                warp_product_function(out_.file(), types_of(term)), out_.sums(term),
                out_.operand_of(term, 0).name, column_fragments(out_.operand_of(term, 1)));
    }
    out_.close_blocks(3);
  }

  // A product with ones leaves the totals of lines with the lanes that hold those lines' sums.
  LAMINA_COLD void add_to_totals(int side, const operand& source, int blocks) {
    const std::string product = warp_product_function(out_.file(), {source.storage, source.storage});
    if (side == 0) {
      out_.repeat("u", blocks);
      out_.line("uint upper[2] = {{0}_totals[2 * u]}, lower[2] = {{0}_totals[2 * u + 1]};", source.name);
      out_.line("{}(upper, lower, {}_fragments[u], (uint2)({}));", product, source.name, four_ones);
      out_.line("{0}_totals[2 * u] = upper[0];\n{0}_totals[2 * u + 1] = lower[0];", source.name);
    } else {
      out_.repeat("v", 2 * blocks);
      out_.line("uint lower[2] = {0, 0};");
      out_.line("{}(&{}_totals[2 * v], lower, (uint4)({}),\n    {});", product, source.name, four_ones,
                column_fragments(source));
    }
    out_.close();
  }

  product_printer& out_;
  const tile_shape& shape_;
  bool by_groups_;
  int line_bytes_;
  // Steps whose products may still be running when the next ones start.
  int overlapping_;
  // Steps that are loaded ahead of the products.
  int ahead_;
};

}  // namespace lamina::opencl::detail
