// Makes a row of activations ready for a block format's kernels: as floats, or as records of bytes.
#pragma once

#include <cstdint>

#include <lamina/kokkos/tiles/blocks/geometry.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::blocks {

using contraction::point;

class activation_writer {
 public:
  // `memory` is the worker's.
  activation_writer(const format_recipe& made, depth_indices depth, const geometry& cuts, sweeper& evaluator,
                    char* memory)
      : made_(made),
        format_(*made.format),
        depth_(depth),
        cuts_(cuts),
        evaluator_(evaluator),
        bytes_(reinterpret_cast<std::int8_t*>(memory + cuts.values)),
        scales_(reinterpret_cast<float*>(memory + cuts.scales)),
        terms_(scales_ + most_groups),
        positions_(reinterpret_cast<std::int32_t*>(terms_ + most_groups)) {}

  [[gnu::noinline]] void write(point origin, char* target) const {
    const block_kernels& kernels = *made_.kernels;
    const int64_t longest = int64_t{tuning::float_block_pass / format_.layout.period} * format_.layout.period;
    for (int64_t begin = 0; begin < cuts_.depth; begin += longest) {
      const interval part{begin, least(longest, cuts_.depth - begin)};
      const int64_t groups = divide_up(part.count, format_.group);
      char* const to = target + begin / kernels.step_depth * kernels.left_step_bytes;
      if (kernels.write_records == nullptr) {
        evaluate_values(origin, part, to);
        if (!format_.activations.scales.empty())
          scale_floats(origin, part, groups, reinterpret_cast<float*>(to));
        continue;
      }
      evaluate_values(origin, part, bytes_);
      __builtin_memset(bytes_ + part.count, 0, long_group);
      evaluate_scales(origin, part, groups);
      kernels.write_records(bytes_, scales_, groups, format_.quads.addend, to);
    }
  }

 private:
  static constexpr int64_t most_groups = geometry::scale_buffer_bytes / int64_t{sizeof(float)};

  void evaluate_values(point& origin, interval part, void* target) const {
    const buffer values{target, 1, depth_.span, false};
    if (depth_.outer == none) {
      origin.at[depth_.inner] = part.begin;
      return evaluator_.sweep(*made_.activations, {origin.at, {depth_.inner, part.count}}, &values);
    }
    origin.at[depth_.outer] = part.begin / depth_.span;
    origin.at[depth_.inner] = 0;
    evaluator_.sweep(*made_.activations,
                     {origin.at, {depth_.inner, depth_.span}, {depth_.outer, part.count / depth_.span}},
                     &values);
  }

  // A routine that has a single depth index is given each group's first position in its place.
  void evaluate_term(const routine& term, point& origin, interval part, int64_t groups) const {
    if (depth_.outer == none) {
      const buffer arrays[] = {{terms_, 1, 0, true}, {positions_, 1, 0, false}};
      return evaluator_.sweep(term, {origin.at, {none, groups}}, arrays);
    }
    const int in_span = depth_.span / format_.group;
    for (int group = 0; group < in_span; ++group) {
      origin.at[depth_.inner] = int64_t{group} * format_.group;
      const buffer values{terms_ + group, in_span, 0, false};
      evaluator_.sweep(term, {origin.at, {depth_.outer, part.count / depth_.span}}, &values);
    }
  }

  void evaluate_scales(point& origin, interval part, int64_t groups) const {
    for (int64_t first = 0; first < groups; first += simd::lanes) {
      simd::store(scales_ + first, simd::splat(1.0F));
      simd::store(positions_ + first,
                  (simd::lane_numbers + static_cast<std::int32_t>(first)) * format_.group +
                      static_cast<std::int32_t>(part.begin));
    }
    for (int each = 0; each < format_.activations.scales.size(); ++each) {
      evaluate_term(*made_.activation_scales[each], origin, part, groups);
      for (int64_t first = 0; first < groups; first += simd::lanes) {
        const simd::f32 so_far = simd::load(scales_ + first), term = simd::load(terms_ + first);
        simd::store(scales_ + first,
                    format_.activations.scales[each].divides ? so_far / term : so_far * term);
      }
    }
  }

  // A row has room for a whole last vector.
  void scale_floats(point& origin, interval part, int64_t groups, float* values) const {
    evaluate_scales(origin, part, groups);
    const int shift = __builtin_ctz(format_.group);
    for (int64_t at = 0; at < part.count; at += simd::lanes)
      simd::store(values + at, simd::load(values + at) * scales_[at >> shift]);
  }

  const format_recipe& made_;
  const block_format& format_;
  depth_indices depth_;
  const geometry& cuts_;
  sweeper& evaluator_;
  std::int8_t* bytes_;
  float* scales_;
  float* terms_;
  std::int32_t* positions_;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::blocks
