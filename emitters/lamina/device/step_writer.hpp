#pragma once

#include <cstdint>

#include <lamina/device/schedule.hpp>
#include <lamina/support/integers.hpp>

namespace lamina::detail::item {

// What a loop's position subscripts, which decides how the loop is unrolled.
enum class subscripted : std::uint8_t {
  view,
  input_array,    // Unrolling pays unless it is in global memory, which only the compiler can tell.
  written_array,  // It can be in registers only if its subscripts become constants.
};

// Appends steps to a schedule. A value goes to the outermost scope that has all its operands, so nothing is
// computed in a loop that it does not vary with. A loop joins its parent only when it is closed, and so comes
// after whatever was moved out of it.
class step_writer {
 public:
  constexpr explicit step_writer(schedule& made) : made_(made) {
    made.scopes.push_back({none, 0, none, none, 0, 0, 0});
  }

  constexpr const schedule& made() const { return made_; }
  constexpr const step& operator[](int id) const { return made_.steps.items[id]; }
  constexpr int depth_of(int value) const { return made_.scopes[(*this)[value].scope].depth; }

  // The inner one of a scope and that of a value.
  constexpr int within(int scope, int value) const {
    return value != none && depth_of(value) > made_.scopes[scope].depth ? (*this)[value].scope : scope;
  }

  // It goes no further out than `scope`.
  constexpr int add(step fresh, int scope = 0) {
    if (made_.steps.full()) return made_.is_too_large = true, 0;
    std::uint64_t loops = 0;
    const auto depend_on = [&](int value) {
      scope = within(scope, value);
      loops |= value == none ? 0 : loops_of_[value];
    };
    for (int position = 0; position < 3 && fresh.kind != step_kind::loop; ++position)
      depend_on(fresh.operands[position]);
    for (int axis = 0; axis < fresh.rank; ++axis) depend_on(fresh.subscripts[axis]);
    fresh.scope = scope;
    fresh.slot = made_.slot_counts[static_cast<int>(fresh.result)]++;
    ++made_.scopes[scope].count;
    sizes_[scope] += fresh.kind == step_kind::operation && is_transcendental(fresh.code) ? 20 : 1;
    loops_of_[made_.steps.size()] = fresh.kind == step_kind::position ? bit_of(scope) : loops;
    return made_.steps.push_back(fresh);
  }

  constexpr int constant(type result, number value) {
    for (const int id : constants_) {
      const step& known = (*this)[id];
      if (known.result == result && known.constant.integer == value.integer &&
          bits_of(known.constant.real) == bits_of(value.real))
        return id;
    }
    const int id = add({.kind = step_kind::constant, .result = result, .constant = value});
    if (!constants_.full()) constants_.push_back(id);
    return id;
  }
  constexpr int integer(int value) { return constant(type::i32, {value, 0}); }
  constexpr int truth(bool value) { return constant(type::boolean, {value ? 1 : 0, 0}); }

  constexpr int operation(op code, int a, int b = none, int c = none) {
    const type result = is_comparison(code) ? type::boolean : (*this)[code == op::select ? b : a].result;
    return add({step_kind::operation, result, none, {a, b, c}, code, result});
  }

  constexpr int convert(int value, type to) {
    if ((*this)[value].result == to) return value;
    return add({step_kind::operation, to, none, {value, none, none}, op::convert, to});
  }

  // Also takes the present value of another variable. A loop that assigns one must read it so, or what
  // depends on it would be moved out. The same keeps what depends on a value inside a branch.
  constexpr int variable(int scope, int start) {
    return add({step_kind::variable, (*this)[start].result, none, {start, none, none}}, scope);
  }
  constexpr void assign(int scope, int target, int value) {
    add({step_kind::assign, type::none, none, {target, value, none}}, scope);
  }

  constexpr int add_table(type element, int size) {
    if (made_.tables.full()) return made_.is_too_large = true, 0;
    return made_.tables.push_back({element, size});
  }

  constexpr void note_subscript(int value, subscripted what) {
    for (int scope = (*this)[value].scope; scope != none; scope = made_.scopes[scope].parent) {
      if ((loops_of_[value] & bit_of(scope)) != 0 && what > subscripts_[scope]) subscripts_[scope] = what;
    }
  }

  constexpr int open_branch(int parent) {
    if (made_.scopes.full()) return made_.is_too_large = true, 0;
    return made_.scopes.push_back({parent, made_.scopes[parent].depth + 1, none, none, 0, 0, 0});
  }

  constexpr void close_branch(int body, int condition) {
    if (made_.is_too_large) return;
    const int parent = made_.scopes[body].parent;
    add({step_kind::branch, type::none, body, {condition, none, none}}, parent);
    sizes_[parent] += sizes_[body];
    has_loops_[parent] = has_loops_[parent] || has_loops_[body];
  }

  constexpr int open_loop(int parent, int index) {
    const int body = open_branch(parent);
    made_.scopes[body].index = index;
    made_.scopes[body].position = add({step_kind::position, type::i32}, body);
    return body;
  }
  constexpr int position_in(int body) const { return made_.scopes[body].position; }

  constexpr void close_loop(int body, int begin, int end) {
    if (made_.is_too_large) return;
    constexpr int small_loop = 512, largest_loop = 16384;  // in steps, once it is unrolled
    constexpr int small_body = 256, turns_at_once = 16;
    scope& loop = made_.scopes[body];
    const bool is_fixed =
        (*this)[begin].kind == step_kind::constant && (*this)[end].kind == step_kind::constant;
    const std::int64_t turns = (*this)[end].constant.integer - (*this)[begin].constant.integer;
    const std::int64_t unrolled = sizes_[body] * turns;
    const bool unrolls =
        is_fixed && unrolled <= (subscripts_[body] == subscripted::written_array ? largest_loop : small_loop);
    loop.unrolling = unrolls ? static_cast<int>(turns)
                             : (!has_loops_[body] && sizes_[body] <= small_body ? turns_at_once : 1);
    if (!unrolls && subscripts_[body] == subscripted::input_array) loop.unrolling = 0;
    has_loops_[loop.parent] = has_loops_[loop.parent] || has_loops_[body] || !unrolls;
    add({step_kind::loop, type::none, body, {loop.position, begin, end}}, loop.parent);
    sizes_[loop.parent] += unrolls ? unrolled : sizes_[body];
  }

  constexpr void note_repeated(index_set indices) { made_.repeated |= indices; }

  // Sorts the steps by scope.
  constexpr void finish() {
    int next[max_scopes] = {};
    for (int id = 0, first = 0; id < made_.scopes.size(); first += made_.scopes[id++].count)
      next[id] = made_.scopes[id].first = first;
    for (int id = 0; id < made_.steps.size(); ++id) made_.order[next[(*this)[id].scope]++] = id;
  }

 private:
  static constexpr std::uint64_t bits_of(double value) { return __builtin_bit_cast(std::uint64_t, value); }
  constexpr std::uint64_t bit_of(int scope) const {
    return std::uint64_t{1} << made_.scopes[scope].depth % 64;
  }

  schedule& made_;
  fixed_vector<int, 64> constants_{};
  std::uint64_t loops_of_[max_steps] = {};  // for each value, the depths of the loops that it varies with
  std::int64_t sizes_[max_scopes] = {};
  subscripted subscripts_[max_scopes] = {};
  bool has_loops_[max_scopes] = {};  // that are not unrolled
};

}  // namespace lamina::detail::item
