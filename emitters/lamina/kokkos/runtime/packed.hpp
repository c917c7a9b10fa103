// A tensor that was packed for a layer, and owns its memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>

#include <lamina/call/check_views.hpp>
#include <lamina/call/gather.hpp>
#include <lamina/kokkos/runtime/packing.hpp>
#include <lamina/kokkos/threads/heap_block.hpp>

namespace lamina::detail {
template <class T, int Rank>
struct packed_traits;

inline constexpr std::size_t packed_alignment = 64;

struct packed_start {
  tensor_argument argument;
  void* copy;  // of an interleaved tensor, once a layer has needed it row-major; or null
};

struct packed_deleter {
  std::size_t bytes;

  void operator()(void* start) const {
    ::operator delete(static_cast<packed_start*>(start)->copy, std::align_val_t{packed_alignment});
    ::operator delete(start, std::align_val_t{packed_alignment});
  }
};

// A packed_header, and then the data. Files of any instruction set may hand it to each other.
using packed_memory = std::unique_ptr<void, packed_deleter>;
}  // namespace lamina::detail

namespace lamina::kokkos {

// What `pack` returns. It may be moved, and used by any number of calls at once.
template <class T, int Rank>
class packed {
 public:
  // Holds nothing, and passing it to a layer is an error; so is passing one that was moved from.
  packed() = default;

  std::size_t bytes() const { return memory_ == nullptr ? 0 : memory_.get_deleter().bytes; }

 private:
  friend detail::packed_traits<T, Rank>;

  detail::packed_memory memory_;
};

}  // namespace lamina::kokkos

namespace lamina::detail {
inline namespace LAMINA_ISA {
namespace cpu::contraction {

struct alignas(packed_alignment) packed_header : packed_start {
  packed_panels panels;
  blocks::interleaving interleaved;
};

// A tensor that is not the plain factor of one product is kept as a row-major copy.
[[gnu::noinline]] inline void copy_row_major(const tensor_argument& from, int rank, int element_bytes,
                                             char* target) {
  loop_nest axes;
  axes.count = 0;
  int64_t count = 1;
  for (int axis = 0; axis < rank; ++axis) {
    axes.push_back({axis, from.extents[axis]});
    count *= from.extents[axis];
  }
  if (count == 0) return;
  point position;
  for (run_walker walker(axes, {0, count}, position); walker.more(); walker.next()) {
    const int64_t start = offset_of(axes, position, from.strides),
                  step = stride_along(from.strides, walker.run());
    for (int64_t each = 0; each < walker.run().extent; ++each, target += element_bytes) {
      simd::copy_in_two_pieces<8>(
          target, static_cast<const char*>(from.data) + (start + each * step) * element_bytes, element_bytes);
    }
  }
}

[[gnu::cold]] inline status lack_of_memory(const program& code, int tensor, int64_t bytes) {
  return failure(code.name, {"cannot allocate ", bytes, " bytes to pack ", code.tensors[tensor].name});
}

// Starts a block with a header that describes a row-major tensor, and room for `bytes` after it.
[[gnu::noinline]] inline status allocate_packed(const program& code, int tensor, const tensor_argument& view,
                                                int64_t bytes, packed_memory& memory) {
  const std::size_t size = sizeof(packed_header) + static_cast<std::size_t>(bytes) + panel_overread_bytes;
  memory.reset(::operator new(size, std::align_val_t{packed_alignment}, std::nothrow));
  memory.get_deleter().bytes = size;
  if (memory == nullptr) return lack_of_memory(code, tensor, bytes);
  auto& header = *new (memory.get()) packed_header{};
  header.argument.data = &header + 1;
  __builtin_memset(reinterpret_cast<char*>(&header + 1) + bytes, 0, panel_overread_bytes);
  header.argument.allocation = memory.get();
  header.argument.address = address_of(header.argument.data);
  int64_t stride = 1;
  for (int axis = code.tensors[tensor].rank - 1; axis >= 0; stride *= view.extents[axis--]) {
    header.argument.extents[axis] = view.extents[axis];
    header.argument.strides[axis] = stride;
  }
  return {};
}

inline packed_header& header_of(const packed_memory& memory) {
  return *static_cast<packed_header*>(memory.get());
}

// `made` is the recipe of the site's stage, or null where there is no site.
[[gnu::noinline]] inline status pack_tensor(const program& code, int tensor, tensor_argument view,
                                            const recipe* made, const packing_site& site,
                                            packed_memory& memory) {
  const float_mode_scope mode;
  const tensor_symbol& symbol = code.tensors[tensor];
  if (is_interleaved(view)) LAMINA_TRY(use_copy(view));
  if (view.packed != nullptr) return failure(code.name, {symbol.name, " is packed already"});
  LAMINA_TRY(check_view(code.name, symbol, view));
  if (made == nullptr) {
    int64_t bytes = size_of(symbol.element);
    for (int axis = 0; axis < symbol.rank; ++axis) bytes *= view.extents[axis];
    LAMINA_TRY(allocate_packed(code, tensor, view, bytes, memory));
    copy_row_major(view, symbol.rank, size_of(symbol.element),
                   static_cast<char*>(header_of(memory).argument.data));
    return {};
  }
  const packer panels(code, *made, site, view, LAMINA_ON_STACK(bound_access, code.accesses.size()),
                      *LAMINA_ON_STACK(arguments, 1));
  const heap_block scratch(panels.scratch_bytes());
  if (scratch.data() == nullptr) return lack_of_memory(code, tensor, panels.scratch_bytes());
  LAMINA_TRY(allocate_packed(code, tensor, view, panels.bytes(), memory));
  packed_header& header = header_of(memory);
  auto* data = static_cast<char*>(header.argument.data);
  header.panels = {data, panels.slice_bytes(), panels.write(data, scratch.data()), site.format};
  header.argument.packed = &header.panels;
  return {};
}

// The first call makes the copy. Of two at once, one frees its own.
[[gnu::cold]] inline status use_copy_of_interleaved(tensor_argument& packed) {
  auto& header = *static_cast<packed_header*>(const_cast<void*>(packed.allocation));
  tensor_argument view = packed;
  view.packed = nullptr;
  view.data = __atomic_load_n(&header.copy, __ATOMIC_ACQUIRE);
  if (view.data == nullptr) {
    const int64_t bytes = view.extents[0] * view.strides[0] * header.interleaved.stream.element_bytes;
    view.data =
        ::operator new(static_cast<std::size_t>(bytes), std::align_val_t{packed_alignment}, std::nothrow);
    if (view.data == nullptr)
      return failure(
          "pack", {"cannot allocate ", bytes, " bytes to copy a tensor that was packed for another layer"});
    header.interleaved.restore(header.panels.data, view);
    void* earlier = nullptr;
    if (!__atomic_compare_exchange_n(&header.copy, &earlier, view.data, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE))
      ::operator delete(std::exchange(view.data, earlier), std::align_val_t{packed_alignment});
  }
  view.address = address_of(view.data);
  packed = view;
  return {};
}

[[gnu::noinline]] inline status pack_stream(const program& code, int tensor, const tensor_argument& view,
                                            const blocks::interleaving& how, std::uint64_t format,
                                            packed_memory& memory) {
  if (view.packed != nullptr || !how.takes_all_of(view))
    return pack_tensor(code, tensor, view, nullptr, {}, memory);
  LAMINA_TRY(check_view(code.name, code.tensors[tensor], view));
  const int64_t slice_bytes = blocks::interleaved_tensor(how.stream, how.column_axis, view).slice_bytes;
  LAMINA_TRY(allocate_packed(code, tensor, view, how.slices_of(view) * slice_bytes, memory));
  packed_header& header = header_of(memory);
  auto* const data = static_cast<char*>(header.argument.data);
  how.interleave(view, data);
  header.panels = {data, slice_bytes, false, format, &use_copy_of_interleaved};
  header.interleaved = how;
  header.argument.packed = &header.panels;
  return {};
}

}  // namespace cpu::contraction
}  // namespace LAMINA_ISA

template <class View>
inline constexpr bool is_packed = false;
template <class T, int Rank>
inline constexpr bool is_packed<kokkos::packed<T, Rank>> = true;

// How an emitter's Memory reads a packed tensor, and how one is made.
template <class T, int Rank>
struct packed_traits {
  using element = const T;
  static constexpr int rank = Rank;

  [[gnu::always_inline]] static status check(const kokkos::packed<T, Rank>& given) {
    if (given.memory_ != nullptr) return {};
    return failure("pack", {"a packed argument is empty, or was moved from"});
  }

  [[gnu::always_inline]] static tensor_argument describe(const kokkos::packed<T, Rank>& given) {
    return *static_cast<const tensor_argument*>(given.memory_.get());
  }

  template <const plan& Plan, int Tensor>
  [[gnu::always_inline]] static status_or<kokkos::packed<T, Rank>> make(const tensor_argument& view) {
    constexpr cpu::contraction::packing_site site = cpu::contraction::site_to_pack<Plan>(Tensor);
    kokkos::packed<T, Rank> result;
    if constexpr (site.stream != none) {
      constexpr const block_product& product = cpu::blocks::blocks_of<Plan, site.stage>;
      constexpr block_stream stream = product.formats[site.product].layout.streams[site.stream];
      constexpr cpu::blocks::interleaving how{
          stream, cpu::blocks::column_axis_of(Plan.code, stream, product.column), Rank};
      LAMINA_TRY(cpu::contraction::pack_stream(Plan.code, Tensor, view, how, site.format, result.memory_));
    } else {
      const cpu::contraction::recipe* made = nullptr;
      if constexpr (site.stage != none) made = &cpu::contraction::recipe_of<Plan, site.stage>;
      LAMINA_TRY(cpu::contraction::pack_tensor(Plan.code, Tensor, view, made, site, result.memory_));
    }
    return result;
  }
};

}  // namespace lamina::detail
