#pragma once

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include <lamina/call/bind.hpp>
#include <lamina/ir/arguments.hpp>
#include <lamina/ir/arithmetic.hpp>
#include <lamina/ir/scatter.hpp>
#include <lamina/reference/elements.hpp>

namespace lamina::reference::detail {
inline namespace LAMINA_ISA {

// Rounds to nearest and masks traps for as long as it lives. Unlike float_mode_scope, it also reaches the
// unit that computes `long double` on x86.
class standard_rounding {
 public:
  standard_rounding() {
    std::feholdexcept(&before_);
    std::fesetround(FE_TONEAREST);
  }
  standard_rounding(const standard_rounding&) = delete;
  standard_rounding& operator=(const standard_rounding&) = delete;
  ~standard_rounding() { std::fesetenv(&before_); }

 private:
  std::fenv_t before_;
};

inline status_or<binding> bind_unpacked(const program& code, const arguments& call) {
  status_or<binding> sizes = lamina::detail::bind(code, call);
  for (int tensor = 0; sizes.ok() && tensor < code.tensors.size(); ++tensor) {
    if (call.tensors[tensor].packed != nullptr)
      return failure(code.name, {"the interpreter needs ", code.tensors[tensor].name, " unpacked"});
  }
  return sizes;
}

// Evaluates a layer's own program one element at a time. It takes the extents from the binding, and shares
// nothing else with the emitters: no plan, no folded strides.
class interpreter {
 public:
  // `sizes` is from bind_unpacked.
  interpreter(const program& code, const arguments& call, binding sizes)
      : code_(code),
        call_(call),
        sizes_(std::move(sizes)),
        memos_(static_cast<std::size_t>(code.nodes.size())) {
    for (const store& each : code.stores) {
      if (is_kept(code, each.target)) {
        keep_values(each);
      } else if (follows_a_write(code, each)) {
        gather_additions(each);
      } else if (is_scatter(each.mode)) {
        find_landings(each);
      }
    }
  }

  LAMINA_RAISES interpreter(const program& code, const arguments& call)
      : interpreter(code, call, bind_unpacked(code, call).value()) {}

  // Calls `visit()` at each point of `indices`, in row-major order, and then restores their positions.
  template <class Visit>
  void for_each_point(index_set indices, Visit&& visit) {
    if (indices == 0) return visit();
    const int index = *members{indices};
    const std::int64_t position = positions_[index];
    const std::uint64_t stamp = stamps_[index];
    for (std::int64_t step = 0; step < sizes_.extents[index]; ++step) {
      positions_[index] = step;
      stamps_[index] = ++clock_;
      for_each_point(indices & ~only(index), visit);
    }
    positions_[index] = position;
    stamps_[index] = stamp;
  }

  std::int64_t subscript_at(const access& place, int axis) {
    const subscript& each = place.axes[axis];
    return each.kind == subscript_kind::computed ? value(each.value).integer : unwrapped(each.value);
  }

  // Of an output's element at the current point.
  std::int64_t position_of(const access& target) {
    if (!landings_[target.tensor].empty()) return landing_of(target).position;
    std::int64_t position = 0;
    for (int axis = 0; axis < target.rank; ++axis)
      position += subscript_at(target, axis) * call_.tensors[target.tensor].strides[axis];
    return position;
  }

  // At the current point.
  number value(int id) {
    const node& each = code_.nodes[id];
    if (each.code == op::index) return {positions_[each.symbol], 0};
    const std::uint64_t stamp = stamp_of(each.indices);
    memo& known = memos_[static_cast<std::size_t>(id)];
    if (known.stamp != stamp) {
      const number fresh = is_reduction(each.code) ? remembered_reduction(each, known) : compute(each);
      known.value = fresh;
      known.stamp = stamp;
    }
    return known.value;
  }

  // What a point of a scatter comes to.
  struct landing {
    std::int64_t position = 0;
    bool is_inside = false;
    bool has_result = false;  // as one of the points that meet at an element does
    number result{};
  };

  const landing& landing_of(const access& target) const {
    return landings_[target.tensor][point_of(target.indices)];
  }

  // What the element at the current point ends up with.
  number result_of(const store& each) {
    const access& target = code_.accesses[each.target];
    if (is_scatter(each.mode)) return landing_of(target).result;
    if (additions_[target.tensor].empty()) return value(each.value);
    running_sum total = additions_[target.tensor][position_of(target)];
    return total.add(value(each.value)).as(code_.nodes[each.value].result);
  }

  // Calls `visit(store)` at one point for each element that is written.
  template <class Visit>
  void for_each_output(Visit&& visit) {
    for (const store& each : code_.stores) {
      if (is_kept(code_, each.target) || follows_a_write(code_, each)) continue;
      const access& target = code_.accesses[each.target];
      for_each_point(target.indices, [&] {
        if (!is_scatter(each.mode) || landing_of(target).has_result) visit(each);
      });
    }
  }

  // In the order of for_each_output.
  std::vector<number> results() {
    std::vector<number> values;
    for_each_output([&](const store& each) { values.push_back(result_of(each)); });
    return values;
  }

  // Every value is computed before any is stored, so reads see memory as it was before the call.
  void run() {
    const std::vector<number> values = results();
    const number* next = values.data();
    for_each_output([&](const store& each) {
      const access& target = code_.accesses[each.target];
      write_element(call_.tensors[target.tensor].data, code_.tensors[target.tensor].element,
                    position_of(target), *next++);
    });
  }

  // Changes whenever one of the indices moves. Stamps grow inwards, so the newest one tells.
  std::uint64_t stamp_of(index_set indices) const {
    std::uint64_t stamp = 1;
    for (const int index : members{indices}) stamp = stamps_[index] > stamp ? stamps_[index] : stamp;
    return stamp;
  }

  // The current point of the indices, counted row-major.
  std::size_t point_of(index_set indices) const {
    std::int64_t point = 0;
    for (const int index : members{indices}) point = point * sizes_.extents[index] + positions_[index];
    return static_cast<std::size_t>(point);
  }

 private:
  struct memo {
    std::uint64_t stamp = 0;
    number value{};
    std::uint64_t unwrapped_stamp = 0;
    std::int64_t unwrapped = 0;
    std::vector<number> by_point;  // reductions only, so that none is computed twice
    std::vector<bool> computed;
  };

  static constexpr std::int64_t most_points_remembered = std::int64_t{1} << 24;

  // Affine subscripts are exact, however large.
  std::int64_t unwrapped(int id) {
    const node& each = code_.nodes[id];
    if (each.uniform || each.code == op::index) return value(id).integer;
    const std::uint64_t stamp = stamp_of(each.indices);
    memo& known = memos_[static_cast<std::size_t>(id)];
    if (known.unwrapped_stamp != stamp) {
      const std::int64_t a = unwrapped(each.operands[0]);
      const std::int64_t b = arity(each.code) == 2 ? unwrapped(each.operands[1]) : 0;
      known.unwrapped = each.code == op::convert ? a : apply(each.code, type::i64, {a, 0}, {b, 0}).integer;
      known.unwrapped_stamp = stamp;
    }
    return known.unwrapped;
  }

  number load(const access& place) {
    const tensor_argument& view = call_.tensors[place.tensor];
    std::int64_t position = 0;
    for (int axis = 0; axis < place.rank; ++axis) {
      const std::int64_t wanted = subscript_at(place, axis);
      if (place.padded() && (wanted < 0 || wanted >= view.extents[axis])) return value(place.fill);
      position += least(greatest(wanted, 0), view.extents[axis] - 1) * view.strides[axis];
    }
    if (code_.tensors[place.tensor].use == role::kept)
      return kept_[place.tensor][static_cast<std::size_t>(position)];
    return read_element(view.data, code_.tensors[place.tensor].element, position);
  }

  number compute(const node& each) {
    if (each.code == op::load) return load(code_.accesses[each.symbol]);
    return host_value(code_, each, call_, sizes_.extents, [this](int input) { return value(input); });
  }

  number remembered_reduction(const node& each, memo& known) {
    const std::int64_t points = sizes_.points(each.indices);
    if (points > most_points_remembered && !is_ordered(each.code)) return reduce(each);
    known.by_point.resize(static_cast<std::size_t>(points));
    known.computed.resize(static_cast<std::size_t>(points));
    const std::size_t point = point_of(each.indices);
    const auto keep = [&](number result) {
      known.by_point[point_of(each.indices)] = result;
      known.computed[point_of(each.indices)] = true;
    };
    if (known.computed[point]) return known.by_point[point];
    if (each.code == op::cumsum) {
      running_sum total;
      for_each_point(each.bound, [&] { keep(total.add(value(each.operands[0])).as(each.result)); });
    } else if (each.code == op::argtop) {
      const std::vector<std::int64_t> ranked = ranked_positions(each);
      for_each_point(code_.nodes[each.operands[1]].indices,
                     [&] { keep({ranked[static_cast<std::size_t>(value(each.operands[1]).integer)], 0}); });
    } else {
      keep(reduce(each));
    }
    return known.by_point[point];
  }

  // Of integers or of floats. It is wider than its terms, as in `reduce_floats`.
  struct running_sum {
    std::uint64_t whole = 0;
    long double real = 0;

    running_sum& add(number term) {
      whole += static_cast<std::uint64_t>(term.integer);
      real += term.real;
      return *this;
    }
    number as(type held) const {
      return is_float(held) ? number{0, rounded_to(held, static_cast<double>(real))}
                            : number{wrapped_to(held, static_cast<std::int64_t>(whole)), 0};
    }
  };

  static bool beats(number a, number b) {
    return a.integer > b.integer || a.real > b.real || (std::isnan(a.real) && !std::isnan(b.real));
  }

  std::vector<std::int64_t> ranked_positions(const node& each) {
    std::vector<number> values;
    std::vector<std::int64_t> positions;
    for_each_point(each.bound, [&] {
      positions.push_back(std::ssize(values));
      values.push_back(value(each.operands[0]));
    });
    std::ranges::sort(positions, [&](std::int64_t a, std::int64_t b) {
      const number first = values[static_cast<std::size_t>(a)], second = values[static_cast<std::size_t>(b)];
      return a < b ? !beats(second, first) : beats(first, second);
    });
    return positions;
  }

  void keep_values(const store& each) {
    const access& target = code_.accesses[each.target];
    std::vector<number>& values = kept_[target.tensor];
    values.resize(static_cast<std::size_t>(sizes_.points(target.indices)));
    for_each_point(target.indices, [&] {
      values[static_cast<std::size_t>(position_of(target))] =
          narrowed(value(each.value), code_.tensors[target.tensor].element);
    });
  }

  // Where the current point of a scatter goes.
  landing place_of(const store& each) {
    const access& target = code_.accesses[each.target];
    const tensor_argument& view = call_.tensors[target.tensor];
    landing here{0, true, false, value(each.value)};
    for (int axis = 0; axis < target.rank && here.is_inside; ++axis) {
      const std::int64_t place = subscript_at(target, axis);
      here.is_inside = place >= 0 && place < view.extents[axis];
      here.position += here.is_inside ? place * view.strides[axis] : 0;
    }
    return here;
  }

  void gather_additions(const store& each) {
    const access& target = code_.accesses[each.target];
    for_each_point(target.indices, [&] {
      if (const landing here = place_of(each); here.is_inside)
        additions_[target.tensor][here.position].add(here.result);
    });
  }

  // Before anything is written, since another output may replace what the subscripts read.
  void find_landings(const store& each) {
    struct meeting {
      std::size_t last_point = 0;
      std::int64_t last_turn = -1;
      running_sum total;
    };
    const access& target = code_.accesses[each.target];
    const tensor_argument& view = call_.tensors[target.tensor];
    const scatter_shape shape(code_, target);
    std::vector<landing> found;
    std::map<std::int64_t, meeting> meetings;
    for_each_point(target.indices, [&] {
      const landing& here = found.emplace_back(place_of(each));
      if (!here.is_inside) return;
      std::int64_t turn = 0;
      for (const int index : shape.order) turn = turn * sizes_.extents[index] + positions_[index];
      meeting& there = meetings[here.position];
      if (turn > there.last_turn) there = {found.size() - 1, turn, there.total};
      there.total.add(here.result);
    });
    const type element = code_.tensors[target.tensor].element;
    for (auto& [position, there] : meetings) {
      landing& last = found[there.last_point];
      last.has_result = true;
      if (adds(each.mode))
        last.result = there.total.add(read_element(view.data, element, position)).as(compute_type(element));
    }
    landings_[target.tensor] = std::move(found);
  }

  number reduce(const node& each) {
    if (each.code == op::argmax) return first_greatest(each);
    const op step =
        each.code == op::sum
            ? op::add
            : (each.code == op::prod ? op::multiply : (each.code == op::maximum ? op::max : op::min));
    if (is_float(each.result)) return {0, rounded_to(each.result, reduce_floats(each, step))};
    const range whole = range_of(each.result);
    std::int64_t total =
        step == op::max ? whole.low : (step == op::min ? whole.high : (step == op::add ? 0 : 1));
    for_each_point(each.bound,
                   [&] { total = apply(step, type::i64, {total, 0}, value(each.operands[0])).integer; });
    return {wrapped_to(each.result, total), 0};
  }

  // Sums are wider than their terms, so that the result is the one to measure emitters against.
  double reduce_floats(const node& each, op step) {
    if (step == op::add) {
      long double total = 0;
      for_each_point(each.bound, [&] { total += value(each.operands[0]).real; });
      return static_cast<double>(total);
    }
    double total = step == op::multiply ? 1 : (step == op::max ? -HUGE_VAL : HUGE_VAL);
    for_each_point(each.bound,
                   [&] { total = apply(step, type::f64, {0, total}, value(each.operands[0])).real; });
    return total;
  }

  number first_greatest(const node& each) {
    bool any = false;
    number best{};
    number place{};
    for_each_point(each.bound, [&] {
      const number candidate = value(each.operands[0]);
      const number here = value(each.operands[1]);
      if (any && !beats(candidate, best) && (beats(best, candidate) || place.integer < here.integer)) return;
      any = true;
      best = candidate;
      place = here;
    });
    return place;
  }

  const program& code_;
  const arguments& call_;
  binding sizes_;
  std::vector<memo> memos_;
  std::vector<landing> landings_[max_arguments];  // of each output that is scattered, by point
  std::map<std::int64_t, running_sum> additions_[max_arguments];  // to each written output, by position
  std::vector<number> kept_[max_arguments];
  std::int64_t positions_[max_indices] = {};
  std::uint64_t stamps_[max_indices] = {};
  std::uint64_t clock_ = 1;
};

[[gnu::noinline]] inline status interpret(const program& code, const arguments& call) {
  status_or<binding> sizes = bind_unpacked(code, call);
  LAMINA_TRY(sizes);
  interpreter(code, call, *std::move(sizes)).run();
  return {};
}

}  // namespace LAMINA_ISA
}  // namespace lamina::reference::detail
