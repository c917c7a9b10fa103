#pragma once

// Whether a call can take the pipelined form, and in which shapes.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <lamina/opencl/patterns/contraction/copies.hpp>
#include <lamina/opencl/patterns/contraction/shapes.hpp>
#include <lamina/opencl/target/loop_limit.hpp>

namespace lamina::opencl::detail {

// Four warps take 64 rows, and four more load. The buffers depend on the call.
constexpr tile_shape pipelined_shape(std::int16_t rows, std::int16_t columns) {
  const auto group_size = static_cast<std::int16_t>((rows / warp_group_rows + 1) * warp_group_size);
  return {contraction_form::pipelined, rows, columns, warp_group_rows, columns, 32, 0, 1, group_size};
}

inline constexpr auto pipelined_shapes = std::to_array<rated_shape>({
    {pipelined_shape(128, 256), 1420, 1},
    {pipelined_shape(256, 128), 1350, 1},
    {pipelined_shape(128, 128), 1150, 1},
    {pipelined_shape(256, 64), 950, 1},
    {pipelined_shape(128, 64), 750, 1},
});

// The local memory through which all warps pass a strip of each product's sums.
constexpr int exchange_bytes(const tile_shape& shape, int products, int strip) {
  return shape.rows * strip * products * 4;
}

// Each is so many values of the innermost index.
inline std::int64_t steps_along(const binding& sizes, const index_order& depth, int values) {
  std::int64_t steps = divide_up(sizes.extents[depth[depth.size() - 1]], values);
  for (int level = 0; level + 1 < depth.size(); ++level) steps *= sizes.extents[depth[level]];
  return steps;
}

// The side of the plan whose factors are decoded from a block format, or none.
struct decoded_operands {
  int side = none;
  decltype(pipeline_layout::decoded_units) units{};
};

class pipeline_rules {
 public:
  using choice_list = fixed_vector<contraction_choice, pipelined_shapes.size()>;

  pipeline_rules(const stage_call& call, const contraction_problem& problem,
                 const decoded_operands& decoded = {})
      : call_(call), problem_(problem), decoded_(decoded) {
    if (!is_supported()) return;
    variant_.shape = pipelined_shapes[0].shape;
    variant_.packing = problem.packing;
    variant_.run = static_cast<std::int16_t>(4 * static_cast<int>(problem.packing));
    variant_.swapped = problem.swaps(contraction_form::pipelined);
    variant_.batch = order_by(call, none, call.step.contraction.batch);
    for (const int side : {0, 1}) {
      variant_.lines[static_cast<std::size_t>(side)] =
          order_by(call, call.step.stores[0].target, problem.side(side, variant_.swapped).indices);
    }
    const int contiguous = problem.depth_order[problem.depth_order.size() - 1];
    is_possible_ = extent(contiguous) >= variant_.step_values() && plan_copies(contiguous);
    // A longer index wastes less of its last step.
    for (index_order rest = problem.depth_order; !is_possible_ && !rest.empty(); rest.pop_back()) {
      auto* const longest = std::ranges::max_element(rest, {}, [&](int each) { return extent(each); });
      is_possible_ = extent(*longest) > 1 && plan_copies(*longest);
      *longest = rest[rest.size() - 1];
    }
  }

  // Every shape that gives right results here, the likeliest first.
  [[nodiscard]] choice_list candidates() const {
    choice_list found{};
    std::array<double, pipelined_shapes.size()> times{};
    for (const rated_shape& each : pipelined_shapes) {
      const tile_shape shape = is_possible_ ? with_buffers(each.shape) : tile_shape{};
      box_sizes box{};
      if (shape.buffers == 0 || !choose_box(shape, box)) continue;
      const std::int64_t tiles = tiles_of(box);
      const std::int64_t to_fill =
          std::min(call_.target.compute_units / tiles, steps_ / constants::fewest_steps_of_a_part);
      const contraction_choice choice{shape, allowed_parts(to_fill)};
      const double time = estimate(each, tiles, choice.parts);
      auto place = static_cast<std::size_t>(found.push_back(choice));
      for (; place > 0 && times[place - 1] > time; --place) {
        times[place] = times[place - 1];
        found.items[place] = found.items[place - 1];
      }
      times[place] = time;
      found.items[place] = choice;
    }
    return found;
  }

  // In nanoseconds. Precondition, here and below: the shape is a candidate's.
  [[nodiscard]] double estimate(const contraction_choice& choice) const {
    box_sizes box{};
    choose_box(choice.shape, box);
    const auto rated = std::ranges::find_if(pipelined_shapes, [&](const rated_shape& each) {
      return each.shape.rows == choice.shape.rows && each.shape.columns == choice.shape.columns;
    });
    return estimate(*rated, tiles_of(box), choice.parts);
  }

  // It takes the nearest number of parts that is allowed.
  void fill(const contraction_choice& choice, stage_launch& launch) const {
    contraction_variant variant = variant_;
    variant.shape = choice.shape;
    choose_box(choice.shape, variant.pipeline.box);
    const std::int64_t parts = allowed_parts(choice.parts);
    variant.split = parts > 1;
    variant.many_parts = parts > longest_float_sum && is_float(problem_.sum_type);
    choose_stores(variant);
    launch.variant.store(variant);

    std::size_t kernel = 0;
    for (int number = 0; number < most_operands; ++number) {
      const prepared_size& size = prepared_[static_cast<std::size_t>(number)];
      if (size.bytes == 0) continue;
      launch.groups[kernel++] = {size.groups, 1, 1};
      launch.workspace_bytes[static_cast<std::size_t>(prepared_slot(number))] = size.bytes;
    }
    const std::int64_t groups = least(tiles_of(variant.pipeline.box) * parts, call_.target.compute_units);
    launch.groups[kernel++] = {groups, 1, 1};
    launch.workspace_bytes[tensor_maps_slot] = groups * (factors(0) + factors(1)) * tensor_map_bytes;
    if (!variant.split) return;
    launch.groups[kernel] = {divide_up(problem_.outputs(), choice.shape.group_size), 1, 1};
    launch.numbers[part_depth_slot] = divide_up(steps_, parts);
    std::fill_n(launch.workspace_bytes.begin(), problem_.products,
                parts * problem_.outputs() * size_of(problem_.sum_type));
  }

 private:
  using box_sizes = decltype(pipeline_layout::box);

  struct prepared_size {
    std::int64_t bytes = 0;
    std::int64_t groups = 0;
  };

  static constexpr int narrow_strip = 32, wide_strip = 64;

  [[nodiscard]] std::int64_t extent(int index) const { return call_.bound.extents[index]; }
  [[nodiscard]] int factors(int side) const { return problem_.side(side, variant_.swapped).factors; }

  // A scratch buffer has to fit the device, and its positions an int.
  [[nodiscard]] std::int64_t most_scratch_bytes() const {
    return least(call_.target.max_buffer_bytes, INT32_MAX);
  }

  [[nodiscard]] bool is_supported() const {
    const device& target = call_.target;
    return has_group_matrix_units(target) &&
           target.local_memory_bytes >= constants::reported_hopper_local_bytes &&
           problem_.packing != word_packing::single && !problem_.folded && !problem_.has_offsets &&
           problem_.depth > 1 && problem_.sides[0].lines > 1 && problem_.sides[1].lines > 1 &&
           !caps_loops(target) && !call_.needs_wide_addresses();
  }

  // With steps that are blocks of the index `inner`.
  bool plan_copies(int inner) {
    variant_.depth = order_by(call_, none, call_.step.contraction.depth & ~only(inner));
    variant_.depth.push_back(static_cast<std::int8_t>(inner));
    steps_ = steps_along(call_.bound, variant_.depth, variant_.step_values());
    variant_.pipeline = {};
    variant_.pipeline.decoded_units = decoded_.units;
    prepared_ = {};
    for (const int side : {0, 1}) {
      fixed_vector<int, max_products> known{};
      for (const product& term : call_.step.contraction.products) {
        const factor& own = factor_of(term, side, variant_.swapped);
        if (std::ranges::find(known, own.core) != known.end()) continue;
        const int position = operand_number(side, 0) + known.push_back(own.core);
        const auto number = static_cast<std::size_t>(position);
        if (decoded_.side == (variant_.swapped ? 1 - side : side)) {
          variant_.pipeline.copies[number].source = operand_source::decoded;
          continue;
        }
        const copy_planner planner(call_, own, problem_.side(side, variant_.swapped).leader,
                                   variant_.lines_of(side), inner);
        const operand_copy& copy = variant_.pipeline.copies[number] = planner.plan();
        if (!copy.exists()) return false;
        if (copy.is_prepared()) prepared_[number] = size_of_copy(planner, copy, size_of(own.storage));
        if (prepared_[number].bytes > most_scratch_bytes()) return false;
      }
    }
    return fewest_parts() == 1 || fewest_parts() <= most_parts();
  }

  [[nodiscard]] prepared_size size_of_copy(const copy_planner& planner, const operand_copy& copy,
                                           int element_bytes) const {
    std::int64_t lines = 1;
    for (int position = 1; position < copy.rank; ++position) lines *= planner.extent_of(copy.axis(position));
    const std::int64_t length = planner.extent_of(copy.axis(0));
    const std::int64_t steps = divide_up(length, variant_.step_values());
    return {lines * steps * variant_.step_values() * element_bytes,
            copy.made_along_depth
                ? divide_up(lines * divide_up(length, variant_.run), constants::preparing_group)
                : divide_up(lines, constants::prepared_lines) * steps};
  }

  [[nodiscard]] std::int64_t fewest_parts() const {
    return is_float(problem_.sum_type) ? divide_up(steps_, longest_float_sum / variant_.step_values()) : 1;
  }
  [[nodiscard]] std::int64_t most_parts() const {
    return least(steps_, most_scratch_bytes() / size_of(problem_.sum_type) / problem_.outputs());
  }

  // No part is empty.
  [[nodiscard]] std::int64_t allowed_parts(std::int64_t wanted) const {
    const std::int64_t parts = greatest(least(wanted, most_parts()), fewest_parts());
    return parts == 1 ? 1 : divide_up(steps_, divide_up(steps_, parts));
  }

  [[nodiscard]] int strip_for(const tile_shape& shape) const {
    constexpr int room = 32 * 1024;
    return exchange_bytes(shape, problem_.products, wide_strip) <= room ? wide_strip : narrow_strip;
  }

  // With none, if the shape does not fit.
  [[nodiscard]] tile_shape with_buffers(tile_shape shape) const {
    constexpr int fewest_buffers = 3;
    // Each loading work-item decodes one line.
    const int decoded = variant_.pipeline.decoded_side();
    if (decoded != none && shape.lines(decoded) > warp_group_size) return shape;
    if (shape.group_size > call_.target.max_group_size ||
        shape.rows * shape.columns * problem_.products > constants::group_registers)
      return shape;
    shape.buffers = 1;
    const int room =
        constants::pipeline_local_bytes - exchange_bytes(shape, problem_.products, strip_for(shape));
    const int buffers = room / tile_bytes(shape, factors(0), factors(1), size_of(problem_.sum_type));
    shape.buffers = static_cast<std::int16_t>(
        buffers < fewest_buffers ? 0 : std::min(buffers, constants::most_pipeline_buffers));
    return shape;
  }

  [[nodiscard]] int widest_box(int side, int index) const {
    int widest = extent(index) > 1 ? longest_copy_box : 1;
    for (int position = 0; position < factors(side); ++position) {
      const operand_copy& copy = variant_.pipeline.copy(operand_number(side, 0) + position);
      for (const copy_axis& axis : copy.axes) {
        if (axis.step > 1 && axis.index == index) widest = std::min(widest, longest_copy_box / axis.step);
      }
    }
    return widest;
  }

  // The least box of a side's innermost index.
  [[nodiscard]] int first_box(int side) const {
    for (int position = 0; position < factors(side); ++position) {
      if (variant_.pipeline.copy(operand_number(side, 0) + position).turned) return turned_block_lines;
    }
    const auto all =
        static_cast<std::uint64_t>(least(extent(variant_.innermost_line(side)), constants::least_store_box));
    // Where the sum is long, lines past the end cost more than scattered stores do.
    const bool wastes_lines = !std::has_single_bit(all) && steps_ >= constants::steps_that_hide_stores;
    return side == 0 || wastes_lines ? 1 : static_cast<int>(std::bit_ceil(all));
  }

  // Doubles the box, each time along the index where that adds the fewest lines past the end.
  bool choose_box(const tile_shape& shape, box_sizes& box) const {
    box.fill(1);
    for (const int side : {0, 1}) {
      const auto size_along = [&](int index) -> std::int16_t& {
        return box[static_cast<std::size_t>(index)];
      };
      const int first = first_box(side);
      if (first > widest_box(side, variant_.innermost_line(side))) return false;
      size_along(variant_.innermost_line(side)) = static_cast<std::int16_t>(first);
      for (int lines = first; lines < shape.lines(side); lines *= 2) {
        int best = none;
        double least_waste = 0;
        for (const int index : variant_.lines_of(side)) {
          const std::int64_t boxes = divide_up(extent(index), size_along(index));
          const double waste = boxes % 2 == 0 ? 0 : 1 / static_cast<double>(boxes);
          if (2 * size_along(index) > widest_box(side, index) || (best != none && waste > least_waste))
            continue;
          best = index;
          least_waste = waste;
        }
        if (best == none) return false;
        size_along(best) *= 2;
      }
    }
    return true;
  }

  [[nodiscard]] std::int64_t tiles_of(const box_sizes& box) const {
    std::int64_t tiles = problem_.batches;
    for (const int index : members{call_.step.contraction.rows | call_.step.contraction.columns})
      tiles *= divide_up(extent(index), box[static_cast<std::size_t>(index)]);
    return tiles;
  }

  [[nodiscard]] double estimate(const rated_shape& rated, std::int64_t tiles, std::int64_t parts) const {
    const tile_shape& shape = rated.shape;
    const std::int64_t turns = divide_up(tiles * parts, call_.target.compute_units);
    double time = constants::pipeline_start_nanoseconds + time_to_add_parts(problem_, parts) +
                  static_cast<double>(turns * (divide_up(steps_, parts) + constants::steps_to_store)) *
                      (shape.step_words * shape.rows * shape.columns) / rated.speed;
    for (const prepared_size& each : prepared_) {
      if (each.bytes == 0) continue;
      time += constants::launch_nanoseconds +
              static_cast<double>(each.bytes) / constants::prepared_bytes_per_nanosecond;
    }
    return time;
  }

  // As many neighbours as the first output, or the partial sums, can take in one aligned store.
  void choose_stores(contraction_variant& variant) const {
    constexpr int widest = 8;
    const int inner = variant_.innermost_line(1);
    const int first = call_.step.stores[0].target;
    const int bytes = size_of(variant.split ? problem_.sum_type : element_of(call_.layer_plan.code, first));
    int width = std::min({widest, chunk_bytes / bytes, variant.pipeline.box_of(inner)});
    const auto takes_runs = [&](int access_id) {
      const int run_bytes = width * size_of(element_of(call_.layer_plan.code, access_id));
      return is_plain(call_.layer_plan.code.accesses[access_id]) &&
             call_.bound.accesses[access_id].strides[inner] == 1 &&
             call_.alignment(access_id, only(inner)) >= std::min(run_bytes, chunk_bytes);
    };
    while (width > 1 && (extent(inner) % width != 0 || !(variant.split || takes_runs(first)))) width /= 2;
    variant.pipeline.store_width = static_cast<std::int16_t>(width);
    variant.pipeline.strip = static_cast<std::int16_t>(width > 1 ? strip_for(variant.shape) : narrow_strip);
    for (const int each : call_.step.accesses) {
      const bool is_factor =
          (call_.layer_plan.code.accesses[each].indices & call_.step.contraction.depth) != 0;
      if (width > 1 && !variant.split && !is_factor && takes_runs(each)) variant.aligned.insert(each);
    }
  }

  const stage_call& call_;
  const contraction_problem& problem_;
  decoded_operands decoded_;
  // All that does not depend on the shape.
  contraction_variant variant_{};
  std::array<prepared_size, most_operands> prepared_{};
  std::int64_t steps_ = 0;
  bool is_possible_ = false;
};

}  // namespace lamina::opencl::detail
