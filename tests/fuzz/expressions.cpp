#include "fuzz/expressions.hpp"

#include <algorithm>

namespace lamina::fuzz {

int expression_maker::add(term fresh) {
  for (const int operand : fresh.operands) fresh.free |= layer_.terms[operand].free;
  layer_.terms.push_back(std::move(fresh));
  return static_cast<int>(layer_.terms.size()) - 1;
}

index_set expression_maker::new_indices(int count, int given_extent) {
  const int first = static_cast<int>(layer_.given_extents.size());
  layer_.given_extents.resize(first + count, given_extent);
  return (detail::only(count) - 1) << first;
}

int expression_maker::index(int symbol) {
  return add({.shape = form::index, .symbol = symbol, .free = detail::only(symbol)});
}

int expression_maker::literal(double value, bool is_float) {
  return add({.shape = form::literal, .value = value, .is_float = is_float});
}

int expression_maker::scalar(type declared, double low, double high) {
  layer_.scalars.push_back({declared, low, high});
  return add({.shape = form::scalar,
              .symbol = static_cast<int>(layer_.scalars.size()) - 1,
              .is_float = detail::is_float(declared)});
}

int expression_maker::operation(op code, const std::vector<int>& operands, type element) {
  bool is_float = detail::needs_floats(code);
  for (const int operand : operands) is_float = is_float || layer_.terms[operand].is_float;
  if (element != type::none) is_float = detail::is_float(element);
  if (detail::is_comparison(code) || detail::gives_position(code)) is_float = false;
  return add({.shape = form::operation,
              .code = code,
              .element = element,
              .operands = operands,
              .is_float = is_float});
}

int expression_maker::reduction(op code, index_set bound, int body) {
  std::vector<int> operands;
  for (const int symbol : shuffled(bound)) operands.push_back(index(symbol));
  operands.push_back(body);
  const int id = operation(code, operands);
  layer_.terms[id].free &= ~bound;
  reusable_.push_back(id);
  return id;
}

int expression_maker::mean(index_set bound, int body) {
  const int id = reduction(op::sum, bound, body);
  layer_.terms[id].shape = form::mean;
  layer_.terms[id].is_float = true;
  return id;
}

int expression_maker::running_sum(int along, int body) { return operation(op::cumsum, {index(along), body}); }

int expression_maker::ranking(int rank, int along, int body) {
  const int id = operation(op::argtop, {index(rank), index(along), body});
  layer_.terms[id].free &= ~detail::only(along);
  return id;
}

int expression_maker::reinterpreted(int id) {
  if (layer_.terms[id].is_float || roll_.percent(30)) return operation(op::bit_cast, {id}, storage(false));
  const type real = roll_.one_of({type::f16, type::f16, type::bf16, type::f32});
  // An exponent near zero: a device may flush denormals.
  const int one = real == type::f16 ? 0x3C00 : (real == type::bf16 ? 0x3F80 : 0x3F800000);
  const int some = operation(op::bit_and, {id, literal(real == type::f32 ? 0x7FFFFF : 0x807F, false)});
  return operation(op::bit_cast, {operation(op::bit_or, {some, literal(one, false)})}, real);
}

int expression_maker::requantized(int id, index_set indices) {
  const index_set channels = indices & static_cast<index_set>(roll_.from_to(0, 0xFFFF));
  const int multiplier =
      channels == 0 ? scalar(type::i32, -0x1p31, 0x1p31 - 1)
                    : operation(op::multiply, {plain_load(type::i32, channels), literal(0x1E3779B1, false)});
  const int shift = channels == 0 || roll_.percent(25)
                        ? scalar(type::i32, -12, 3)
                        : operation(op::remainder, {plain_load(type::i8, channels), literal(-9, false)});
  return add({.shape = form::requantize,
              .value = roll_.percent(50) ? 1.0 : 0.0,
              .operands = {id, multiplier, shift}});
}

std::vector<int> expression_maker::shuffled(index_set indices) {
  std::vector<int> order;
  for (const int symbol : detail::members{indices}) order.push_back(symbol);
  if (roll_.percent(30)) roll_.shuffle(order);
  return order;
}

type expression_maker::storage(bool is_float) {
  if (is_float)
    return roll_.one_of(
        {type::f32, type::f32, type::f32, type::f32, type::f32, type::f16, type::bf16, type::f64});
  return roll_.one_of({type::i8, type::i8, type::u8, type::u8, type::i16, type::u16, type::i32, type::i32,
                       type::u32, type::i64});
}

int expression_maker::finish_load(type element, std::vector<int> subscripts, std::vector<axis_rule> axes,
                                  bool is_padded) {
  const bool is_float = detail::is_float(element);
  if (is_padded) subscripts.push_back(literal(roll_.one_of({0, 0, 1, 7}), is_float));
  layer_.tensors.push_back({element, std::move(axes)});
  return add({.shape = is_padded ? form::padded_load : form::load,
              .symbol = static_cast<int>(layer_.tensors.size()) - 1,
              .operands = std::move(subscripts),
              .is_float = is_float});
}

void expression_maker::add_bare_axes(index_set indices, std::vector<int>& subscripts,
                                     std::vector<axis_rule>& axes) {
  for (const int symbol : shuffled(indices)) {
    subscripts.push_back(index(symbol));
    axes.push_back({.coefficients = {{symbol, 1}}, .bare = true});
  }
}

int expression_maker::plain_load(type element, index_set indices, index_set last) {
  std::vector<int> subscripts;
  std::vector<axis_rule> axes;
  add_bare_axes(indices & ~last, subscripts, axes);
  if (last != 0) add_bare_axes(last, subscripts, axes);
  return finish_load(element, subscripts, axes, false);
}

int expression_maker::ids(index_set indices) {
  const int id = plain_load(roll_.one_of({type::i64, type::i32, type::u8}), indices);
  layer_.tensors.back().holds_ids = true;
  return id;
}

int expression_maker::reversed(int position) {
  return operation(
      op::subtract,
      {operation(op::subtract, {operation(op::extent, {position}), literal(1, false)}), position});
}

int expression_maker::subscript(int symbol, axis_rule& rule, bool is_padded) {
  const int position = index(symbol);
  const int size = roll_.one_of({2, 2, 3, 4, 16, 32});
  rule.coefficients = {{symbol, 1}};
  switch (roll_.from_to(0, 8)) {
    case 0:
      rule = {{{symbol, 2}}, is_padded ? -1 : 3};
      return operation(op::add, {operation(op::multiply, {scalar(type::i32, 0, 2), position}),
                                 literal(is_padded ? -2 : 3, false)});
    case 1: return reversed(position);
    case 2: rule.divisor = size; return operation(op::divide, {position, literal(size, false)});
    case 3:
      rule = {{}, size - 1};
      return operation(op::remainder,
                       {position, roll_.percent(50) ? literal(size, false) : scalar(type::i32, 1, size)});
    case 4: rule = {{}, 8}; return ids(detail::only(symbol));
    case 5: return operation(op::bit_xor, {position, literal(1, false)});
    default: rule.bare = !is_padded; return position;
  }
}

int expression_maker::load(type element, index_set indices) {
  if (roll_.percent(70)) return plain_load(element, indices);
  return irregular_load(element, indices, roll_.percent(30));
}

int expression_maker::computed_place(type element, index_set indices) {
  if (roll_.percent(50)) return irregular_load(element, indices, false);
  const int along = roll_.one_of(shuffled(indices));
  const index_set chosen = detail::only(along) | (indices & static_cast<index_set>(roll_.from_to(0, 0xFFFF)));
  std::vector<int> subscripts;
  std::vector<axis_rule> axes;
  add_bare_axes(indices & ~chosen, subscripts, axes);
  const int axis = roll_.from_to(0, static_cast<int>(axes.size()));
  subscripts.insert(subscripts.begin() + axis, ids(chosen));
  axes.insert(axes.begin() + axis, {{}, 8});
  return finish_load(element, subscripts, axes, false);
}

int expression_maker::spread_place(type element, index_set indices) {
  std::vector<int> subscripts;
  std::vector<axis_rule> axes;
  add_bare_axes(indices, subscripts, axes);
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (roll_.percent(40)) continue;
    const int stride = roll_.one_of({1, 1, 2, 3});
    const int position = roll_.percent(20) ? reversed(subscripts[axis]) : subscripts[axis];
    subscripts[axis] = operation(
        op::add, {operation(op::multiply, {literal(stride, false), position}), scalar(type::i32, 0, 3)});
    axes[axis] = {{{axes[axis].coefficients[0].first, stride}}, 3};
  }
  return finish_load(element, subscripts, axes, false);
}

int expression_maker::irregular_load(type element, index_set indices, bool is_padded) {
  std::vector<int> subscripts;
  std::vector<axis_rule> axes;
  for (const int symbol : shuffled(indices))
    subscripts.push_back(subscript(symbol, axes.emplace_back(), is_padded));
  return finish_load(element, subscripts, axes, is_padded);
}

int expression_maker::grouped_load(type element, index_set plain, int grouped) {
  std::vector<int> subscripts;
  std::vector<axis_rule> axes;
  add_bare_axes(plain, subscripts, axes);
  const int bits = roll_.from_to(1, 2), size = 1 << bits;
  const int kind = roll_.from_to(0, 3);
  const op code = kind == 0   ? op::divide
                  : kind == 1 ? op::shift_right
                  : kind == 2 ? op::remainder
                              : op::bit_and;
  subscripts.push_back(operation(code, {index(grouped), literal(kind == 1   ? bits
                                                                : kind == 3 ? size - 1
                                                                            : size,
                                                                false)}));
  axes.push_back(kind < 2 ? axis_rule{{{grouped, 1}}, 0, size} : axis_rule{{}, size - 1});
  return finish_load(element, subscripts, axes, false);
}

int expression_maker::load_along(type element, index_set plain, int place, axis_rule rule, int expert) {
  std::vector<int> subscripts;
  std::vector<axis_rule> axes;
  if (expert != detail::none) {
    subscripts.push_back(expert);
    axes.push_back({{}, 2});
  }
  add_bare_axes(plain, subscripts, axes);
  subscripts.push_back(place);
  axes.push_back(std::move(rule));
  return finish_load(element, subscripts, axes, false);
}

int expression_maker::window_load(type element, index_set plain, int out, index_set taps) {
  std::vector<int> subscripts;
  std::vector<axis_rule> axes;
  add_bare_axes(plain, subscripts, axes);
  const bool is_padded = roll_.percent(50);
  const int stride = roll_.from_to(1, 2);
  axis_rule& window = axes.emplace_back(axis_rule{{{out, stride}}, is_padded ? -2 : 0});
  int place = operation(op::multiply, {literal(stride, false), index(out)});
  for (const int tap : detail::members{taps}) {
    window.coefficients.emplace_back(tap, 1);
    place = operation(op::add, {place, index(tap)});
  }
  subscripts.push_back(is_padded ? operation(op::subtract, {place, scalar(type::i32, 0, 2)}) : place);
  return finish_load(element, subscripts, axes, is_padded);
}

int expression_maker::sliding_load(type element, index_set plain, index_set outs, index_set taps) {
  std::vector<int> subscripts;
  std::vector<axis_rule> axes;
  add_bare_axes(plain, subscripts, axes);
  const bool is_padded = roll_.percent(60);
  for (const int out : detail::members{outs}) {
    const int tap = *detail::members{taps};
    taps &= ~detail::only(tap);
    const int stride = roll_.one_of({1, 1, 2, 3});
    const int dilation = roll_.one_of({1, 1, 1, 2, is_padded ? -1 : 3});
    int place = operation(op::add, {operation(op::multiply, {literal(stride, false), index(out)}),
                                    operation(op::multiply, {literal(dilation, false), index(tap)})});
    if (is_padded) place = operation(op::subtract, {place, scalar(type::i32, 0, 2)});
    if (!is_padded && roll_.percent(30))
      place = operation(op::abs, {operation(op::subtract, {place, literal(1, false)})});
    const int axis = roll_.from_to(0, static_cast<int>(axes.size()));
    subscripts.insert(subscripts.begin() + axis, place);
    axes.insert(axes.begin() + axis, {{{out, stride}, {tap, std::max(dilation, 0)}}, is_padded ? -2 : 1});
  }
  return finish_load(element, subscripts, axes, is_padded);
}

int expression_maker::neighbour_of(int load) {
  term near = layer_.terms[load];
  for (int& position : near.operands)
    position = operation(op::add, {position, literal(roll_.one_of({-2, -1, 0, 0, 1, 11}), false)});
  near.operands.push_back(literal(roll_.one_of({0, 0, 0, 7}), near.is_float));
  near.shape = form::padded_load;
  return add(near);
}

int expression_maker::gathered_load(type element, index_set rows, int along) {
  std::vector<int> subscripts{ids(rows)};
  std::vector<axis_rule> axes{{{}, 8}};
  add_bare_axes(detail::only(along), subscripts, axes);
  return finish_load(element, subscripts, axes, false);
}

int expression_maker::leaf(bool is_float, index_set indices) {
  std::vector<int> earlier;
  std::copy_if(reusable_.begin(), reusable_.end(), std::back_inserter(earlier),
               [&](int id) { return detail::includes(indices, layer_.terms[id].free); });
  const int kind = roll_.from_to(0, 9);
  if (kind < 3 && !earlier.empty()) return converted(roll_.one_of(earlier), is_float);
  if (kind == 3)
    return is_float ? literal(roll_.one_of({0.5, -1.25, 3.0, 0.1}), true)
                    : literal(roll_.one_of({1, -3, 5, 15, 255}), false);
  if (kind == 4)
    return is_float ? scalar(roll_.one_of({type::f32, type::f32, type::f64}), -2, 2)
                    : scalar(type::i32, -9, 9);
  if (kind == 5 && indices != 0) {
    const int position = index(roll_.one_of(shuffled(indices)));
    return converted(roll_.percent(75) ? position : operation(op::extent, {position}), is_float);
  }
  const index_set some =
      roll_.percent(50) ? indices : indices & static_cast<index_set>(roll_.from_to(0, 0xFFFF));
  const int id = load(storage(is_float), some);
  reusable_.push_back(id);
  return id;
}

int expression_maker::value(bool is_float, index_set indices, int depth) {
  const int core = leaf(roll_.percent(80) == is_float, indices);
  return around(core, is_float, indices, depth);
}

int expression_maker::around(int core, bool is_float, index_set indices, int depth) {
  for (int steps = roll_.from_to(0, depth); steps > 0; --steps) {
    if (roll_.percent(12)) {
      core = choice(core, indices, depth / 2);
    } else {
      core = layer_.terms[core].is_float ? float_step(core, indices, depth / 2)
                                         : integer_step(core, indices, depth / 2);
    }
    reusable_.push_back(core);
  }
  return converted(core, is_float);
}

int expression_maker::converted(int id, bool to_float) {
  if (layer_.terms[id].is_float == to_float) return id;
  if (to_float) return operation(op::multiply, {id, literal(roll_.one_of({0.01, 0.0625}), true)});
  return stored_as(storage(false), id);
}

int expression_maker::stored_as(type element, int id) {
  if (detail::is_float(element)) return id;
  if (layer_.terms[id].is_float && element != type::i64 && roll_.percent(60)) {
    return add({.shape = form::quantize,
                .element = element,
                .value = roll_.percent(50) ? 1.0 : 0.0,
                .operands = {id, scalar(type::f32, 0.02, 0.3), literal(roll_.one_of({0, 3, 100}), false)}});
  }
  return operation(roll_.one_of({op::saturate, op::saturate, op::convert}), {id}, element);
}

int expression_maker::choice(int core, index_set indices, int depth) {
  const bool is_float = layer_.terms[core].is_float;
  const op comparison = roll_.one_of({op::less, op::less, op::less_equal, op::equal, op::not_equal});
  int condition = operation(comparison, {core, value(is_float, indices, depth)});
  if (roll_.percent(30)) {
    const op joint = roll_.one_of({op::bit_and, op::bit_or, op::bit_xor});
    condition =
        operation(joint, {condition, operation(op::less, {value(false, indices, 0), literal(2, false)})});
  }
  if (roll_.percent(20)) return operation(op::add, {core, condition});
  return operation(op::select, {condition, value(is_float, indices, depth), core});
}

int expression_maker::float_step(int core, index_set indices, int depth) {
  const auto positive = [&](int id) {
    return operation(op::add, {operation(op::abs, {id}), literal(0.25, true)});
  };
  const auto one_of = [&](std::initializer_list<op> codes, int id) {
    return operation(roll_.one_of(codes), {id});
  };
  switch (roll_.from_to(0, 13)) {
    case 0: return one_of({op::negate, op::abs, op::floor, op::ceil, op::round, op::rint}, core);
    case 1: return one_of({op::tanh, op::erf, op::erfc, op::sin, op::cos, op::atan}, core);
    case 2:
      return one_of({op::exp, op::exp, op::expm1, op::sinh, op::cosh},
                    operation(op::min, {core, literal(4, true)}));
    case 3: return one_of({op::sqrt, op::rsqrt, op::log, op::log1p, op::log2}, positive(core));
    case 4:
      return one_of({op::asin, op::acos, op::tan},
                    operation(op::multiply, {operation(op::tanh, {core}), literal(0.9, true)}));
    case 5:
      return operation(op::pow, {positive(core), literal(roll_.one_of({0.3, -1.5, 2.0, 3.0, -2.0}), true)});
    case 6: return operation(op::divide, {core, positive(value(true, indices, depth))});
    case 7: return operation(op::fma, {core, value(true, indices, depth), value(true, indices, 0)});
    case 8: return operation(op::convert, {core}, storage(true));
    default: break;
  }
  const op code =
      roll_.one_of({op::add, op::add, op::subtract, op::multiply, op::multiply, op::min, op::max});
  return operation(code, {value(true, indices, depth), core});
}

int expression_maker::integer_step(int core, index_set indices, int depth) {
  const int kind = roll_.from_to(0, 9);
  if (kind == 0) return operation(roll_.one_of({op::negate, op::abs, op::bit_not}), {core});
  if (kind == 1) return stored_as(storage(false), core);
  const op code =
      roll_.one_of({op::add, op::add, op::subtract, op::multiply, op::divide, op::remainder, op::min, op::max,
                    op::bit_and, op::bit_or, op::bit_xor, op::shift_left, op::shift_right});
  return operation(code, {core, kind < 5 ? literal(roll_.one_of({2, 4, 7, 15, -3}), false)
                                         : value(false, indices, depth)});
}

}  // namespace lamina::fuzz
