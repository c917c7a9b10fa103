#pragma once

// Picks how rows are laid over work-items. This runs on every launch.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <lamina/call/partials.hpp>
#include <lamina/opencl/patterns/row/variant.hpp>
#include <lamina/opencl/target/constants.hpp>
#include <lamina/opencl/target/loop_limit.hpp>
#include <lamina/opencl/tiles/sweep/whole_groups.hpp>

namespace lamina::opencl::detail {

class row_chooser {
 public:
  row_chooser(const stage_call& call, stage_launch& launch)
      : call_(call),
        code_(call.layer_plan.code),
        launch_(launch),
        leader_(leader_of_stage()),
        outer_(loops_of_rows()),
        row_(sweep_loops(call, call.step.row.indices, leader_)),
        rows_(call.bound.points(call.step.outer)),
        length_(call.bound.points(call.step.row.indices)) {
    variant_.outer = shape_of(call, outer_, launch);
    variant_.row = shape_of(call, row_, launch);
    variant_.wide = call.needs_wide_addresses() || (has_columns() && rows_ * length_ > INT32_MAX);
  }

  void choose() {
    if (call_.target.is_cpu && fits_loop_limit() && has_columns()) {
      launch_.groups[0] = {groups_for_columns(), 1, 1};
    } else if (call_.target.is_cpu && fits_loop_limit()) {
      variant_.group_size = group_size_for(call_.target, constants::cpu_row_group);
      variant_.whole_groups = true;
      deal_in_whole_groups(rows_, variant_.group_size, launch_);
    } else {
      choose_teams();
    }
    launch_.variant.store(variant_);
  }

  // After `choose`, for a stage with columns. `sizes` is the call's binding.
  void lay_out_columns(binding& sizes) const {
    lay_out_partials(code_, call_.step.row, column_parts_, leader_, 1, 1, sizes);
  }

 private:
  [[nodiscard]] bool has_columns() const { return !call_.step.row.columns.empty(); }

  void choose_teams() {
    if (!choose_tiles()) {
      if (runs_along_memory()) {
        choose_along();
      } else {
        choose_across();
      }
    }
    const std::int64_t groups = has_columns() ? groups_for_columns() : groups_for_rows();
    launch_.groups[0] = {groups, 1, 1};
    if (!variant_.held && variant_.team_size > 1) {
      variant_.online = !caps_loops(call_.target) && !variant_.stores_early(call_.step.row);
      variant_.reversed = true;
      choose_split(groups);
    }
    if (!variant_.split && !fits_loop_limit()) launch_.exceeds_loop_limit = true;
  }

  [[nodiscard]] loop_nest loops_of_rows() const {
    const loop_nest loops = order_rows(call_.step, call_.bound, leader_);
    return loops.empty() ? sweep_loops(call_, call_.step.outer, leader_) : loops;
  }

  [[nodiscard]] std::int64_t groups_for_rows() const {
    return divide_up(rows_ / variant_.rows_per_team(), variant_.teams_per_group());
  }

  // Enough teams to fill the device, unless their partial results would be a large share of the data.
  // Under a cap on loops, each takes one row.
  std::int64_t groups_for_columns() {
    const device& target = call_.target;
    const std::int64_t batches = call_.bound.points(call_.step.row.batch);
    for (const column& each : call_.step.row.columns) {
      if (variant_.share.lanes > 1) variant_.share.vector_accesses.insert(each.partial);
    }
    while (variant_.teams_per_group() > (caps_loops(target) ? 1 : rows_ / batches)) variant_.group_size /= 2;
    const std::int64_t to_fill =
        std::int64_t{target.compute_units} *
        (target.is_cpu ? constants::cpu_column_parts : constants::column_items_to_fill / variant_.team_size);
    const std::int64_t wanted = caps_loops(target)
                                    ? rows_
                                    : std::max(std::min(to_fill, rows_ / constants::fewest_rows_in_part),
                                               divide_up(rows_, constants::most_rows_in_part));
    const std::int64_t groups = std::max<std::int64_t>(1, wanted / batches / variant_.teams_per_group());
    column_parts_ = groups * variant_.teams_per_group();
    number_at(launch_, batch_rows_number) = rows_ / batches;
    return groups * batches;
  }

  // The access that decides what is close in memory. It runs along the row, if any does.
  [[nodiscard]] int leader_of_stage() const {
    const stage& step = call_.step;
    access_set swept{};
    access_set along_row{};
    for (const int each : step.accesses) {
      const index_set indices = code_.accesses[each].indices;
      if (!includes(step.outer | step.row.indices, indices)) continue;
      swept.insert(each);
      if ((indices & step.row.indices) != 0) along_row.insert(each);
    }
    return leading_access(code_, along_row.empty() ? swept : along_row, call_.bound);
  }

  [[nodiscard]] std::int64_t distance(const loop_nest& loops) const {
    const bool moves = !loops.empty() && loops[loops.size() - 1].extent != 1;
    return strided_distance(call_.bound, leader_, moves ? loops[loops.size() - 1].index : none);
  }

  [[nodiscard]] bool runs_along_memory() const {
    // The lines of a pooling window are too short to be worth a team.
    if (row_.size() > 1 && row_[row_.size() - 1].extent < constants::short_window_line &&
        length_ <= constants::largest_window)
      return false;
    return distance(row_) <= distance(outer_);
  }

  [[nodiscard]] int most_held_elements() const {
    if (call_.step.row.nested) return 1;
    int words = 0;
    for (const column& each : call_.step.row.columns) words += size_of(element_of(code_, each.partial)) / 4;
    for (const int each : call_.step.accesses) {
      const access& place = code_.accesses[each];
      const bool is_read = std::ranges::none_of(call_.step.stores, [&](const store& write) {
        return write.target == each && write.mode == store_mode::write;
      });
      // By points rather than by indices, so that an axis of extent 1 changes nothing.
      const bool differs_everywhere =
          call_.bound.points(place.indices & (call_.step.outer | call_.step.row.indices)) == rows_ * length_;
      if (is_read && differs_everywhere) words += size_of(element_of(code_, each)) > 4 ? 2 : 1;
    }
    return constants::held_words / (words <= 1 ? 1 : (words <= 3 ? 2 : 4));
  }

  // A team exchanges up to a partial result for each work-item and reduction through local memory.
  [[nodiscard]] int team_group_size(int wanted) const {
    const int by_memory =
        call_.target.local_memory_bytes / (partial_bytes * std::max(1, call_.step.row.reductions.size()));
    return group_size_for(call_.target, std::clamp(by_memory, 1, wanted));
  }

  // Few sizes, so that few variants: a multiple of 4 elements, and of 8 beyond 16.
  void hold(std::int64_t chunks) {
    const int lanes = variant_.share.lanes;
    const std::int64_t elements = std::max<std::int64_t>(1, chunks) * lanes;
    const std::int64_t grain = call_.step.row.nested ? 1 : (elements > 16 ? 8 : 4);
    variant_.share.chunks = static_cast<int>(divide_up(rounded_up(elements, grain), lanes));
    variant_.held = true;
    // All but the last grain, unless the row fills them all: again so that there are few variants.
    const std::int64_t whole = length_ / variant_.lanes_along_row() / variant_.team_size;
    const int sure = variant_.share.chunks - static_cast<int>(divide_up(grain, lanes));
    variant_.share.certain_chunks = whole == variant_.share.chunks ? variant_.share.chunks : sure;
  }

  bool choose_tiles() {
    if (call_.step.row.nested || has_columns() || outer_.size() != 1 || row_.size() != 1 || length_ < 2 ||
        length_ > constants::short_row)
      return false;
    // Whole vectors coalesce as they are, and their strides would meet in the banks of local memory.
    if (length_ * size_of(element_of(code_, leader_)) % vector_bytes == 0) return false;
    access_set tiled{};
    int bytes = 0;
    for (const int each : call_.step.accesses) {
      const std::int64_t* strides = call_.bound.accesses[each].strides;
      if (!is_plain(code_.accesses[each]) || strides[row_[0].index] != 1 ||
          strides[outer_[0].index] != length_)
        continue;
      tiled.insert(each);
      bytes += size_of(element_of(code_, each));
    }
    const int group_size = group_size_for(call_.target, constants::short_row_group);
    if (!tiled.contains(leader_) ||
        rounded_up(length_, 8) * bytes * group_size > call_.target.local_memory_bytes)
      return false;
    variant_.tiled = tiled;
    variant_.group_size = group_size;
    hold(length_);
    return true;
  }

  void choose_along() {
    if (!call_.step.row.nested) variant_.share = choose_vectors(call_, row_[row_.size() - 1], leader_, true);
    const int lanes = variant_.share.lanes;
    const std::int64_t chunks = length_ / lanes;
    const int most_chunks = std::max(1, most_held_elements() / lanes);
    const int usual_chunks =
        std::min(most_chunks, std::max(constants::chunks_in_flight, constants::usual_held / lanes));
    const int largest = team_group_size(constants::largest_row_group);
    // A team should cover whole cache lines even where one work-item could hold more.
    const int least_team =
        power_of_two_above(chunks, lanes > 1 ? constants::least_vector_team : constants::least_scalar_team);
    const int team =
        std::min(largest, std::max(least_team, power_of_two_above(divide_up(chunks, usual_chunks), largest)));
    variant_.team_size = team;
    variant_.group_size =
        std::max(team, team_group_size(has_columns() ? constants::column_group : constants::row_group));
    if (chunks <= std::int64_t{team} * most_chunks) {
      hold(divide_up(chunks, team));
    } else {
      variant_.share.chunks = usual_chunks;
    }
  }

  // Whether a work-item can take several rows at once, as the lanes of vectors.
  [[nodiscard]] bool rows_can_be_lanes() const {
    const stage& step = call_.step;
    return !step.row.nested && !has_columns() && !outer_.empty() &&
           std::ranges::none_of(step.stores,
                                [&](const store& each) { return is_per_row(code_, step.row, each); }) &&
           std::ranges::all_of(step.row.reductions, [&](const pass_node& each) {
             return code_.nodes[each.id].code != op::argmax && size_of(code_.nodes[each.id].result) == 4;
           });
  }

  // Holds `wanted` neighbouring rows in a group of at most `largest`, if they fit.
  bool hold_across(int wanted, int elements, int largest) {
    const int lanes = variant_.share.lanes;
    const int teams = power_of_two_above(std::min<std::int64_t>(rows_, wanted) / lanes, wanted);
    const int team = power_of_two_above(divide_up(length_, std::max(1, elements / lanes)),
                                        2 * constants::largest_row_group);
    if (team > 1 && team * teams > largest) return false;
    variant_.team_size = team;
    variant_.group_size = std::min(largest, std::max(constants::row_group, team * teams));
    hold(divide_up(length_, team));
    return true;
  }

  void choose_across() {
    variant_.across = true;
    const int largest = team_group_size(constants::largest_row_group);
    const int most = most_held_elements();
    if (rows_can_be_lanes()) {
      // Wider vectors would make the teams larger, and their exchanges longer.
      const int lanes = size_of(element_of(code_, leader_)) >= 4 ? 2 : 4;
      variant_.share = choose_vectors(call_, outer_[outer_.size() - 1], leader_, true, lanes);
    }
    // Neighbouring groups share the cache lines at their edges, so the more rows a group takes the better.
    if (hold_across(constants::rows_across[0], std::min(most, constants::usual_held),
                    std::min(largest, constants::usual_group_across)))
      return;
    for (const int wanted : constants::rows_across) {
      if (hold_across(wanted, most, largest)) return;
    }
    variant_.share = {};
    variant_.share.chunks = std::min(most, constants::streamed_chunks_across);
    variant_.group_size = largest;
    variant_.team_size =
        largest / std::min(largest, power_of_two_above(rows_, constants::streamed_rows_across));
    // Fewer rows to a group make more groups, and larger teams allow more parts.
    const int fewest_teams = constants::memory_sector_bytes / size_of(element_of(code_, leader_));
    const auto is_long = [&] { return row_steps() >= constants::steps_of_a_long_row; };
    const auto parts = [&] { return is_long() ? parts_to_fill(groups_for_rows()) : 1; };
    const int units = call_.target.compute_units;
    while (variant_.teams_per_group() > fewest_teams && groups_for_rows() * parts() < units * 2 / 3)
      variant_.team_size *= 2;
    // A group that has a compute unit to itself, and only reads one tensor, has the registers for more reads.
    const bool only_reads_one = most == constants::held_words && !call_.step.row.stores_early();
    if (only_reads_one && groups_for_rows() <= units && is_long() && parts() == 1 &&
        !caps_loops(call_.target))
      variant_.share.chunks = 2 * constants::streamed_chunks_across;
  }

  [[nodiscard]] std::int64_t row_steps() const {
    return variant_.held ? 1 : divide_up(length_ / variant_.lanes_along_row(), variant_.step_length());
  }

  // How many steps one kernel may take in each of its passes, on a device that caps its loops.
  [[nodiscard]] LAMINA_COLD std::int64_t most_steps(int passes) const {
    constexpr int turns_of_an_exchange = 128 + constants::most_parts_of_a_member;
    const stage& step = call_.step;
    node_set given{};
    node_set roots = values_of(step.stores);
    roots.insert(column_terms(step.row));
    for (const pass_node& each : step.row.reductions) {
      given.insert(each.id);
      roots.insert(body_of(code_, each.id));
    }
    const item_share& share = variant_.share;
    const int elements = share.chunks * share.lanes;
    // One nest over chunks and lanes loads, and another computes.
    const int sweeps = elements > 1 ? 2 * (share.chunks + 1) * (share.lanes + 2) : 0;
    const double per_step = 1 + sweeps + elements * serial_turns(call_, roots, given);
    const double exchanges = turns_of_an_exchange * (step.row.reductions.size() + variant_.tiled.size());
    if (has_columns()) ++passes;  // which empties them
    return static_cast<std::int64_t>((allowed_turns(call_.target) - exchanges) / passes / per_step) - 1;
  }

  // Without a split. The stores count as a pass.
  [[nodiscard]] bool fits_loop_limit() const {
    return !caps_loops(call_.target) || row_steps() <= most_steps(call_.step.row.passes + 1);
  }

  // Each kernel of a split row runs one pass. 0 if no split fits the loop limit.
  [[nodiscard]] std::int64_t fewest_parts() const {
    if (fits_loop_limit()) return 1;
    const std::int64_t steps = most_steps(1);
    if (steps < 1 || divide_up(row_steps(), steps) > variant_.team_size * constants::most_parts_of_a_member)
      return 0;
    return std::max<std::int64_t>(divide_up(row_steps(), steps), 2);
  }

  // How many parts of each row fill the device; 1 where a split is not worth its kernels.
  [[nodiscard]] std::int64_t parts_to_fill(std::int64_t groups) const {
    // Each group of a later pass reads all the parts of its many rows.
    const std::int64_t each_unit =
        variant_.across && call_.step.row.passes > 1 ? 1 : constants::row_groups_to_fill;
    const std::int64_t parts =
        std::min({each_unit * call_.target.compute_units / groups, row_steps() / constants::fewest_row_steps,
                  std::int64_t{variant_.team_size}});
    return parts < constants::fewest_row_parts ? 1 : parts;
  }

  // Each member of a team takes over one part. Only a cap on loops can make them more than that.
  void choose_split(std::int64_t groups) {
    const stage& step = call_.step;
    if (step.row.nested || step.row.passes + 2 > max_stage_kernels) return;
    const std::int64_t steps = row_steps();
    const std::int64_t fewest = fewest_parts();
    const std::int64_t wanted = std::max(parts_to_fill(groups), fewest);
    if (fewest == 0 || wanted == 1) return;
    const std::int64_t steps_per_part = divide_up(steps, wanted);
    const std::int64_t parts = divide_up(steps, steps_per_part);
    variant_.split = true;
    number_at(launch_, part_length_number) = steps_per_part * variant_.step_length();
    number_at(launch_, part_count_number) = parts;
    launch_.workspace_bytes[0] = rows_ * parts * step.row.reductions.size() * partial_bytes;
    std::size_t kernel = 0;
    for (int pass = 0; pass < step.row.passes;
         pass += variant_.online && online_follower(code_, step.row, pass) != none ? 2 : 1) {
      launch_.groups[kernel++] = {groups_for_rows(), parts, 1};
    }
    const auto per_row = std::ranges::count_if(
        step.stores, [&](const store& each) { return is_per_row(code_, step.row, each); });
    if ((per_row < step.stores.size() && !variant_.stores_early(step.row)) || has_columns())
      launch_.groups[kernel++] = {groups, parts, 1};
    if (per_row > 0) launch_.groups[kernel] = {groups_for_rows(), 1, 1};
  }

  const stage_call& call_;
  const program& code_;
  stage_launch& launch_;
  int leader_;
  loop_nest outer_;
  loop_nest row_;
  std::int64_t rows_;
  std::int64_t length_;
  row_variant variant_;
  std::int64_t column_parts_ = 0;
};

// `sizes` is the call's binding, in which the stage's columns get their parts.
inline void choose_row(const stage_call& call, stage_launch& launch, binding& sizes) {
  row_chooser chooser(call, launch);
  chooser.choose();
  if (!call.step.row.columns.empty()) chooser.lay_out_columns(sizes);
}

}  // namespace lamina::opencl::detail
