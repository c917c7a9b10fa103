#pragma once

// The scatter pattern: writes and adds at computed subscripts. A work-item has one point, and writes only if
// that is the first of its cell. It then takes that cell's points in their order, so no atomics are needed.
// Many points are sorted by their cells first. Among few, each work-item looks through all.

#include <cstddef>
#include <cstdint>
#include <string>

#include <lamina/opencl/target/constants.hpp>
#include <lamina/opencl/target/loop_limit.hpp>
#include <lamina/opencl/tiles/ranked_runs.hpp>
#include <lamina/opencl/tiles/sweep/lane_array.hpp>

namespace lamina::opencl::detail {

struct scatter_variant {
  nest_shape within;
  int merges = none;  // if the points are not sorted
  int group_size = 1;
  int wide = 0;
  int lanes = 1;  // neighbours within a cell, which a work-item adds as one vector
};

inline int scattered_lanes(const stage_call& call, const loop_nest& within) {
  const detail::store& output = call.step.stores[0];
  if (call.target.is_cpu || !adds(output.mode) || within.empty()) return 1;
  const item_share share = choose_vectors(call, within[within.size() - 1], output.target, true);
  return share.vector_accesses.contains(call.layer_plan.code.nodes[output.value].symbol) ? share.lanes : 1;
}

inline void choose_scatter(const stage_call& call, stage_launch& launch) {
  const scatter_shape& places = call.step.ordered.places;
  const std::int64_t points = call.bound.points(places.along);
  launch.exceeds_loop_limit = 2 * static_cast<double>(points) > allowed_turns(call.target);
  if (launch.exceeds_loop_limit) return;
  const loop_nest within = sweep_loops(call, places.within, call.step.stores[0].target);
  scatter_variant variant{shape_of(call, within, launch), none,
                          group_size_for(call.target, constants::ordered_group),
                          call.needs_wide_addresses() ? 1 : 0, scattered_lanes(call, within)};
  number_at(launch, ranked_runs::length_number) = points;
  if (points > constants::most_unsorted_points) {
    variant.merges = ranked_runs::merges_for(points);
    ranked_runs::launch(launch, 1, points, points, type::i32, variant.group_size, true);
  }
  launch.groups[variant.merges == none ? 0 : static_cast<std::size_t>(variant.merges) + 1] = {
      divide_up(call.bound.points(call.step.outer) / variant.lanes, variant.group_size), 1, 1};
  launch.variant.store(variant);
}

// Sets the indices along the scatter.
LAMINA_COLD inline void place_point(kernel_printer& out, const scatter_shape& places, const piece& point) {
  std::string rest = point.str();
  for (int level = places.order.size() - 1; level >= 0; --level) {
    const int index = places.order[level];
    out.set_index(index, level == 0 ? rest : format("{} % {}", rest, out.extent(index)));
    if (level > 0) rest = format("{} / {}", rest, out.extent(index));
  }
}

class scatter_kernel {
 public:
  LAMINA_COLD scatter_kernel(kernel_printer& out, const stage& step, const scatter_variant& variant)
      : out_(out),
        output_(step.stores[0]),
        places_(step.ordered.places),
        merges_(variant.merges),
        lanes_(variant.lanes),
        adds_to_zeros_(step.ordered.adds_to_zeros),
        points_(out.number(ranked_runs::length_number, "points")),
        held_(out.code().nodes[output_.value].result) {
    const variable width = out.define("width", nest_chunks(out, variant.within, lanes_));
    own_ = out.define("own", "{} / {}", dialect::item_in_grid, width);
    out.line("if ({} >= {}) return;", own_, points_);
    locate(out, variant.within, places_.within, format("{} % {}", dialect::item_in_grid, width), lanes_);
    cell_ = out.constant(type::i32, "cell", cell_at(own_));
    out.line("if ({} < 0) return;", cell_);
  }

  LAMINA_COLD void print() const {
    {
      const counter earlier = out_.count(out_.position_type(), "earlier",
                                         is_sorted() ? format("{0} - ({0} > 0)", own_) : "0", own_, 1);
      out_.line("if ({} == {}) return;", cell_at(earlier), cell_);
    }
    out_.blank();
    lanes_ > 1 ? add_vectors() : adds(output_.mode) ? add() : write();
    out_.finish();
  }

 private:
  [[nodiscard]] bool is_sorted() const { return merges_ != none; }

  [[nodiscard]] LAMINA_COLD std::string cell_at(const piece& place) const {
    if (is_sorted()) return ranked_runs::values(out_, merges_, type::i32).at(place);
    place_point(out_, places_, place);
    return out_.value(output_.cell);
  }

  LAMINA_COLD void go_to(const piece& place) const {
    place_point(out_, places_, is_sorted() ? ranked_runs::positions(out_, merges_).at(place) : place.str());
  }

  [[nodiscard]] LAMINA_COLD std::string value_at(const piece& place) const {
    go_to(place);
    return out_.value(output_.value);
  }

  [[nodiscard]] LAMINA_COLD counter each_point_of_cell() const {
    counter later = out_.count(out_.position_type(), "later", own_, points_, 1);
    out_.line("if ({} != {}) {};", cell_at(later), cell_, is_sorted() ? "break" : "continue");
    return later;
  }

  [[nodiscard]] LAMINA_COLD std::string element() const {
    const int tensor = out_.code().accesses[output_.target].tensor;
    std::string address = out_.tensor_offset(tensor), rest = cell_.text;
    for (const int index : members{places_.within}) {
      if (out_.position(index) != "0")
        address += format(" + {} * {}", out_.position(index), out_.stride(output_.target, index));
    }
    for (int axis = max_rank - 1; axis >= 0; --axis) {
      if (!has(places_.addressed_axes, axis)) continue;
      const bool is_outermost = axis == *members{places_.addressed_axes};
      const std::string extent = is_outermost ? "" : out_.axis_extent(tensor, axis);
      address += format(is_outermost ? " + {0} * {2}" : " + {0} % {1} * {2}", rest, extent,
                        out_.axis_stride(tensor, axis));
      rest += format(" / {}", extent);
    }
    return format("{}[{}]", out_.buffer(tensor), address);
  }

  LAMINA_COLD void write() const {
    const variable last = out_.declare(out_.position_type(), "last", own_);
    out_.assign(last, each_point_of_cell());
    const std::string value = value_at(last);
    out_.assign(element(), out_.to_storage(element_of(out_.code(), output_.target), value));
  }

  LAMINA_COLD void add() const {
    const type stored = element_of(out_.code(), output_.target);
    const variable total = out_.declare(wrapping(held_), "total", 0),
                   block = out_.declare(wrapping(held_), "block", 0);
    {
      const counter later = each_point_of_cell();
      out_.line("{} += {};", block, value_at(later));
      carry(later, total, block);
    }
    const std::string target = element();
    out_.assign(target, out_.to_storage(stored, format("({} + {} + {})", total, block,
                                                       out_.from_storage(stored, target))));
  }

  // The indices must be at the first lane.
  LAMINA_COLD lane_array loaded(std::string_view name, int access_id) const {
    lane_array values(out_, name, element_of(out_.code(), access_id), true, 1, lanes_);
    values.declare();
    values.load(0, access_id);
    return values;
  }

  LAMINA_COLD void add_vectors() const {
    const type stored = element_of(out_.code(), output_.target);
    const array_variable total = out_.declare_zeros({wrapping(held_), "total", {lanes_}}),
                         block = out_.declare_zeros({wrapping(held_), "block", {lanes_}});
    out_.redirect(output_.target, element());
    if (!adds_to_zeros_) {
      const lane_array before = loaded("earlier", output_.target);
      const counter lane = out_.repeat("lane", lanes_);
      out_.assign(total.at(lane), before.get(0, lane));
    }
    {
      const counter later = each_point_of_cell();
      go_to(later);
      const lane_array terms = loaded("term", out_.code().nodes[output_.value].symbol);
      const counter lane = out_.repeat("lane", lanes_);
      out_.line("{} += {};", block.at(lane), terms.get(0, lane));
      carry(later, total.at(lane), block.at(lane));
    }
    const lane_array results(out_, "result", stored, true, 1, lanes_);
    results.declare_for_setting();
    {
      const counter lane = out_.repeat("lane", lanes_);
      results.set(0, lane, out_.to_storage(stored, format("({} + {})", total.at(lane), block.at(lane))));
    }
    results.store(output_.target);
  }

  LAMINA_COLD void carry(const counter& place, const piece& total, const piece& block) const {
    out_.line("if ({0} % {1} == 0) {2} += {3}, {3} = 0;", place, constants::scattered_terms_in_a_block, total,
              block);
  }

  kernel_printer& out_;
  const detail::store& output_;
  const scatter_shape& places_;
  int merges_;
  int lanes_;
  bool adds_to_zeros_;
  std::string points_;
  type held_;
  variable own_, cell_;
};

LAMINA_COLD inline void print_scatter(program_printer& file, const stage& step, const variant_key& key) {
  const auto variant = key.load<scatter_variant>();
  print_ranking(file, type::i32, variant.merges, variant.group_size, variant.wide != 0,
                [&](kernel_printer& out, ranked_runs& runs, int) {
                  runs.find_rank([&](const piece& point) {
                    place_point(out, step.ordered.places, point);
                    return out.value(step.stores[0].cell);
                  });
                  runs.pass_on();
                });
  kernel_printer out(file, "", variant.group_size, variant.wide != 0);
  out.describe("A work-item for each point. The first that has a cell writes for all that do.");
  scatter_kernel(out, step, variant).print();
}

}  // namespace lamina::opencl::detail
