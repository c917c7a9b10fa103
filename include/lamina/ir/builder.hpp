#pragma once

#include <cstdint>

#include <lamina/ir/convert.hpp>
#include <lamina/ir/program.hpp>
#include <lamina/ir/ranges.hpp>

namespace lamina::detail {

// Adds typed nodes to a program, each distinct one once, and works out what follows from their operands.
// When a table is full it records the mistake and returns position 0.
class program_builder {
 public:
  constexpr explicit program_builder(program& code) : code_(code) {
    for (int id = 0; id < code.nodes.size(); ++id) remember(id);
  }

  constexpr void report(mistake_kind kind, const char* culprit) {
    if (!failed()) code_.first_mistake = {kind, culprit};
  }
  constexpr bool failed() const { return code_.first_mistake.kind != mistake_kind::no_mistake; }
  constexpr const node& operator[](int id) const { return code_.nodes.items[id]; }

  constexpr int operation(op code, type result, int a = none, int b = none, int c = none) {
    return add(blank(code, result, a, b, c));
  }

  constexpr int constant(type result, number value) {
    node fresh = blank(op::constant, result);
    fresh.constant = value;
    return add(fresh);
  }

  constexpr int leaf(op code, type result, int symbol, int axis = 0) {
    node fresh = blank(code, result);
    fresh.symbol = symbol;
    fresh.constant.integer = axis;
    return add(fresh);
  }

  // op::narrow or op::saturate.
  constexpr int to_storage(op code, type storage, int id) {
    const node& from = (*this)[id];
    const bool fits = is_float(storage) ? from.storage == storage || compute_type(storage) == storage
                                        : !is_float(from.result) && includes(range_of(storage), from.values);
    if (fits) return convert(id, compute_type(storage));
    node fresh = blank(code, compute_type(storage), id);
    fresh.storage = storage;
    return add(fresh);
  }

  // Precondition: not from a float to an integer.
  constexpr int convert(int id, type to) {
    node from = (*this)[id];
    if (from.result == to) return id;
    if (to == type::boolean) return operation(op::not_equal, to, id, constant(from.result, {}));
    if (from.code == op::constant) return constant(to, converted(from.constant, from.result, to));
    if ((from.code == op::extent || from.code == op::axis_extent) && from.result == type::i32 &&
        (to == type::i64 || is_float(to))) {
      // So that a mean over more than 2^31 values has its count.
      from.result = type::i64;
      return convert(add(from), to);
    }
    return operation(op::convert, to, id);
  }

  constexpr int reduction(op code, type result, index_set bound, int body, int position = none) {
    const node& inner = (*this)[body];
    const bool continues =
        inner.code == code && code != op::argmax && !is_ordered(code) && includes(inner.indices, bound);
    node fresh = blank(code, result, continues ? inner.operands[0] : body, position);
    fresh.bound = continues ? bound | inner.bound : bound;
    const int id = add(fresh);
    if (is_float(result) || (code != op::maximum && code != op::minimum)) return id;
    // The maximum of no int8 values is -128, so that the result fits wherever the values do.
    const range held = range_of(narrowest_type((*this)[body]));
    if (includes(held, range_of(result))) return id;
    return code == op::maximum ? operation(op::max, result, id, constant(result, {held.low, 0}))
                               : operation(op::min, result, id, constant(result, {held.high, 0}));
  }

  // Of `place`, only the tensor, the rank, the fill and the subscripts' values need be set.
  constexpr int add_access(access place) {
    place.indices = place.padded() ? (*this)[place.fill].indices : 0;
    for (int axis = 0; axis < place.rank; ++axis) {
      subscript& each = place.axes[axis];
      if (place.padded() || !affine_.contains(each.value))
        each.value = to_storage(op::saturate, type::i32, each.value);
      each.kind = affine_.contains(each.value) ? subscript_kind::affine : subscript_kind::computed;
      if (const node& value = (*this)[each.value];
          value.code == op::index && !code_.indices[value.symbol].is_split)
        each.kind = subscript_kind::bare;
      place.indices |= (*this)[each.value].indices;
    }
    for (int known = 0; known < code_.accesses.size(); ++known) {
      if (same_access(code_.accesses.items[known], place)) return known;
    }
    if (code_.accesses.size() < max_written_accesses) return code_.accesses.push_back(place);
    report(mistake_kind::too_large, "96 distinct reads and writes");
    return 0;
  }

  constexpr int load(const access& place) {
    return leaf(op::load, compute_type(code_.tensors[place.tensor].element), add_access(place));
  }

  // As an int32.
  constexpr int extent_of(int index) {
    if (failed()) return 0;
    const int given = code_.indices[index].extent;
    if (given == none) return leaf(op::extent, type::i32, index);
    // The conversion could wrap, so binding has to check this extent.
    if ((*this)[given].result != type::i32) code_.value_indices |= only(index);
    return convert(given, type::i32);
  }

  constexpr void require(int condition, const char* message) {
    if (code_.requirements.full()) report(mistake_kind::too_large, "16 requirements");
    if (!failed()) code_.requirements.push_back({condition, message});
  }

  constexpr void require_at_most(int value, int most, const char* message) {
    require(operation(op::less_equal, type::boolean, value, most), message);
  }

  // Binding checks each index that is used as a value, but not a position that is made of several.
  constexpr void require_countable(index_set indices, const char* message) {
    int points = none;
    for (const int index : members{indices}) {
      const int extent = convert(extent_of(index), type::i64);
      points = points == none ? extent : operation(op::multiply, type::i64, points, extent);
    }
    require_at_most(points, constant(type::i64, {INT32_MAX, 0}), message);
  }

  constexpr int add(node fresh) {
    for (int link = buckets_[bucket_of(fresh)]; link != 0; link = next_[link - 1]) {
      if (same_node(code_.nodes.items[link - 1], fresh)) return link - 1;
    }
    if (code_.nodes.size() >= max_typed_nodes) {
      report(mistake_kind::too_large, "640 operations once conversions are added");
      return 0;
    }
    if (arity(fresh.code) == 0) {
      describe_leaf(fresh);
    } else {
      describe_operation(fresh);
    }
    const int id = code_.nodes.push_back(fresh);
    remember(id);
    return id;
  }

  static constexpr node blank(op code, type result, int a = none, int b = none, int c = none) {
    return {code, result, result, false, false, {a, b, c}, none, 0, 0, {}, {}, {}};
  }

 private:
  static constexpr int bucket_count = 128;

  static constexpr std::uint64_t real_bits(const node& any) {
    return __builtin_bit_cast(std::uint64_t, any.constant.real);
  }

  static constexpr std::uint64_t bucket_of(const node& any) {
    const std::uint64_t inputs =
        hash_mix(0, any.symbol + max_nodes * (any.operands[0] + max_nodes * any.operands[1]));
    return hash_mix(inputs + static_cast<int>(any.code), real_bits(any) + any.constant.integer) %
           bucket_count;
  }

  static constexpr bool same_node(const node& a, const node& b) {
    return a.code == b.code && a.result == b.result && a.operands[0] == b.operands[0] &&
           a.operands[1] == b.operands[1] && a.operands[2] == b.operands[2] && a.symbol == b.symbol &&
           a.bound == b.bound && a.constant.integer == b.constant.integer && real_bits(a) == real_bits(b) &&
           (a.code == op::load || a.storage == b.storage);
  }

  static constexpr bool same_access(const access& a, const access& b) {
    return a.tensor == b.tensor && a.fill == b.fill && same_subscripts(a, b);
  }

  constexpr void describe_leaf(node& fresh) const {
    fresh.uniform = fresh.code != op::index && fresh.code != op::load;
    fresh.values = {0, range_of(fresh.result).high};
    if (fresh.code == op::constant) fresh.values = {fresh.constant.integer, fresh.constant.integer};
    if (fresh.code == op::scalar) fresh.values = range_of(code_.scalars[fresh.symbol].declared);
    if (fresh.code == op::index) {
      const int given = code_.indices[fresh.symbol].extent;
      fresh.indices = only(fresh.symbol);
      fresh.values.high =
          given == none ? INT32_MAX : least(greatest((*this)[given].values.high, 1), INT32_MAX);
      --fresh.values.high;
    }
    if (fresh.code == op::load) {
      const access& place = code_.accesses[fresh.symbol];
      const type element = code_.tensors[place.tensor].element;
      const bool plain_fill = !place.padded() || ((*this)[place.fill].code == op::constant &&
                                                  real_bits((*this)[place.fill]) == 0);
      fresh.indices = place.indices;
      fresh.storage = is_float(element) && plain_fill ? element : fresh.result;
      fresh.values = place.padded() ? hull(range_of(element), (*this)[place.fill].values) : range_of(element);
    }
    if (is_float(fresh.result)) fresh.values = range_of(type::i64);
  }

  constexpr void describe_operation(node& fresh) const {
    fresh.uniform = !is_reduction(fresh.code);
    fresh.indices = 0;
    for (int position = arity(fresh.code) - 1; position >= 0; --position) {
      const node& operand = code_.nodes.items[fresh.operands[position]];
      fresh.uniform = fresh.uniform && operand.uniform;
      fresh.indices |= operand.indices & ~fresh.bound;
    }
    if (fresh.code == op::cumsum) fresh.indices |= fresh.bound;
    if (is_float(fresh.result) || is_reduction(fresh.code)) {
      fresh.values = range_of(fresh.result);
      if (fresh.code == op::maximum) fresh.values.high = (*this)[fresh.operands[0]].values.high;
      if (fresh.code == op::minimum) fresh.values.low = (*this)[fresh.operands[0]].values.low;
      if (fresh.code == op::argtop) fresh.values = {0, INT32_MAX - 1};
      if (fresh.code == op::argmax) fresh.values = hull((*this)[fresh.operands[1]].values, {0, 0});
    } else {
      fresh.values =
          range_after(fresh, [&](int position) { return (*this)[fresh.operands[position]].values; });
    }
  }

  constexpr bool is_affine(const node& any) const {
    if (any.uniform || any.code == op::index) return true;
    const int a = any.operands[0];
    const int b = any.operands[1];
    if (any.code == op::negate || (any.code == op::convert && any.result == type::i64))
      return affine_.contains(a);
    if (any.code == op::multiply && !(*this)[a].uniform && !(*this)[b].uniform) return false;
    return is_ring_operation(any.code) && affine_.contains(a) && affine_.contains(b);
  }

  constexpr void remember(int id) {
    const node& fresh = code_.nodes.items[id];
    int& bucket = buckets_[bucket_of(fresh)];
    next_[id] = bucket;
    bucket = id + 1;
    if (is_integer(fresh.result) && is_affine(fresh)) affine_.insert(id);
  }

  program& code_;
  int buckets_[bucket_count] = {};
  int next_[max_nodes] = {};
  node_set affine_{};
};

}  // namespace lamina::detail
