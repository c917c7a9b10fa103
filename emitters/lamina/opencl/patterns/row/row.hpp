#pragma once

// The row pattern: a team reduces its row once for each pass, and then stores what follows from the results.

#include <cstddef>
#include <string_view>
#include <vector>

#include <lamina/opencl/patterns/row/choose.hpp>
#include <lamina/opencl/patterns/row/partials.hpp>
#include <lamina/opencl/patterns/row/place.hpp>
#include <lamina/opencl/tiles/sweep/column_tile.hpp>
#include <lamina/opencl/tiles/sweep/short_rows.hpp>

namespace lamina::opencl::detail {

// What a row stage does, in order.
struct row_work {
  std::vector<row_pass> passes;
  store_list early{};  // made by the last of the passes
  store_list per_element{};
  store_list per_row{};

  LAMINA_COLD row_work(const program& code, const stage& step, const row_variant& variant) {
    for (int number = 0; number < step.row.passes; ++number) {
      const int follower = variant.online ? online_follower(code, step.row, number) : none;
      const int sum = follower == none ? none : step.row.reductions[follower].id;
      const int peak = sum == none ? none : rescaling_maximum(code, sum);
      passes.push_back({number, {}, sum == none ? deviations{} : deviations_of(code, sum)});
      for (const pass_node& each : step.row.reductions) {
        if (each.pass == number && each.id != peak)
          passes.back().reducers.push_back(reducer::of(code, each.id));
      }
      if (peak != none) passes.back().reducers.push_back(reducer::rescaled(code, sum));
      if (sum != none) ++number;
    }
    store_list& along = variant.stores_early(step.row) ? early : per_element;
    for (const store& each : step.stores)
      (is_per_row(code, step.row, each) ? per_row : along).push_back(each);
  }

  [[nodiscard]] store_list stores_in(const row_pass& pass) const {
    return &pass == &passes.back() ? early : store_list{};
  }
};

LAMINA_COLD inline void print_whole_rows(program_printer& file, const stage& step, const row_variant& variant,
                                         const row_work& work) {
  kernel_printer out(file, variant.is_rest ? "rest" : "", variant.group_size, variant.wide);
  const row_place place = place_row(out, step, variant);
  row_tile row(out, step, place, variant.row, variant.share, variant.held);
  short_rows copies(out, step, place, variant.share.chunks);

  copies.load(variant.tiled, variant.row, row.points());
  for (const row_pass& pass : work.passes) row.reduce_rows(pass, work.stores_in(pass));
  row.map(work.per_row);
  row.store(work.per_element, variant.reversed);
  copies.store();
  row.store_once(work.per_row);
  out.finish();
}

// The rows of a stage with columns. Where they are split, this is the kernel that stores their elements.
LAMINA_COLD inline void print_rows_and_columns(program_printer& file, const stage& step,
                                               const row_variant& variant, const row_work& work) {
  kernel_printer out(file, variant.split ? "elements" : "", variant.group_size, variant.wide);
  row_series series(out, step, variant);
  row_tile row(out, step, series.place(), variant.row, variant.share, variant.held);
  const partial_states partials(out, step, series.place());
  const store_list per_row = variant.split ? store_list{} : work.per_row;

  column_tile columns(step.row, row);
  {
    const counter turn = series.each_row(work.passes);
    for (const row_pass& pass : work.passes) {
      if (variant.split) {
        partials.reduce_rows(row, pass);
      } else {
        row.reduce_rows(pass);
      }
    }
    row.map(per_row);
    row.store(columns.with_updates(work.per_element), variant.reversed);
    row.store_once(per_row);
    series.end_row(!per_row.empty());
  }
  columns.store();
  out.finish();
}

// One kernel of a split row. It takes over the results of the passes before `next`, and runs that pass if
// there is one. Otherwise it stores the elements, or else what each row has one of.
LAMINA_COLD inline void print_parts_of_rows(program_printer& file, const stage& step,
                                            const row_variant& variant, const row_work& work,
                                            std::string_view suffix, std::size_t next,
                                            bool stores_elements = false) {
  kernel_printer out(file, suffix, variant.group_size, variant.wide);
  const row_place place = place_row(out, step, variant);
  row_tile part(out, step, place, variant.row, variant.share, variant.held);
  const partial_states partials(out, step, place);

  for (std::size_t pass = 0; pass < next; ++pass) partials.reduce_rows(part, work.passes[pass]);
  if (next < work.passes.size()) {
    partials.store(part.reduce_rows(work.passes[next], work.stores_in(work.passes[next])), part);
  } else if (stores_elements) {
    part.store(work.per_element, variant.reversed);
  } else {
    part.map(work.per_row);
    part.store_once(work.per_row);
  }
  out.finish();
}

// The kernels come in the order in which `choose_row` counts them.
LAMINA_COLD inline void print_row(program_printer& file, const stage& step, const variant_key& key) {
  auto variant = key.load<row_variant>();
  const row_work work(file.code(), step, variant);
  const bool has_columns = !step.row.columns.empty();
  if (variant.split) {
    const std::size_t passes = work.passes.size();
    for (std::size_t pass = 0; pass < passes; ++pass)
      print_parts_of_rows(file, step, variant, work, format("pass{}", work.passes[pass].number + 1), pass);
    if (has_columns) {
      print_rows_and_columns(file, step, variant, work);
    } else if (!work.per_element.empty()) {
      print_parts_of_rows(file, step, variant, work, "elements", passes, true);
    }
    if (!work.per_row.empty()) print_parts_of_rows(file, step, variant, work, "rows", passes);
    return;
  }
  if (has_columns) return print_rows_and_columns(file, step, variant, work);
  print_whole_rows(file, step, variant, work);
  if (!variant.whole_groups || variant.group_size == 1) return;
  variant.group_size = 1;
  variant.is_rest = true;
  print_whole_rows(file, step, variant, work);
}

}  // namespace lamina::opencl::detail
