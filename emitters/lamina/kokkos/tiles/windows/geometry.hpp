// How a window stage is cut into tiles, and where a tile's patches and results lie in a worker's memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lamina/kokkos/tiles/cache_size.hpp>
#include <lamina/kokkos/tiles/tiling.hpp>
#include <lamina/kokkos/tiles/windows/patch_maker.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::windows {

inline constexpr int max_patches = 8;

// Where a loop body finds a reading.
struct placement {
  int patch;
  std::int8_t steps[max_indices];  // from the reading that the patch was made for
};

// Packed weights give a row the same bits at any batch size, so then the order of the taps may not depend on
// which index is in the lanes.
inline bool promises_batch_invariance(const stage& step, const call& context) {
  if (step.kind != pattern::contraction || step.contraction.rows == 0) return false;
  for (const int each : step.accesses) {
    const int tensor = context.code.accesses[each].tensor;
    if (context.code.tensors[tensor].use == role::input &&
        context.values.tensors[tensor].allocation != nullptr)
      return true;
  }
  return false;
}

// Only the lengths of the tiles depend on the number of workers, and those do not touch the order of a sum.
class geometry {
 public:
  bool fits = false;  // if not, the stage has to take another form, and nothing else here is valid
  // The tile's loops, innermost first. The first is in the lanes. Results are dense in this order.
  fixed_vector<int, max_indices> order;
  int lines = none;  // the sliding index whose neighbours share registers; it may be the lanes' too
  bool repeats_fixed = false;
  tile_lengths tile{};
  patch* patches;
  int patch_count = 0;
  placement* placements;
  sweeper_room room;
  int64_t results_offset = 0;
  int64_t result_points = 0;  // that each result has room for
  int64_t bytes = 0;          // of the patches and results
  int main_reading = none;
  int main_patch = none;  // that of the first access that slides under the taps
  // Whether a tile that needs no border reads that patch's elements in their tensor, and whether all tiles
  // do.
  bool may_read_in_place = false;
  bool always_reads_in_place = false;
  bool clips_taps = false;  // whether they do so although they have a border
  bool has_runs = false;    // whether neighbouring lines may share their loads
  // What is fetched ahead for a tile: the main patch's source, and the first output.
  byte_runs input_runs;
  byte_runs output_runs;
  int64_t blocks = 1;  // how often the loop body over the taps takes a block of lines in a tile

  static int64_t bytes_for(const recipe& made) {
    return least(made.reading_count, max_patches + 1) * int64_t{sizeof(patch)} +
           made.reading_count * int64_t{sizeof(placement)};
  }

  // `memory` has bytes_for(made), and has to outlive this.
  [[gnu::noinline]] geometry(const recipe& made, const stage& step, const call& context, std::byte* memory)
      : patches(reinterpret_cast<patch*>(memory)),
        placements(reinterpret_cast<placement*>(patches + least(made.reading_count, max_patches + 1))),
        room(tuning::spare_staging_bytes, made.needs(), false),
        made_(made),
        step_(step),
        sizes_(context.sizes),
        budget_(context.room_bytes - room.bytes() - bytes_for(made) - 2 * table_bytes()) {
    choose_loops(context.code);
    has_runs = lines != lanes() && !promises_batch_invariance(step, context);
    fits = make_patches(context) && lay_out() <= budget_ && !is_made_of_rows(context);
  }

  int lanes() const { return order[0]; }
  const patch& patch_of(int reading) const { return patches[placements[reading].patch]; }

  int64_t table_bytes() const {
    return sizes_.points(step_.window.taps) * (made_.tap_reading_count + 1) * int64_t{sizeof(std::int32_t)};
  }

  int64_t border_bytes() const {
    return clips_taps ? sizes_.points(step_.window.taps) * max_rank * int64_t{sizeof(std::int32_t)} : 0;
  }

  // Grows the smallest tile, innermost loop first, until it fills its memory or has `most_points`.
  [[gnu::noinline]] void grow(const call& context, int64_t most_points) {
    // Outputs that read the same window come first, as they make no patch larger but that of the weights.
    const index_set shares = main_patch == none ? 0 : ~patches[main_patch].indices;
    for (const index_set wanted : {shares, ~shares}) {
      for (const int index : order) {
        if (has(wanted, index)) lengthen(index, most_points);
      }
    }
    lay_out();
    plan_prefetching(context);
  }

  int64_t tile_count() const {
    int64_t count = 1;
    for (const int index : order) count *= divide_up(sizes_.extents[index], tile.along[index]);
    return count;
  }

  void locate(int64_t number, int64_t* origin) const {
    for (int level = 0; level < order.size(); ++level) {
      const int index = index_at(level);
      const int64_t parts = divide_up(sizes_.extents[index], tile.along[index]);
      origin[index] = number % parts * tile.along[index];
      number /= parts;
    }
  }

  // To the next tile.
  void advance(int64_t* origin) const {
    for (int level = 0; level < order.size(); ++level) {
      const int index = index_at(level);
      origin[index] += tile.along[index];
      if (origin[index] < sizes_.extents[index]) return;
      origin[index] = 0;
    }
  }

 private:
  // The order in which tiles go. Weights that lie across the lanes are costly to copy, so then the lanes'
  // index changes last.
  int index_at(int level) const {
    if (!repeats_fixed && has_fixed_) ++level;
    return order[level == order.size() ? 0 : level];
  }

  void lengthen(int index, int64_t most_points) {
    const int64_t unit = tile.along[index], extent = sizes_.extents[index];
    int64_t low = 1, high = divide_up(least(extent, most_points / (tile_points() / unit)), unit);
    for (int64_t units = high; low < high; units = (low + high + 1) / 2) {
      tile.along[index] = least(units * unit, extent);
      if (lay_out() <= budget_) {
        low = units;
      } else {
        high = units - 1;
      }
    }
    tile.along[index] = low * unit >= extent ? extent : even_part(extent, low * unit, unit);
  }

  int64_t tile_points() const {
    int64_t points = 1;
    for (const int index : order) points *= tile.along[index];
    return points;
  }

  // Whether the taps read only windows that do not overlap, so that no two points share anything.
  bool shares_nothing(const program& code) const {
    for (int position = 0; position < made_.tap_reading_count; ++position) {
      const node& read = code.nodes[made_.readings[position].node];
      if (read.code != op::load || read.indices != (step_.outer | step_.window.taps)) return false;
      const access& place = code.accesses[read.symbol];
      const int64_t* const strides = sizes_.accesses[read.symbol].strides;
      for (int axis = 0; axis < place.rank; ++axis) {
        const index_set indices = code.nodes[place.axes[axis].value].indices;
        for (const int tap : members{indices & step_.window.taps}) {
          for (const int outer : members{indices & step_.outer}) {
            if (magnitude(strides[outer]) <= (sizes_.extents[tap] - 1) * magnitude(strides[tap]))
              return false;
          }
        }
      }
    }
    return made_.tap_reading_count > 0;
  }

  void choose_loops(const program& code) {
    order.count = 0;
    const loop_nest nest = order_loops({{}, step_.outer}, sizes_, step_.outer, step_.stores[0].target);
    for (int depth = 0; depth < nest.size(); ++depth) order.push_back(from_inside(nest, depth).index);
    if (order.empty()) order.push_back(*members{step_.outer});
    // The lanes pass over an innermost loop that would leave most of them empty.
    int level = 0;
    for (int next = 1; next < order.size() && 4 * sizes_.extents[order[level]] <= simd::lanes; ++next)
      level = sizes_.extents[order[next]] > sizes_.extents[order[level]] ? next : level;
    const int in_lanes = order[level];
    for (; level > 0; --level) order[level] = order[level - 1];
    order[0] = in_lanes;
    repeats_fixed = has(step_.window.sliding, in_lanes);

    for (const int index : members{step_.outer}) tile.along[index] = 1;
    tile.along[in_lanes] = least(sizes_.extents[in_lanes], simd::lanes);
    int64_t most_lines = 1;
    for (const int index : order) {
      const int64_t count = sizes_.extents[index] / tile.along[index];
      if (!has(step_.window.sliding, index) || count <= most_lines) continue;
      // Only lines other than the lanes' own vectors can share their loads.
      if (most_lines < made_.block_lines / 2 || lines == in_lanes) lines = index, most_lines = count;
      if (index == in_lanes) most_lines = least(most_lines, made_.block_lines / 2);
    }
    // Then memory is best read in its own order, which needs no fetching ahead while it is cached.
    reads_in_order_ = !repeats_fixed && sizes_.extents[in_lanes] % (simd::lanes * made_.block_lines) == 0 &&
                      shares_nothing(code);
    if (reads_in_order_) lines = in_lanes;
    if (lines != none)
      tile.along[lines] = least(sizes_.extents[lines], tile.along[lines] * made_.block_lines);
  }

  [[gnu::noinline]] bool make_patches(const call& context) {
    host_values host(context.code, context.values, sizes_,
                     LAMINA_ON_STACK(host_values::entry, context.code.nodes.size()));
    host.evaluate_uniform_nodes();
    bool is_fixed[max_patches];
    for (int position = 0; position < made_.reading_count; ++position) {
      patch& wanted = patches[patch_count];
      if (!patch_maker(wanted).describe(made_.readings[position], step_, context, host, tile)) return false;
      const bool fixed = position < made_.tap_reading_count && (wanted.indices & step_.window.sliding) == 0;
      placement& found = placements[position] = {};
      // A stencil's neighbours across the lanes seldom need a copy, so they stay apart from those that do.
      const auto is_alike = [&](int other) {
        return is_fixed[other] == fixed &&
               (made_.reduce != nullptr ||
                patches[other].may_leave_along(lanes()) == wanted.may_leave_along(lanes()));
      };
      while (found.patch < patch_count &&
             !(is_alike(found.patch) && patch_maker(patches[found.patch]).absorb(wanted, found.steps)))
        ++found.patch;
      const node& read = context.code.nodes[made_.readings[position].node];
      if (main_patch == none && position < made_.tap_reading_count && read.code == op::load &&
          step_.window.slides.contains(read.symbol)) {
        main_patch = found.patch;
        main_reading = position;
      }
      if (found.patch < patch_count) continue;
      if (patch_count == max_patches) return false;
      is_fixed[patch_count++] = fixed;
      has_fixed_ = has_fixed_ || fixed;
    }
    const int next = lines != none && lines != lanes() ? lines : order.size() > 1 ? order[1] : none;
    for (int each = 0; each < patch_count; ++each)
      patch_maker(patches[each]).arrange(is_fixed[each] && repeats_fixed ? none : lanes(), next);
    if (main_patch != none) choose_residence();
    return true;
  }

  // Long runs of taps that neighbours hardly share, as in a block-diagonal product, are better read as rows.
  bool is_made_of_rows(const call& context) const {
    if (main_patch == none) return false;
    const int read = context.code.nodes[made_.readings[main_reading].node].symbol;
    for (const direction& each : patches[main_patch].directions) {
      const bool is_long_run = each.index != none && has(step_.window.taps, each.index) &&
                               each.extra >= tuning::long_run_of_taps &&
                               magnitude(sizes_.accesses[read].strides[each.index]) == 1;
      if (is_long_run && stays_inside(context.code, sizes_, read)) return true;
    }
    return false;
  }

  void choose_residence() {
    const patch& main = patches[main_patch];
    may_read_in_place = main.is_readable_in_tensor();
    if (!may_read_in_place || sizes_.extents[lanes()] % simd::lanes != 0) return;
    int readings = 0;
    for (int each = 0; each < made_.reading_count; ++each)
      readings += placements[each].patch == main_patch ? 1 : 0;
    clips_taps = main.tested != 0 && readings == 1 && !main.may_leave_along(lanes()) && lines != lanes() &&
                 sizes_.points(step_.window.taps) <= tuning::most_clipped_taps;
    always_reads_in_place = main.tested == 0 || clips_taps;
    budget_ -= clips_taps ? table_bytes() + border_bytes() : 0;
  }

  void plan_prefetching(const call& context) {
    const int output = step_.stores[0].target;
    const int64_t size = size_of(element_of(context.code, output));
    if (sizes_.points(step_.outer) * size < tuning::least_prefetched_bytes / 4) return;
    if (main_patch == none || patches[main_patch].read->evaluate != nullptr) return;
    if (reads_in_order_ &&
        !outgrows_cache(step_, context, step_.outer | step_.window.taps, tuning::caches_of_fetched_tiles))
      return;
    input_runs = patches[main_patch].new_source(tile);
    strided_box written{};
    for (const int index : order)
      written.push_back({sizes_.accesses[output].strides[index] * size, tile.along[index]});
    output_runs = runs_covering(written);
    for (const int index : order)
      blocks *= divide_up(tile.along[index],
                          (index == lanes() ? simd::lanes : 1) * (index == lines ? made_.block_lines : 1));
  }

  // Returns the bytes that the tile takes.
  [[gnu::noinline]] int64_t lay_out() {
    tile_lengths read = tile;
    if (lines != none) {
      const int64_t block = made_.block_lines * (lines == lanes() ? simd::lanes : 1);
      if (2 * read.along[lines] >= block) read.along[lines] = greatest(read.along[lines], block);
    }
    bytes = 0;
    for (int each = 0; each < patch_count; ++each) {
      patches[each].offset = bytes;
      if (each != main_patch || !always_reads_in_place) bytes += patches[each].lay_out(read);
    }
    results_offset = bytes;
    result_points = rounded_up(tile_points() + simd::lanes, cache_line_bytes / 4);
    for (int result = 0; result < made_.result_count; ++result)
      bytes += result_points * made_.result_bytes(result);
    return bytes;
  }

  const recipe& made_;
  const stage& step_;
  const binding& sizes_;
  int64_t budget_;
  bool has_fixed_ = false;
  bool reads_in_order_ = false;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::windows
