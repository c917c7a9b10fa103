#include "fuzz/blocks.hpp"

namespace lamina::fuzz {
namespace {

class block_maker {
 public:
  block_maker(expression_maker& make, dice& roll) : make_(make), roll_(roll) {}

  int product() {
    const int kind = roll_.from_to(0, 3);
    const int left = kind == 0
                         ? times_scale(make_.plain_load(type::i8, rows_, detail::only(depth_)), rows_, 32)
                         : make_.plain_load(kind == 1 ? type::f16 : type::f32, rows_, detail::only(depth_));
    const int right = kind == 1 ? make_.operation(op::convert, {weight()}, type::f16) : weight();
    return make_.reduction(op::sum, detail::only(depth_), make_.operation(op::multiply, {left, right}));
  }

 private:
  int with(op code, int id, int value) { return make_.operation(code, {id, make_.literal(value, false)}); }
  int position(op code, int value) { return with(code, make_.index(depth_), value); }

  int shared_by(int group, type element, index_set lines) {
    return make_.load_along(element, lines, position(op::divide, group), {{{depth_, 1}}, 0, group},
                            lines == columns_ ? expert_ : detail::none);
  }

  int times_scale(int id, index_set lines, int group) {
    return make_.operation(op::multiply, {id, shared_by(group, roll_.one_of({type::f16, type::f32}), lines)});
  }

  // The fields of an element belong to neighbouring weights, or to those that lie evenly apart in a block.
  int field(int bits) {
    const type element = roll_.one_of({type::u8, type::u8, type::i8, type::u16, type::i32});
    const int fields = 8 * detail::size_of(element) / bits, elements = block_ / fields;
    int place = position(op::divide, fields), number = position(op::remainder, fields);
    if (roll_.percent(50)) {
      place = make_.operation(op::add, {with(op::multiply, position(op::divide, block_), elements),
                                        position(op::remainder, elements)});
      number = with(op::divide, position(op::remainder, block_), elements);
    }
    const int word = make_.load_along(element, columns_, place, {{{depth_, 1}}, block_, fields}, expert_);
    return with(op::bit_and, make_.operation(op::shift_right, {word, with(op::multiply, number, bits)}),
                (1 << bits) - 1);
  }

  int weight() {
    int bits = roll_.one_of({1, 2, 4, 4, 8});
    int code = field(bits);
    if (bits < 8 && roll_.percent(30))
      code = make_.operation(op::bit_or, {code, with(op::shift_left, field(1), bits++)});
    const int group = roll_.one_of({16, 32, block_});
    switch (roll_.from_to(0, 4)) {
      case 0: code = make_.load_along(type::f32, 0, code, {{}, (1 << bits) - 1}); break;
      case 1: code = make_.operation(op::subtract, {code, shared_by(group, type::u8, columns_)}); break;
      case 2: break;
      default: code = with(op::subtract, code, 1 << (bits - 1));
    }
    const int scaled = times_scale(code, columns_, group);
    return roll_.percent(25) ? make_.operation(op::add, {scaled, shared_by(group, type::f16, columns_)})
                             : scaled;
  }

  expression_maker& make_;
  dice& roll_;
  int block_ = roll_.one_of({32, 32, 64, 128});
  index_set rows_ = make_.new_indices(1);
  index_set columns_ = make_.new_indices(1, roll_.from_to(16, 23));
  int depth_ = *detail::members{make_.new_indices(1, roll_.one_of({256, 384, 512, 304}))};
  int expert_ = roll_.percent(20) ? make_.ids(rows_) : detail::none;
};

}  // namespace

int add_block_product(expression_maker& make, dice& roll) { return block_maker(make, roll).product(); }

}  // namespace lamina::fuzz
