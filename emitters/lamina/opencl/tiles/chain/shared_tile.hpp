#pragma once

// A tile of 16-bit queries, keys or values in local memory, from which the matrix units read.

#include <cstddef>
#include <string>
#include <vector>

#include <lamina/opencl/tiles/chain/factors.hpp>

namespace lamina::opencl::detail {

// The values along the depth that one instruction takes.
inline constexpr int slab_values = 16;

class shared_tile {
 public:
  static constexpr int run_values = 8;
  static constexpr int run_bytes = 16;
  // For wgmma, a line lies in blocks of so many runs.
  static constexpr int block_runs = 8;

  // It has a line for each row or key. Its width is the depth or the features, filled up with zeros.
  static int lines_of(const chain_variant& variant, chain_factor which) {
    return which.is_queries() ? variant.tile_rows() : variant.tile_keys();
  }
  static int width_of(const chain_variant& variant, chain_factor which) {
    return which.operand(variant).width;
  }
  // For mma.sync, a line has a spare run, so that eight lines lie in different banks.
  static int line_runs(const chain_variant& variant, chain_factor which) {
    const int runs = width_of(variant, which) / run_values;
    return variant.form == chain_form::pipelined ? static_cast<int>(rounded_up(runs, block_runs)) : runs + 1;
  }
  static int runs_of(const chain_variant& variant, chain_factor which) {
    return lines_of(variant, which) * line_runs(variant, which);
  }
  static int runs_of(const chain_variant& variant, const chain_factors& several) {
    int runs = 0;
    for (const chain_factor& each : several) runs += runs_of(variant, each);
    return runs;
  }

  // Without an address, it declares its own memory.
  LAMINA_COLD shared_tile(const chain_group& group, chain_factor which, const std::string& address = "")
      : group_(group),
        out_(group.out),
        variant_(group.variant),
        which_(which),
        lines_(lines_of(variant_, which)),
        value_(which.value(group.chain)),
        operand_(which.operand(variant_)),
        inner_(which.inner(out_.code(), group.chain)) {
    const std::string name =
        numbered(which.is_values() ? "value_tile" : (which.is_queries() ? "query_tile" : "key_tile"),
                 static_cast<std::size_t>(which.score));
    const data_type run(type::u32, 4);
    memory_ = address.empty() ? out_.declare_local({run, name, {lines_, line_runs(variant_, which)}})
                              : out_.local_pointer(run, name, address);
  }

  [[nodiscard]] const array_variable& memory() const { return memory_; }
  [[nodiscard]] int width() const { return operand_.width; }

  // Lines past the last key are zeros. Queries need no `first_key`.
  LAMINA_COLD void start_load(const piece& first_key = "") const {
    if (operand_.fetch != fetched_by::evaluation) return start_copies(first_key);
    group_.each_element(
        lines_, width_of(variant_, which_), operand_, [&](const variable& line, const variable& position) {
          if (which_.is_queries() ? group_.needs_rows(just(value_)) : group_.needs_keys(just(value_)))
            place_line(first_key, line);
          const std::string value =
              group_.value_or_zero(value_, operand_, inner_, position, line_exists(first_key, line));
          out_.assign(element(line, position), out_.to_storage(variant_.storage, value));
        });
  }

  // Has the cache fetch the queries, while there is no room for them yet.
  LAMINA_COLD void prefetch() const {
    if (operand_.fetch == fetched_by::evaluation) return;
    const int access_id = out_.code().nodes[selection_of(out_.code(), value_, inner_).kept].symbol;
    const scope exists = out_.when("{} < {}", group_.loader, lines_);
    group_.place_row(format("(int){}", group_.loader));
    const counter position = out_.count(out_.position_type(), "position", 0,
                                        nest_chunks(out_, operand_.inner, 1), block_runs * run_values);
    locate(out_, operand_.inner, inner_, position, 1);
    out_.assume_stride(access_id, operand_.inner.index(0), 1);
    out_.line(R"(__asm__ volatile("prefetch.global.L2 [%0];" :: "l"(&{}));)", out_.element(access_id));
  }

  // A lane's share of 16 keys by 16 positions, as the right operands of two mma.sync. Their columns are
  // the keys, or in a tile of values, the positions.
  [[nodiscard]] LAMINA_COLD variable fragments(const counter& keys, const counter& positions) const {
    const lane_layout& lanes = nvidia_lanes;
    const bool turned = which_.is_values();
    const std::string line = turned
                                 ? format(lanes.turned_value[1], keys, group_.lane)
                                 : format("{} * 16 + {}", keys, format(lanes.load_line[1], "", group_.lane));
    const std::string run = turned ? format("{} * 2 + {} / {}", positions,
                                            format(lanes.turned_line[1], "", group_.lane), run_values)
                                   : format(lanes.load_run[1], positions, group_.lane);
    return out_.constant(fragment_type(variant_.storage), "fragments", "{}(\n    {})",
                         fragment_function(out_.file(), variant_.storage, 0, turned), address(line, run));
  }

  // The loaders, or as many others, go through the runs, and `visit(line, run)` writes what is done to each.
  template <class Visit>
  void each_run(const Visit& visit) const {
    const int runs = width_of(variant_, which_) / run_values, all = runs * lines_, items = variant_.loaders();
    const scope apart = out_.block();
    // Otherwise the compiler would keep every run's address in a register from one tile to the next.
    const variable opaque = out_.declare(type::u32, "opaque_loader", group_.loader);
    pin(out_, type::u32, opaque);
    const int turns = static_cast<int>(divide_up(all, items));
    // Unrolled, the queries of two scores take more registers than a loader has.
    const bool is_rolled = which_.is_queries() && group_.chain.scores.size() > 1;
    if (is_rolled) out_.unroll_on_gpu(2);
    const counter turn = is_rolled ? out_.count(type::i32, "copy", turns) : out_.repeat("copy", turns);
    // Where a loader stays in one column, the compiler should see that.
    const bool stays = items % runs == 0;
    const variable number =
        out_.constant(type::u32, "number", stays ? "{0} % {2}" : "{1} * {2} + {0}", opaque, turn, items);
    const variable line = out_.constant(type::u32, "line", stays ? "{2} * {3} + {0} / {1}" : "{0} / {1}",
                                        number, runs, turn, items / runs);
    const scope exists = out_.when(all % items == 0 ? "" : "{} < {}", line, lines_);
    visit(line, out_.constant(type::u32, "run", "{} % {}", number, runs));
  }

  // As `each_run`, in whichever order is cheapest. `visit(run)` gets each as an element.
  template <class Visit>
  void each_in_memory(const Visit& visit) const {
    if (variant_.form != chain_form::pipelined || width_of(variant_, which_) % (block_runs * run_values) != 0)
      return each_run([&](const variable& line, const variable& run) { visit(run_at(line, run)); });
    const counter turn = out_.repeat("copy", runs_of(variant_, which_) / variant_.loaders());
    visit(memory_.at(format("{} * {} + {}", turn, variant_.loaders(), group_.loader)));
  }

  [[nodiscard]] LAMINA_COLD std::string run_at(const piece& line, const piece& run) const {
    if (variant_.form != chain_form::pipelined) return memory_.at(line, run);
    return memory_.at(place_of(line, run));
  }

  // For wgmma, from a line that is a multiple of 8 on.
  [[nodiscard]] LAMINA_COLD variable described(const piece& name, const piece& first_line) const {
    return out_.constant(wrapping(type::i64), name, "{}({})",
                         describe_tile_function(out_.file(), which_.is_values()), address(first_line, 0));
  }

  // In runs.
  [[nodiscard]] LAMINA_COLD std::string place_of(const piece& line, const piece& run) const {
    const std::string place = out_.file().helper("place_of_run", R"(
// A tile lies in blocks of `lines` by 8 runs, and has `across` of those side by side. The runs of a line are
// permuted, so that the same run of 8 lines lies in different banks.
static uint place_of_run(uint line, uint run, uint lines, uint across) {
  return ((line / lines * across + run / 8) * lines + line % lines) * 8 + (run ^ line) % 8;
})");
    return format("{}({}, {}, {}, {})", place, line, run, which_.is_values() ? turned_block_lines : lines_,
                  line_runs(variant_, which_) / block_runs);
  }

  [[nodiscard]] LAMINA_COLD std::string address(const piece& line, const piece& run) const {
    return format("({})&{}", dialect::pointer(dialect::local, type::u8), run_at(line, run));
  }

 private:
  [[nodiscard]] LAMINA_COLD std::string element(const piece& line, const piece& position) const {
    return format("(({})&{})[{} % {}]", dialect::pointer(dialect::local, variant_.storage),
                  run_at(line, format("{} / {}", position, run_values)), position, run_values);
  }

  // Rows past the end repeat the last one.
  [[nodiscard]] LAMINA_COLD std::string line_exists(const piece& first_key, const piece& line) const {
    return which_.is_queries() || variant_.has_whole_tiles != 0
               ? ""
               : format("{} + {} < {}", first_key, line, group_.end_key);
  }

  LAMINA_COLD void place_line(const piece& first_key, const piece& line) const {
    which_.is_queries() ? group_.place_row(line) : group_.place_key(first_key, line);
  }

  LAMINA_COLD void start_copies(const piece& first_key) const {
    each_run([&](const variable& line, const variable& run) {
      const std::string own_line = format("(int){}", line);
      const variable position = out_.define("position", "{} * {}", run, run_values);
      const std::string inside = format("{} < {}", position, nest_chunks(out_, operand_.inner, 1));
      std::string exists = line_exists(first_key, own_line);
      if (operand_.is_whole == 0) append_item(exists, " && ", inside);
      place_line(first_key, own_line);
      const auto [load, condition] = selection_of(out_.code(), value_, inner_);
      if (condition != none) append_item(exists, " && ", out_.value(condition));
      const variable bytes =
          out_.constant(type::i32, "bytes", exists.empty() ? "{1}" : "{0} ? {1} : 0", exists, run_bytes);
      locate(out_, operand_.inner, inner_,
             format(operand_.is_whole != 0 ? "{0}" : "{1} ? {0} : 0", position, inside), 1);
      const int access_id = out_.code().nodes[load].symbol;
      out_.assume_stride(access_id, operand_.inner.index(0), 1);
      const std::string source = out_.element(access_id);
      out_.line("{}({},\n           &{}, {});", copy_function(out_.file()), address(line, run), source,
                bytes);
    });
  }

  const chain_group& group_;
  kernel_printer& out_;
  const chain_variant& variant_;
  chain_factor which_;
  int lines_;
  int value_;
  chain_operand operand_;
  index_set inner_;
  array_variable memory_;
};

// They follow each other from `address` on. Without one, each declares its own memory.
LAMINA_COLD inline std::vector<shared_tile> shared_tiles(const chain_group& group,
                                                         const chain_factors& factors,
                                                         std::string address = "") {
  std::vector<shared_tile> tiles;
  for (const chain_factor& each : factors) {
    const shared_tile& tile = tiles.emplace_back(group, each, address);
    if (!address.empty())
      address = format("{} + {}", tile.memory(), shared_tile::runs_of(group.variant, each));
  }
  return tiles;
}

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
