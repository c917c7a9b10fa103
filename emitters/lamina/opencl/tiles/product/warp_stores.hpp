#pragma once

// How a warp stores its 16 rows of a pipelined tile. It passes a strip of their sums at a time through local
// memory of its own, so that each lane gets neighbouring outputs, and no other warp has to wait.

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include <lamina/opencl/tiles/product/boxed_tiles.hpp>
#include <lamina/opencl/tiles/product/early_load.hpp>
#include <lamina/opencl/tiles/product/ring_signals.hpp>

namespace lamina::opencl::detail {

class warp_stores {
 public:
  // Declares the warp's part of the memory at `exchange`.
  LAMINA_COLD warp_stores(product_printer& out, const boxed_tiles& tiles, const piece& exchange,
                          variable warp, variable lane)
      : out_(out),
        tiles_(tiles),
        warp_(std::move(warp)),
        lane_(std::move(lane)),
        strip_(out.variant().pipeline.strip),
        width_(out.variant().pipeline.store_width),
        memory_(out.local_pointer(out.sum_type(), "own_exchange", "({}){} + {} * {}",
                                  dialect::pointer(dialect::local, out.sum_type()), exchange, warp_,
                                  static_cast<int>(out.products()) * warp_rows * strip_)) {}

  // Sends for the loads of the epilogue that one side alone decides, such as a bias.
  LAMINA_COLD void prefetch() const {
    for (const int id : early_loads(out_)) {
      const node& read = out_.code().nodes[id];
      const bool along[] = {varies_along(out_, id, 0), varies_along(out_, id, 1)};
      if (along[0] == along[1] || !is_plain(out_.code().accesses[read.symbol])) continue;
      const scope apart = out_.block();
      const std::string line = along[0] ? format("{} * {} + {} / 2", warp_, warp_rows, lane_)
                                        : format("{} * {}", lane_, out_.shape().columns / warp_size);
      tiles_.place_line(along[0] ? 0 : 1, out_.define("line", line), 1);
      out_.line(R"(__asm__ volatile("prefetch.global.L1 [%0];" :: "l"(&{}));)", out_.element(read.symbol));
    }
  }

  LAMINA_COLD void store(const sum_tile& sums) const {
    out_.unroll_on_gpu(1);
    const counter strip = out_.count(type::i32, "strip", out_.shape().columns / strip_);
    const variable across = out_.define("across", "{} % {} * {}", lane_, strip_ / width_, width_);
    const variable column = out_.define("tile_column", "{} * {} + {}", strip, strip_, across);
    const std::vector<early_load> early = load_early(column);
    synchronise_warp(out_);
    put_strip(sums, strip);
    synchronise_warp(out_);

    const std::string has_column = tiles_.place_line(1, column);
    const counter pass = out_.repeat("pass", passes());
    const variable down = row_in(pass);
    const std::string has_row = tiles_.place_line(0, row_in_tile(down));
    const scope inside = out_.when("{} && {}", has_row, has_column);
    const array_list results = take_results(down, across);
    if (out_.variant().split) return store_partial_sums(results);
    store_outputs(results, early, pass);
  }

 private:
  // In one pass, each lane takes a run of one row of the strip.
  [[nodiscard]] int passes() const { return warp_rows * strip_ / width_ / warp_size; }

  LAMINA_COLD variable row_in(const counter& pass) const {
    return out_.define("down", "{} * {} + {} / {}", pass, warp_rows / passes(), lane_, strip_ / width_);
  }
  LAMINA_COLD variable row_in_tile(const variable& down) const {
    return out_.define("tile_row", "{} * {} + {}", warp_, warp_rows, down);
  }

  [[nodiscard]] LAMINA_COLD std::string place(std::size_t pair, const piece& row, const piece& column) const {
    const std::string name = format("exchange_place{}", strip_);
    out_.file().helper(name, format(R"(
// Runs of four sums are permuted, so that a warp meets no bank twice, whether it writes or reads.
static uint {}(uint row, uint column) {
  return row * {} + (column ^ 4 * (row % 4 * 2 + row % 2 ^ column / 32));
})",
                                    name, strip_));
    return memory_.at(format(pair == 0 ? "{0}({1}, {2})" : "{3} + {0}({1}, {2})", name, row, column,
                             static_cast<int>(pair) * warp_rows * strip_));
  }

  // All are under way at once, and the exchange hides part of their wait.
  [[nodiscard]] LAMINA_COLD std::vector<early_load> load_early(const variable& column) const {
    std::vector<early_load> found;
    for (const int id : early_loads(out_)) found.emplace_back(out_, id, passes());
    if (found.empty()) return found;
    const scope apart = out_.block();
    tiles_.place_line(1, column, width_);
    for (const early_load& each : found) {
      const counter pass = out_.repeat_if_several("pass", each.passes());
      if (varies_along(out_, each.id(), 0)) tiles_.place_line(0, row_in_tile(row_in(pass)), 1);
      each.load(pass);
    }
    return found;
  }

  LAMINA_COLD void put_strip(const sum_tile& sums, const counter& strip) const {
    const data_type two{out_.sum_type().element, 2};
    out_.line("// Registers cannot be picked by a variable, so each strip has a branch of its own.");
    const counter block = out_.repeat("v", out_.shape().columns / 8);
    const scope in_strip = out_.when("{} / {} == {}", block, strip_ / 8, strip);
    const counter half = out_.repeat("u", 2);
    for (std::size_t pair = 0; pair < out_.products(); ++pair) {
      const std::string target = place(pair, format("{} * 8 + {} / 4", half, lane_),
                                       format("{} % {} * 8 + {} % 4 * 2", block, strip_ / 8, lane_));
      out_.line("{} =\n    ({})({}, {});", dialect::reinterpret(dialect::local, two, target), c_type(two),
                sums[pair].at(half, format("2 * {}", block)),
                sums[pair].at(half, format("2 * {} + 1", block)));
    }
  }

  [[nodiscard]] LAMINA_COLD array_list take_results(const variable& row, const variable& column) const {
    const data_type run{out_.sum_type().element, std::min(width_, 4)};
    array_list results;
    for (std::size_t pair = 0; pair < out_.products(); ++pair) {
      results.push_back(out_.declare({out_.sum_type(), numbered("results", pair), {width_}}));
      for (int first = 0; first < width_; first += run.width) {
        const std::string source = place(pair, row, format(first == 0 ? "{}" : "{} + {}", column, first));
        if (width_ == 1) {
          out_.assign(results[pair].at(0), source);
        } else {
          out_.line("{}({} + {}, {});", spread_function(out_.file(), run), results[pair], first,
                    dialect::reinterpret(dialect::local, run, source));
        }
      }
    }
    return results;
  }

  LAMINA_COLD void store_partial_sums(const array_list& results) const {
    const std::string first = partial_sum_place(tiles_.slice(), tiles_.flat_line(0), tiles_.flat_line(1));
    for (std::size_t pair = 0; pair < results.size(); ++pair) {
      run_array{out_.sum_type().element, width_}.store_aligned(out_, results[pair].text,
                                                               partial_sums(out_, pair).at(first));
    }
  }

  LAMINA_COLD void store_outputs(const array_list& results, const std::vector<early_load>& early,
                                 const counter& pass) const {
    const store_list& stores = out_.step().stores;
    const auto run_of = [&](const detail::store& each) {
      return run_array{element_of(out_.code(), each.target), width_};
    };
    // An array for each output that is stored a whole run at a time.
    std::vector<std::string> runs;
    for (const detail::store& each : stores) {
      runs.emplace_back();
      if (!out_.variant().aligned.contains(each.target)) continue;
      runs.back() = out_.names().fresh(out_.access_name(each.target) + "_run");
      out_.declare({run_of(each).unit(), runs.back(), {run_of(each).units()}});
      out_.assume_stride(each.target, out_.variant().innermost_line(1), 1);
    }
    {
      const counter neighbour = each_neighbour(out_, width_);
      for (const early_load& each : early) each.give(pass, neighbour);
      for (std::size_t pair = 0; pair < results.size(); ++pair)
        give_sum(out_, pair, results[pair].at(neighbour));
      out_.compute_before_storing(stores);
      auto run = runs.begin();
      for (const detail::store& each : stores) {
        run->empty() ? out_.store(each) : run_of(each).set(out_, *run, neighbour, out_.stored_value(each));
        ++run;
      }
    }
    auto run = runs.begin();
    for (const detail::store& each : stores) {
      if (!run->empty()) run_of(each).store_aligned(out_, *run, out_.element(each.target));
      ++run;
    }
  }

  product_printer& out_;
  const boxed_tiles& tiles_;
  variable warp_;
  variable lane_;
  int strip_;
  int width_;
  array_variable memory_;
};

}  // namespace lamina::opencl::detail
