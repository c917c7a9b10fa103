#pragma once

// Multiplies a few rows by weights in a block format. Each work-item decodes windows of one column, so the
// activations that neighbouring work-items need are the same.

#include <cstddef>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include <lamina/opencl/tiles/blocks/unit_sums.hpp>
#include <lamina/opencl/tiles/product/multiply.hpp>

namespace lamina::opencl::detail {

class streamed_sum {
 public:
  // Declares the local memory, and a total for each row.
  LAMINA_COLD streamed_sum(const block_group& group, int product)
      : group_(group),
        out_(group.out),
        format_(group.product.formats[product]),
        product_(product),
        activations_(group, product),
        totals_(out_.declare_zeros({type::f32,
                                    numbered("totals", static_cast<std::size_t>(product)),
                                    {group.variant.uses_units() ? 4 : group.variant.group_rows}})) {
    copy_tables(out_, format_.layout, group.item, group.variant.group_size());
    group.place_column(format("{} / {}", group.item, group.variant.lanes));
    for (int number = 0; number < format_.layout.streams.size(); ++number) {
      const int unit = group.variant.unit(product, number);
      tiles_.push_back(
          unit == 0 ? nullptr
                    : std::make_unique<stream_tile>(group, product, format_.layout.streams[number], unit));
    }
    group.place_column(group.column);
    for (const block_stream& each : format_.layout.streams) {
      const bool is_copied = tiles_[lines_.size()] != nullptr;
      lines_.push_back(is_copied ? variable{}
                                 : out_.define(out_.names().fresh(out_.access_name(each.access) + "_line"),
                                               line_of(out_, each)));
    }
  }

  [[nodiscard]] const array_variable& totals() const { return totals_; }

  LAMINA_COLD void add_all(const variable& depth) const {
    const step_shape& shape = group_.variant.step(product_);
    const int step_periods = group_.variant.step_periods(product_);
    const variable periods = out_.define(numbered("periods", static_cast<std::size_t>(product_)), "{} / {}",
                                         depth, format_.layout.period);
    fetch("0", periods);
    const counter first =
        out_.count(out_.position_type(), "first_period", 0,
                   group_.has_rows.empty() ? periods.text : format("({} ? {} : 0)", group_.has_rows, periods),
                   step_periods);
    for (const auto& tile : tiles_) {
      if (tile != nullptr) tile->store(first, periods);
    }
    activations_.store();
    {
      const scope has_next = out_.when("{} + {} < {}", first, step_periods, periods);
      fetch(format("({} + {})", first, step_periods), periods);
    }
    {
      out_.unroll_on_gpu(1);
      const counter turn = out_.count(type::i32, "turn", shape.turns);
      const variable period = out_.constant(type::i32, "period", "({} * {} + {}) * {}", group_.lane,
                                            shape.turns, turn, shape.window_periods);
      const std::string exists = format("{} + {} < {}", first, period, periods);
      const bool is_ragged = group_.variant.is_ragged != 0;
      const scope inside = out_.when(is_ragged ? "" : "{}", exists);
      add_window(load_window(first, period), turn, is_ragged ? format("({})", exists) : "");
    }
    out_.barrier();
  }

 private:
  LAMINA_COLD void fetch(const piece& first_period, const variable& periods) const {
    for (const auto& tile : tiles_) {
      if (tile != nullptr) tile->fetch(first_period, periods);
    }
    activations_.fetch(first_period, periods);
  }

  [[nodiscard]] LAMINA_COLD weight_window load_window(const counter& first, const variable& period) const {
    const int periods = group_.variant.step(product_).window_periods;
    weight_window window(out_, format_.layout, periods);
    for (int number = 0; number < format_.layout.streams.size(); ++number) {
      const auto place = static_cast<std::size_t>(number);
      if (tiles_[place] == nullptr) {
        window.load_scattered(number, lines_[place], format("({} + {})", first, period));
      } else {
        window.load_dense(number, dialect::local, tiles_[place]->pointer_to(period),
                          std::gcd(window_bytes(format_.layout.streams[number], periods), 4));
      }
    }
    return window;
  }

  LAMINA_COLD void add_window(const weight_window& window, const counter& turn,
                              const std::string& exists) const {
    const int groups = group_.variant.step(product_).window_periods * format_.groups();
    for (int number = 0; number < groups; ++number) {
      const scope apart = out_.block();
      const weight_group weights(out_, group_.product.depth, format_, window, number);
      const std::string place = format("{} * {} + {}", turn, groups, number);
      if (group_.variant.uses_units()) {
        add_in_units(group_, weights, activations_, place, exists, totals_, format_.group);
      } else {
        activations_.has_bytes() ? add_bytes(weights, place) : add_floats(weights, place);
      }
    }
  }

  LAMINA_COLD void add_floats(const weight_group& group, const std::string& place) const {
    const array_variable weights = group.as_floats();
    const std::string late = group.late_scale();
    const variable scale = out_.constant(type::f32, "scale", late.empty() ? "1.0f" : late);
    const std::string added = group.late_offset();
    const variable offset = added.empty() ? variable{} : out_.constant(type::f32, "offset", added);
    const counter row = out_.repeat_if_several("row", group_.variant.group_rows);
    const array_variable left = activations_.load(row, place);
    const variable sum = out_.declare(type::f32, "sum", 0);
    {
      const counter at = out_.repeat("at", format_.group);
      out_.add_product(sum, weights.at(at), left.at(at));
    }
    out_.add_product(totals_.at(row), sum, scale);
    if (offset.exists()) out_.add_product(totals_.at(row), activations_.sum(row, place), offset);
  }

  // Where the codes fit signed bytes with their addend, no sum of the activations is needed for that.
  LAMINA_COLD void add_bytes(const weight_group& group, const std::string& place) const {
    const int addend = format_.quads.addend;
    const bool is_signed =
        addend != 0 && includes(range_of(type::i8), {addend, addend + (1 << format_.quads.bits) - 1});
    if (is_signed) {
      const counter quad = out_.repeat("quad", format_.quads_in_group());
      out_.line("{0} = ({0} + {1}) ^ 0x80808080u;", group.codes().at(quad),
                hexadecimal(static_cast<std::uint32_t>(128 + addend) * 0x01010101U));
    }
    const std::string whole = group.late_scale();
    const variable scale = out_.constant(type::f32, "scale", whole.empty() ? "1.0f" : whole);
    const std::string added = group.whole_offset(scale, is_signed ? 0 : addend);
    const variable offset = added.empty() ? variable{} : out_.constant(type::f32, "offset", added);

    const counter row = out_.repeat_if_several("row", group_.variant.group_rows);
    const array_variable left = activations_.load(row, place);
    const auto dot_with = [&](const char* name, type signedness, const std::string& codes) {
      const variable sum = out_.declare(type::u32, name, 0);
      const counter quad = out_.repeat("quad", format_.quads_in_group());
      out_.line("{0} = {1}({2}, {3}, {0});", sum, byte_dot_function(out_.file(), signedness, type::i8),
                format(codes, quad), left.at(quad));
      return format("(float)as_int({})", sum);
    };
    const std::string products = dot_with(
        "products", is_signed || format_.quads.bits < 8 ? type::i8 : type::u8, group.codes().at("{0}"));
    const variable sum = out_.declare(type::f32, "sum", format("{} * {}", products, scale));
    if (offset.exists()) out_.add_product(sum, dot_with("bytes", type::i8, four_ones), offset);
    const std::string own_scale = activations_.scale(row, place);
    out_.add_product(totals_.at(row), sum, own_scale.empty() ? "1.0f" : own_scale);
  }

  const block_group& group_;
  kernel_printer& out_;
  const block_format& format_;
  int product_;
  activation_tile activations_;
  array_variable totals_;
  std::vector<std::unique_ptr<stream_tile>> tiles_;  // null for a stream that is read where it lies
  std::vector<variable> lines_;                      // of those
};

LAMINA_COLD inline block_group place_block_group(kernel_printer& out, const block_product& product,
                                                 const block_variant& variant) {
  block_group group{
      out, product, variant, out.constant(type::i32, "item", dialect::item_in_group), {}, {}, {}, {}, {}, {}};
  const auto [column, lane] = out.coordinates(
      "column", format(variant.uses_units() ? "{} / 4 % {}" : "{} % {}", group.item, variant.columns), "lane",
      format(variant.uses_units() ? "{0} / 4 / {1} * 4 + {0} % 4" : "{0} / {1}", group.item,
             variant.columns));
  group.column = column;
  group.lane = lane;
  std::string rows;
  for (const int index : variant.rows) append_item(rows, " * ", out.extent(index));
  group.rows = out.define("rows", variant.sorts != 0 ? slot_count(out) : (rows.empty() ? "1" : rows));
  // Groups that share their weights follow each other, and find them in the cache.
  const variable number = out.define("group", dialect::group_across);
  const variable row_tiles = out.define("row_tiles", "({} - 1) / {} + 1", group.rows, variant.group_rows);
  const variable column_tiles =
      out.define("column_tiles", "({} - 1) / {} + 1", out.extent(product.column), variant.columns);
  group.first_row = out.define("first_row", "{} % {} * {}", number, row_tiles, variant.group_rows);
  group.first_column =
      out.define("first_column", "{} / {} % {} * {}", number, row_tiles, column_tiles, variant.columns);
  place_by_division(out, variant.batch, format("{} / {} / {}", number, row_tiles, column_tiles));
  if (variant.sorts != 0) group.has_rows = place_leading_row(out, variant.rows, group.first_row);
  return group;
}

// The first lanes add up the totals of all, each for one row.
LAMINA_COLD inline void store_totals(const block_group& group, const stage& step, const array_list& totals) {
  kernel_printer& out = group.out;
  const block_variant& variant = group.variant;
  const int parts = variant.uses_units() ? variant.lanes / 4 : variant.lanes;
  const array_variable shared =
      out.declare_local({type::f32, "lane_totals", {variant.group_rows, parts, variant.columns}});
  std::vector<variable> results;
  for (const array_variable& each : totals) {
    if (!results.empty()) out.barrier();
    if (variant.uses_units()) {
      share_unit_sums(group, each, shared);
    } else {
      const counter row = out.repeat_if_several("row", variant.group_rows);
      out.assign(shared.at(row, group.lane, group.column), each.at(row));
    }
    out.barrier();
    results.push_back(out.declare(type::f32, numbered("result", results.size()), 0));
    const scope has_row = out.when("{} < {}", group.lane, variant.group_rows);
    const counter other = out.repeat("other", parts);
    out.line("{} += {};", results.back(), shared.at(group.lane, other, group.column));
  }
  const std::string row = format("{} + {}", group.first_row, group.lane);
  const scope inside =
      out.when("{} < {} && {} && {} + {} < {}", group.lane, variant.group_rows,
               variant.sorts != 0 ? row_in_slot(out, row) + " >= 0" : format("{} < {}", row, group.rows),
               group.first_column, group.column, out.extent(group.product.column));
  group.place_row(group.lane);
  const contraction_pattern& sums = step.contraction;
  for (int product = 0; const variable& each : results)
    out.set_value(sums.fold != none ? sums.fold : sums.products[product++].sum, each);
  out.store_all(step.stores);
}

LAMINA_COLD inline void print_streamed_blocks(program_printer& file, const stage& step,
                                              const block_product& product, const block_variant& variant) {
  if (variant.sorts != 0)
    print_row_sorter(file, variant.rows, product.selector, variant.group_rows, variant.wide != 0);
  kernel_printer out(file, "", variant.group_size(), variant.wide != 0);
  out.describe(
      format("Each work-group sums {} x {} outputs. {} work-items share a column, and decode its blocks in "
             "registers.",
             variant.group_rows, variant.columns, variant.lanes));
  const block_group group = place_block_group(out, product, variant);
  const depth_indices indices = product.depth;
  const variable depth = indices.outer == none
                             ? out.define("depth", out.extent(indices.inner))
                             : out.define("depth", "{} * {}", out.extent(indices.outer), indices.span);
  array_list totals;
  for (int number = 0; number < product.formats.size(); ++number) {
    out.blank();
    const streamed_sum sum(group, number);
    out.blank();
    sum.add_all(depth);
    totals.push_back(sum.totals());
  }
  out.blank();
  store_totals(group, step, totals);
  out.finish();
}

}  // namespace lamina::opencl::detail
