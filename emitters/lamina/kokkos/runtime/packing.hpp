// Makes a constant factor's panels in advance.
#pragma once

#include <lamina/kokkos/patterns/contraction/binding.hpp>
#include <lamina/kokkos/runtime/packed_blocks.hpp>
#include <lamina/support/error.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// The one factor that a tensor is, where it can be packed.
struct packing_site {
  int stage = none;
  int product = 0;
  int side = 0;
  // Equal for all layers that read the same panels from the same tensor; 0 where there is no site.
  std::uint64_t format = 0;
  int stream = none;  // of the product's block format, if the tensor is interleaved
};

// The panels stand in for the tensor, so nothing but this factor may read it.
constexpr bool is_only_reader(const plan& whole, const packing_site& site, int load) {
  const program& code = whole.code;
  for (int number = 0; number < whole.stages.size(); ++number) {
    const stage& step = whole.stages[number];
    footprint others = step;
    if (number == site.stage) {
      others = epilogue_footprint(whole, step);
      for (int product = 0; product < step.contraction.products.size(); ++product) {
        for (int side = 0; side < 2; ++side) {
          const factor read = kernel_factor(code, step.contraction.products[product], side);
          const int rest = product == site.product && side == site.side ? read.offset : read.value;
          if (rest != none) others.accesses.insert(footprint_of(whole, step, just(rest)).accesses);
        }
      }
    }
    for (const int each : others.accesses) {
      if (code.accesses[each].tensor == code.accesses[code.nodes[load].symbol].tensor) return false;
    }
  }
  return true;
}

// Returns 0 unless the tensor's own extents are all that it takes to lay the factor out.
constexpr std::uint64_t panel_format(const plan& whole, const packing_site& site, int tensor) {
  const program& code = whole.code;
  const stage& step = whole.stages[site.stage];
  const factor read = kernel_factor(code, step.contraction.products[site.product], site.side);
  const int load = code.nodes[read.core].code == op::convert ? code.nodes[read.core].operands[0] : read.core;
  if (code.nodes[load].code != op::load) return 0;
  const access& place = code.accesses[code.nodes[load].symbol];
  const index_set spanned = step.contraction.depth | step.contraction.lines(site.side);
  if (place.tensor != tensor || place.padded() || !is_bare(place) || count_of(place.indices) != place.rank ||
      !includes(place.indices, spanned) || !is_only_reader(whole, site, load)) {
    return 0;
  }
  const int tile_vectors = multiplies_bytes(code, step.contraction.products[site.product])
                               ? byte_descriptor::tile_vectors
                               : lane_descriptor<float>::tile_vectors;
  std::uint64_t format =
      hash_mix(static_cast<std::uint64_t>(read.storage), simd::register_bytes * 8 + tile_vectors);
  const index_order orders[] = {line_order(whole, step, site.side), depth_order(whole, step),
                                order_by_axes(code, place.indices & ~spanned, none)};
  for (const index_order& order : orders) {
    for (const int index : order) {
      for (int axis = 0; axis < place.rank; ++axis) {
        if (code.nodes[place.axes[axis].value].symbol == index) format = hash_mix(format, axis);
      }
    }
    format = hash_mix(format, max_rank);
  }
  return format | 1U;
}

constexpr packing_site find_packing_site(const plan& whole, int tensor) {
  for (packing_site site{.stage = 0}; site.stage != whole.stages.size(); ++site.stage) {
    const stage& step = whole.stages[site.stage];
    for (site.product = 0;
         step.kind == pattern::contraction && site.product != step.contraction.products.size();
         ++site.product) {
      for (site.side = 0; site.side < 2; ++site.side) {
        site.format = panel_format(whole, site, tensor);
        if (site.format != 0) return site;
      }
    }
  }
  return {};
}

// Every read of the tensor has to be by a stream of this stage, and all of those must interleave it alike.
constexpr packing_site find_stream_site(const plan& whole, int number, const block_product& found,
                                        int tensor) {
  packing_site site;
  for (int other = 0; other < whole.stages.size(); ++other) {
    for (const int each : whole.stages[other].accesses) {
      if (whole.code.accesses[each].tensor != tensor) continue;
      packing_site own;
      for (int product = 0; other == number && product < found.formats.size(); ++product) {
        const stream_layout& layout = found.formats[product].layout;
        if (const int stream = layout.stream_of(each); stream != none)
          own = {number, product, none, blocks::packing_of(whole.code, found, layout.streams[stream]),
                 stream};
      }
      if (own.format == 0 || (site.format != 0 && site.format != own.format)) return {};
      site = own;
    }
  }
  return site;
}

template <const plan& Plan>
constexpr auto find_packing_sites() {
  fixed_vector<packing_site, max_arguments> sites{};
  for (const tensor_symbol& each : Plan.code.tensors) {
    if (each.is_argument()) sites.push_back(find_packing_site(Plan, sites.size()));
  }
  blocks::for_each_number<Plan.stages.size()>([&](auto number) {
    if constexpr (blocks::has_blocks<Plan, number>()) {
      for (int tensor = 0; tensor < sites.size(); ++tensor) {
        if (sites[tensor].format == 0)
          sites[tensor] = find_stream_site(Plan, number, blocks::blocks_of<Plan, number>, tensor);
      }
    }
  });
  return sites;
}

template <const plan& Plan>
inline constexpr auto packing_sites = find_packing_sites<Plan>();

// Panels have to serve whichever form a call takes, and a window reads none. Otherwise the tensor is packed
// as a copy.
template <const plan& Plan>
constexpr packing_site site_to_pack(int tensor) {
  if constexpr (Plan.has_canonical) {
    if (packing_sites<*Plan.canonical>[tensor].format != packing_sites<Plan>[tensor].format) return {};
  }
  const packing_site site = packing_sites<Plan>[tensor];
  const bool is_depthwise = site.format != 0 && site.stream == none &&
                            Plan.stages[site.stage].window.found() &&
                            Plan.stages[site.stage].contraction.rows == 0;
  return is_depthwise ? packing_site{} : site;
}

// Whether a plan with these sites can read all the panels that a call has.
inline bool reads_panels_of(const program& code, const arguments& values, const packing_site* sites) {
  for (int tensor = 0; tensor < count_arguments(code); ++tensor) {
    const auto* packed = static_cast<const packed_panels*>(values.tensors[tensor].packed);
    if (packed != nullptr && packed->format != sites[tensor].format) return false;
  }
  return true;
}

// Only a contraction reads panels. And where both its sides have lines, only a contraction gives a row the
// same bits at any batch size, which packing promises for a copy too.
inline bool has_packed_factor(const stage& step, const call& context, bool counts_copies = true) {
  for (const int each : step.accesses) {
    if (!reads_a_factor(context.code, step.contraction, each)) continue;
    const tensor_argument& given = context.values.tensors[context.code.accesses[each].tensor];
    if (given.packed != nullptr ||
        (counts_copies && given.allocation != nullptr && step.contraction.rows != 0))
      return true;
  }
  return false;
}

// Any layer can take an interleaved tensor, as a copy. So does one whose product has panels too.
inline status undo_foreign_interleaving(arguments& values, const packing_site* sites, int count) {
  for (int tensor = 0; tensor < count; ++tensor) {
    tensor_argument& view = values.tensors[tensor];
    if (!is_interleaved(view)) continue;
    bool is_readable = static_cast<const packed_panels*>(view.packed)->format == sites[tensor].format;
    for (int other = 0; other < count; ++other) {
      if (values.tensors[other].packed != nullptr && !is_interleaved(values.tensors[other]) &&
          sites[other].stage == sites[tensor].stage)
        is_readable = false;
    }
    if (!is_readable) LAMINA_TRY(use_copy(view));
  }
  return {};
}

// Has each packed argument read as the layer can, or fails. `sites` has an entry for each argument.
[[gnu::noinline]] inline status accept_packed(const program& code, arguments& values,
                                              const packing_site* sites, int count) {
  LAMINA_TRY(undo_foreign_interleaving(values, sites, count));
  for (int tensor = 0; tensor < count; ++tensor) {
    const auto* packed = static_cast<const packed_panels*>(values.tensors[tensor].packed);
    if (packed == nullptr) continue;
    const char* name = code.tensors[tensor].name;
    if (packed->format != sites[tensor].format) {
      return failure(code.name, {name, " was packed for another layer, argument or instruction set"});
    }
    for (int other = 0; other < tensor; ++other) {
      if (values.tensors[other].packed != nullptr && sites[other].stage == sites[tensor].stage &&
          sites[other].side != sites[tensor].side) {
        return failure(code.name, {code.tensors[other].name, " and ", name,
                                   " are both packed, but only one side of a product can be"});
      }
    }
  }
  return {};
}

// Lays out one factor from its tensor alone.
class packer {
 public:
  // `accesses` and `values` are room, which may be uninitialised.
  packer(const program& code, const recipe& made, const packing_site& site, const tensor_argument& tensor,
         bound_access* accesses, arguments& values)
      : context_{code, values, sizes_, nullptr},
        kernels_(*made.products[site.product].kernels),
        room_(tuning::stack_room_bytes, made.needs, false) {
    const int access_id = made.products[site.product].sides[site.side].access;
    const access& place = code.accesses[access_id];
    values.tensors[place.tensor] = tensor;
    sizes_.accesses = accesses;
    accesses[access_id] = {};
    for (int axis = 0; axis < place.rank; ++axis) {
      const int index = code.nodes[place.axes[axis].value].symbol;
      sizes_.extents[index] = tensor.extents[axis];
      sizes_.accesses[access_id].strides[index] = tensor.extents[axis] > 1 ? tensor.strides[axis] : 0;
    }
    window* no_windows = nullptr;
    depth_ = bind_factor(made, site.product, site.side, context_, factor_, no_windows);
    lines_ = list_loops(made.lines[site.side], sizes_, nullptr, factor_.lines);
    slice_count_ = list_loops(order_by_axes(code, factor_.slices, none), sizes_, nullptr, slices_);
    pass_depth_ = panel_pass_depth(kernels_, depth_);
  }

  int64_t slice_bytes() const {
    if (depth_ == 0) return 0;
    const int64_t rest = depth_ % pass_depth_;
    return depth_ / pass_depth_ * pass_bytes(pass_depth_) + (rest == 0 ? 0 : pass_bytes(rest));
  }
  int64_t bytes() const { return slice_count_ * slice_bytes(); }

  // 16-bit floats pass through a panel of floats.
  int64_t scratch_bytes() const {
    return room_.bytes() + panel_scratch_bytes(kernels_, pass_depth_) +
           (factor_.widening != nullptr ? pass_depth_ * kernels_.panel_row_bytes() : 0);
  }

  // Returns whether the factor is bytes, all of them small.
  bool write(char* target, std::byte* memory) const {
    sweeper evaluator(context_, room_, memory);
    char* const scratch = reinterpret_cast<char*>(memory) + room_.bytes();
    point origin{};
    bool small_bytes = true;
    for (int64_t slice = 0; slice < slice_count_ && lines_ > 0; ++slice) {
      seek(slices_, slice, origin);
      const int64_t offset = offset_of(slices_, origin, factor_.strides);
      const source from{evaluator,
                        factor_,
                        origin,
                        kernels_.factor_bytes,
                        factor_.data == nullptr ? nullptr : factor_.data + offset * kernels_.factor_bytes,
                        factor_.strides};
      for (int64_t begin = 0; begin < depth_; begin += pass_depth_) {
        const interval depth{begin, least(pass_depth_, depth_ - begin)};
        if (factor_.widening != nullptr) {
          write_narrow_panels(from, depth, target, scratch);
        } else {
          small_bytes &= write_panels(kernels_, from, {0, lines_}, depth, target, scratch);
        }
        target += pass_bytes(depth.count);
      }
    }
    return small_bytes;
  }

 private:
  int64_t pass_bytes(int64_t depth) const {
    return vector_columns(kernels_, lines_) * panel_column_bytes(packed_kernels(kernels_, factor_), depth);
  }

  void write_narrow_panels(const source& from, interval depth, char* target, char* scratch) const {
    char* const floats = scratch + panel_scratch_bytes(kernels_, pass_depth_);
    for (int64_t first = 0; first < lines_; first += kernels_.panel_columns()) {
      const int64_t count = least(kernels_.panel_columns(), lines_ - first);
      write_panels(kernels_, from, {first, count}, depth, floats, scratch);
      factor_.widening->narrow(floats, target + first * depth.count * widening_kernels::element_bytes,
                               vector_columns(kernels_, count) * depth.count);
    }
  }

  binding sizes_{};
  call context_;
  const kernel_set& kernels_;
  sweeper_room room_;
  factor_access factor_;
  loop_nest slices_;
  int64_t depth_, lines_, slice_count_, pass_depth_;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
