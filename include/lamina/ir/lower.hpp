#pragma once

#include <lamina/ir/annotate.hpp>
#include <lamina/ir/builder.hpp>
#include <lamina/ir/scatter.hpp>
#include <lamina/ir/typing.hpp>
#include <lamina/ir/written.hpp>

namespace lamina::detail {

// Turns a layer as written into a typed program, stopping at the first mistake.
class lowering {
 public:
  constexpr lowering(const written_layer& layer, program& code, bool multiplies_powers)
      : layer_(layer),
        written_(layer.table.nodes.items),
        code_(code),
        build_(code),
        multiplies_powers_(multiplies_powers) {}

  constexpr void run() {
    code_.name = layer_.name;
    if (layer_.table.overflowed) return build_.report(mistake_kind::too_large, "384 operations");
    if (layer_.assignments.empty()) return build_.report(mistake_kind::no_output, layer_.name);
    const int count = layer_.table.nodes.count;
    for (int id = 0; id < count; ++id) types_[id] = infer(written_[id], types_);
    for (const written_assignment& each : layer_.assignments) declare_output(each);
    for (const requirement& each : layer_.requirements) want(each.condition, type::boolean);
    for (int id = count - 1; id >= 0; --id) want_operands(id);
    for (int id = 0; id < count && !build_.failed(); ++id) {
      if (wanted_[id][0]) lowered_[id][0] = lower(id, types_[id].result);
      if (wanted_[id][1]) lowered_[id][1] = lower(id, type::f64);
    }
    for (const written_assignment& each : layer_.assignments) add_store(each);
    for (const requirement& each : layer_.requirements) add_requirement(each);
    if (!build_.failed()) check_extents();
    if (build_.failed()) return;
    annotate(code_);
    mark_reusable_inputs(code_);
  }

 private:
  // A weak node has a second version, in double.
  constexpr int version(int id, type as) const { return types_[id].weak && as == type::f64 ? 1 : 0; }
  constexpr void want(int id, type as) { wanted_[id][version(id, as)] = true; }

  constexpr void want_operands(int id) {
    const written_node& user = written_[id];
    for (int k = 0; k < user.operand_count; ++k) {
      if (wanted_[id][0]) want(user.operands[k], operand_type(user, k, types_[id].result, types_));
      if (wanted_[id][1]) want(user.operands[k], operand_type(user, k, type::f64, types_));
    }
  }

  constexpr int value_as(int id, type as) { return build_.convert(lowered_[id][version(id, as)], as); }

  constexpr int operand(const written_node& user, int position, type result) {
    return value_as(user.operands[position], operand_type(user, position, result, types_));
  }

  // The position of the symbol, which is added if its name is new.
  template <class Symbols, class Symbol>
  constexpr int declare(Symbols& symbols, const Symbol& fresh, int limit, const char* limit_in_words) {
    const int known = find_symbol(symbols, fresh.name);
    if (known != none) return known;
    if (symbols.size() < limit) return symbols.push_back(fresh);
    build_.report(mistake_kind::too_large, limit_in_words);
    return 0;
  }

  constexpr int declare_tensor(const written_node& written) {
    const tensor_symbol fresh{written.name, written.element, role::input, written.rank, 0, 0};
    const int tensor = declare(code_.tensors, fresh, max_arguments, "24 tensors");
    if (code_.tensors[tensor].element != fresh.element || code_.tensors[tensor].rank != fresh.rank ||
        find_symbol(code_.scalars, fresh.name) != none) {
      build_.report(mistake_kind::name_declared_twice, fresh.name);
    }
    return tensor;
  }

  constexpr int declare_index(const char* name) {
    return declare(code_.indices, index_symbol{name, none}, max_indices, "16 indices");
  }

  constexpr void declare_output(const written_assignment& each) {
    const written_node& target = written_[each.target];
    if (target.code != op::load || target.operand_count != target.rank) {
      return build_.report(mistake_kind::left_side_is_not_a_tensor, layer_.name);
    }
    tensor_symbol& output = code_.tensors[declare_tensor(target)];
    if (output.use == role::output) return build_.report(mistake_kind::output_assigned_twice, target.name);
    output.use = role::output;
    for (int axis = 0; axis < target.rank; ++axis) {
      const written_node& place = written_[target.operands[axis]];
      if (place.code == op::index) declare_index(place.name);
      want(target.operands[axis], type::i32);
    }

    want(each.value, target.element);
  }

  constexpr int lower(int id, type result) {
    const written_node& written = written_[id];
    switch (written.code) {
      case op::constant: return build_.constant(result, converted(written.constant, written.element, result));
      case op::scalar: return lower_scalar(id, result);
      case op::index: return lower_index(written);
      case op::extent: return build_.extent_of(index_at(written, 0));
      case op::axis_extent:
        if (written.constant.integer < 0 || written.constant.integer >= written.rank) {
          build_.report(mistake_kind::no_such_axis, written.name);
        }
        return build_.leaf(op::axis_extent, result, declare_tensor(written),
                           static_cast<int>(written.constant.integer));
      case op::load: return lower_load(written, result);
      case op::convert: return lower_cast(written, result);
      case op::saturate: return build_.to_storage(op::saturate, written.element, operand(written, 0, result));
      case op::bit_cast: return lower_bit_cast(written, result);
      case op::cumsum:
      case op::argtop: return lower_ordered(written, result);
      default:
        return is_reduction(written.code) ? lower_reduction(written, result)
                                          : lower_elementwise(written, result);
    }
  }

  constexpr int lower_scalar(int id, type result) {
    if (result == type::f64 && types_[id].weak && wanted_[id][0]) return build_[lowered_[id][0]].operands[0];
    const written_node& written = written_[id];
    if (find_symbol(code_.scalars, written.name) != none ||
        find_symbol(code_.tensors, written.name) != none) {
      build_.report(mistake_kind::name_declared_twice, written.name);
    }
    scalar_symbol fresh{written.name, written.element, written.rank == 1, written.constant};
    if (types_[id].weak) {
      fresh.declared = wanted_[id][1] ? type::f64 : type::f32;
      fresh.default_value.real = rounded_to(fresh.declared, fresh.default_value.real);
    }
    const int scalar = declare(code_.scalars, fresh, max_scalars, "24 scalars");
    return build_.convert(build_.leaf(op::scalar, compute_type(fresh.declared), scalar), result);
  }

  constexpr int lower_index(const written_node& written) {
    const int index = declare_index(written.name);
    if (has(lowered_indices_, index)) build_.report(mistake_kind::name_declared_twice, written.name);
    lowered_indices_ |= only(index);
    if (written.operand_count == 1) {
      const int given = operand(written, 0, type::i32);
      if (!build_[given].uniform || is_float(build_[given].result)) {
        build_.report(mistake_kind::index_extent_not_uniform, written.name);
      }
      code_.indices[index].extent = given;
    }
    return build_.leaf(op::index, type::i32, index);
  }

  constexpr int index_at(const written_node& user, int position) {
    const node& index = build_[lowered_[user.operands[position]][0]];
    if (index.code == op::index) return index.symbol;
    build_.report(mistake_kind::reduction_needs_indices, name_of(user.code));
    return 0;
  }

  constexpr access place_of(const written_node& written, type result) {
    access place{declare_tensor(written), written.rank, none, 0, {}};
    for (int axis = 0; axis < written.rank; ++axis) {
      place.axes[axis].value = operand(written, axis, result);
      if (is_float(types_[written.operands[axis]].result))
        build_.report(mistake_kind::subscript_not_integer, written.name);
    }
    return place;
  }

  constexpr int lower_load(const written_node& written, type result) {
    access place = place_of(written, result);
    if (code_.tensors[place.tensor].use == role::output)
      build_.report(mistake_kind::output_is_read, written.name);
    if (written.operand_count > written.rank) {
      if (!is_float(result) && is_float(types_[written.operands[written.rank]].result)) {
        build_.report(mistake_kind::float_padding, written.name);
      }
      place.fill = operand(written, written.rank, result);
    }
    return build_.failed() ? 0 : build_.load(place);
  }

  constexpr int lower_cast(const written_node& written, type result) {
    int value = operand(written, 0, result);
    if (written.element == type::none) return value;
    if (!is_float(result) && is_float(build_[value].result))
      value = build_.to_storage(op::saturate, result, value);
    return build_.to_storage(op::narrow, written.element, build_.convert(value, result));
  }

  constexpr int lower_bit_cast(const written_node& written, type result) {
    const int value = operand(written, 0, result);
    const type from = build_[value].result;
    if (is_float(from) && is_float(result))
      build_.report(mistake_kind::needs_integers, name_of(op::bit_cast));
    const type word = size_of(is_float(from) ? from : result) == 8 ? type::i64 : type::i32;
    if (is_float(result)) {
      node made = program_builder::blank(op::bit_cast, result, build_.convert(value, word));
      made.storage = written.element;
      return build_.add(made);
    }
    const int bits = is_float(from) ? build_.operation(op::bit_cast, word, value) : value;
    return build_.to_storage(op::narrow, written.element, build_.convert(bits, result));
  }

  // Each stage, and each temporary, that a plan may need counts as a reduction.
  constexpr void count_reductions(int count) {
    reductions_ += count;
    if (reductions_ > max_reductions) build_.report(mistake_kind::too_large, "32 reductions");
  }

  constexpr int lower_ordered(const written_node& written, type result) {
    const int body = operand(written, 0, result), along = index_at(written, written.operand_count - 1);
    count_reductions(2);
    if (written.code == op::cumsum) return build_.reduction(op::cumsum, result, only(along), body);
    const int rank = index_at(written, 1);
    if (rank == along) build_.report(mistake_kind::reduction_needs_indices, name_of(op::argtop));
    if (has(build_[body].indices, rank))
      build_.report(mistake_kind::rank_in_its_values, code_.indices[rank].name);
    build_.require_at_most(build_.extent_of(rank), build_.extent_of(along),
                           "an argtop asks for more positions than there are");
    return build_.reduction(op::argtop, result, only(along), body, operand(written, 1, result));
  }

  constexpr int lower_reduction(const written_node& written, type result) {
    index_set bound = 0;
    int position = none;
    for (int k = 1; k < written.operand_count && !build_.failed(); ++k) {
      const int index = index_at(written, k);
      if (has(bound, index)) build_.report(mistake_kind::reduction_needs_indices, name_of(written.code));
      bound |= only(index);
      if (written.code != op::argmax) continue;
      const int step = operand(written, k, result);
      const int before = position == none
                             ? none
                             : build_.operation(op::multiply, type::i32, position, build_.extent_of(index));
      position = before == none ? step : build_.operation(op::add, type::i32, before, step);
    }
    count_reductions(1);
    if (written.code == op::argmax && count_of(bound) > 1)
      build_.require_countable(bound, "an argmax has more positions than an int32 can count");
    return build_.reduction(written.code, result, bound, operand(written, 0, result), position);
  }

  constexpr int lower_elementwise(const written_node& written, type result) {
    const op code = written.code;
    int operands[3] = {none, none, none};
    for (int k = 0; k < written.operand_count; ++k) {
      if (needs_integers(code) && is_float(types_[written.operands[k]].result)) {
        build_.report(mistake_kind::needs_integers, name_of(code));
        return 0;
      }
      operands[k] = operand(written, k, result);
    }
    const auto [a, b, c] = operands;
    if (is_rounding(code) && !is_float(result)) return a;
    if ((code == op::divide || code == op::multiply) && build_[b].code == op::constant &&
        build_[b].constant.real == 1)
      return a;
    if (code == op::pow && multiplies_powers_ && is_small_whole_exponent(build_[b]))
      return whole_power(a, static_cast<int>(build_[b].constant.real));
    if (code == op::select && is_integer_maximum(a, b, c)) return build_.operation(op::max, result, c, b);
    if (code == op::select) return build_.operation(code, result, build_.convert(a, type::boolean), b, c);
    if (code == op::fma && !is_float(result)) {
      return build_.operation(op::add, result, build_.operation(op::multiply, result, a, b), c);
    }
    if (code == op::not_equal && types_[written.operands[0]].result == type::boolean && is_integer_zero(b)) {
      return lowered_[written.operands[0]][0];
    }
    return build_.operation(code, result, a, b, c);
  }

  // As a maximum, select(x <= low, low, x) is known not to be below `low`.
  constexpr bool is_integer_maximum(int condition, int low, int value) const {
    const node& test = build_[condition];
    return is_integer(build_[value].result) && test.code == op::less_equal && test.operands[0] == value &&
           test.operands[1] == low;
  }

  // Within these bounds the products lose no more digits than OpenCL allows pow to.
  static constexpr bool is_small_whole_exponent(const node& exponent) {
    const double value = exponent.constant.real;
    return exponent.code == op::constant && value >= -4 && value <= 16 && value != 0 &&
           value == static_cast<int>(value);
  }

  constexpr int whole_power(int base, int exponent) {
    const type result = build_[base].result;
    if (exponent < 0)
      return build_.operation(op::divide, result, build_.constant(result, {0, 1}),
                              whole_power(base, -exponent));
    if (exponent == 1) return base;
    const int root = whole_power(base, exponent / 2);
    const int square = build_.operation(op::multiply, result, root, root);
    return exponent % 2 == 0 ? square : build_.operation(op::multiply, result, square, base);
  }

  constexpr bool is_integer_zero(int id) const {
    return build_[id].code == op::constant && is_integer(build_[id].result) &&
           build_[id].constant.integer == 0;
  }

  constexpr void add_store(const written_assignment& each) {
    if (build_.failed()) return;
    const written_node& target = written_[each.target];
    const node value = build_[lowered_[each.value][version(each.value, target.element)]];
    const bool same_width = size_of(value.result) == size_of(target.element) && size_of(value.result) >= 4;
    const bool fits = adds(each.mode)
                          ? size_of(target.element) >= 4 && includes(range_of(target.element), value.values)
                          : includes(range_of(target.element), value.values);
    if (is_integer(target.element) && (is_float(value.result) || (!same_width && !fits))) {
      return build_.report(mistake_kind::narrowing_store, target.name);
    }
    const int place = build_.add_access(place_of(target, type::i32));
    for (const int index : members{value.indices & ~code_.accesses[place].indices}) {
      build_.report(mistake_kind::free_index, code_.indices[index].name);
    }
    const type result = compute_type(target.element);
    int stored = value_as(each.value, result);
    if (build_.failed()) return;
    code_.tensors[code_.accesses[place].tensor].indices = code_.accesses[place].indices;
    if (!has_an_element_for_each_point(code_, code_.accesses[place])) {
      count_reductions(4);
      return add_scatter(code_, build_, place, stored, each.mode);
    }
    if (adds(each.mode))
      stored = build_.operation(op::add, result, build_.load(code_.accesses[place]), stored);
    code_.stores.push_back({place, stored, each.mode});
  }

  constexpr void add_requirement(const requirement& each) {
    if (build_.failed()) return;
    const int condition = value_as(each.condition, type::boolean);
    if (!build_[condition].uniform) build_.report(mistake_kind::requirement_not_uniform, each.message);
    code_.requirements.push_back({condition, each.message});
  }

  constexpr void check_extents() {
    index_set known = 0;
    for (const access& place : code_.accesses) {
      for (int axis = 0; axis < place.rank && !place.padded(); ++axis) {
        if (place.axes[axis].kind == subscript_kind::bare) known |= build_[place.axes[axis].value].indices;
      }
    }
    for (int index = 0; index < code_.indices.size(); ++index) {
      if (!has(known, index) && code_.indices[index].extent == none) {
        build_.report(mistake_kind::index_without_extent, code_.indices[index].name);
      }
    }
  }

  const written_layer& layer_;
  const written_node* written_;
  program& code_;
  program_builder build_;
  bool multiplies_powers_;
  inferred_type types_[max_written_nodes] = {};
  bool wanted_[max_written_nodes][2] = {};
  int lowered_[max_written_nodes][2] = {};
  index_set lowered_indices_ = 0;
  int reductions_ = 0;
};

constexpr program lower(const written_layer& layer) {
  program code{};
  lowering(layer, code, true).run();
  if (code.first_mistake.kind != mistake_kind::too_large) return code;
  // The products take more nodes than pow does, and must not be what makes a layer too large.
  code = {};
  lowering(layer, code, false).run();
  return code;
}

}  // namespace lamina::detail
