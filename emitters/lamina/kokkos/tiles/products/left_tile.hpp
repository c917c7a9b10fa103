// A strip of rows of the left factor. The kernels read it where it lies if they can, and otherwise a copy.
#pragma once

#include <cstdint>

#include <lamina/kokkos/tiles/products/right_tile.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

template <int StepBytes>
struct contiguous_steps {
  std::int32_t offsets[tuning::longest_panel_row_bytes / StepBytes];
  constexpr contiguous_steps() {
    for (int step = 0; step < tuning::longest_panel_row_bytes / StepBytes; ++step)
      offsets[step] = step * StepBytes;
  }
};

template <int StepBytes>
inline constexpr contiguous_steps<StepBytes> steps_in_a_row;

struct left_tile {
  const left_reader& reader;
  interval range;  // among the factor's rows
  left_rows rows;
  bool is_in_place;
};

// How the rows are read that go with one right tile: over its depth, and as its kernels take them.
class left_reader {
 public:
  const factors& of;
  const kernel_set& kernels;
  interval depth;
  const std::int32_t* step_offsets;  // from the start of a row, in bytes
  bool has_contiguous_steps = true;
  bool is_interleaved = false;

  explicit left_reader(const right_tile& partner)
      : of(partner.of),
        kernels(*partner.kernels),
        depth(partner.depth),
        step_offsets(kernels.step_bytes == 4 ? steps_in_a_row<4>.offsets : steps_in_a_row<8>.offsets) {
    if (of.uses_dots || of.left.data == nullptr) return;
    if (of.self.patches.fold != nullptr && interleave_patches(partner)) return;
    if (kernels.has_groups()) {
      rows_in_place_ = grouped_rows_in_place();
    } else if (of.left.has_contiguous_depth() || (!of.turns_left && list_scattered_steps())) {
      rows_in_place_ = of.row_count;
    }
  }

  bool reads_in_place(interval rows) const { return rows.begin + rows.count <= rows_in_place_; }

  // What the rows' offsets count from. A table of steps has the pass's start in it already.
  const char* start() const {
    return of.left.data + (of.left.has_contiguous_depth() ? depth.begin * of.left.element_bytes : 0);
  }

  int64_t plane_bytes() const { return line_bytes_of(kernels, depth.count); }
  char* copy() const { return of.self.room(of.self.offsets.left); }
  // The extra cache line keeps the rows from sharing a cache set.
  int64_t copy_row_bytes() const {
    return kernels.planes * plane_bytes() + (plane_bytes() % 256 == 0 ? cache_line_bytes : 0);
  }

  // Lists the rows of the copy.
  [[gnu::noinline]] left_rows copied_rows(int64_t count) const {
    auto* const offsets = of.self.room<int64_t>(of.self.offsets.copy_offsets);
    const int64_t row_bytes = copy_row_bytes();
    for (int64_t row = 0; row < count + most_tile_rows; ++row)
      offsets[row] = least(row, count - 1) * row_bytes;
    return {copy(), offsets, count, plane_bytes()};
  }

  left_rows interleaved_rows(interval rows) const {
    const patch_block& block = of.self.patches;
    const factor_offsets& places = of.self.offsets;
    return {of.self.room(places.interleaved + 4 * (address_of(of.left.data) - address_of(block.origin))),
            of.self.room<int64_t>(places.interleaved_rows) + (rows.begin - block.rows.begin), rows.count, 0,
            steps_of(kernels, depth.count)};
  }

 private:
  bool interleave_patches(const right_tile& partner) {
    patch_block& block = of.self.patches;
    if (block.planes != kernels.planes) block.is_interleaved = of.bytes->interleave(partner, block);
    block.planes = kernels.planes;
    if (!block.is_interleaved) return false;
    step_offsets = of.self.room<std::int32_t>(of.self.offsets.word_offsets);
    has_contiguous_steps = false;
    return is_interleaved = true;
  }

  int64_t grouped_rows_in_place() const {
    const source& left = of.left;
    if (!left.has_contiguous_depth() || kernels.planes != 1) return 0;
    if (of.unit != nullptr && of.unit->loads_whole_tiles)
      return left.factor.lines.size() <= 1 ? of.row_count : 0;
    if (!kernels.multiplies_bytes()) return depth.count % 2 == 0 ? of.row_count : 0;
    if (of.left_conversion().flip != 0) return 0;
    if (depth.count % kernels.step_bytes == 0) return of.row_count;
    // A short last step also takes in the first bytes of the next row, which the panels multiply by 0.
    const int64_t end = depth.begin + depth.count;
    const bool rows_adjoin = left.factor.lines.size() == 1 && end >= kernels.step_bytes &&
                             stride_along(left.strides, innermost(left.factor.lines)) == end;
    return rows_adjoin ? of.row_count - 1 : 0;
  }

  // Returns false where a copy is better: the steps reach too far, or would all fall into a few cache sets.
  [[gnu::noinline]] bool list_scattered_steps() {
    const source& left = of.left;
    int64_t reach = 0;
    for (const loop& each : left.factor.depth)
      reach += magnitude(left.strides[each.index]) * (each.extent - 1);
    const loop inner = innermost(left.factor.depth);
    const bool shares_cache_sets =
        inner.extent > 64 && stride_along(left.strides, inner) * left.element_bytes % 512 == 0;
    if (reach > INT32_MAX / 8 || shares_cache_sets) return false;
    auto* const offsets = of.self.room<std::int32_t>(of.self.offsets.step_offsets);
    list_offsets(left.factor.depth, depth, left.strides, left.element_bytes, offsets);
    step_offsets = offsets;
    has_contiguous_steps = false;
    return true;
  }

  int64_t rows_in_place_ = 0;  // the kernels may read so many of the first where they lie
};

// Makes rows that a script holds last as long as it does, and move with `tensor` unless that is none.
[[gnu::cold]] inline void keep_in_script(recorder& script, left_rows& held, int tensor) {
  held.offsets = script.hold(held.offsets, held.count + most_tile_rows);
  script.follow(static_cast<void*>(&held.base), tensor);
}

// For rows that are contiguous along the depth.
inline void pad_rows(const left_reader& reader, const left_rows& rows) {
  struct padding {
    left_rows from;
    int64_t bytes;
    char* target;
    int64_t row_bytes;

    void operator()(int64_t /*distance*/) const { pad_left_rows(from, bytes, target, row_bytes); }
  };
  const padding step{rows, reader.depth.count * reader.kernels.factor_bytes, reader.copy(),
                     reader.copy_row_bytes()};
  step(0);
  recorder& script = reader.of.self.evaluator.calls();
  if (!script.is_on()) return;
  if (padding* const held = script.record(step))
    keep_in_script(script, held->from, reader.of.left.factor.tensor);
}

// For any other rows: they are gathered or evaluated, and filled up to a whole vector with what will be
// zeros.
[[gnu::noinline]] inline void gather_rows(const left_reader& reader, interval rows, const int64_t* offsets) {
  const factors& of = reader.of;
  const int64_t row_bytes = reader.copy_row_bytes();
  const std::uint32_t filling = of.bytes != nullptr ? of.left_conversion().flip : 0;
  if (has_adjacent_lines(of.left))
    return piece_cutter(of.kernels, of.left, rows, reader.depth)
        .write_rows(reader.copy(), row_bytes, filling);
  // The filling comes first, because reading back what was just written in small pieces would stall.
  char* const last =
      reader.copy() + ((reader.depth.count * of.left.element_bytes - 1) & -simd::register_bytes);
  for (int64_t row = 0; row < rows.count; ++row) simd::write(last + row * row_bytes, simd::splat(filling));
  of.left.copy_lines(rows, reader.depth, reader.copy(), row_bytes, offsets);
}

// `offsets` lists the rows, unless they are evaluated. The tile lasts until the worker loads another.
inline left_tile load(const left_reader& reader, interval rows, const int64_t* offsets) {
  if (reader.is_interleaved) return {reader, rows, reader.interleaved_rows(rows), false};
  const factors& of = reader.of;
  const bool is_contiguous = of.left.has_contiguous_depth();
  left_tile tile{reader, rows, {nullptr, offsets, rows.count, 0}, reader.reads_in_place(rows)};
  if (tile.is_in_place || is_contiguous) {
    tile.rows.base = reader.start();
  } else {
    gather_rows(reader, rows, offsets);
    tile.rows = reader.copied_rows(rows.count);
  }
  if (of.bytes != nullptr) {
    tile.rows = of.bytes->convert_rows(reader, tile.rows, tile.is_in_place);
  } else if (is_contiguous && !tile.is_in_place) {
    pad_rows(reader, tile.rows);
    tile.rows = reader.copied_rows(rows.count);
  }
  return tile;
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
