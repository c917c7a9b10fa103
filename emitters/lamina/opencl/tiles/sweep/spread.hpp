#pragma once

#include <string>

#include <lamina/opencl/tiles/sweep/point_tile.hpp>

namespace lamina::opencl::detail {

// Gathers a sum of squared deviations in the pass that finds their mean. A work-item keeps the squares about
// the mean of its own terms so far, and moving that centre by d adds d * d for each term.
class spread {
 public:
  // Writes the declarations.
  LAMINA_COLD spread(kernel_printer& out, const deviations& nodes, bool may_be_long)
      : out_(out),
        nodes_(nodes),
        squares_(out, reducer::of(out.code(), nodes.squares), may_be_long),
        real_(squares_.type_of(0)),
        count_(out.declare(out.position_type(), out.names().fresh("count"), 0)),
        centre_(out.declare(real_, out.names().fresh("centre"), 0)) {}

  [[nodiscard]] const deviations& nodes() const { return nodes_; }
  [[nodiscard]] const accumulator& squares() const { return squares_; }

  // Takes in the terms of one step.
  LAMINA_COLD void reduce_rows(point_tile& points) const {
    out_.line("// The squares are about the mean of this work-item's terms so far.");
    const variable before = out_.constant(out_.position_type(), out_.names().fresh("count_before"), count_);
    const variable excess = out_.declare(real_, out_.names().fresh("excess"), 0);
    points.at_each_point(
        [&] { out_.line("{} += {} - {};\n++{};", excess, out_.value(nodes_.term), centre_, count_); });
    const variable move = out_.constant(real_, out_.names().fresh("move"), mean_of(excess, count_));
    squares_.add(0, {format("{0} * {1} * {1}", before, move), tightness::multiplicative});
    out_.line("{} += {};", centre_, move);
    points.at_each_point([&] {
      out_.set_value(nodes_.mean, centre_);
      out_.accumulate(squares_);
    });
  }

  // For squares that were gathered elsewhere, about the mean of `count` terms that add up to `sum`.
  LAMINA_COLD void restore(const piece& squares, const piece& count, const piece& sum) const {
    out_.assign(squares_[0], squares);
    out_.assign(count_, count);
    out_.assign(centre_, mean_of(sum, count_));
  }

  // After the last step. Once all members have the same centre, their squares add up.
  LAMINA_COLD void move_centre_to(const piece& centre) const {
    const variable move = out_.constant(real_, out_.names().fresh("move"), "{} - {}", centre, centre_);
    out_.line("if ({1} > 0) {0} += {1} * {2} * {2};", squares_[0], count_, move);
  }

  [[nodiscard]] LAMINA_COLD std::string mean_of(const piece& sum, const piece& count) const {
    return format("{} / max({}, ({})1)", sum, count, c_type(out_.position_type()));
  }

 private:
  kernel_printer& out_;
  deviations nodes_;
  accumulator squares_;
  type real_;
  variable count_;
  variable centre_;
};

}  // namespace lamina::opencl::detail
