// Copies lines of a tensor into a patch: widened to their compute type, contiguous, and with their border.
#pragma once

#include <cstdint>

#include <lamina/kokkos/evaluator/indirect.hpp>
#include <lamina/kokkos/evaluator/operations.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::windows {

using std::int64_t;

// One direction of a slab. The elements from `first` up to `end` are inside the tensor.
struct slab_side {
  int64_t count;
  int64_t first;
  int64_t end;
  int64_t source_step;  // in bytes; for an index as a value, between its values
};

// Planes of lines. They are written in ascending order, and each line may be followed by a vector of rubbish.
struct slab {
  address source;
  slab_side lanes;
  slab_side lines;
  char* target;
  int64_t pitch;
  int64_t planes;
  int64_t plane_step;
  int64_t plane_pitch;
  number fill;
};

using slab_copier = void (*)(const slab&);

template <class Vector>
LAMINA_INLINE void put_vector(char* target, Vector value) {
  simd::store(reinterpret_cast<simd::element<Vector>*>(target), value);
}

// A loop that is kept from becoming a call to memset, which is slow to start.
template <class Vector>
LAMINA_INLINE void fill_vectors(char* target, const char* end, Vector fill) {
  for (; target < end; target += sizeof fill) put_vector(target, simd::fence(fill));
}

// `copy_inside(source, target)` copies the part of a line that is inside the tensor, and returns how many
// bytes it has written. Past that part, those are fill.
template <class Vector, class CopyInside>
LAMINA_INLINE void copy_lines(const slab& job, Vector fill, const CopyInside& copy_inside) {
  constexpr int64_t size = sizeof(Vector) / simd::lanes;
  const int64_t pitch = job.pitch, step = job.lines.source_step;
  const int64_t lead = job.lanes.first * size, length = job.lanes.count * size;
  const bool has_inside = job.lanes.first < job.lanes.end && job.lines.first < job.lines.end;
  const int64_t first = has_inside ? job.lines.first : 0, end = has_inside ? job.lines.end : 0;
  for (int64_t plane = 0; plane < job.planes; ++plane) {
    char* const start = job.target + plane * job.plane_pitch;
    address source =
        job.source + plane * job.plane_step + first * step + job.lanes.first * job.lanes.source_step;
    char* line = start + first * pitch;
    fill_vectors(start, line, fill);
    for (const char* const stop = start + end * pitch; line != stop; line += pitch, source += step) {
      fill_vectors(line, line + lead, fill);
      fill_vectors(line + lead + copy_inside(source, line + lead), line + length, fill);
    }
    fill_vectors(line, start + job.lines.count * pitch, fill);
  }
}

// `read(source, count)` gives a vector whose first `count` lanes are elements from `source` on.
template <class Vector, class Read>
[[gnu::noinline]] void copy_by_vectors(const slab& job, Vector fill, Read read) {
  constexpr int64_t size = sizeof(Vector) / simd::lanes;
  const int64_t count = job.lanes.end - job.lanes.first, step = job.lanes.source_step;
  if (count < simd::lanes) {
    const simd::mask is_inside = simd::lane_numbers < static_cast<int>(count);
    return copy_lines(job, fill, [=](address source, char* target) {
      put_vector(target, simd::select(is_inside, read(source, static_cast<int>(count)), fill));
      return int64_t{sizeof fill};
    });
  }
  // The last vector overlaps the one before it.
  const int64_t last = (count - simd::lanes) * size, last_source = (count - simd::lanes) * step;
  copy_lines(job, fill, [=](address source, char* target) {
    address next = source;
    for (char* at = target; at < target + last; at += sizeof fill, next += simd::lanes * step)
      put_vector(at, simd::fence(read(next, simd::lanes)));
    put_vector(target + last, read(source + last_source, simd::lanes));
    return last + int64_t{sizeof fill};
  });
}

template <type Storage>
void copy_slab(const slab& job) {
  using element = cpp_type<Storage>;
  const auto fill = splat_number<compute_type(Storage)>(job.fill);
  const int64_t step = job.lanes.source_step;
  if (step == sizeof(element)) {
    return copy_by_vectors(job, fill, [](address first, int count) {
      return count == simd::lanes ? simd::load(pointer_to<element>(first))
                                  : simd::load(pointer_to<element>(first), count);
    });
  }
  if (step == 2 * sizeof(element)) {
    return copy_by_vectors(job, fill, [](address first, int count) {
      return simd::load_alternate(pointer_to<element>(first), count);
    });
  }
  copy_by_vectors(job, fill,
                  [step](address first, int count) { return load_lanes<element>(first, step, count); });
}

// For an index as a value.
inline void count_slab(const slab& job) {
  const simd::u32 ramp =
      simd::as<std::uint32_t>(simd::lane_numbers) * static_cast<std::uint32_t>(job.lanes.source_step);
  copy_by_vectors(job, ramp, [ramp](address first, int) { return ramp + static_cast<std::uint32_t>(first); });
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::windows
