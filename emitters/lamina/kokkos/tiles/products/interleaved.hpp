// Lets the kernels read a convolution's patches of bytes without gathering each one.
//
// A *word* is what they read of a row at once: the bytes of one plane of one step. A *strand* has that word
// for every position that a task's rows pass over, so it is made of whole vectors along the image. Words
// whose bytes are spaced alike share a strand, and so do the steps of a fold, such as a pooling.
#pragma once

#include <cstdint>

#include <lamina/kokkos/tiles/products/right_tile.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// For so many positions. An odd number of cache lines keeps the strands from sharing a cache set.
inline int64_t strand_bytes(int64_t positions) {
  return rounded_up(positions * 4, cache_line_bytes) | cache_line_bytes;
}

class interleaver {
 public:
  interleaver(const right_tile& partner, const patch_block& block)
      : of_(partner.of),
        kernels_(*partner.kernels),
        places_(of_.self.offsets),
        block_(block),
        steps_(steps_of(kernels_, of_.depth_size)),
        strands_(of_.self.room<strand>(places_.strands)),
        words_(of_.self.room<std::int32_t>(places_.word_offsets)) {
    for (const loop& each : *block.fold) {
      const int64_t distance = of_.left.strides[each.index] * (each.extent - 1);
      reach_ = {reach_.begin + least(distance, 0), reach_.count + magnitude(distance)};
    }
  }

  // False where the rows are too far apart.
  bool write() {
    if (reach_.count > tuning::furthest_interleaved_gap) return false;
    int64_t positions = 0, runs = 0;
    for (interval rows = run_from(0); rows.count > 0; rows = run_from(rows.begin + rows.count), ++runs)
      positions += covered_by(rows).count;
    const int64_t spare =
        list_strands(least(positions / runs, tuning::furthest_interleaved_gap)) + simd::lanes;
    const int64_t pitch = strand_bytes(positions + runs * spare);
    if (strand_count_ * pitch > places_.interleaved_bytes) return false;
    const auto* const owners = of_.self.room<std::int32_t>(places_.word_strands);
    for (int64_t word = 0; word < steps_ * kernels_.planes; ++word)
      words_[word] += static_cast<std::int32_t>(owners[word] * pitch);

    auto* const row_offsets = of_.self.room<int64_t>(places_.interleaved_rows);
    int64_t done = 0;
    for (interval rows = run_from(0); rows.count > 0; rows = run_from(rows.begin + rows.count)) {
      const interval covered = covered_by(rows);
      kernels_.interleave({address_of(block_.origin) + covered.begin, covered.count, strands_, strand_count_,
                           of_.left_conversion().flip, of_.self.room(places_.interleaved + 4 * done), pitch});
      for (int64_t row = rows.begin, first = done - covered.begin; row < rows.begin + rows.count; ++row)
        row_offsets[row] = 4 * (first + block_.offsets[row]);
      done += (covered.count + spare) & -simd::lanes;
    }
    for (int64_t row = block_.rows.count; row < block_.rows.count + most_tile_rows; ++row)
      row_offsets[row] = row_offsets[row - 1];
    return true;
  }

 private:
  // As many rows as lie close together.
  [[gnu::noinline]] interval run_from(int64_t first) const {
    const int64_t* const offsets = block_.offsets;
    const auto widest = static_cast<std::uint64_t>(reach_.count + simd::lanes);
    int64_t end = least(first + 1, block_.rows.count);
    while (end < block_.rows.count && static_cast<std::uint64_t>(offsets[end] - offsets[end - 1]) <= widest)
      ++end;
    return {first, end - first};
  }

  interval covered_by(interval rows) const {
    const int64_t* const offsets = block_.offsets + rows.begin;
    return {offsets[0] + reach_.begin, offsets[rows.count - 1] - offsets[0] + reach_.count};
  }

  // Gives each word a strand, and a place in it. Returns the most positions by which that lengthens one.
  int64_t list_strands(int64_t furthest) {
    const int64_t depth = of_.depth_size, planes = kernels_.planes;
    auto* const bytes = of_.self.room<int64_t>(places_.depth_offsets);
    auto* const owners = of_.self.room<std::int32_t>(places_.word_strands);
    list_offsets(of_.left.factor.depth, {0, depth}, of_.left.strides, 1, bytes);
    // The panels multiply what lies past the depth by 0.
    for (int64_t each = depth; each < 4 * steps_; ++each) bytes[each] = bytes[depth - 1];
    int64_t most_extra = 0;
    for (int64_t step = 0; step < steps_; ++step) {
      for (int64_t plane = 0; plane < planes; ++plane) {
        strand own{};
        for (int64_t each = 0; each * planes < 4; ++each)
          own.offsets[each] = bytes[4 * step + plane + each * planes];
        strand& shared = strand_for(own, furthest);
        const int64_t place = own.offsets[0] - shared.offsets[0];
        shared.extra = greatest(shared.extra, place);
        most_extra = greatest(most_extra, place);
        words_[plane * steps_ + step] = static_cast<std::int32_t>(4 * place);
        owners[plane * steps_ + step] = static_cast<std::int32_t>(&shared - strands_);
      }
    }
    return most_extra;
  }

  // Only the latest strands are near enough to be worth a look.
  strand& strand_for(const strand& word, int64_t furthest) {
    constexpr int64_t most_tries = 6;
    for (int64_t number = strand_count_ - 1; number >= greatest(strand_count_ - most_tries, 0); --number) {
      const int64_t* const offsets = strands_[number].offsets;
      const int64_t place = word.offsets[0] - offsets[0];
      bool is_alike = place >= 0 && place < furthest;
      for (int each = 1; each * kernels_.planes < 4; ++each)
        is_alike &= word.offsets[each] - offsets[each] == place;
      if (is_alike) return strands_[number];
    }
    return strands_[strand_count_++] = word;
  }

  const factors& of_;
  const kernel_set& kernels_;
  const factor_offsets& places_;
  const patch_block& block_;
  int64_t steps_;
  strand* strands_;
  std::int32_t* words_;  // their offsets from a row's, a plane after another
  int64_t strand_count_ = 0;
  interval reach_{0, 1};  // the offsets that the fold adds to a row's
};

inline bool interleave(const right_tile& partner, const patch_block& block) {
  return interleaver(partner, block).write();
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
