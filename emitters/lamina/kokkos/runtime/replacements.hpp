// The arguments of a prepared call, of which each run may replace some. Whatever shapes and strides decide
// was checked once, so only addresses are checked again.
#pragma once

#include <cstdint>

#include <lamina/call/check_views.hpp>
#include <lamina/kokkos/runtime/compiled_plan.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// A bit for each tensor and each scalar, by its position in the program.
struct argument_set {
  std::uint32_t tensors = 0;
  std::uint32_t scalars = 0;

  constexpr bool empty() const { return (tensors | scalars) == 0; }
};

class replaceable_arguments {
 public:
  explicit replaceable_arguments(const program& code) : code_(code) {}

  // Comes first, and once. `prepared` may have uninitialised entries.
  [[gnu::cold]] status prepare(const compiled_plan& layer, const arguments& prepared) {
    LAMINA_TRY(check_views(code_, prepared));
    for (int tensor = 0; tensor < count_arguments(code_); ++tensor) {
      const tensor_argument& view = current_.tensors[tensor] = prepared_.tensors[tensor] =
          prepared.tensors[tensor];
      const range bytes = *check_view(code_.name, code_.tensors[tensor], view);
      spans_[tensor] = {bytes.low - view.address, bytes.high - view.address};
      formats_[tensor] = format_of(view);
      all_ |= only(tensor);
      if (bytes.low <= bytes.high) occupied_ |= only(tensor);
      if (code_.tensors[tensor].use == role::output) outputs_ |= only(tensor);
    }
    for (int tensor = 0; tensor < code_.tensors.size(); ++tensor) {
      if (code_.tensors[tensor].use == role::kept)
        current_.tensors[tensor] = prepared_.tensors[tensor] = prepared.tensors[tensor];
    }
    for (int scalar = 0; scalar < code_.scalars.size(); ++scalar)
      current_.scalars[scalar] = prepared_.scalars[scalar] = prepared.scalars[scalar];
    add_binding_scalars(code_);
    if (layer.canonical != nullptr) add_binding_scalars(layer.canonical->steps.code);
    if (layer.chained != nullptr) add_binding_scalars(layer.chained->steps.code);
    return check_addresses();
  }

  const arguments& current() const { return current_; }
  std::uint32_t tensors() const { return all_; }
  // The outputs that are the very same view as an input.
  std::uint32_t in_place() const { return in_place_; }
  // Whether the scalars that sizes, subscripts and requirements depend on are those that were prepared.
  bool keeps_binding() const { return keeps_binding_; }
  // It changes whenever a tensor's address does.
  std::uint64_t version() const { return version_; }

  // Takes the entries `which` of `given`, and the prepared ones for the rest. It fails if run would refuse
  // them, or if a tensor differs in more than its address.
  status replace(arguments* given, argument_set which) {
    return which.empty() && replaced_.empty() ? status() : take(given, which);
  }

 private:
  // 0 for a view, 1 for a packed copy; panels have odd formats, so one more is neither.
  static std::uint64_t format_of(const tensor_argument& view) {
    if (view.packed == nullptr) return view.allocation != nullptr ? 1 : 0;
    return static_cast<const contraction::packed_panels*>(view.packed)->format + 1;
  }

  void add_binding_scalars(const program& code) {
    for (const int id : code.host_nodes) {
      if (code.nodes[id].code == op::scalar) binding_scalars_ |= only(code.nodes[id].symbol);
    }
  }

  [[gnu::noinline]] status take(arguments* given, argument_set which) {
    for (const int tensor : members{which.tensors}) {
      tensor_argument& view = given->tensors[tensor];
      if (contraction::is_interleaved(view) && formats_[tensor] == 1) LAMINA_TRY(contraction::use_copy(view));
      LAMINA_TRY(check_layout(tensor, view));
    }
    // Should a check below fail, the next call still has to put these back.
    replaced_ = {replaced_.tensors | which.tensors, replaced_.scalars | which.scalars};
    for (const int tensor : members{replaced_.tensors}) {
      const tensor_argument& from = (has(which.tensors, tensor) ? *given : prepared_).tensors[tensor];
      tensor_argument& to = current_.tensors[tensor];
      if (to.data != from.data) ++version_;
      to.data = from.data;
      to.address = from.address;
      to.allocation = from.allocation;
      to.packed = from.packed;
    }
    keeps_binding_ = true;
    for (const int scalar : members{replaced_.scalars}) {
      const number& value = current_.scalars[scalar] =
          (has(which.scalars, scalar) ? *given : prepared_).scalars[scalar];
      if (has(binding_scalars_, scalar) && !same_bits(value, prepared_.scalars[scalar]))
        keeps_binding_ = false;
    }
    if (checked_version_ != version_) LAMINA_TRY(check_addresses());
    checked_version_ = version_;
    replaced_ = which;
    return {};
  }

  static bool same_bits(const number& a, const number& b) {
    return a.integer == b.integer &&
           __builtin_bit_cast(std::int64_t, a.real) == __builtin_bit_cast(std::int64_t, b.real);
  }

  status check_layout(int tensor, const tensor_argument& view) const {
    const tensor_argument& wanted = prepared_.tensors[tensor];
    const char* const name = code_.tensors[tensor].name;
    if (format_of(view) != formats_[tensor])
      return failure(code_.name,
                     {name, " must be packed, or not packed, just as it was when this call was prepared"});
    for (int axis = 0; axis < code_.tensors[tensor].rank; ++axis) {
      if (view.extents[axis] != wanted.extents[axis]) {
        return failure(code_.name, {name, " has the extent ", view.extents[axis], " on axis ", axis,
                                    ", but this call was prepared for ", wanted.extents[axis]});
      }
      if (view.strides[axis] != wanted.strides[axis] && view.extents[axis] > 1) {
        return failure(code_.name, {name, " has the stride ", view.strides[axis], " on axis ", axis,
                                    ", but this call was prepared for ", wanted.strides[axis]});
      }
    }
    return {};
  }

  // Whether every view has aligned memory, and no output's bytes reach into another view's.
  bool are_plainly_apart() const {
    for (const int tensor : members{occupied_}) {
      const tensor_argument& view = current_.tensors[tensor];
      if (view.data == nullptr || (view.address & (size_of(code_.tensors[tensor].element) - 1)) != 0)
        return false;
      for (const int written : members{occupied_ & outputs_ & ~only(tensor)}) {
        const std::int64_t distance = current_.tensors[written].address - view.address;
        if (distance + spans_[written].low <= spans_[tensor].high &&
            spans_[tensor].low <= distance + spans_[written].high)
          return false;
      }
    }
    return true;
  }

  // Also finds the outputs that work in place.
  status check_addresses() {
    std::uint32_t found = 0;
    if (!are_plainly_apart()) {
      LAMINA_TRY(check_views(code_, current_));
      for (const int output : members{outputs_})
        found |= replaces_an_input(code_, current_, output) ? only(output) : 0;
    }
    in_place_ = found;
    return {};
  }

  const program& code_;
  argument_set replaced_;
  std::uint64_t version_ = 0;
  std::uint64_t checked_version_ = 0;
  std::uint32_t in_place_ = 0;
  bool keeps_binding_ = true;
  std::uint32_t all_ = 0;
  std::uint32_t occupied_ = 0;  // the tensors that are neither empty nor in panels
  std::uint32_t outputs_ = 0;
  std::uint32_t binding_scalars_ = 0;
  range spans_[max_arguments];  // the first and last byte of each, from its address
  std::uint64_t formats_[max_arguments];
  arguments prepared_;
  arguments current_;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
