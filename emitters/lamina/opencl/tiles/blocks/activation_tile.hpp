#pragma once

// The activations of one step, in local memory: floats with their scales applied, pairs of 16-bit floats
// for matrix units, or bytes in the order of the weights' quads.

#include <string>

#include <lamina/opencl/tiles/blocks/stream_tile.hpp>

namespace lamina::opencl::detail {

class activation_tile {
 public:
  // Declares the memory, and the registers through which it is filled.
  LAMINA_COLD activation_tile(const block_group& group, int product)
      : group_(group),
        out_(group.out),
        format_(group.product.formats[product]),
        lane_depth_(group.variant.step_periods(product) / group.variant.lanes * format_.layout.period),
        word_values_(group.variant.word_values(format_)),
        share_values_(word_values_ == 2 ? 2 : 4),
        values_(declare_tile({has_words() ? type::u32 : type::f32, 4}, "activations",
                             group.variant.lane_chunks(product, format_))),
        fetched_values_(
            declare_registers(has_words() ? type::u32 : values_.held, "next_activations", share_values_)) {
    const bool has_offset =
        format_.quads.found() && format_.linear.offset.id != none && format_.linear.rounding == type::f32;
    if (!has_words() && has_offset)
      sums_ = declare_tile(type::f32, "activation_sums", lane_depth_ / format_.group);
    if (!has_bytes() || format_.activations.scales.empty()) return;
    scales_ = declare_tile(type::f32, "activation_scales", lane_depth_ / format_.group);
    fetched_scales_ = declare_registers(type::f32, "next_scales", format_.group);
  }

  [[nodiscard]] bool has_bytes() const { return format_.byte_activations != none; }

  // Evaluates a step into registers. Past the end of the depth, it repeats what nothing will read.
  LAMINA_COLD void fetch(const piece& first_period, const variable& periods) const {
    const auto start_of = [&](const share& own, int values) {
      return out_.define("first", "min({0} * {1} + {2} * {3}, {4} * {1} - {3})", first_period,
                         format_.layout.period, own.number, values, periods);
    };
    {
      const share own = each_share(share_values_, true);
      const variable first = start_of(own, share_values_);
      out_.assign(own.of(fetched_values_),
                  has_bytes() ? quad_at(first) : (has_words() ? pair_at(first) : floats_at(first)));
    }
    if (!scales_.exists()) return;
    const share own = each_share(format_.group, true);
    out_.assign(own.of(fetched_scales_), scaled_at(start_of(own, format_.group), none));
  }

  // What was fetched. It ends with a barrier.
  LAMINA_COLD void store() const {
    {
      const share own = each_share(share_values_);
      const std::string line = values_.at(own.row, own.lane);
      out_.assign(
          format("{}[{}]",
                 has_words() ? format("(({}){})", dialect::pointer(dialect::local, type::u32), line) : line,
                 own.place),
          own.of(fetched_values_));
    }
    if (scales_.exists()) {
      const share own = each_share(format_.group);
      out_.assign(scales_.at(own.row, own.lane, own.place), own.of(fetched_scales_));
    }
    out_.barrier();
    if (sums_.exists()) add_up_groups();
  }

  // Declares a group of a row. `number` counts the groups that a lane has in the step.
  [[nodiscard]] LAMINA_COLD array_variable load(const piece& row, const piece& number) const {
    const int chunks = format_.group / (4 * word_values_);
    array_variable held = out_.declare({values_.held.element, "left", {4 * chunks}});
    const counter chunk = out_.repeat("chunk", chunks);
    const variable four = out_.constant(
        values_.held, "four", values_.at(row, group_.lane, format("({}) * {} + {}", number, chunks, chunk)));
    for (int each = 0; each < 4; ++each)
      out_.assign(held.at(format("4 * {} + {}", chunk, each)), format(dialect::component, four, each));
    return held;
  }

  // Of such a group: the scale of bytes, and the sum of floats whose weights have an offset. Or nothing.
  [[nodiscard]] std::string scale(const counter& row, const piece& number) const {
    return element_of(scales_, row, number);
  }
  [[nodiscard]] std::string sum(const counter& row, const piece& number) const {
    return element_of(sums_, row, number);
  }

 private:
  // A loop over the pieces of a step that this work-item takes.
  struct share {
    scope blocks;
    std::string row, turn;
    variable number;
    std::string lane, place;  // of that number

    [[nodiscard]] std::string of(const array_variable& registers) const { return registers.at(row, turn); }
  };

  [[nodiscard]] bool has_words() const { return word_values_ > 1; }
  [[nodiscard]] int turns_for(int values) const {
    return static_cast<int>(divide_up(lane_depth_ / values, group_.variant.columns));
  }

  [[nodiscard]] LAMINA_COLD array_variable declare_tile(data_type held, const char* name, int count) const {
    return out_.declare_local(
        {held, out_.names().fresh(name), {group_.variant.group_rows, group_.variant.lanes, count}});
  }
  [[nodiscard]] LAMINA_COLD array_variable declare_registers(data_type held, const char* name,
                                                             int values) const {
    return out_.declare({held, out_.names().fresh(name), {group_.variant.group_rows, turns_for(values)}});
  }

  [[nodiscard]] std::string element_of(const array_variable& tile, const counter& row,
                                       const piece& number) const {
    return tile.exists() ? tile.at(row, group_.lane, number) : "";
  }

  // Each piece has so many values.
  [[nodiscard]] LAMINA_COLD share each_share(int values, bool places_row = false) const {
    const int count = lane_depth_ / values, all = count * group_.variant.lanes,
              size = group_.variant.group_size();
    share own;
    counter row = out_.repeat_if_several("row", group_.variant.group_rows);
    own.row = row.text;
    own.blocks.nest(std::move(row));
    counter turn = out_.repeat("turn", turns_for(values));
    own.turn = turn.text;
    own.blocks.nest(std::move(turn));
    own.number = out_.constant(type::i32, "number", "{} + {} * {}", group_.item, own.turn, size);
    own.blocks.nest(out_.when(all % size == 0 ? "" : "{} < {}", own.number, all));
    own.lane = format("{} / {}", own.number, count);
    own.place = format("{} % {}", own.number, count);
    if (places_row) group_.place_row(own.row);
    return own;
  }

  // Each group starts at another chunk, so that neighbours read different banks.
  LAMINA_COLD void add_up_groups() const {
    {
      const share own = each_share(format_.group);
      const int chunks = format_.group / 4;
      const variable four = out_.declare(values_.held, "four", 0);
      {
        const counter chunk = out_.repeat("chunk", chunks);
        out_.line(
            "{} += {};", four,
            values_.at(own.row, own.lane, format("{0} * {1} + ({0} + {2}) % {1}", own.place, chunks, chunk)));
      }
      out_.line("{0} = {1}.s0 + {1}.s1 + {1}.s2 + {1}.s3;", sums_.at(own.row, own.lane, own.place), four);
    }
    out_.barrier();
  }

  // The product of a node, which may be none, and the scales.
  [[nodiscard]] LAMINA_COLD std::string scaled_at(const variable& position, int id) const {
    group_.place_depth(position);
    return times_scales(out_, id == none ? "" : out_.value(id), format_.activations.scales);
  }

  [[nodiscard]] LAMINA_COLD std::string floats_at(const variable& first) const {
    const array_variable four = out_.declare({type::f32, "four", {4}});
    const counter each = out_.repeat("each", 4);
    out_.assign(four.at(each),
                scaled_at(out_.define("position", "{} + {}", first, each), format_.activations.varying));
    return format("(float4)({}, {}, {}, {})", four.at(0), four.at(1), four.at(2), four.at(3));
  }

  [[nodiscard]] LAMINA_COLD std::string pair_at(const variable& first) const {
    const variable pair = out_.declare(type::u32, "pair", 0);
    const counter each = out_.repeat("each", 2);
    const std::string value =
        scaled_at(out_.define("position", "{} + {}", first, each), format_.activations.varying);
    out_.line("{} |= (uint){} << 16 * {};", pair, out_.to_storage(group_.variant.pair_type, value), each);
    return pair.text;
  }

  [[nodiscard]] LAMINA_COLD std::string quad_at(const variable& first) const {
    const int spacing = format_.quads.spacing;
    const variable quad = out_.declare(type::u32, "quad", 0);
    const counter byte = out_.repeat("byte", 4);
    group_.place_depth(out_.define("position",
                                   spacing == 1 ? "{0} + {1}" : "{0} / {3} * {3} + {0} / 4 % {2} + {1} * {2}",
                                   first, byte, spacing, 4 * spacing));
    const std::string value = out_.value(format_.byte_activations);
    out_.line("{} |= (uint)({} & 255) << 8 * {};", quad, value, byte);
    return quad.text;
  }

  const block_group& group_;
  kernel_printer& out_;
  const block_format& format_;
  int lane_depth_;
  int word_values_;
  int share_values_;  // that a work-item fetches at a time
  array_variable values_, fetched_values_;
  array_variable scales_, fetched_scales_;
  array_variable sums_;
};

}  // namespace lamina::opencl::detail
