#pragma once

// A tile of 16-bit keys or values in local memory, from which the matrix units read.

#include <string>

#include <lamina/opencl/tiles/chain/group.hpp>
#include <lamina/opencl/tiles/product/ptx.hpp>

namespace lamina::opencl::detail {

class shared_tile {
 public:
  static constexpr int run_values = 8;
  static constexpr int run_bytes = 16;

  // A line has a spare run, so that eight lines lie in different banks.
  static constexpr int line_runs(int width) { return width / run_values + 1; }

  // It has a line for each key. `width` is the count of `inner`, filled up with zeros to whole slabs.
  LAMINA_COLD shared_tile(const chain_group& group, const char* name, int value, const chain_operand& operand,
                          index_set inner, int width)
      : group_(group), out_(group.out), value_(value), operand_(operand), inner_(inner), width_(width) {
    memory_ =
        out_.declare_local({data_type(type::u32, 4), name, {group.variant.tile_keys(), line_runs(width)}});
  }

  // The tile is whole after `await_tiles`. Lines past the last key are zeros.
  LAMINA_COLD void start_load(const piece& first_key) const {
    if (operand_.is_copied != 0) return start_copies(first_key);
    group_.each_element(
        group_.variant.tile_keys(), width_, operand_, [&](const variable& line, const variable& position) {
          const scope inside =
              out_.when("{} + {} < {} && {} < {}", first_key, line, group_.end_key, position, count());
          if (group_.needs_keys(just(value_))) group_.place_key(first_key, line);
          locate(out_, operand_.inner, inner_, position, 1);
          out_.assign(element(line, position),
                      out_.to_storage(group_.variant.storage, out_.expression(value_).text));
          inside.otherwise();
          out_.assign(element(line, position), 0);
        });
  }

  // A lane's share of 16 keys by 16 positions, as the right operands of two instructions. Their columns are
  // the keys, or if `turned`, the positions.
  [[nodiscard]] LAMINA_COLD variable fragments(const counter& keys, const counter& positions,
                                               bool turned) const {
    const lane_layout& lanes = nvidia_lanes;
    const std::string line = turned
                                 ? format(lanes.turned_value[1], keys, group_.lane)
                                 : format("{} * 16 + {}", keys, format(lanes.load_line[1], "", group_.lane));
    const std::string run = turned ? format("{} * 2 + {} / {}", positions,
                                            format(lanes.turned_line[1], "", group_.lane), run_values)
                                   : format(lanes.load_run[1], positions, group_.lane);
    const type storage = group_.variant.storage;
    return out_.constant(fragment_type(storage), "fragments", "{}(\n    {})",
                         fragment_function(out_.file(), storage, 0, turned), address(line, run));
  }

  [[nodiscard]] LAMINA_COLD std::string element(const piece& line, const piece& position) const {
    return format("(({}){})[{}]", dialect::pointer(dialect::local, group_.variant.storage), memory_.at(line),
                  position);
  }

  // The group goes through the runs, and `visit(line, run)` writes what is done to each.
  template <class Visit>
  void each_run(const Visit& visit) const {
    const int runs = width_ / run_values, all = runs * group_.variant.tile_keys(),
              items = group_.variant.group_size();
    const counter turn = out_.repeat("turn", static_cast<int>(divide_up(all, items)));
    const variable number = out_.constant(type::u32, "number", "{} * {} + {}", turn, items, group_.item);
    const scope exists = out_.when(all % items == 0 ? "" : "{} < {}", number, all);
    const auto [line, run] =
        out_.coordinates("line", format("{} / {}", number, runs), "run", format("{} % {}", number, runs));
    visit(line, run);
  }

  [[nodiscard]] std::string run_at(const piece& line, const piece& run) const {
    return memory_.at(line, run);
  }

 private:
  [[nodiscard]] std::string count() const { return nest_chunks(out_, operand_.inner, 1); }

  [[nodiscard]] LAMINA_COLD std::string address(const piece& line, const piece& run) const {
    return format("({})&{}", dialect::pointer(dialect::local, type::u8), run_at(line, run));
  }

  LAMINA_COLD void start_copies(const piece& first_key) const {
    each_run([&](const variable& line, const variable& run) {
      const variable position = out_.define("position", "{} * {}", run, run_values);
      const variable bytes = out_.constant(type::i32, "bytes", "{} + {} < {} && {} < {} ? {} : 0", first_key,
                                           line, group_.end_key, position, count(), run_bytes);
      group_.place_key(first_key, line);
      locate(out_, operand_.inner, inner_, format("{} > 0 ? {} : 0", bytes, position), 1);
      const int access_id = out_.code().nodes[value_].symbol;
      out_.assume_stride(access_id, operand_.inner.index(0), 1);
      const std::string source = out_.element(access_id);
      out_.line("{}({},\n           &{}, {});", copy_function(out_.file()), address(line, run), source,
                bytes);
    });
  }

  const chain_group& group_;
  kernel_printer& out_;
  int value_;
  const chain_operand& operand_;
  index_set inner_;
  int width_;
  array_variable memory_;
};

// Waits for this work-item's own copies.
LAMINA_COLD inline void await_copies(kernel_printer& out) {
  write_ptx(out, "cp.async.commit_group");
  write_ptx(out, "cp.async.wait_group 0");
}

// After it, what was being loaded is whole, and what was being read may be loaded again.
LAMINA_COLD inline void await_tiles(kernel_printer& out) {
  await_copies(out);
  out.barrier();
}

}  // namespace lamina::opencl::detail
