#pragma once

// The memory from which the copy engine brings one operand: a tensor where it lies, or a prepared copy.

#include <string>

#include <lamina/opencl/tiles/product/printer.hpp>

namespace lamina::opencl::detail {

class copy_source {
 public:
  copy_source(product_printer& out, int side, const operand& source)
      : out_(out),
        source_(source),
        number_(operand_number(side, source.position)),
        copy_(out.variant().pipeline.copy(number_)) {}

  [[nodiscard]] const operand_copy& copy() const { return copy_; }

  // Precondition: the operand is a load.
  [[nodiscard]] int access_id() const { return out_.code().nodes[source_.id].symbol; }
  [[nodiscard]] int tensor() const { return out_.code().accesses[access_id()].tensor; }

  // A pointer to the element at coordinates 0.
  [[nodiscard]] LAMINA_COLD std::string start() const {
    if (copy_.is_prepared()) return prepared().text;
    const std::string buffer = out_.buffer(tensor());
    return format("{} + {}", buffer,
                  copy_.follows_tensor() ? out_.tensor_offset(tensor()) : out_.offset(access_id()));
  }

  [[nodiscard]] LAMINA_COLD array_variable prepared() const {
    return out_.workspace(prepared_slot(number_), source_.stem + "_prepared", source_.storage);
  }

  [[nodiscard]] LAMINA_COLD std::string extent(int position) const {
    const copy_axis& axis = copy_.axis(position);
    return copy_.follows_tensor() ? out_.axis_extent(tensor(), axis.tensor_axis) : out_.extent(axis.index);
  }

  // The elements that a prepared copy has room for along its first axis: whole steps.
  [[nodiscard]] LAMINA_COLD std::string pitch() const {
    return format("(({0} - 1) / {1} + 1) * {1}", extent(0), out_.variant().step_values());
  }

  // In elements.
  [[nodiscard]] LAMINA_COLD std::string stride(int position) const {
    if (position == 0) return "1";
    const copy_axis& axis = copy_.axis(position);
    if (!copy_.is_prepared()) {
      return copy_.follows_tensor() ? out_.axis_stride(tensor(), axis.tensor_axis)
                                    : out_.stride(access_id(), axis.index);
    }
    std::string product = pitch();
    for (int other = 1; other < copy_.rank; ++other) {
      if (copy_.axis(other).order > axis.order) append_item(product, " * ", extent(other));
    }
    return product;
  }

  // Of the element that the indices are set to.
  [[nodiscard]] LAMINA_COLD std::string coordinate(int position) const {
    const copy_axis& axis = copy_.axis(position);
    if (!copy_.follows_tensor()) return out_.position(axis.index);
    const access& place = out_.code().accesses[access_id()];
    const subscript& along = place.axes[axis.tensor_axis];
    const std::string at = out_.value(along.value);
    const bool is_clamped = along.kind == subscript_kind::computed && !place.padded();
    return is_clamped ? out_.clamped(place.tensor, axis.tensor_axis, at) : at;
  }

 private:
  product_printer& out_;
  const operand& source_;
  int number_;
  const operand_copy& copy_;
};

}  // namespace lamina::opencl::detail
