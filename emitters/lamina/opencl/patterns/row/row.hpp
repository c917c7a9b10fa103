#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/opencl/patterns/row/choose.hpp>
#include <lamina/opencl/patterns/row/team.hpp>
#include <lamina/opencl/patterns/row/tiles.hpp>
#include <lamina/opencl/tiles/sweep/sweep.hpp>

namespace lamina::opencl::detail {

// Writes one kernel of a row stage, piece by piece.
class row_printer {
 public:
  LAMINA_COLD row_printer(program_printer& file, const stage& step, const row_variant& variant,
                          std::string_view suffix)
      : out_(file, suffix, variant.group_size, variant.wide),
        code_(file.code()),
        step_(step),
        variant_(variant),
        tiles_(out_, step, variant),
        row_(out_, step, variant.row, variant.share,
             {variant.held ? first_chunk() : "start", variant.team_size, "end"}) {
    for (const store& each : step.stores)
      (is_per_row(code_, step.row, each) ? per_row_ : per_element_).push_back(each);
    describe();
    find_row();
  }

  [[nodiscard]] bool has_element_stores() const { return !per_element_.empty(); }
  [[nodiscard]] bool has_row_stores() const { return !per_row_.empty(); }

  // The pass that comes after `pass` and whatever runs with it.
  [[nodiscard]] int next_pass(int pass) const { return pass + (follower_of(pass) == none ? 1 : 2); }

  LAMINA_COLD void run_pass(int pass) {
    node_set roots{};
    for (const pass_node& each : step_.row.reductions) {
      if (each.pass == pass) roots.insert(body_of(code_, each.id));
    }
    begin_paragraph(roots);
    declare_accumulators(pass, !variant_.held);
    open_steps(false,
               std::ranges::any_of(gathered_, [](const accumulator& each) { return !each.recent.empty(); }));
    row_.load(roots);
    for (const pass_node& each : step_.row.kept) {
      if (variant_.held && each.pass == pass) row_.keep(each.id);
    }
    const accumulator* peak = online_peak(pass);
    if (peak != nullptr) out_.line("const {} old_peak = {};", c_type(peak->operand), peak->total);
    accumulate(0, gathered_.size() - (peak != nullptr ? 1 : 0));
    if (peak != nullptr) accumulate_online(*peak, gathered_.back());
    for (const accumulator& each : gathered_) each.carry(out_.file(), out_, "steps");
    close_steps();
    for (const accumulator& each : gathered_) each.finish(out_);
    combine_team(pass, variant_.split);
  }

  // After `run_pass`, in a split row.
  LAMINA_COLD void save_partials() {
    out_.open("if ({})", one_item_a_row());
    for (const accumulator& each : gathered_) {
      out_.line("{} = {};", partial(each, "get_group_id(1)", false), each.total);
      if (!each.position.empty())
        out_.line("{} = {};", partial(each, "get_group_id(1)", true), each.position);
    }
    out_.close();
  }

  // In place of `run_pass`, for a pass that an earlier kernel ran.
  LAMINA_COLD void restore_pass(int pass) {
    out_.blank();
    declare_accumulators(pass, false);
    const std::string count = out_.number(part_count_number, "part_count");
    if (caps_loops(out_.file().target())) {
      out_.open("for (int part = member; part < {}; part += {})", count, variant_.team_size);
      for (const accumulator& each : gathered_)
        each.add(out_.file(), out_, {partial(each, "part", false), tightness::unary},
                 partial(each, "part", true));
    } else {
      out_.open("if (member < {})", count);
      for (const accumulator& each : gathered_) {
        out_.line("{} = {};", each.total, partial(each, "member", false));
        if (!each.position.empty()) out_.line("{} = {};", each.position, partial(each, "member", true));
      }
    }
    out_.close();
    combine_team(pass, false);
  }

  // Computes the stores of the whole row, which may read what those of its elements overwrite.
  LAMINA_COLD void compute_row_stores() {
    for (const store& each : per_row_) out_.value(each.value);
    if (step_.row.nested && has_row_stores() && variant_.team_size > 1)
      out_.line("barrier(CLK_GLOBAL_MEM_FENCE);");
  }

  LAMINA_COLD void write_elements() {
    const node_set roots = values_of(per_element_);
    begin_paragraph(roots);
    const bool guarded = has_idle_items();
    if (guarded) out_.open("if (active)");
    open_steps(variant_.reversed, false);
    row_.load(roots);
    row_.open_chunks();
    row_.write(per_element_);
    row_.close_chunks();
    close_steps();
    if (guarded) out_.close();
    tiles_.write();
  }

  // The output may be the memory of an input that the other members, or idle work-items, still have to read.
  LAMINA_COLD void write_row_stores() {
    out_.blank();
    const bool in_place = std::ranges::any_of(per_row_, [&](const store& each) {
      return each.mode == store_mode::add || code_.tensors[code_.accesses[each.target].tensor].may_reuse != 0;
    });
    if (in_place && !works_alone()) out_.line("barrier(CLK_GLOBAL_MEM_FENCE);");
    const std::string condition = one_item_a_row();
    if (!condition.empty()) out_.open("if ({})", condition);
    out_.store_all(per_row_);
    if (!condition.empty()) out_.close();
  }

  void finish() { out_.finish(); }

 private:
  [[nodiscard]] const char* first_chunk() const { return variant_.team_size > 1 ? "member" : "0"; }
  // Whether the kernel has no barrier, so that a work-item may leave early.
  [[nodiscard]] bool works_alone() const { return variant_.team_size == 1 && variant_.tiled.empty(); }
  // Whether work-items past the last row have to stay, for the barriers.
  [[nodiscard]] bool has_idle_items() const { return !works_alone() && variant_.teams_per_group() > 1; }
  // The condition that singles out one work-item for each row; empty if that is any.
  [[nodiscard]] std::string one_item_a_row() const {
    std::string condition = variant_.team_size > 1 ? "member == 0" : "";
    if (has_idle_items()) append_item(condition, " && ", "active");
    return condition;
  }
  [[nodiscard]] int follower_of(int pass) const {
    return variant_.online ? online_follower(code_, step_.row, pass) : none;
  }

  LAMINA_COLD void describe() {
    const std::string team =
        variant_.team_size == 1 ? "A work-item takes" : format("{} work-items take", variant_.team_size);
    if (variant_.rows_per_team() > 1) {
      out_.describe(
          format("{} {} neighbouring rows, whose values stay in registers.", team, variant_.rows_per_team()));
    } else {
      out_.describe(
          format("{} {}, {}.", team, variant_.split ? "a part of a row" : "a row",
                 variant_.held ? "and its values stay in registers" : "reading it once in each pass"));
    }
  }

  LAMINA_COLD void find_row() {
    const char* size = out_.address_type();
    const int rows = variant_.teams_per_group();
    out_.line("const int item = get_local_id(0);");
    std::string team = "item";
    if (variant_.team_size > 1) {
      out_.line("const int member = item{};",
                rows == 1 ? "" : format(variant_.across ? " / {0}" : " % {1}", rows, variant_.team_size));
      team = format(variant_.across ? "item % {0}" : "item / {1}", rows, variant_.team_size);
    }
    const bool may_overrun = rows > 1 && !variant_.whole_groups;
    if (may_overrun || !variant_.tiled.empty())
      out_.line("const {} row_count = {};", size,
                nest_chunks(out_, variant_.outer, variant_.rows_per_team()));
    std::string wanted = rows == 1 ? "get_group_id(0)" : format("get_group_id(0) * {} + {}", rows, team);
    if (variant_.is_rest) wanted = item_of_rest(out_);
    std::string length = nest_chunks(out_, variant_.row, variant_.lanes_along_row());
    if (variant_.split) {
      const std::string part_length = out_.number(part_length_number, "part_length");
      out_.line("const {} begin = get_group_id(1) * {};", size, part_length);
      length = format("min(begin + {}, ({})({}))", part_length, size, length);
    }
    if (!has_idle_items()) {
      out_.line("const {} row = {};", size, wanted);
      if (may_overrun) out_.line("if (row >= row_count) return;");
      out_.line("const {} end = {};", size, length);
    } else {
      out_.line(
          "// Work-items past the last row repeat it without writing, because all must reach each barrier.");
      out_.line("const bool active = {} < row_count;", wanted);
      out_.line("const {0} row = active ? {1} : row_count - 1;\nconst {0} end = {2};", size, wanted, length);
    }
    locate(out_, variant_.outer, step_.outer, "row", variant_.rows_per_team());
    tiles_.read();
  }

  void begin_paragraph(const node_set& roots) {
    out_.blank();
    // Lanes that are rows have no value in common; the compiler shares each one's among the chunks.
    if (variant_.rows_per_team() > 1) return;
    for (const int root : roots) out_.hoist(root);
  }

  LAMINA_COLD void open_steps(bool reversed, bool counted) {
    if (variant_.held) return;
    const int length = variant_.step_length();
    const char* begin = variant_.split ? "begin" : "0";
    const std::string first = variant_.split ? "begin + member" : first_chunk();
    if (reversed) {
      out_.line("// Backwards, because the end of the row is the most likely to be in the cache still.");
      out_.open("for ({0} start = {1} + (end - {2} - 1) / {3} * {3}; start >= {2}; start -= {3})",
                out_.address_type(), first, begin, length);
    } else {
      out_.open(counted ? "for ({} start = {}, steps = 1; start < end; start += {}, ++steps)"
                        : "for ({} start = {}; start < end; start += {})",
                out_.address_type(), first, length);
    }
  }

  void close_steps() {
    if (variant_.held) return;
    out_.close();
    row_.forget();
  }

  // An online sum comes last.
  LAMINA_COLD void declare_accumulators(int pass, bool may_be_long) {
    gathered_.clear();
    for (int part = pass; part < next_pass(pass); ++part) {
      for (const pass_node& each : step_.row.reductions) {
        if (each.pass == part)
          gathered_.emplace_back(code_, out_, out_.names(), each.id, may_be_long, variant_.rows_per_team());
      }
    }
  }

  // The maximum that the pass's online sum is relative to, or null.
  [[nodiscard]] const accumulator* online_peak(int pass) const {
    if (follower_of(pass) == none) return nullptr;
    const node& difference =
        code_.nodes[code_.nodes[code_.nodes[gathered_.back().id].operands[0]].operands[0]];
    return &*std::ranges::find(gathered_, difference.operands[1], &accumulator::id);
  }

  LAMINA_COLD void accumulate(std::size_t first, std::size_t end) {
    row_.open_chunks();
    row_.open_lanes();
    row_.fill_declared();
    for (std::size_t each = first; each < end; ++each) out_.accumulate(gathered_[each]);
    row_.close_lanes();
    row_.close_chunks();
  }

  LAMINA_COLD void accumulate_online(const accumulator& peak, const accumulator& sum) {
    out_.line("// The sum is kept relative to the maximum so far; while that is -inf, it must stay 0.");
    out_.line("const {0} shift = {1} == -INFINITY ? 0 : {1};", c_type(peak.operand), peak.total);
    out_.line("const {} decay = exp(old_peak - shift);\n{} *= decay;\n{} *= decay;", c_type(peak.operand),
              sum.total, sum.recent);
    out_.set_value(peak.id, "shift");
    accumulate(gathered_.size() - 1, gathered_.size());
  }

  // A part of a row may be all -inf where the row is not, so its sum must not become NaN.
  LAMINA_COLD void combine_team(int pass, bool is_part) {
    const accumulator* peak = online_peak(pass);
    const std::string own_peak = peak != nullptr ? out_.names().fresh("own_peak") : "";
    if (peak != nullptr) out_.line("const {} {} = {};", c_type(peak->operand), own_peak, peak->total);
    for (const accumulator& each : gathered_) {
      if (peak != nullptr && &each == &gathered_.back()) {
        out_.line(is_part ? "if ({2} != -INFINITY) {0} *= exp({1} - {2});" : "{0} *= exp({1} - {2});",
                  each.total, own_peak, peak->total);
      }
      reduce_over_team(out_, variant_, each);
      out_.set_value(each.id, each.result());
    }
  }

  LAMINA_COLD std::string partial(const accumulator& gathered, std::string_view part, bool position) {
    const auto place =
        std::ranges::find(step_.row.reductions, gathered.id, &pass_node::id) - step_.row.reductions.begin();
    const std::string workspace = out_.workspace(0, "partials", "long");
    return format("*(global {}*)&{}[(row * {} + {}) * {} + {}]", position ? "int" : c_type(gathered.operand),
                  workspace, out_.number(part_count_number, "part_count"), part,
                  2 * step_.row.reductions.size(), 2 * place + (position ? 1 : 0));
  }

  kernel_printer out_;
  const program& code_;
  const stage& step_;
  const row_variant& variant_;
  tile_mover tiles_;
  sweep row_;
  store_list per_element_{};
  store_list per_row_{};
  std::vector<accumulator> gathered_;
};

// A kernel for each pass and each kind of store, in the order in which `row_chooser` counts them.
LAMINA_COLD inline void print_split_row(program_printer& file, const stage& step,
                                        const row_variant& variant) {
  const auto restore = [&](row_printer& kernel, int end) {
    for (int pass = 0; pass < end; pass = kernel.next_pass(pass)) kernel.restore_pass(pass);
  };
  for (int pass = 0; pass < step.row.passes;) {
    row_printer kernel(file, step, variant, format("pass{}", pass + 1));
    restore(kernel, pass);
    kernel.run_pass(pass);
    kernel.save_partials();
    kernel.finish();
    pass = kernel.next_pass(pass);
  }
  for (const bool elements : {true, false}) {
    row_printer kernel(file, step, variant, elements ? "elements" : "rows");
    if (elements ? !kernel.has_element_stores() : !kernel.has_row_stores()) continue;
    restore(kernel, step.row.passes);
    if (elements) {
      kernel.write_elements();
    } else {
      kernel.compute_row_stores();
      kernel.write_row_stores();
    }
    kernel.finish();
  }
}

LAMINA_COLD inline void print_unsplit_row(program_printer& file, const stage& step,
                                          const row_variant& variant) {
  row_printer kernel(file, step, variant, variant.is_rest ? "rest" : "");
  for (int pass = 0; pass < step.row.passes; pass = kernel.next_pass(pass)) kernel.run_pass(pass);
  kernel.compute_row_stores();
  if (kernel.has_element_stores()) kernel.write_elements();
  if (kernel.has_row_stores()) kernel.write_row_stores();
  kernel.finish();
}

LAMINA_COLD inline void print_row(program_printer& file, const stage& step, const variant_key& key) {
  auto variant = key.load<row_variant>();
  if (variant.split) return print_split_row(file, step, variant);
  print_unsplit_row(file, step, variant);
  if (!variant.whole_groups || variant.group_size == 1) return;
  variant.group_size = 1;
  variant.is_rest = true;
  print_unsplit_row(file, step, variant);
}

}  // namespace lamina::opencl::detail
