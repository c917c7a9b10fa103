#pragma once

// The tile shapes that a contraction can take on a device, and the rules that pick one.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include <lamina/opencl/patterns/contraction/problem.hpp>
#include <lamina/opencl/target/constants.hpp>
#include <lamina/opencl/target/launch.hpp>
#include <lamina/opencl/target/registers.hpp>
#include <lamina/opencl/target/text.hpp>
#include <lamina/opencl/tiles/product/instructions.hpp>

namespace lamina::opencl::detail {

struct contraction_choice {
  tile_shape shape;
  // How many pieces the depth is cut into.
  std::int64_t parts;

  bool operator==(const contraction_choice&) const = default;
};

// Longer float sums are cut into parts, so that small terms are not lost beside a large total.
inline constexpr std::int64_t longest_float_sum = 16384;

struct rated_shape {
  tile_shape shape;
  // Products of words per nanosecond and compute unit, as on an H100. Only the ratios matter elsewhere.
  int speed;
  // The groups that a compute unit needs for that speed.
  int resident;
  // On the matrix units, a shape is either for doubles or for narrow values.
  bool for_doubles = false;
};

constexpr tile_shape staged_shape(contraction_form form, std::int16_t rows, std::int16_t columns,
                                  std::int16_t item_rows, std::int16_t item_columns, std::int16_t step_words,
                                  std::int16_t buffers) {
  const int team = form == contraction_form::tiled ? 1 : (form == contraction_form::warp_matrix ? 32 : 128);
  const auto group_size = static_cast<std::int16_t>(rows / item_rows * (columns / item_columns) * team);
  return {form, rows, columns, item_rows, item_columns, step_words, buffers, 1, group_size};
}

inline constexpr auto staged_shapes = [] {
  using enum contraction_form;
  return std::to_array<rated_shape>({
      {staged_shape(group_matrix, 256, 128, 64, 128, 32, 4), 1200, 1},
      {staged_shape(group_matrix, 128, 256, 64, 256, 32, 4), 1150, 1},
      {staged_shape(group_matrix, 128, 128, 64, 128, 32, 3), 1000, 2},
      {staged_shape(warp_matrix, 128, 128, 64, 64, 16, 3), 740, 2},
      {staged_shape(warp_matrix, 64, 64, 32, 32, 16, 3), 450, 3},
      {staged_shape(warp_matrix, 32, 64, 16, 32, 32, 3), 300, 3},
      {staged_shape(warp_matrix, 128, 64, 64, 32, 16, 2), 172, 2, true},
      {staged_shape(warp_matrix, 64, 64, 32, 32, 16, 3), 167, 3, true},
      {staged_shape(tiled, 128, 128, 16, 8, 16, 2), 185, 2},
      {staged_shape(tiled, 64, 128, 8, 8, 16, 2), 160, 2},
      {staged_shape(tiled, 64, 64, 8, 4, 16, 2), 152, 3},
      {staged_shape(tiled, 128, 32, 8, 4, 16, 2), 144, 3},
      {staged_shape(tiled, 32, 128, 4, 8, 16, 2), 134, 3},
      {staged_shape(tiled, 64, 64, 4, 4, 16, 2), 114, 2},
      {staged_shape(tiled, 32, 32, 4, 4, 16, 2), 90, 5},
      {staged_shape(tiled, 16, 16, 4, 4, 4, 2), 20, 8},
  });
}();

static_assert(std::ranges::all_of(staged_shapes,
                                  [](const rated_shape& each) {
                                    const int lines_at_once =
                                        each.shape.group_size / (each.shape.step_words / 4);
                                    return each.shape.rows % lines_at_once == 0 &&
                                           each.shape.columns % lines_at_once == 0;
                                  }),
              "a step's runs must divide evenly among the work-items");

// In nanoseconds.
inline double time_to_add_parts(const contraction_problem& problem, std::int64_t parts) {
  if (parts == 1) return 0;
  return constants::launch_nanoseconds + static_cast<double>(parts) * static_cast<double>(problem.outputs()) /
                                             constants::partial_sums_per_nanosecond;
}

class shape_rules {
 public:
  shape_rules(const contraction_problem& problem, const device& target)
      : problem_(problem), target_(target) {}

  [[nodiscard]] word_packing packing(const tile_shape& shape) const {
    if (shape.on_matrix_units()) return problem_.packing;
    const bool has_runs = shape.form == contraction_form::tiled || many().has_runs;
    return problem_.packing == word_packing::bytes && has_runs ? word_packing::bytes : word_packing::single;
  }

  // The values of a line that a tile takes in one turn of its loop, at most.
  [[nodiscard]] std::int64_t step(const tile_shape& shape) const {
    return shape.form == contraction_form::direct ? chunk_bytes
                                                  : shape.step_words * static_cast<int>(packing(shape));
  }

  [[nodiscard]] std::int64_t tiles(const tile_shape& shape) const {
    const bool swapped = problem_.swaps(shape.form);
    return problem_.batches * pieces(problem_.side(0, swapped).lines, shape.rows) *
           pieces(problem_.side(1, swapped).lines, shape.columns);
  }

  // The nearest number of parts that is allowed.
  [[nodiscard]] std::int64_t allowed_parts(const tile_shape& shape, std::int64_t wanted) const {
    if (problem_.folded || problem_.pairwise || (wanted <= 1 && problem_.depth <= longest_float_sum))
      return 1;
    const std::int64_t least =
        is_float(problem_.sum_type) ? divide_up(problem_.depth, longest_float_sum * shape.lanes) : 1;
    return std::max({std::min(wanted, problem_.depth / step(shape)), least, std::int64_t{1}});
  }

  // A CPU would run a group as the lanes of vectors, and those with outputs past an edge could trap.
  [[nodiscard]] tile_shape without_idle_lanes(tile_shape shape) const {
    if (target_.is_cpu && shape.form == contraction_form::direct && shape.lanes == 1) shape.group_size = 1;
    return shape;
  }

  // Every shape that gives right results here.
  [[nodiscard]] fixed_vector<contraction_choice, 32> candidates() const {
    fixed_vector<contraction_choice, 32> found{};
    for (const rated_shape& each : staged_shapes) {
      if (fits(each)) found.push_back({each.shape, staged_parts(each)});
    }
    for (const int lanes : {1, constants::small_team, constants::medium_team, constants::large_team}) {
      for (const int columns : {1, 2, 4, 8}) {
        const tile_shape shape = direct_shape(columns, lanes);
        if (shape.columns == columns && shape.lanes == lanes) found.push_back({shape, direct_parts(shape)});
      }
    }
    // Only for want of registers do the rules take fewer rows than those have.
    if (const tile_shape ruled = best_direct_shape(); ruled.rows < direct_shape(ruled.columns, 1).rows)
      found.push_back({ruled, direct_parts(ruled)});
    return found;
  }

  // Only the tiled form takes pairs, and it never splits their depth. A row shares a long one among teams.
  [[nodiscard]] bool suits_pairs() const {
    if (target_.is_cpu || few().lines <= constants::few_lines || problem_.depth > longest_float_sum)
      return false;
    return problem_.outputs() >= target_.compute_units * constants::pairs_to_fill_a_unit &&
           few().lines * many().lines >= constants::fewest_tiled_outputs && best_staged_shape() != nullptr;
  }

  [[nodiscard]] contraction_choice choose() const {
    const rated_shape* best = !problem_.pairwise && prefers_direct() ? nullptr : best_staged_shape();
    if (best != nullptr) return {best->shape, staged_parts(*best)};
    const tile_shape shape = without_idle_lanes(best_direct_shape());
    return {shape, direct_parts(shape)};
  }

  // In nanoseconds, for the shape that `choose` gives, if that is not direct and only copies its factors.
  [[nodiscard]] double staged_estimate() const { return estimate(*best_staged_shape()); }

  // What the rules choose, then the few others that may well beat it.
  [[nodiscard]] LAMINA_COLD std::vector<contraction_choice> shortlist() const {
    const contraction_choice ruled = choose();
    std::vector<contraction_choice> list{ruled};
    const auto add = [&](const tile_shape& shape, std::int64_t parts) {
      if (std::ranges::find(list, contraction_choice{shape, parts}) == list.end())
        list.push_back({shape, parts});
    };
    if (ruled.parts > 1) {
      for (const std::int64_t parts : {ruled.parts / 2, ruled.parts * 2})
        add(ruled.shape, allowed_parts(ruled.shape, parts));
    }
    std::vector<rated_shape> staged;
    for (const rated_shape& each : staged_shapes) {
      if (fits(each)) staged.push_back(each);
    }
    const bool direct = ruled.shape.form == contraction_form::direct;
    for (int remaining = direct ? 1 : constants::staged_shapes_to_time; remaining > 0 && !staged.empty();
         --remaining) {
      const auto best =
          std::ranges::min_element(staged, {}, [&](const rated_shape& each) { return estimate(each); });
      add(best->shape, staged_parts(*best));
      staged.erase(best);
    }
    for (const contraction_choice& each : candidates()) {
      const bool is_neighbour =
          each.shape.columns == ruled.shape.columns || each.shape.lanes == ruled.shape.lanes;
      if (direct && each.shape.form == contraction_form::direct && is_neighbour)
        add(without_idle_lanes(each.shape), each.parts);
    }
    return list;
  }

 private:
  // `divide_up` by a power of two. The rules run on every launch, where divisions would be most of their
  // time.
  static std::int64_t pieces(std::int64_t count, std::int64_t size) {
    return (count + size - 1) >> std::countr_zero(static_cast<std::uint64_t>(size));
  }

  [[nodiscard]] const problem_side& few() const {
    return problem_.side(0, problem_.swaps(contraction_form::direct));
  }
  [[nodiscard]] const problem_side& many() const {
    return problem_.side(1, problem_.swaps(contraction_form::direct));
  }

  [[nodiscard]] bool suits_matrix_units() const {
    return has_matrix_units(target_) && problem_.packing != word_packing::single;
  }

  // Only Hopper has the instruction and is known to be fast at it.
  [[nodiscard]] bool suits_double_units() const {
    return target_.nvidia_architecture == 90 && problem_.sum_type == type::f64 && !problem_.pairwise;
  }

  // The 32-bit registers that one output takes while it is summed.
  [[nodiscard]] int output_registers() const {
    return (problem_.products + (problem_.folded ? 1 : 0)) * size_of(problem_.sum_type) / 4;
  }
  [[nodiscard]] int register_budget() const {
    return target_.nvidia_architecture > 0 ? constants::nvidia_item_registers : constants::item_registers;
  }

  // The registers that the rules give a work-item's sums. More may spill, but a tuning may still take them.
  // A smaller tile also gathers fewer bytes one by one, of which Intel's compiler would leave some in memory.
  [[nodiscard]] int tiled_budget() const {
    const bool gathers = problem_.packing == word_packing::bytes && !(few().has_runs && many().has_runs);
    return tile_registers(target_) / (gathers ? 2 : 1);
  }

  // Runs of narrow values take more registers to unpack, above all if the last one is ragged.
  [[nodiscard]] int direct_budget() const {
    if (problem_.packing == word_packing::single || !many().has_runs) return tile_registers(target_);
    return tile_registers(target_) / (problem_.depth % chunk_bytes == 0 ? 2 : 4);
  }

  [[nodiscard]] bool may_spill(const tile_shape& shape) const {
    return shape.form == contraction_form::tiled &&
           shape.item_rows * shape.item_columns * output_registers() > tiled_budget();
  }

  [[nodiscard]] bool prefers_direct() const {
    // A CPU's local memory is no faster than its caches, and barriers push the sums out of registers.
    if (target_.is_cpu) return true;
    if (problem_.depth < constants::shortest_tiled_depth ||
        few().lines * many().lines < constants::fewest_tiled_outputs)
      return true;
    if (many().has_runs)
      return few().lines <=
             (suits_matrix_units() ? constants::few_lines_on_matrix_units : constants::few_lines);
    return few().lines <= constants::few_lines_without_runs;
  }

  [[nodiscard]] bool fits(const rated_shape& rated) const {
    const tile_shape& shape = rated.shape;
    if (shape.group_size > target_.max_group_size) return false;
    if (shape.on_matrix_units() && !(rated.for_doubles ? suits_double_units() : suits_matrix_units()))
      return false;
    if (problem_.costly && shape.item_rows * shape.item_columns > constants::costly_item_pairs) return false;
    const int registers = shape.rows * shape.columns * output_registers();
    if (registers > std::min(register_budget() * shape.group_size, constants::group_registers)) return false;
    int local_bytes = target_.local_memory_bytes;
    if (shape.form == contraction_form::group_matrix) {
      if (!has_group_matrix_units(target_)) return false;
      if (problem_.folded || problem_.has_offsets) return false;
      // The limit that the driver reports does not bind retargeted code, but a lowered one is a wish.
      if (local_bytes >= constants::reported_hopper_local_bytes) local_bytes = constants::hopper_local_bytes;
    }
    const bool swapped = problem_.swaps(shape.form);
    return tile_bytes(shape, problem_.side(0, swapped).factors, problem_.side(1, swapped).factors,
                      size_of(problem_.sum_type)) <= local_bytes;
  }

  [[nodiscard]] const rated_shape* best_staged_shape() const {
    const rated_shape* best = nullptr;
    double least_time = 0;
    for (const rated_shape& each : staged_shapes) {
      if (best != nullptr && best->shape.on_matrix_units() && !each.shape.on_matrix_units()) break;
      if (!fits(each) || may_spill(each.shape)) continue;
      if (const double time = estimate(each); best == nullptr || time < least_time) {
        best = &each;
        least_time = time;
      }
    }
    return best;
  }

  [[nodiscard]] std::int64_t staged_parts(const rated_shape& rated) const {
    const std::int64_t places = std::int64_t{target_.compute_units} * rated.resident;
    const std::int64_t most =
        pieces(problem_.depth + 1, constants::fewest_steps_of_a_part * step(rated.shape)) - 1;
    const bool fills = most < 2 || tiles(rated.shape) > places / 2;
    return allowed_parts(rated.shape, fills ? 1 : std::min(places / tiles(rated.shape), most));
  }

  // In nanoseconds.
  [[nodiscard]] double estimate(const rated_shape& rated) const {
    const tile_shape& shape = rated.shape;
    const std::int64_t parts = staged_parts(rated);
    const std::int64_t groups = tiles(shape) * parts;
    const bool at_once = groups <= std::int64_t{target_.compute_units} * rated.resident;
    const std::int64_t turns = at_once ? rated.resident : divide_up(groups, target_.compute_units);
    const double steps =
        static_cast<double>(pieces(problem_.depth, step(shape))) / static_cast<double>(parts);
    const double time = static_cast<double>(turns) * (steps + constants::steps_to_start_and_store) *
                        (shape.step_words * shape.rows * shape.columns) / rated.speed;
    return time + time_to_add_parts(problem_, parts);
  }

  // The nearest direct shape that fits the device, and whose sums fit `budget` registers if any does.
  [[nodiscard]] tile_shape direct_shape(int columns, int lanes, int budget = INT32_MAX) const {
    const int most_rows = many().has_runs ? constants::few_lines : constants::few_lines_without_runs;
    auto rows = static_cast<int>(
        std::bit_ceil(static_cast<unsigned>(std::min<std::int64_t>(few().lines, most_rows))));
    // Each shape is a slow build on a CPU, and one with products of bytes the more so.
    if (target_.is_cpu)
      rows = std::min(rows, problem_.packing == word_packing::bytes && many().has_runs
                                ? constants::cpu_rows_of_bytes
                                : constants::cpu_rows);
    if (rows == 2) rows = 4;
    while (rows * columns * output_registers() > register_budget()) (columns > 1 ? columns : rows) /= 2;
    while (rows * columns > 1 && rows * columns * output_registers() > budget)
      (columns > 2 || rows == 1 ? columns : rows) /= 2;
    auto group_size = static_cast<int>(std::bit_floor(static_cast<unsigned>(std::min(
        target_.max_group_size, target_.is_cpu ? constants::cpu_direct_group : constants::direct_group))));
    const int shared_bytes = rows * columns * (problem_.folded ? 8 : 4 * output_registers());
    while (lanes > 1 && group_size > 1 && group_size * shared_bytes > target_.local_memory_bytes)
      group_size /= 2;
    const auto small = [](int value) { return static_cast<std::int16_t>(value); };
    return {contraction_form::direct,
            small(rows),
            small(columns),
            small(rows),
            small(columns),
            0,
            0,
            small(std::min(lanes, group_size)),
            small(group_size)};
  }

  [[nodiscard]] std::int64_t items_to_fill() const {
    return std::int64_t{target_.compute_units} * constants::items_to_fill_a_unit;
  }

  [[nodiscard]] tile_shape best_direct_shape() const {
    if (target_.is_cpu) return direct_shape(constants::direct_columns, 1);
    // With a few rows of plain values, more work-items do better than more reuse.
    const bool streams = many().along_depth && !many().computed && few().lines > 1 &&
                         few().lines <= constants::most_streamed_rows;
    int columns = streams ? constants::streamed_columns : constants::direct_columns;
    if (problem_.lines_across != 0) columns = problem_.lines_across;
    const bool idle = tiles(direct_shape(columns, 1, direct_budget())) < items_to_fill();
    int lanes = 1;
    if (problem_.folded ? idle && problem_.folds >= constants::shortest_shared_fold
                        : (many().along_depth || idle) && problem_.depth >= constants::shortest_shared_depth)
      lanes = constants::small_team;
    if (lanes > 1) {
      const std::int64_t shares =
          problem_.folded ? problem_.folds : (many().along_depth ? problem_.depth / chunk_bytes : 0);
      if (shares >= constants::medium_team) lanes = constants::medium_team;
      if (shares >= 2 * std::int64_t{constants::large_team}) lanes = constants::large_team;
    }
    return direct_shape(columns, lanes, direct_budget());
  }

  [[nodiscard]] std::int64_t direct_parts(const tile_shape& shape) const {
    const std::int64_t to_fill = items_to_fill() / shape.lanes / tiles(shape);
    const std::int64_t wanted =
        std::min(to_fill, problem_.depth / constants::fewest_values_of_a_part / shape.lanes);
    return allowed_parts(shape,
                         problem_.depth >= constants::shortest_split_depth && !target_.is_cpu ? wanted : 1);
  }

  const contraction_problem& problem_;
  const device& target_;
};

}  // namespace lamina::opencl::detail
