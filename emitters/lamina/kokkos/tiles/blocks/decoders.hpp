// The loops that are compiled for each block format. One multiplies a row as it decodes, and the other
// decodes a panel for many rows. Both give a sum its terms in the same order, so a row has the same bits
// either way.
#pragma once

#include <cstdint>
#include <utility>

#include <lamina/kokkos/tiles/blocks/panel_values.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::blocks {

using panel_totals = simd::f32[1][panel_vectors];

// A step is a position of the depth for floats, and a group for bytes.
struct block_kernels {
  int step_depth;
  int left_step_bytes;
  int decoded_step_bytes;  // of a panel
  int panels_in_tile;      // whose steps `decode` leaves room for between its own
  void (*dot)(const period_job&, const char* left, panel_totals* of_each_way);
  void (*decode)(const period_job&, char* target);
  void (*add_row)(const char* decoded, const char* left, int64_t steps, panel_totals&);
  void (*multiply)(const tile_job&);
  // Null for floats.
  void (*write_records)(const std::int8_t* values, const float* scales, int64_t groups, int addend,
                        char* target);
};

// Calls `visit` with each number below Count, as a type.
template <int Count, class Visit>
LAMINA_INLINE constexpr void for_each_number(const Visit& visit) {
  [&]<int... Number>(std::integer_sequence<int, Number...>) LAMINA_INLINE_LAMBDA {
    (visit(std::integral_constant<int, Number>{}), ...);
  }(std::make_integer_sequence<int, Count>{});
}

template <const plan& Plan, int Stage, int Product>
class period_loop {
 protected:
  using values = panel_values<Plan, Stage, Product>;
  static constexpr const auto& format = values::format;
  static constexpr scale_list outer_scales = format.weights.scales, inner_scales = format.linear.scales;
  static constexpr int quads = format.quads_in_group();
  static constexpr bool has_zero = format.linear.zero.id != none,
                        has_offset = format.linear.offset.id != none;

  // A weight is (code + addend + zero) * scale + offset.
  struct linear_terms {
    simd::f32 zero;
    simd::f32 scale;
    simd::f32 offset;
  };

  template <int Group>
  LAMINA_INLINE static linear_terms terms_of(const values& panel) {
    constexpr int position = Group * format.group;
    const auto added = [&]<added_term Term>() LAMINA_INLINE_LAMBDA {
      const simd::f32 value = simd::convert<float>(panel.template value<Term.id, position>());
      return Term.is_subtracted ? -value : value;
    };
    const simd::f32 outer = panel.template scale<outer_scales, position>();
    linear_terms terms{{}, outer, {}};
    if constexpr (!inner_scales.empty())
      terms.scale = simd::fence(outer * panel.template scale<inner_scales, position>());
    if constexpr (has_zero) terms.zero = added.template operator()<format.linear.zero>();
    if constexpr (has_offset)
      terms.offset = simd::fence(outer * added.template operator()<format.linear.offset>());
    return terms;
  }

  template <int Group, int Stride>
  LAMINA_INLINE static void unpack(const values& panel, simd::u32* codes) {
    for_each_number<quads>([&](auto quad) LAMINA_INLINE_LAMBDA {
      codes[quad * Stride] = panel.template quad<Group * quads + quad>();
    });
  }

  // Calls `visit(period, way, for_each_group)` for each period of each way. That last calls its argument with
  // each group's number, and with the values of the panel's vectors.
  template <class Visit>
  LAMINA_INLINE static void for_each_period(const period_job& job, int ways, const Visit& visit) {
    constexpr int count = format.layout.streams.size();
    for (int64_t period = 0, periods = job.periods; period < periods; ++period) {
      address streams[max_streams];
      for_each_number<count>([&](auto stream) LAMINA_INLINE_LAMBDA {
        streams[stream] = job.streams[stream] + period * advance<stream>;
      });
      for (int way = 0; way < ways; ++way) {
        values panel[] = {{job, streams, way, 0}, {job, streams, way, 1}};
        visit(period, way, [&](const auto& use) LAMINA_INLINE_LAMBDA {
          for_each_number<format.groups()>([&](auto group) LAMINA_INLINE_LAMBDA {
            for_each_number<count>([&](auto stream) LAMINA_INLINE_LAMBDA {
              fetch<stream>(streams[stream] + job.leads[stream], group);
            });
            use(group, panel);
          });
        });
        for_each_number<count>([&](auto stream)
                                   LAMINA_INLINE_LAMBDA { streams[stream] += job.bytes_apart[stream]; });
      }
    }
  }

 private:
  template <int Stream>
  static constexpr int64_t advance =
      format.layout.streams[Stream].advance == 0 ? 0 : format.layout.streams[Stream].bytes() * panel_columns;

  // A group's share of a period's cache lines.
  template <int Stream>
  LAMINA_INLINE static void fetch(address period, int group) {
    constexpr int64_t lines = divide_up(advance<Stream>, cache_line_bytes), groups = format.groups();
#pragma GCC unroll 64
    for (int64_t line = lines * group / groups; line < lines * (group + 1) / groups; ++line)
      __builtin_prefetch(pointer_to(period + line * cache_line_bytes), 0, 2);
  }
};

using float_descriptor = contraction::lane_descriptor<float>;
inline constexpr int64_t float_step_bytes = int64_t{float_descriptor::tile_vectors} * simd::register_bytes;

LAMINA_INLINE void add_product(float left, simd::f32 weights, simd::f32& total) {
  total = float_descriptor::multiply_add(simd::splat(left), weights, total);
}

inline void add_row_of_floats(const char* decoded, const char* left, int64_t steps, panel_totals& totals) {
  for (int64_t step = 0; step < steps; ++step) {
    for (int v = 0; v < panel_vectors; ++v)
      add_product(reinterpret_cast<const float*>(left)[step],
                  reinterpret_cast<const simd::f32*>(decoded + step * float_step_bytes)[v], totals[0][v]);
  }
}

// The last rows take shorter tiles, where that leaves fewer lanes idle.
inline void multiply_floats(const tile_job& job) {
  const contraction::kernel_set& kernels = contraction::kernels_for<float_descriptor>;
  const int64_t rest = job.left.count % kernels.tile_rows;
  const int64_t last =
      least(job.left.count, rest == 0 || rest > 4 ? 0 : (rest > 2 ? rest : rest + kernels.tile_rows));
  tile_job part = job;
  part.left.count -= last;
  kernels.contiguous_tiles(part);
  part.left.offsets += part.left.count;
  part.sums.base += part.left.count * part.sums.row_bytes;
  part.left.count = last;
  kernels.short_tiles(part);
}

// For activations that are floats.
template <const plan& Plan, int Stage, int Product>
class float_decoder : period_loop<Plan, Stage, Product> {
  using base = period_loop<Plan, Stage, Product>;
  using values = panel_values<Plan, Stage, Product>;
  static constexpr const auto& format = values::format;
  static constexpr int quads = base::quads;

  // Calls `use(position, vector, weights)` for each position of the group in turn.
  template <int Group, class Use>
  LAMINA_INLINE static void weights_from_quads(const values* panel, const Use& use) {
    constexpr int spacing = format.quads.spacing, addend = format.quads.addend;
    // A power of two times the scale is exact, so it can be added after the product.
    constexpr bool adds_first = base::has_zero || (magnitude(addend) & (magnitude(addend) - 1)) != 0;
    simd::u32 codes[quads][panel_vectors];
    typename base::linear_terms terms[panel_vectors];
    for_each_number<panel_vectors>([&](auto v) LAMINA_INLINE_LAMBDA {
      base::template unpack<Group, panel_vectors>(panel[v], &codes[0][v]);
      terms[v] = base::template terms_of<Group>(panel[v]);
      if constexpr (adds_first) terms[v].zero += float{addend};
      if constexpr (!adds_first && addend != 0)
        terms[v].offset = simd::multiply_add(terms[v].scale, simd::splat(float{addend}), terms[v].offset);
    });
#pragma GCC unroll 1
    for (int first = 0; first < quads; first += spacing) {
      for_each_number<4>([&](auto byte) LAMINA_INLINE_LAMBDA {
#pragma GCC unroll 16
        for (int each = 0; each < spacing * panel_vectors; ++each) {
          const int quad = each / panel_vectors, v = each % panel_vectors;
          simd::f32 code = simd::convert<float>(simd::byte_of_lanes<byte>(codes[first + quad][v]));
          if constexpr (adds_first) code += terms[v].zero;
          use(4 * first + byte * spacing + quad, v,
              simd::multiply_add(code, terms[v].scale, terms[v].offset));
        }
      });
    }
  }

  template <int Group, class Use>
  LAMINA_INLINE static void weights_by_formula(values* panel, const Use& use) {
    constexpr int first = Group * format.group;
    simd::f32 scales[panel_vectors];
    for_each_number<panel_vectors>([&](auto v) LAMINA_INLINE_LAMBDA {
      panel[v].template evaluate_shared<first>();
      scales[v] = panel[v].template scale<base::outer_scales, first>();
    });
    for_each_number<format.group * panel_vectors>([&](auto each) LAMINA_INLINE_LAMBDA {
      constexpr int position = each / panel_vectors, v = each % panel_vectors;
      const simd::f32 weights =
          simd::convert<float>(panel[v].template value<format.weights.varying, first + position, true>());
      use(position, v, base::outer_scales.empty() ? weights : simd::fence(weights * scales[v]));
    });
  }

  template <int Group, class Use>
  LAMINA_INLINE static void for_each_weight(values* panel, const Use& use) {
    if constexpr (format.quads.found() && format.linear.rounding == type::f32) {
      weights_from_quads<Group>(panel, use);
    } else {
      weights_by_formula<Group>(panel, use);
    }
  }

  static void dot(const period_job& job, const char* left, panel_totals* totals) {
    base::for_each_period(
        job, job.ways, [&](int64_t period, int way, const auto& for_each_group) LAMINA_INLINE_LAMBDA {
          simd::f32 sums[] = {totals[way][0][0], totals[way][0][1]};
          for_each_group([&](auto group, values* panel) LAMINA_INLINE_LAMBDA {
            const float* const row =
                reinterpret_cast<const float*>(left) + period * format.layout.period + group * format.group;
            for_each_weight<group>(panel, [&](int position, int v, simd::f32 weights) LAMINA_INLINE_LAMBDA {
              add_product(row[position], weights, sums[v]);
            });
          });
          totals[way][0][0] = sums[0];
          totals[way][0][1] = sums[1];
        });
  }

  static void decode(const period_job& job, char* target) {
    base::for_each_period(job, 1, [&](int64_t, int, const auto& for_each_group) LAMINA_INLINE_LAMBDA {
      for_each_group([&](auto group, values* panel) LAMINA_INLINE_LAMBDA {
        for_each_weight<group>(panel, [&](int position, int v, simd::f32 weights) LAMINA_INLINE_LAMBDA {
          reinterpret_cast<simd::f32*>(target + position * float_step_bytes)[v] = weights;
        });
        target += format.group * float_step_bytes;
      });
    });
  }

 public:
  static constexpr block_kernels kernels{
      1,      sizeof(float), float_step_bytes,   float_descriptor::tile_vectors / panel_vectors,
      &dot,   &decode,       &add_row_of_floats, &multiply_floats,
      nullptr};
};

// For activations that are bytes.
template <const plan& Plan, int Stage, int Product>
class byte_decoder : period_loop<Plan, Stage, Product> {
  using base = period_loop<Plan, Stage, Product>;
  using values = panel_values<Plan, Stage, Product>;
  static constexpr const auto& format = values::format;
  static constexpr int quads = base::quads;
  using groups = group_kernels<greatest(format.quads.bits, 4), quads, base::has_zero || base::has_offset>;

  // Unpacks a group for each vector in turn, and calls `use(vector, codes, scale, offset)`.
  template <int Group, class Use>
  LAMINA_INLINE static void for_each_vector(const values* panel, const Use& use) {
#pragma GCC unroll 1
    for (int v = 0; v < panel_vectors; ++v) {
      const values own = panel->of_vector(v);
      simd::u32 codes[quads];
      base::template unpack<Group, 1>(own, codes);
      const auto terms = base::template terms_of<Group>(own);
      use(v, codes, terms.scale,
          base::has_zero ? simd::multiply_add(terms.zero, terms.scale, terms.offset) : terms.offset);
    }
  }

  static void dot(const period_job& job, const char* left, panel_totals* totals) {
    base::for_each_period(
        job, job.ways, [&](int64_t period, int way, const auto& for_each_group) LAMINA_INLINE_LAMBDA {
          const typename groups::record* row[] = {reinterpret_cast<const typename groups::record*>(left) +
                                                  period * format.groups()};
          const auto multiply = [&](int v, const simd::u32* codes, simd::f32 scale,
                                    simd::f32 offset) LAMINA_INLINE_LAMBDA {
            simd::f32 sum[1][1] = {{totals[way][0][v]}};
            groups::add_group([&](int plane, int quad, int) { return groups::plane_of(codes[quad], plane); },
                              &scale, &offset, row, sum);
            totals[way][0][v] = sum[0][0];
          };
          for_each_group([&](auto group, values* panel) LAMINA_INLINE_LAMBDA {
            for_each_vector<group>(panel, multiply);
            ++row[0];
          });
        });
  }

  static void decode(const period_job& job, char* target) {
    auto* made = reinterpret_cast<typename groups::decoded*>(target);
    const auto keep = [&](int v, const simd::u32* codes, simd::f32 scale,
                          simd::f32 offset) LAMINA_INLINE_LAMBDA {
      made->scales[v] = scale;
      made->offsets[v] = offset;
#pragma GCC unroll 16
      for (int each = 0; each < groups::planes * quads; ++each)
        made->codes[each / quads][each % quads][v] = groups::plane_of(codes[each % quads], each / quads);
    };
    base::for_each_period(job, 1, [&](int64_t, int, const auto& for_each_group) LAMINA_INLINE_LAMBDA {
      for_each_group([&](auto group, values* panel) LAMINA_INLINE_LAMBDA {
        for_each_vector<group>(panel, keep);
        ++made;
      });
    });
  }

 public:
  static constexpr block_kernels kernels{format.group,
                                         sizeof(typename groups::record),
                                         sizeof(typename groups::decoded),
                                         1,
                                         &dot,
                                         &decode,
                                         &groups::add_row,
                                         &groups::tiles,
                                         &groups::template write_records<format.quads.spacing>};
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::blocks
