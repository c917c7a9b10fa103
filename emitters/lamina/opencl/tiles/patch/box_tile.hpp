#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <string>
#include <vector>

#include <lamina/opencl/target/constants.hpp>
#include <lamina/opencl/tiles/patch/motion.hpp>
#include <lamina/opencl/tiles/patch/place.hpp>
#include <lamina/opencl/tiles/patch/runs.hpp>

namespace lamina::opencl::detail {

// The box of a tensor's elements that a patch reads or writes, in registers. It moves in rows, each in the
// widest aligned runs that cover it exactly. A bounds test serves a whole run, and none is left for the
// arithmetic. The driver's compiler drops the reads that no point uses, such as the corners of a stencil.
class box_tile {
 public:
  LAMINA_COLD box_tile(kernel_printer& out, const patch_variant& variant, patch_motions& motions,
                       int access_id)
      : out_(&out), variant_(&variant), tensor_(out.code().accesses[access_id].tensor) {
    if (out.code().tensors[tensor_].use != role::temporary) admit(motions, access_id);
  }

  // False if the access has to be made point by point.
  [[nodiscard]] bool exists() const { return !readers_.empty(); }

  // Grows to hold another access, if that moves along with the first, as the neighbours in a stencil do.
  LAMINA_COLD bool admit(patch_motions& motions, int access_id) {
    const access& place = out_->code().accesses[access_id];
    if (place.tensor != tensor_ || (exists() && !(is_affine(place) && is_affine(first())))) return false;
    if (place.padded() && (!out_->code().nodes[place.fill].uniform || (fill_ != none && fill_ != place.fill)))
      return false;
    reader fresh{access_id, {}};
    std::vector<side> sides = sides_;
    sides.resize(static_cast<std::size_t>(place.rank));
    std::int64_t elements = 1;
    for (int axis = 0; axis < place.rank; ++axis) {
      fresh.subscripts.push_back(motions.of(place.axes[axis].value));
      side& along = sides[static_cast<std::size_t>(axis)];
      if (!widen(along, fresh.subscripts.back(), place, axis)) return false;
      elements *= along.count();
      if (elements > constants::largest_box) return false;
    }
    if (place.padded()) fill_ = place.fill;
    sides_ = sides;
    readers_.push_back(fresh);
    return true;
  }

  // Gives its registers to an output's values. The indices must be at the patch's first point, here and in
  // `load` and `store`.
  LAMINA_COLD void declare() {
    arrange();
    std::string name = out_->names().fresh(format("{}_box", out_->tensor_name(tensor_)));
    std::string extents;
    for (const side* along : rows()) extents += format("[{}]", along->count());
    out_->line("{} {}{}[{}];", c_type(compute_type(element())), name, extents, row_length_);
    array_ = {compute_type(element()), name, {}};
  }

  LAMINA_COLD void load() {
    declare();
    const std::string fill = fill_ == none ? "" : out_->value(fill_);
    transfer([&](const box_run& each) { load_run(*out_, each, fill_, fill); });
  }

  LAMINA_COLD void store() {
    transfer([&](const box_run& each) { store_run(*out_, each); });
  }

  [[nodiscard]] bool holds(int access_id) const {
    return std::ranges::any_of(readers_, [&](const reader& each) { return each.access_id == access_id; });
  }

  // The access's register at the point that the counters name.
  [[nodiscard]] LAMINA_COLD std::string at(int access_id) const {
    const reader& found = *std::ranges::find(readers_, access_id, &reader::access_id);
    std::string text = array_.text;
    std::string in_row;
    int constant = 0;
    for (const side& along : sides_) {
      const motion& subscript = found.subscripts[static_cast<std::size_t>(along.axis)];
      if (!along.in_row) {
        if (along.count() > 1)
          text += format("[{}]", plus(subscript.varying.text, subscript.constant - along.low));
        continue;
      }
      constant += (subscript.constant - along.low) * stride(along);
      if (!subscript.moves()) continue;
      append_item(in_row, " + ",
                  stride(along) == 1 ? subscript.varying.text
                                     : format("{} * {}", subscript.varying.within(tightness::multiplicative),
                                              stride(along)));
    }
    return format("{}[{}]", text, plus(in_row, constant));
  }

 private:
  struct reader {
    int access_id;
    std::vector<motion> subscripts;
  };

  // The offsets that the box spans along one axis.
  struct side {
    int axis = none;
    int low = 0;
    int high = 0;
    bool tested = false;
    // Whether every subscript is a bare index, whose loop may have been merged with those around it.
    bool bare = true;
    // Whether it is one of the axes that make up a row, which is contiguous.
    bool in_row = false;

    [[nodiscard]] int count() const { return high - low + 1; }
  };

  [[nodiscard]] const access& first() const { return out_->code().accesses[readers_[0].access_id]; }
  [[nodiscard]] const motion& first_subscript(const side& along) const {
    return readers_[0].subscripts[static_cast<std::size_t>(along.axis)];
  }
  [[nodiscard]] type element() const { return out_->code().tensors[tensor_].element; }
  [[nodiscard]] const tensor_layout& layout() const { return variant_->layout(tensor_); }
  [[nodiscard]] int stride(const side& along) const { return layout().strides[along.axis]; }

  [[nodiscard]] bool is_clamped(const access& place, int axis) const {
    return !place.padded() && place.axes[axis].kind == subscript_kind::computed &&
           has(layout().doubtful_axes, axis);
  }

  LAMINA_COLD bool widen(side& along, const motion& subscript, const access& place, int axis) const {
    const node& value = out_->code().nodes[place.axes[axis].value];
    if (!subscript.known() || value.result != type::i32 || (subscript.moves() && is_clamped(place, axis)))
      return false;
    const bool overhangs = subscript.moves() && (value.indices & variant_->ragged) != 0;
    // Past the end of one block of a split index lies the next, which is another patch's to write.
    if (overhangs && place.axes[axis].kind != subscript_kind::bare &&
        out_->code().tensors[tensor_].use == role::output)
      return false;
    if (along.axis == none) along = {axis, subscript.low(), subscript.high()};
    if (exists() && subscript.base != first_subscript(along).base) return false;
    along.low = std::min(along.low, subscript.low());
    along.high = std::max(along.high, subscript.high());
    along.bare = along.bare && place.axes[axis].kind == subscript_kind::bare && !place.padded();
    along.tested = along.tested || (place.padded() && has(layout().doubtful_axes, axis)) || overhangs;
    return true;
  }

  // A row starts with the axis whose stride is 1, and takes in each further one that continues it.
  LAMINA_COLD void arrange() {
    for (bool grew = true; grew;) {
      grew = false;
      for (side& along : sides_) {
        if (along.in_row || along.count() == 1 || stride(along) != row_length_) continue;
        if (row_length_ > 1 && along.tested) continue;
        along.in_row = true;
        row_length_ *= along.count();
        if (along.tested) return;
        grew = true;
      }
    }
  }

  [[nodiscard]] LAMINA_COLD std::vector<const side*> rows() const {
    std::vector<const side*> found;
    for (const side& along : sides_) {
      if (!along.in_row && along.count() > 1) found.push_back(&along);
    }
    return found;
  }

  // The subscript at which the box starts.
  LAMINA_COLD std::string corner(const side& along) {
    const subscript& written = first().axes[along.axis];
    const motion& moved = first_subscript(along);
    if (is_clamped(first(), along.axis))
      return out_->clamped(tensor_, along.axis, out_->value(written.value));
    if (moved.multiple == 0) return format("{}", along.low);
    const std::string at = written.kind == subscript_kind::bare
                               ? out_->position(out_->code().nodes[written.value].symbol)
                               : out_->value(written.value);
    const int shift = along.low - moved.offsets[0];
    return shift == 0 ? at : format("({})", plus(at, shift));
  }

  LAMINA_COLD std::string limit(const side& along) {
    const int index = out_->code().nodes[first().axes[along.axis].value].symbol;
    if (along.bare) return patch_loop_extent(*out_, *variant_, index);
    return out_->axis_extent(tensor_, along.axis);
  }

  LAMINA_COLD std::string test(const side& along, const std::string& at) {
    if (along.bare) return format("{} < {}", at, limit(along));
    return format("({0})({1}) < ({0}){2}", c_type(wrapping(out_->position_type())), at, limit(along));
  }

  LAMINA_COLD std::string times_stride(const std::string& count, const side& along) {
    if (stride(along) == 1) return count;
    if (stride(along) == 0) return format("{} * {}", count, out_->axis_stride(tensor_, along.axis));
    return format(out_->wide() ? "{} * {}L" : "{} * {}", count, stride(along));
  }

  // The longest run, of at most `most` elements, that may start at this place in each row.
  [[nodiscard]] LAMINA_COLD int run_length(int place, int most) const {
    int multiple = layout().alignment;
    int start = place;
    for (const side& along : sides_) {
      const bool is_free = is_clamped(first(), along.axis) || (!along.in_row && along.count() > 1);
      multiple = std::gcd(multiple, stride(along) * (is_free ? 1 : first_subscript(along).multiple));
      start += along.low * stride(along);
      // A run has to be wholly inside or wholly outside.
      if (along.in_row && along.tested)
        multiple = std::gcd(multiple, std::gcd(layout().row_multiple, along.low + place));
    }
    const int length =
        std::min(std::gcd(multiple, start), static_cast<int>(std::bit_floor(static_cast<unsigned>(most))));
    return length * size_of(element()) >= 4 ? length : 1;
  }

  template <class Move>
  void transfer(const Move& move) {
    std::string address = out_->tensor_offset(tensor_);
    std::vector<std::string> corners;
    for (const side& along : sides_) {
      corners.push_back(corner(along));
      if (corners.back() != "0") address += " + " + times_stride(corners.back(), along);
    }
    const std::string stem = out_->tensor_name(tensor_);
    address = out_->define(out_->names().fresh(stem + "_start"), address).text;
    scope loops;
    std::string row = array_.text;
    std::string inside;
    const side* tested_in_row = nullptr;
    for (const side& along : sides_) {
      std::string at = corners[static_cast<std::size_t>(along.axis)];
      if (along.in_row && along.tested) tested_in_row = &along;
      if (along.in_row) continue;
      if (along.count() > 1) {
        counter step = out_->repeat(format("along{}", along.axis), along.count());
        row += format("[{}]", step);
        at = format("{} + {}", at, step);
        address += " + " + times_stride(step.text, along);
        loops.nest(std::move(step));
      }
      if (along.tested) append_item(inside, " && ", test(along, at));
    }
    if (row_length_ > 1 && !inside.empty())
      inside = out_->constant(type::boolean, out_->names().fresh(stem + "_inside"), inside).text;
    for (int place = 0, length = 0; place < row_length_; place += length) {
      length = run_length(place, row_length_ - place);
      std::string condition = inside;
      if (tested_in_row != nullptr) {
        append_item(
            condition, " && ",
            test(*tested_in_row, plus(corners[static_cast<std::size_t>(tested_in_row->axis)], place)));
      }
      move(box_run{element(), length, format("{}[{}]", out_->buffer(tensor_), plus(address, place)), row,
                   place, condition});
    }
  }

  kernel_printer* out_;
  const patch_variant* variant_;
  int tensor_;
  int fill_ = none;
  int row_length_ = 1;
  std::vector<reader> readers_;
  std::vector<side> sides_;
  array_variable array_;
};

}  // namespace lamina::opencl::detail
