#pragma once

// The direct form: each work-item reads its factors straight into registers. It suits products with few rows
// or narrow outputs, whose larger side is read once anyway, and it runs on any device.

#include <cstddef>
#include <string>
#include <vector>

#include <lamina/opencl/tiles/multiply.hpp>
#include <lamina/opencl/tiles/run_reader.hpp>
#include <lamina/opencl/tiles/sums.hpp>

namespace lamina::opencl::detail {

class direct_form {
 public:
  explicit direct_form(product_printer& out)
      : out_(out),
        variant_(out.variant()),
        shape_(out.shape()),
        depth_lanes_(out.step().contraction.fold == none ? shape_.lanes : 1),
        teams_(shape_.group_size / shape_.lanes) {}

  LAMINA_COLD void print() {
    out_.describe(shape_.lanes == 1
                      ? format("Each work-item sums {} x {} outputs.", shape_.rows, shape_.columns)
                      : format("Each team of {} work-items sums {} x {} outputs.", shape_.lanes, shape_.rows,
                               shape_.columns));
    place_tile();
    register_tile tile{shape_.rows, shape_.columns, line_at(0, "u"), line_at(1, "v")};
    if (depth_lanes_ > 1) {
      tile.terms = format("(lane == 0 ? {} : 0)", tile.terms);
    } else {
      tile.fold_lanes = shape_.lanes;
    }
    begin_sums(out_, tile);
    sum_along_depth();
    const tile_results results = end_sums(out_, tile);
    if (shape_.lanes == 1) {
      store_own(results);
    } else {
      combine_lanes(results);
      store_shared(results);
    }
  }

 private:
  // A tile's lines lie far apart, so that neighbouring tiles read and write neighbouring memory.
  static std::string line_at(int side, std::string_view counter) {
    return format("{0}_tile + {1} * {0}_tiles", product_printer::line_name(side), counter);
  }

  [[nodiscard]] int lane_distance() const { return variant_.follows_depth(1) ? 1 : teams_; }

  LAMINA_COLD void place_tile() {
    out_.declare_sizes_and_tiles();
    out_.define("tiles", format("{}{}row_tiles * column_tiles", variant_.split ? "parts * " : "",
                                variant_.batch.empty() ? "" : "batches * "));
    if (shape_.lanes == 1) {
      out_.define("tile", "get_global_id(0)");
      out_.line("if (tile >= tiles) return;");
    } else {
      out_.line("const uint item = get_local_id(0);");
      out_.line(lane_distance() == 1 ? "const int lane = item % {0}, team = item / {0};"
                                     : "const int lane = item / {1}, team = item % {1};",
                shape_.lanes, teams_);
      out_.define("own_tile", format("get_group_id(0) * {} + team", teams_));
      out_.define("tile", "min(own_tile, tiles - 1)");
    }
    out_.define("column_tile", "tile % column_tiles");
    out_.define("row_tile", "tile / column_tiles % row_tiles");
    out_.place_slice("tile / column_tiles / row_tiles");
  }

  // Takes a factor that is constant along a run, such as a group's scale, out of the run's sum.
  LAMINA_COLD void peel_scale(operand& source) const {
    const program& code = out_.code();
    const node& value = code.nodes[source.id];
    if (value.code != op::multiply || !is_float(value.result)) return;
    for (const int place : {0, 1}) {
      const node& scale = code.nodes[value.operands[place]];
      const bool shared =
          !has(scale.indices, variant_.run_index()) ||
          (scale.code == op::load &&
           motion_along(code, code.accesses[scale.symbol], variant_.run_index(), variant_.run).divisor >=
               variant_.run);
      // Only decoded integers are known to be small enough that their sum cannot overflow sooner.
      const node& rest = code.nodes[value.operands[1 - place]];
      const node& decoded = rest.code == op::subtract ? code.nodes[rest.operands[0]] : rest;
      if (!shared || decoded.code != op::convert || is_float(code.nodes[decoded.operands[0]].result))
        continue;
      source.id = value.operands[1 - place];
      source.scale = value.operands[place];
      return;
    }
  }

  LAMINA_COLD void sum_along_depth() {
    const bool whole_runs = variant_.run > 1 && variant_.edges == run_edges::none;
    bool decodes = false;
    for (operand& each : out_.operands(1)) {
      decodes = decodes || out_.code().nodes[each.id].code != op::load;
      if (whole_runs && !out_.packed()) peel_scale(each);
    }
    run_reader left(out_, 0, out_.operands(0), shape_.rows, line_at(0, "line"));
    run_reader right(out_, 1, out_.operands(1), shape_.columns, line_at(1, "line"));
    if (variant_.run == 1 && depth_lanes_ == 1 && !variant_.split) {
      sum_in_nested_loops(left, right);
    } else if (whole_runs && decodes && right.has_loads()) {
      sum_with_loads_ahead(left, right);
    } else {
      const bool is_short = variant_.edges != run_edges::masked && shape_.rows * shape_.columns <= 8;
      open_depth_loop(is_short ? "4" : "1");
      left.declare();
      right.declare();
      read_runs(out_, {&left, &right}, true);
      multiply();
      out_.close();
    }
  }

  [[nodiscard]] std::string first_run() const {
    return depth_lanes_ == 1 ? "depth_begin" : format("depth_begin + lane * {}", variant_.run);
  }

  void open_depth_loop(std::string_view unrolling) {
    out_.unroll(unrolling);
    out_.open("for ({} first = {}; first < depth_end; first += {})", out_.address_type(), first_run(),
              depth_lanes_ * variant_.run);
  }

  LAMINA_COLD void sum_in_nested_loops(run_reader& left, run_reader& right) {
    for (const int index : variant_.depth) {
      out_.open("for ({0} {1} = 0; {1} < {2}; ++{1})", out_.address_type(), out_.index_name(index),
                out_.extent(index));
      out_.set_index(index, out_.index_name(index));
    }
    for (run_reader* reader : {&left, &right}) {
      reader->declare();
      reader->read_whole();
    }
    multiply();
    out_.close_blocks(variant_.depth.size());
  }

  LAMINA_COLD void fetch_ahead(run_reader& reader, std::string_view position) {
    out_.open("if ({} < depth_end)", position);
    out_.define("ahead", position);
    out_.place(variant_.depth, "ahead", variant_.run);
    reader.fetch_next();
    out_.close();
  }

  // Decoding takes as long as loading, so each has to go on during the other.
  LAMINA_COLD void sum_with_loads_ahead(run_reader& left, run_reader& right) {
    right.declare_next();
    fetch_ahead(right, first_run());
    open_depth_loop("1");
    left.declare();
    right.declare();
    right.take_next();
    out_.place(variant_.depth, "first", variant_.run);
    left.read_whole();
    fetch_ahead(right, format("first + {}", depth_lanes_ * variant_.run));
    right.read_whole(true);
    multiply();
    out_.close();
  }

  LAMINA_COLD void multiply() {
    out_.repeat("v", shape_.columns);
    out_.repeat("u", shape_.rows);
    for (int term = 0; term < out_.step().contraction.products.size(); ++term) {
      const operand& right = out_.operand_of(term, 1);
      const std::string sum = out_.sums(term) + "[u][v]";
      const std::string target = right.scale == none ? sum : product_printer::numbered("unscaled", term);
      if (right.scale != none) out_.line("{} {} = 0;", out_.sum_type(), target);
      if (variant_.run > 1) out_.repeat("word", variant_.run_words());
      multiply_add(out_, term, word_of(out_, out_.operand_of(term, 0), "u", "word"),
                   word_of(out_, right, "v", "word"), target);
      if (variant_.run > 1) out_.close();
      if (right.scale != none) multiply_add(out_, term, target, right.name + "_scale[v]", sum);
    }
    out_.close_blocks(2);
    for (const int side : {0, 1}) {
      for (const operand& each : out_.operands(side)) {
        if (!each.totalled) continue;
        out_.repeat("line", shape_.lines(side));
        out_.repeat("word", variant_.run_words());
        add_to_total(out_, each, word_of(out_, each, "line", "word"));
        out_.close_blocks(2);
      }
    }
  }

  // A loop that is not unrolled would keep the array itself in memory throughout.
  LAMINA_COLD std::string copy_out_of_registers(std::string_view element, std::string_view array) {
    out_.line("{} final_{}[{}][{}];", element, array, shape_.rows, shape_.columns);
    out_.repeat("u", shape_.rows);
    out_.repeat("v", shape_.columns);
    out_.line("final_{0}[u][v] = {0}[u][v];", array);
    out_.close_blocks(2);
    return format("final_{}", array);
  }

  LAMINA_COLD void store_own(const tile_results& results) {
    std::vector<std::string> values = results.arrays;
    for (std::string& value : values) {
      if (out_.file().target().is_cpu) value = copy_out_of_registers(results.element, value);
      value += "[u][v]";
    }
    out_.repeat_on_gpu("v", shape_.columns);
    open_line(out_, 1, line_at(1, "v"));
    out_.repeat_on_gpu("u", shape_.rows);
    open_line(out_, 0, line_at(0, "u"));
    store_results(out_, values, !variant_.split);
    out_.close_blocks(4);
  }

  // Leaves each team's results in local memory, at the place of its lane 0.
  LAMINA_COLD void combine_lanes(const tile_results& results) {
    const int cells = shape_.rows * shape_.columns;
    for (const std::string& array : results.arrays) {
      out_.line("local {} shared_{}[{}][{}];", results.element, array, cells, shape_.group_size);
    }
    out_.repeat("cell", cells);
    for (const std::string& array : results.arrays) {
      out_.line("shared_{0}[cell][item] = {0}[cell / {1}][cell % {1}];", array, shape_.columns);
    }
    out_.close();
    out_.barrier();
    out_.open("for (int reach = {}; reach > 0; reach /= 2)", shape_.lanes / 2);
    out_.open("if (lane < reach)");
    out_.repeat("cell", cells);
    for (const std::string& array : results.arrays) {
      const std::string own = format("shared_{}[cell][item]", array);
      const std::string other = format(
          lane_distance() == 1 ? "shared_{}[cell][item + reach]" : "shared_{}[cell][item + reach * {}]",
          array, teams_);
      if (out_.step().contraction.fold == none) {
        out_.line("{} += {};", own, other);
      } else {
        const node& fold = out_.code().nodes[out_.step().contraction.fold];
        out_.line("{} = {};", own,
                  merged(out_.file(), reducer_of(out_.code(), out_.step().contraction.fold).rule, fold.result,
                         {own}, {other}));
      }
    }
    out_.close_blocks(2);
    out_.barrier();
    out_.close();
    out_.blank();
  }

  LAMINA_COLD void store_shared(const tile_results& results) {
    std::vector<std::string> values = results.arrays;
    for (std::string& value : values) {
      value = format("shared_{}[cell][{}]", value, lane_distance() == 1 ? "item - lane" : "team");
    }
    out_.open("for (int cell = lane; cell < {} && own_tile < tiles; cell += {})",
              shape_.rows * shape_.columns, shape_.lanes);
    open_line(out_, 0, line_at(0, format("cell / {}", shape_.columns)));
    open_line(out_, 1, line_at(1, format("cell % {}", shape_.columns)));
    store_results(out_, values, !variant_.split);
    out_.close_blocks(3);
  }

  product_printer& out_;
  const contraction_variant& variant_;
  const tile_shape& shape_;
  int depth_lanes_;
  int teams_;
};

}  // namespace lamina::opencl::detail
