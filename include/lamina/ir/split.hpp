// Splits an index into a block and a position within it. Subscripts like o / 16 * 16 + c become affine, and a
// value that depends on the block alone no longer seems to depend on the position.
#pragma once

#include <lamina/ir/annotate.hpp>
#include <lamina/ir/division.hpp>
#include <lamina/ir/rewrite.hpp>

namespace lamina::detail {

// Writes the split program into `code`, which starts empty. The block takes the index's place, and the
// position and all later indices follow it. The program requires the blocks to be whole.
class index_splitting {
 public:
  constexpr index_splitting(const program& whole, index_division blocks, program& code)
      : whole_(whole), blocks_(blocks), code_(code), build_(code) {}

  // False if the tables filled up, which leaves the program unusable.
  constexpr bool run() {
    if (whole_.indices.full() || whole_.requirements.full() || !find_extent_source()) return false;
    copy_symbols();
    // Uniform nodes come first, because the new indices' extents are made of them.
    copy_nodes(true);
    give_extents();
    copy_nodes(false);
    for (store each : whole_.stores) {
      access target = whole_.accesses[each.target];
      for_each_part(target, [&](int& input) { input = moved_[input]; });
      each.target = build_.add_access(target);
      each.value = moved_[each.value];
      code_.stores.push_back(each);
    }
    if (build_.failed()) return false;
    annotate(code_);
    return true;
  }

 private:
  constexpr int renumbered(int index) const { return index > blocks_.index ? index + 1 : index; }
  constexpr index_set renumbered_set(index_set indices) const {
    const index_set from_split = indices & ~(only(blocks_.index) - 1);
    return (indices & (only(blocks_.index + 1) - 1)) | from_split << 1;
  }

  // An axis that the index subscripts alone, unless its extent is given.
  constexpr bool find_extent_source() {
    for (const access& place : whole_.accesses) {
      for (int axis = 0; axis < place.rank && !place.padded(); ++axis) {
        const subscript& each = place.axes[axis];
        if (each.kind != subscript_kind::bare || whole_.nodes[each.value].symbol != blocks_.index) continue;
        source_tensor_ = place.tensor;
        source_axis_ = axis;
      }
    }
    const int given = whole_.indices[blocks_.index].extent;
    return given == none || whole_.nodes[given].result == type::i32;
  }

  constexpr int whole_extent(type result) {
    const int given = whole_.indices[blocks_.index].extent;
    return given != none ? moved_[given] : build_.leaf(op::axis_extent, result, source_tensor_, source_axis_);
  }

  constexpr void copy_symbols() {
    code_.name = whole_.name;
    code_.scalars = whole_.scalars;
    code_.tensors = whole_.tensors;
    for (tensor_symbol& each : code_.tensors) each.indices = renumbered_set(each.indices);
    for (int index = 0; index < whole_.indices.size(); ++index) {
      if (index == blocks_.index) code_.indices.push_back({whole_.indices[index].name, none, true, true});
      code_.indices.push_back(whole_.indices[index]);
    }
    code_.indices[blocks_.index + 1].is_split = true;
  }

  constexpr void give_extents() {
    for (index_symbol& each : code_.indices) {
      if (each.extent != none) each.extent = moved_[each.extent];
    }
    for (const requirement& each : whole_.requirements)
      code_.requirements.push_back({moved_[each.condition], each.message});
    size_ = blocks_.size != 0 ? literal(blocks_.size) : moved_[blocks_.divisor];
    const int extent = whole_extent(type::i32);
    code_.indices[blocks_.index].extent = build_.operation(op::divide, type::i32, extent, size_);
    code_.indices[blocks_.index + 1].extent = size_;
    const int rest = build_.operation(op::remainder, type::i32, extent, size_);
    const int is_whole = build_.operation(op::bit_and, type::boolean,
                                          build_.operation(op::less, type::boolean, literal(0), size_),
                                          build_.operation(op::equal, type::boolean, rest, literal(0)));
    code_.requirements.push_back({is_whole, "an index that is divided into blocks ends within one"});
  }

  constexpr void copy_nodes(bool uniform) {
    for (int id = 0; id < whole_.nodes.size() && !build_.failed(); ++id) {
      if (whole_.nodes[id].uniform == uniform) moved_[id] = copy(id);
    }
  }

  constexpr int copy(int id) {
    node each = whole_.nodes[id];
    if (each.code == op::index || each.code == op::extent) {
      if (each.symbol != blocks_.index) return build_.leaf(each.code, each.result, renumbered(each.symbol));
      return each.code == op::extent ? whole_extent(each.result)
                                     : build_.operation(op::add, type::i32, block_start(), position());
    }
    if (const index_division part = division_of(whole_, id); part.has_blocks_of(blocks_)) {
      return part.part == block_part::block      ? block()
             : part.part == block_part::position ? position()
                                                 : block_start();
    }
    // (o >> 4) << 4 is to be affine too.
    if (each.code == op::shift_left && each.result == type::i32 &&
        division_of(whole_, each.operands[0]).found()) {
      const node& count = whole_.nodes[each.operands[1]];
      if (count.code == op::constant && (count.constant.integer & 31) < 31)
        return build_.operation(op::multiply, type::i32, moved_[each.operands[0]],
                                literal(std::int64_t{1} << (count.constant.integer & 31)));
    }
    each.bound = renumbered_set(each.bound);
    each.written_as = {};
    for (int index = 0; is_reduction(each.code) && index < whole_.indices.size(); ++index)
      each.written_as.set(renumbered(index), renumbered(whole_.nodes[id].written_as[index]));
    each.written_as.set(blocks_.index, blocks_.index);
    return add_with_inputs(build_, whole_, each, [&](int input) { return moved_[input]; });
  }

  constexpr int literal(std::int64_t value) { return build_.constant(type::i32, {value, 0}); }
  constexpr int block() { return build_.leaf(op::index, type::i32, blocks_.index); }
  constexpr int position() { return build_.leaf(op::index, type::i32, blocks_.index + 1); }
  constexpr int block_start() { return build_.operation(op::multiply, type::i32, block(), size_); }

  const program& whole_;
  index_division blocks_;
  program& code_;
  program_builder build_;
  int moved_[max_nodes] = {};
  int size_ = none;
  int source_tensor_ = none;
  int source_axis_ = 0;
};

}  // namespace lamina::detail
