#pragma once

// The scan pattern: running sums along a line. A team takes a part of a line in steps, in each of which a
// work-item has a few neighbouring values. If there are several parts, an earlier kernel leaves their sums.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>

#include <lamina/opencl/target/constants.hpp>
#include <lamina/opencl/target/loop_limit.hpp>
#include <lamina/opencl/tiles/sweep/nest.hpp>

namespace lamina::opencl::detail {

struct scan_variant {
  nest_shape lines;
  int group_size = 1;
  int team_size = 1;
  int split = 0;
  int wide = 0;
};

inline constexpr int scan_steps_number = first_free_number, scan_parts_number = first_free_number + 1;

inline void choose_scan(const stage_call& call, stage_launch& launch) {
  const stage& step = call.step;
  const node& values = call.layer_plan.code.nodes[step.stores[0].value];
  const index_set across = step.outer & ~only(step.ordered.index);
  const std::int64_t lines = call.bound.points(across), length = call.bound.extents[step.ordered.index];
  scan_variant variant{shape_of(call, sweep_loops(call, across, values.symbol), launch)};
  const int room = call.target.local_memory_bytes / size_of(values.result);
  variant.group_size = group_size_for(call.target, std::min(constants::ordered_group, room));
  variant.wide = call.needs_wide_addresses() ? 1 : 0;
  // Where lines lie side by side, so do the work-items that take one each.
  const bool adjoin = lines >= warp_size &&
                      call.nearest(values.symbol, across) < call.distance(values.symbol, step.ordered.index);
  if (!adjoin && !call.target.is_cpu)
    variant.team_size = power_of_two_above(divide_up(length, constants::scanned_run), variant.group_size);

  const std::int64_t all_steps = divide_up(length, std::int64_t{variant.team_size} * constants::scanned_run);
  const std::int64_t to_fill = call.target.compute_units *
                               (call.target.is_cpu ? 2 : constants::items_to_fill_a_unit) /
                               (lines * variant.team_size);
  // Each part adds up the sums of all earlier ones, which should not be more work than its own values are.
  const std::int64_t wanted =
      std::clamp<std::int64_t>(to_fill, 1, static_cast<std::int64_t>(std::sqrt(length)));
  const std::int64_t steps =
      std::max(std::min<std::int64_t>(divide_up(all_steps, wanted), call.target.max_loop_turns / 64),
               constants::fewest_scan_steps);
  const std::int64_t parts = divide_up(all_steps, steps);
  launch.exceeds_loop_limit = parts / variant.team_size + 32 * steps > call.target.max_loop_turns;
  variant.split = parts > 1 ? 1 : 0;
  number_at(launch, scan_steps_number) = std::min(steps, all_steps);
  number_at(launch, scan_parts_number) = parts;
  launch.groups[0] =
      launch.groups[1] = {divide_up(lines * parts * variant.team_size, variant.group_size), 1, 1};
  launch.workspace_bytes[0] = lines * parts * size_of(values.result);
  launch.variant.store(variant);
}

class scan_kernel {
 public:
  // Teams past the last one repeat it without writing, to reach the barriers.
  LAMINA_COLD scan_kernel(kernel_printer& out, const stage& step, const scan_variant& variant)
      : out_(out),
        step_(step),
        variant_(variant),
        held_(wrapping(out.code().nodes[step.stores[0].value].result)),
        steps_(out.number(scan_steps_number, "steps")) {
    lines_ = out.define("lines", nest_chunks(out, variant.lines, 1));
    const std::string parts = variant.split != 0 ? out.number(scan_parts_number, "parts") : "1";
    const variable team = out.define("team", "{} / {}", dialect::item_in_grid, variant.team_size);
    is_real_ = out.constant(type::boolean, "is_real", "{} < {} * {}", team, lines_, parts);
    member_ = out.constant(type::i32, "member", "{} % {}", dialect::item_in_group, variant.team_size);
    part_ = out.define("part", "min({} / {}, ({}){} - 1)", team, lines_, c_type(out.position_type()), parts);
    line_ = out.define("line", "{} % {}", team, lines_);
    locate(out, variant.lines, step.outer & ~only(step.ordered.index), line_, 1);
    if (variant.team_size > 1) exchange_ = out.declare_local({held_, "exchange", {variant.group_size}});
    out.blank();
  }

  LAMINA_COLD void print_sums_of_parts() const {
    const long_sum own = start_sum("own");
    {
      const counter step = out_.count(out_.position_type(), "step", steps_);
      add_to(own, load_run(step).at(constants::scanned_run - 1));
    }
    const variable total = scan_team(value_of(own)).total;
    out_.line("if ({} && {} == 0) {} = {};", is_real_, member_, sum_of_part(part_), total);
    out_.finish();
  }

  LAMINA_COLD void print_running_sums() const {
    const long_sum carried = start_sum("carried");
    if (variant_.split != 0) {
      const scope apart = out_.block();
      const long_sum own = start_sum("own");
      {
        const counter earlier =
            out_.count(out_.position_type(), "earlier", member_, part_, variant_.team_size);
        add_to(own, sum_of_part(earlier));
      }
      out_.assign(carried.total, scan_team(value_of(own)).total);
    }
    {
      const counter step = out_.count(out_.position_type(), "step", steps_);
      const array_variable sums = load_run(step);
      const team_sums found = scan_team(sums.at(constants::scanned_run - 1), true);
      const variable before = out_.constant(held_, "before", "{} + {}", value_of(carried), found.before);
      add_to(carried, found.total);
      const counter each = out_.repeat("each", constants::scanned_run);
      const variable at = place(step, each);
      const scope exists = out_.when("{} && {} < {}", is_real_, at, out_.extent(step_.ordered.index));
      out_.set_index(step_.ordered.index, at);
      out_.line("{} = {} + {};", out_.element(step_.stores[0].target), before, sums.at(each));
    }
    out_.finish();
  }

 private:
  struct team_sums {
    variable before;  // of the earlier members' values
    variable total;
  };

  // A sum of floats keeps what its roundings lost.
  struct long_sum {
    variable total, lost;
  };

  [[nodiscard]] LAMINA_COLD long_sum start_sum(const char* name) const {
    return {out_.declare(held_, name, 0),
            is_real_sum() ? out_.declare(held_, format("lost_from_{}", name), 0) : variable{}};
  }
  LAMINA_COLD void add_to(const long_sum& sum, const piece& term) const {
    if (is_real_sum()) out_.line("{0} += ({1} - ({1} + {2})) + {2};", sum.lost, sum.total, term);
    out_.line("{} += {};", sum.total, term);
  }
  [[nodiscard]] LAMINA_COLD std::string value_of(const long_sum& sum) const {
    return is_real_sum() ? format("({0} + (isfinite({1}) ? {1} : 0))", sum.total, sum.lost) : sum.total.text;
  }
  [[nodiscard]] bool is_real_sum() const { return is_float(out_.code().nodes[step_.stores[0].value].result); }

  [[nodiscard]] LAMINA_COLD std::string sum_of_part(const piece& part) const {
    return out_.workspace(0, "sums_of_parts", held_).at(format("{} * {} + {}", part, lines_, line_));
  }

  [[nodiscard]] LAMINA_COLD variable place(const counter& step, const counter& each) const {
    return out_.define("at", "(({} * {} + {}) * {} + {}) * {} + {}", part_, steps_, step, variant_.team_size,
                       member_, constants::scanned_run, each);
  }

  // The running sums of a work-item's own values.
  [[nodiscard]] LAMINA_COLD array_variable load_run(const counter& step) const {
    array_variable sums = out_.declare({held_, "sums", {constants::scanned_run}});
    const variable running = out_.declare(held_, "running", 0);
    const counter each = out_.repeat("each", constants::scanned_run);
    const variable at = place(step, each);
    {
      const scope exists = out_.when("{} && {} < {}", is_real_, at, out_.extent(step_.ordered.index));
      out_.set_index(step_.ordered.index, at);
      out_.line("{} += {};", running, out_.value(step_.stores[0].value));
    }
    out_.assign(sums.at(each), running);
    return sums;
  }

  // Nothing is ever subtracted, which would turn an infinity into NaN.
  [[nodiscard]] LAMINA_COLD team_sums scan_team(const piece& own, bool needs_before = false) const {
    if (variant_.team_size == 1) return {{"0", held_}, {own.str(), held_}};
    const std::string mine = exchange_.at(dialect::item_in_group);
    const auto of_member = [&](const piece& back) {
      return exchange_.at(format("{} - {}", dialect::item_in_group, back));
    };
    out_.assign(mine, own);
    out_.barrier();
    {
      const counter reach = out_.loop_over("reach", "int {0} = 1; {0} < {1}; {0} *= 2", variant_.team_size);
      const variable other =
          out_.constant(held_, "other", "{} >= {} ? {} : 0", member_, reach, of_member(reach));
      out_.barrier();
      out_.line("{} += {};", mine, other);
      out_.barrier();
    }
    team_sums found{};  // Filled in afterwards, since nvcc crashes on a `?:` among these braces.
    if (needs_before)
      found.before = out_.constant(held_, "of_earlier", "{} > 0 ? {} : 0", member_, of_member(1));
    found.total =
        out_.constant(held_, "of_team", of_member(format("{} + {}", member_, variant_.team_size - 1)));
    out_.barrier();
    return found;
  }

  kernel_printer& out_;
  const stage& step_;
  const scan_variant& variant_;
  data_type held_;
  std::string steps_;
  variable lines_, is_real_, member_, part_, line_;
  array_variable exchange_;
};

LAMINA_COLD inline void print_scan(program_printer& file, const stage& step, const variant_key& key) {
  const auto variant = key.load<scan_variant>();
  if (variant.split != 0) {
    kernel_printer out(file, "parts", variant.group_size, variant.wide != 0);
    out.describe("Adds up each part of a line.");
    scan_kernel(out, step, variant).print_sums_of_parts();
  }
  kernel_printer out(file, "", variant.group_size, variant.wide != 0);
  out.describe(format("Teams of {} take the running sums of {}.", variant.team_size,
                      variant.split != 0 ? "a part of a line" : "a line"));
  scan_kernel(out, step, variant).print_running_sums();
}

}  // namespace lamina::opencl::detail
