#pragma once

// The kernels that come before a pipelined one, for the operands that the copy engine cannot take where they
// lie. Each writes one to scratch memory with the depth innermost, and so evaluates a factor once.

#include <cstddef>
#include <string>

#include <lamina/opencl/target/constants.hpp>
#include <lamina/opencl/tiles/product/copy_source.hpp>
#include <lamina/opencl/tiles/product/run_tile.hpp>

namespace lamina::opencl::detail {

class preparation {
 public:
  preparation(product_printer& out, int side, const operand& source)
      : out_(out),
        source_(source),
        memory_(out, side, source),
        copy_(memory_.copy()),
        run_{source.storage, out.variant().run} {}

  LAMINA_COLD void print() const {
    out_.describe(format("Writes {} with the depth innermost.",
                         copy_.follows_tensor() ? "a factor's tensor" : "a factor"));
    std::string product;
    for (int position = 1; position < copy_.rank; ++position)
      append_item(product, " * ", memory_.extent(position));
    const variable lines = out_.define("lines", product);
    const variable length = out_.define("length", memory_.extent(0));
    copy_.made_along_depth ? write_straight(lines, length) : write_turned(lines, length);
  }

 private:
  static constexpr data_type chunk{type::u32, 4};

  // Each work-item takes a run.
  LAMINA_COLD void write_straight(const variable& lines, const variable& length) const {
    const variable runs = out_.define("runs", "({} - 1) / {} + 1", length, run_.count);
    const variable item = out_.define("item", dialect::item_in_grid);
    out_.line("if ({} >= {} * {}) return;", item, lines, runs);
    const variable line = out_.define("line", "{} / {}", item, runs);
    const variable first = out_.define("first", "{} % {} * {}", item, runs, run_.count);
    const std::string values = evaluate_run(place_line(line), first, length);
    out_.assign(target(line, first), values);
  }

  // A group reads a step of many lines across them, and writes it along them.
  LAMINA_COLD void write_turned(const variable& lines, const variable& length) const {
    constexpr int group_lines = constants::prepared_lines, group_size = constants::preparing_group;
    const int runs = out_.variant().step_runs();
    const int turns = group_lines * runs / group_size;
    const array_variable tile = out_.declare_local({chunk, "tile", {group_lines, runs + 1}});
    const variable steps = out_.define("steps", "({} - 1) / {} + 1", length, runs * run_.count);
    const variable group = out_.define("group", dialect::group_across);
    const variable top = out_.define("top", "{} / {} * {}", group, steps, group_lines);
    const variable left = out_.define("left", "{} % {} * {}", group, steps, runs * run_.count);
    const variable item = out_.define("item", dialect::item_in_group);
    const std::string start =
        place_line(out_.define("line", "min({} + {} % {}, {} - 1)", top, item, group_lines, lines));
    {
      const counter turn = out_.repeat("turn", turns);
      const variable run = out_.define("run", "{} / {} * {} + {}", item, group_lines, turns, turn);
      const std::string values =
          evaluate_run(start, out_.define("first", "{} + {} * {}", left, run, run_.count), length);
      out_.assign(tile.at(format("{} % {}", item, group_lines), run), values);
    }
    out_.barrier();
    const counter turn = out_.repeat("turn", turns);
    const variable down = out_.define("down", "{} * {} + {} / {}", turn, group_size / runs, item, runs);
    const scope inside = out_.when("{} + {} < {}", top, down, lines);
    out_.assign(
        target(format("({} + {})", top, down), format("{} + {} % {} * {}", left, item, runs, run_.count)),
        tile.at(down, format("{} % {}", item, runs)));
  }

  [[nodiscard]] LAMINA_COLD std::string target(const piece& line, const piece& first) const {
    return dialect::reinterpret(
        dialect::global, chunk,
        memory_.prepared().at(format("{} * ({}) + {}", line, memory_.pitch(), first)));
  }

  [[nodiscard]] LAMINA_COLD std::string evaluate_run(const std::string& start, const variable& first,
                                                     const variable& length) const {
    const array_variable values = out_.declare({run_.unit(), "values", {run_.units()}});
    const counter element = out_.repeat("element", run_.count);
    out_.line("// The last value is repeated past the end, where nothing reads it.");
    const variable at = out_.define("position", "min({} + {}, {} - 1)", first, element, length);
    run_.set(out_, values.text, element, value_at(start, at));
    return vector_from(values, chunk);
  }

  // Sets the factor's indices, or else returns where the line starts in its tensor.
  [[nodiscard]] LAMINA_COLD std::string place_line(const variable& line) const {
    std::string start = copy_.follows_tensor() ? out_.tensor_offset(memory_.tensor()) : "";
    std::string rest = line.text;
    for (int order = copy_.rank - 2; order >= 0; --order) {
      int position = 1;
      while (copy_.axis(position).order != order) ++position;
      const copy_axis& axis = copy_.axis(position);
      const std::string extent = memory_.extent(position);
      const variable at =
          out_.define(copy_.follows_tensor() ? format("at{}", axis.tensor_axis) : out_.index_name(axis.index),
                      order > 0 ? "{} % {}" : "{}", rest, extent);
      rest += format(" / {}", extent);
      if (copy_.follows_tensor()) {
        start += format(" + {} * {}", at, out_.axis_stride(memory_.tensor(), axis.tensor_axis));
      } else {
        out_.set_index(axis.index, at);
      }
    }
    return copy_.follows_tensor() ? out_.define("start", start).text : "";
  }

  // As it is in memory.
  [[nodiscard]] LAMINA_COLD std::string value_at(const std::string& start, const variable& at) const {
    if (copy_.follows_tensor()) {
      const std::string buffer = out_.buffer(memory_.tensor());
      return format("{}[{} + {} * {}]", buffer, start, at,
                    out_.axis_stride(memory_.tensor(), copy_.axis(0).tensor_axis));
    }
    out_.set_index(copy_.axis(0).index, at);
    if (is_copy(out_.code(), source_)) return out_.element(memory_.access_id());
    return out_.to_storage(source_.storage, out_.value(source_.id));
  }

  product_printer& out_;
  const operand& source_;
  copy_source memory_;
  const operand_copy& copy_;
  run_array run_;
};

LAMINA_COLD inline void print_preparations(program_printer& file, const stage& step,
                                           contraction_variant variant) {
  variant.shape.group_size = constants::preparing_group;
  for (int number = 0; number < most_operands; ++number) {
    if (!variant.pipeline.copy(number).is_prepared()) continue;
    const int side = number / max_products;
    const auto position = static_cast<std::size_t>(number % max_products);
    product_printer out(file, numbered(side == 0 ? "left" : "right", position), step, variant);
    preparation(out, side, out.operands(side)[position]).print();
    out.finish();
  }
}

}  // namespace lamina::opencl::detail
