#pragma once

// Feeds Hopper's matrix units with weights in a block format. The warps that otherwise only start copies
// decode a line each, straight into the ring.

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include <lamina/opencl/patterns/contraction/pipelined.hpp>
#include <lamina/opencl/tiles/blocks/group.hpp>

namespace lamina::opencl::detail {

// A window is a step of the ring, or else a period that has several.
constexpr int pipelined_window_periods(const block_format& own, int step_values) {
  return std::max(step_values / own.layout.period, 1);
}

class ring_decoder {
 public:
  // Finds the line that this work-item has in the tile.
  LAMINA_COLD ring_decoder(pipeline& shared, const block_product& product, const variable& loader, int side)
      : out_(shared.out),
        product_(product),
        side_(side),
        line_(out_.constant(type::i32, "line", "{} % {}", loader, out_.shape().lines(side))) {
    shared.tiles.place_line(side, line_, 1);
    for (std::size_t pair = 0; pair < out_.products(); ++pair) {
      for (int number = 0; const block_stream& each : format_of(pair).layout.streams) {
        starts_.push_back(unit_of(pair, number++) != 0
                              ? point_at_line(out_, each)
                              : out_.define(out_.names().fresh(out_.access_name(each.access) + "_line"),
                                            line_of(out_, each)));
      }
    }
  }

  // Loads the step's windows, and sends for those that follow.
  [[nodiscard]] LAMINA_COLD std::vector<weight_window> load(const counter& step) const {
    std::vector<weight_window> windows;
    auto start = starts_.begin();
    for (std::size_t pair = 0; pair < out_.products(); ++pair) {
      const stream_layout& layout = format_of(pair).layout;
      const variable period = out_.define(numbered("period", pair), "{} * {} / {}", step,
                                          out_.variant().step_values(), layout.period);
      const weight_window& window = windows.emplace_back(
          out_, layout, pipelined_window_periods(format_of(pair), out_.variant().step_values()));
      for (int number = 0; number < layout.streams.size(); ++number, ++start) {
        if (unit_of(pair, number) == 0) {
          window.load_scattered(number, *start, period);
          continue;
        }
        const std::string place = format("{} + {} * {}", *start, period, layout.streams[number].bytes());
        window.load_dense(number, dialect::global_input, place, unit_of(pair, number));
        out_.line(R"(__asm__ volatile("prefetch.global.L2 [%0];" :: "l"({} + {}));)", place,
                  constants::decoded_lead_bytes);
      }
    }
    return windows;
  }

  LAMINA_COLD void store(const std::vector<weight_window>& windows, const counter& step,
                         const ring_buffer& buffer) const {
    const int values = out_.variant().step_values();
    for (std::size_t pair = 0; pair < out_.products(); ++pair) {
      const block_format& own = format_of(pair);
      const operand& source = out_.operand_of(pair, side_);
      const int parts = std::max(own.layout.period / values, 1), groups = values / own.group,
                runs = own.group / 8;
      for (int number = 0; number < parts * groups; ++number) {
        const scope apart =
            parts > 1 ? out_.when("{} % {} == {}", step, parts, number / groups) : out_.block();
        const array_variable pairs =
            weight_group(out_, product_.depth, own, windows[pair], number).as_pairs(source.storage);
        const counter run = out_.repeat("run", runs);
        const std::string target =
            buffer.run_address(side_, source, 0, line_, format("{} + {}", number % groups * runs, run));
        out_.line(
            "*({0})({1}) =\n    (uint4)({2}[4 * {3}], {2}[4 * {3} + 1], {2}[4 * {3} + 2], {2}[4 * {3} + 3]);",
            dialect::pointer(dialect::local, unit_type(chunk_bytes)), target, pairs, run);
      }
    }
  }

 private:
  [[nodiscard]] const block_format& format_of(std::size_t pair) const {
    return product_.formats[static_cast<int>(pair)];
  }
  [[nodiscard]] int unit_of(std::size_t pair, int stream) const {
    return out_.variant().pipeline.decoded_units[pair][static_cast<std::size_t>(stream)];
  }

  product_printer& out_;
  const block_product& product_;
  int side_;
  variable line_;
  std::vector<variable> starts_;  // of each format's streams in turn
};

LAMINA_COLD inline void decode_in_pipeline(pipeline& shared, const block_product& product,
                                           const variable& turn) {
  product_printer& out = shared.out;
  const int side = out.variant().pipeline.decoded_side();
  const variable loader = start_loading(shared);
  const tensor_maps maps(out, shared.exchange, loader);
  out.line("if ({} >= {}) return;", loader, out.shape().lines(side));
  {
    const scope copies = out.when("{} == 0", loader);
    maps.acquire();
  }
  const counter tile = shared.tiles.each_tile();
  shared.tiles.place_boxes(tile);
  const ring_decoder decoder(shared, product, loader, side);
  const counter step = shared.tiles.each_step(turn);
  const std::vector<weight_window> windows = decoder.load(step);
  const array_variable signal = shared.signals.await_vacant(turn);
  const ring_buffer buffer(out, shared.ring, turn);
  {
    const scope copies = out.when("{} == 0", loader);
    shared.signals.expect_copies(signal);
    shared.tiles.place_step(step);
    maps.start_copies(shared.tiles, buffer, signal);
  }
  decoder.store(windows, step, buffer);
  write_hopper_ptx(out, "fence.proxy.async.shared::cta");
  synchronise_warp(out);
  out.line("if ({} % {} == 0) {}({});", loader, warp_size, arrive_function(out.file()), signal);
}

}  // namespace lamina::opencl::detail
