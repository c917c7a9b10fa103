#pragma once

// How a group shares a chain's work. It takes a block of rows through one tile of keys after another. Its
// work-items form a grid: those in one line of it share some rows, and take their keys and features in turn.
// On the matrix units, a line is four lanes of a warp, and the instruction says which rows and keys are
// whose.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include <lamina/opencl/tiles/product/hopper.hpp>
#include <lamina/opencl/tiles/sweep/nest.hpp>

namespace lamina::opencl::detail {

// How an operand of the matrix units gets to local memory. Copies are of 16 bytes, and run in the background.
enum class fetched_by : std::int32_t {
  evaluation,
  copies,
  engine
};  // NOLINT(performance-enum-size): no padding.

// Keys, queries or values: the loops of their depth or features, and which way memory is nearer.
struct chain_operand {
  nest_shape inner;
  int runs_along_inner = 0;
  fetched_by fetch = fetched_by::evaluation;
  int is_whole = 0;  // whether it fills its lines in local memory, so that none needs a test
  int held = 0;      // of the depth, where the queries stay in registers or local memory for all tiles
  int width = 0;     // of its lines on the matrix units, filled up with zeros
};

enum class chain_form : std::uint8_t {
  tiled,      // Both products read both factors from local memory.
  held_rows,  // A work-item has whole rows, with their queries in its registers.
  warps,      // on mma.sync
  pipelined,  // on wgmma, with four more warps that load
};

struct chain_variant {
  nest_shape batch, rows;
  std::array<chain_operand, max_scores> keys, queries;
  chain_operand values;
  int items_down = 1, items_across = 1;
  int rows_each = 1, keys_each = 1, features_each = 0;  // of one work-item
  int depth_step = 1;                                   // that is in local memory at once
  int value_step = 1;                                   // keys whose values are
  int run = 1;  // neighbouring keys or features that are one work-item's, in the tiled form
  int query_buffers = 1;
  int has_whole_tiles = 0;       // of keys, so that none needs a test
  int values_among_keys = none;  // the score whose tile of keys holds the values too
  int key_terms = 0;             // that the loaders of a pipeline work out for each key
  chain_form form = chain_form::tiled;
  std::uint8_t buffers = 1;  // tiles of keys and values in local memory
  bool stores_runs = false;  // of neighbouring features
  bool evens_out = false;    // whether the order of the blocks allows for some being longer
  bool wide = false;
  bool split = false;         // whether groups take parts of the keys, which a second kernel merges
  bool is_long = false;       // whether sums are moved to totals now and then
  type storage = type::none;  // of the operands, where warps multiply them on the matrix units

  [[nodiscard]] bool in_warps() const { return storage != type::none; }

  [[nodiscard]] int loaders() const {
    return form == chain_form::pipelined ? warp_group_size : multipliers();
  }
  [[nodiscard]] int multipliers() const { return items_down * items_across; }
  [[nodiscard]] int group_size() const {
    return multipliers() + (form == chain_form::pipelined ? loaders() : 0);
  }
  [[nodiscard]] int merging_items() const { return in_warps() ? warp_group_size : group_size(); }
  [[nodiscard]] int tile_rows() const { return items_down * rows_each; }
  [[nodiscard]] int tile_keys() const { return items_across * keys_each; }
  [[nodiscard]] int tile_features() const { return items_across * features_each; }
};

inline constexpr int part_keys_number = first_free_number, band_number = first_free_number + 1,
                     jobs_number = first_free_number + 2;

// The nodes of the roots that a kernel evaluates itself include one that moves with `indices`.
LAMINA_COLD inline bool moves_with(const program& code, const chain_pattern& chain, const node_set& roots,
                                   index_set indices, const node_set& given) {
  const auto is_given = [&](int id) {
    return given.contains(id) || id == chain.online.shift || is_reduction(code.nodes[id].code);
  };
  for (const int id : reachable(code, roots, is_given)) {
    const node& each = code.nodes[id];
    if (!is_given(id) && (each.code == op::load || each.code == op::index) && (each.indices & indices) != 0)
      return true;
  }
  return false;
}

// What both of a chain's kernels know.
class chain_kernel {
 public:
  kernel_printer& out;
  const stage& step;
  const chain_pattern& chain;
  const chain_variant& variant;
  type held;
  variable rows, features, parts;

  LAMINA_COLD chain_kernel(kernel_printer& printer, const stage& printed, const chain_variant& chosen)
      : out(printer),
        step(printed),
        chain(printed.chain),
        variant(chosen),
        held(printer.code().nodes[printed.chain.scores[0].sum].result) {
    rows = out.define("rows", nest_chunks(out, variant.rows, 1));
    if (chain.has_product()) features = out.define("features", nest_chunks(out, variant.values.inner, 1));
    if (variant.split)
      parts = out.define("parts", "({0} + {1} - 1) / {1}", out.extent(chain.key), part_keys());
  }

  [[nodiscard]] std::string part_keys() const { return out.number(part_keys_number, "part_keys"); }

  [[nodiscard]] LAMINA_COLD store_list stores(bool per_row) const {
    store_list found{};
    for (const detail::store& each : step.stores) {
      if (((out.code().accesses[each.target].indices & chain.features) == 0) == per_row)
        found.push_back(each);
    }
    return found;
  }
};

class chain_group : public chain_kernel {
 public:
  variable item, loader, lane, down, across, batch, part, first_row, end_key;
  std::string begin_key = "0";

  // The blocks of rows that take longest come first. Under a causal mask, those are the last.
  LAMINA_COLD chain_group(kernel_printer& printer, const stage& printed, const chain_variant& chosen)
      : chain_kernel(printer, printed, chosen) {
    item = out.constant(type::i32, "item", dialect::item_in_group);
    const auto place = out.coordinates("down", format("{} / {}", item, variant.items_across), "across",
                                       format("{} % {}", item, variant.items_across));
    loader = variant.form == chain_form::pipelined
                 ? out.constant(type::u32, "loader", "(uint){} % {}", item, variant.loaders())
                 : item;
    if (variant.in_warps()) lane = out.constant(type::u32, "lane", "{} % {}", item, warp_size);
    down = place[0];
    across = place[1];
    blocks_ = out.define("blocks", "({} + {}) / {}", rows, variant.tile_rows() - 1, variant.tile_rows());
    if (variant.form == chain_form::pipelined) return;
    const variable group = variant.evens_out ? group_in_bands() : out.define("group", dialect::group_across);
    take_job(group,
             format(chain.bounds.favours_first_rows ? "{1} % {0}" : "{0} - 1 - {1} % {0}", blocks_, group));
  }

  // In a pipeline, a group stays on its compute unit and takes one *job* after another: a block of rows, and
  // a part of its keys. To even them out it takes two at a time, from both ends of the rows. The loop counts
  // them.
  [[nodiscard]] LAMINA_COLD counter each_job() {
    counter taken = out.loop_over("taken", "uint {0} = 0;; ++{0}");
    const variable job =
        out.constant(wrapping(out.position_type()), "job",
                     variant.evens_out ? "({0} / 2 * {1} + {2}) * 2 + {0} % 2" : "{0} * {1} + {2}", taken,
                     dialect::groups_across, dialect::group_across);
    out.line("if ({} >= {}) break;", job, out.number(jobs_number, "jobs"));
    const variable place = out.define("place", "{} % {}", job, blocks_);
    take_job(job, format(variant.evens_out ? "{0} % 2 == 0 ? {1} - 1 - {0} / 2 : {0} / 2" : "{0}", place,
                         blocks_));
    return taken;
  }

  [[nodiscard]] counter each_row() const { return out.repeat_on_gpu("own_row", variant.rows_each); }
  [[nodiscard]] counter each_key() const { return out.repeat_on_gpu("own_key", variant.keys_each); }
  [[nodiscard]] counter each_feature() const {
    return out.repeat_on_gpu("own_feature", variant.features_each);
  }

  // Within the tile, of one of a work-item's own.
  [[nodiscard]] std::string row_of(const piece& own) const {
    if (variant.in_warps()) return format("{0} / 8 * 16 + {0} % 8 + {1} * 8", down, own);
    if (variant.form == chain_form::held_rows) return format("{} * {} + {}", own, variant.items_down, down);
    return format("{} * {} + {}", down, variant.rows_each, own);
  }
  [[nodiscard]] std::string turn_of(const piece& own) const {
    if (variant.in_warps()) return format("{0} / 2 * 8 + {0} % 2 + {1} * 2", own, across);
    if (variant.run > 1)
      return format("{0} / {1} * {2} + {0} % {1} + {3} * {1}", own, variant.run,
                    variant.run * variant.items_across, across);
    return variant.items_across == 1 ? own.str() : format("{} * {} + {}", own, variant.items_across, across);
  }

  // Past the end, these stand on the last row or key, so that nothing is read which does not exist.
  LAMINA_COLD void place_row(const piece& row) const {
    locate(out, variant.rows, chain.rows, format("min({} + {}, {} - 1)", first_row, row, rows), 1);
  }
  LAMINA_COLD void place_key(const piece& first_key, const piece& key) const {
    out.set_index(chain.key, out.define(out.index_name(chain.key),
                                        variant.has_whole_tiles != 0 ? "{} + {}" : "min({} + {}, {} - 1)",
                                        first_key, key, end_key));
  }

  // The same for a position of an operand's depth or features.
  LAMINA_COLD void place_inner(const chain_operand& operand, index_set inner, const piece& position) const {
    locate(out, operand.inner, inner,
           operand.is_whole != 0 ? position.str()
                                 : format("min(({})({}), {} - 1)", c_type(out.position_type()), position,
                                          nest_chunks(out, operand.inner, 1)),
           1);
  }

  [[nodiscard]] bool needs_rows(const node_set& roots, const node_set& given = {}) const {
    return moves_with(out.code(), chain, roots, chain.rows, given);
  }
  [[nodiscard]] bool needs_keys(const node_set& roots, const node_set& given = {}) const {
    return moves_with(out.code(), chain, roots, only(chain.key), given);
  }

  // `visit(row, key)` is at one of a work-item's own points, placed as far as the roots need.
  template <class Visit>
  void each_point(const piece& first_key, const node_set& roots, const node_set& given,
                  const Visit& visit) const {
    const counter row = each_row();
    if (needs_rows(roots, given)) place_row(row_of(row));
    const counter key = each_key();
    if (needs_keys(roots, given)) place_key(first_key, turn_of(key));
    visit(row, key);
  }

  // The group fills a tile of `lines` by `inner` elements, in the order that is nearest in the tensor.
  // `fill(line, position)` writes one.
  template <class Fill>
  void each_element(int lines, int inner, const chain_operand& operand, const Fill& fill) const {
    constexpr int loads_in_flight = 8;
    const int all = lines * inner, items = variant.loaders(), turns = static_cast<int>(divide_up(all, items));
    out.unroll_on_gpu(std::min(turns, loads_in_flight));
    const counter turn = out.count(type::i32, "load", turns);
    const variable element = out.constant(type::u32, "element", "{} * {} + {}", turn, items, loader);
    const scope exists = out.when(all % items == 0 ? "" : "{} < {}", element, all);
    const int run = operand.runs_along_inner != 0 ? inner : lines;
    const std::string near = format("{} % {}", element, run), far = format("{} / {}", element, run);
    const auto [line, position] = operand.runs_along_inner != 0
                                      ? out.coordinates("line", far, "position", near)
                                      : out.coordinates("line", near, "position", far);
    fill(line, position);
  }

  // An operand at a position of its depth or features, or 0 past their end. Its line must be placed. It has
  // no branch, which would keep each load waiting for the one before.
  [[nodiscard]] LAMINA_COLD std::string value_or_zero(int value, const chain_operand& operand,
                                                      index_set inner, const piece& position,
                                                      const piece& line_exists = "") const {
    std::string exists = line_exists.str();
    place_inner(operand, inner, position);
    if (operand.is_whole == 0)
      append_item(exists, " && ", format("{} < {}", position, nest_chunks(out, operand.inner, 1)));
    return exists.empty() ? out.value(value) : format("{} ? {} : 0", exists, out.value(value));
  }

  // A group of one needs none. In a pipeline, only the lanes of a warp have a row in common.
  void barrier(fence memory = fence::local) const {
    if (variant.form == chain_form::pipelined) return synchronise_warp(out);
    if (variant.group_size() > 1) out.barrier(memory);
  }

 private:
  LAMINA_COLD void take_job(const variable& job, const std::string& block) {
    first_row = out.define("first_row", "({}) * {}", block, variant.tile_rows());
    if (variant.split) {
      part = out.define("part", "{} / {} % {}", job, blocks_, parts);
      begin_key = out.define("begin_key", "{} * {}", part, part_keys()).text;
    }
    end_key = out.define(
        "end_key", variant.split ? format("min({} + {}, {})", begin_key, part_keys(), out.extent(chain.key))
                                 : out.extent(chain.key));
    if (variant.split || variant.batch.count > 0)
      batch = out.define("batch", variant.split ? "{} / {} / {}" : "{} / {}", job, blocks_, parts);
    locate(out, variant.batch, chain.batch, batch, 1);
  }

  // The long blocks of all a band's batches start before the short ones, so that none is left for the end.
  [[nodiscard]] LAMINA_COLD variable group_in_bands() const {
    const std::string band = out.number(band_number, "band");
    const variable turn = out.define("turn_in_band", "{} % ({} * {})", dialect::group_across, band, blocks_);
    const variable first = out.define("first_batch", "({} - {}) / {}", dialect::group_across, turn, blocks_);
    const variable width =
        out.define("batches_in_band", "min({}, {} - {})", band, nest_chunks(out, variant.batch, 1), first);
    return out.define("group", "({0} + {1} % {2}) * {3} + {1} / {2}", first, turn, width, blocks_);
  }

  variable blocks_;
};

}  // namespace lamina::opencl::detail
