// Loops along a layer's indices, and the variables and tables that they fill.
#pragma once

#include <cstdint>

#include <lamina/device/costs.hpp>
#include <lamina/device/step_writer.hpp>

namespace lamina::detail::item {

// The step that gives the position along each index, and the scope in which all of them are known.
struct point {
  int scope;
  int along[max_indices];
};

// A value for each point of `over`: a table, or a variable if that is empty.
struct holder {
  int id;
  index_set over;
};

class loop_writer : public step_writer {
 public:
  constexpr loop_writer(schedule& made, const fixed_extents& fixed) : step_writer(made), fixed_(fixed) {}

  constexpr const fixed_extents& fixed() const { return fixed_; }

  // Every index is given its extent before a loop is written.
  constexpr void set_extent(int index, int value) { extents_[index] = value; }
  constexpr int extent_of(int index) const { return extents_[index]; }

  // The same point, in the outermost scope that has the positions along `indices`.
  constexpr point outermost(point at, index_set indices) const {
    at.scope = 0;
    for (const int index : members{indices}) at.scope = within(at.scope, at.along[index]);
    return at;
  }

  constexpr point enter(point at, int index) {
    at.scope = open_loop(at.scope, index);
    at.along[index] = position_in(at.scope);
    return at;
  }
  constexpr point enter_all(point at, const index_order& order) {
    for (const int index : order) at = enter(at, index);
    return at;
  }
  constexpr point enter_all(point at, index_set indices) {
    for (const int index : members{indices}) at = enter(at, index);
    return at;
  }

  // Closes the loops from `inner` out to `outer`, each over its whole index.
  constexpr void leave(const point& inner, const point& outer) {
    for (int body = inner.scope; body != outer.scope && !made().is_too_large;
         body = made().scopes[body].parent)
      close_loop(body, integer(0), extent_of(made().scopes[body].index));
  }

  // Precondition: the extents of `over` are fixed.
  constexpr holder hold(const point& at, index_set over, int start) {
    if (over == 0) return {variable(at.scope, start), 0};
    const holder held{add_table((*this)[start].result, fixed_.points(over)), over};
    const point inner = enter_all(at, over);
    write(held, inner, start);
    leave(inner, at);
    return held;
  }

  constexpr int read(const holder& held, const point& at) {
    if (held.over == 0) return variable(at.scope, held.id);
    return add(
        {step_kind::table_read, made().tables[held.id].element, held.id, {place_in(held, at), none, none}},
        at.scope);
  }

  constexpr void write(const holder& held, const point& at, int value) {
    if (held.over == 0) return assign(at.scope, held.id, value);
    add({step_kind::table_write, type::none, held.id, {place_in(held, at), value, none}}, at.scope);
  }

 private:
  constexpr int place_in(const holder& held, const point& at) {
    int place = none;
    for (const int index : members{held.over}) {
      place = place == none
                  ? at.along[index]
                  : operation(op::add, operation(op::multiply, place, extent_of(index)), at.along[index]);
    }
    note_subscript(place, subscripted::written_array);
    return place;
  }

  const fixed_extents& fixed_;
  int extents_[max_indices] = {};
};

}  // namespace lamina::detail::item
