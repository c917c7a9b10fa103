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
        values_{source.storage, copy_.prepared_runs() * chunk_bytes / size_of(source.storage)} {}

  LAMINA_COLD void print() const {
    out_.describe(format("Writes {} with the depth innermost, {} values in each work-item.",
                         copy_.follows_tensor() ? "a factor's tensor" : "a factor", values_.count));
    std::string product;
    for (int position = 1; position < copy_.rank; ++position)
      append_item(product, " * ", memory_.extent(position));
    const variable lines = out_.define("lines", product);
    const variable length = out_.define("length", memory_.extent(0));
    const variable pieces = out_.define("pieces", "({} - 1) / {} + 1", length, values_.count);
    const variable item = out_.define("item", dialect::item_in_grid);
    out_.line("if ({} >= {} * {}) return;", item, lines, pieces);

    // Neighbouring work-items follow the memory that they read.
    const bool along = copy_.made_along_depth;
    const variable line = out_.define("line", along ? "{0} / {1}" : "{0} % {2}", item, pieces, lines);
    const variable first =
        out_.define("first", along ? "{0} % {1} * {3}" : "{0} / {2} * {3}", item, pieces, lines, values_.count);
    const std::string start = place_line(line);
    const array_variable run = out_.declare({values_.unit(), "values", {values_.units()}});
    {
      const counter element = out_.repeat("element", values_.count);
      out_.line("// The last value is repeated past the end, where nothing reads it.");
      const variable at = out_.define("position", "min({} + {}, {} - 1)", first, element, length);
      values_.set(out_, run.text, element, value_at(start, at));
    }
    const std::string place = format("{} * ({}) + {}", line, memory_.pitch(), first);
    values_.store_aligned(out_, run.text, memory_.prepared().at(place));
  }

 private:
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
  run_array values_;
};

LAMINA_COLD inline void print_preparations(program_printer& file, const stage& step, contraction_variant variant) {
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
