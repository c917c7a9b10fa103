#include "support/scheduled.hpp"

#include <memory>
#include <random>
#include <stdexcept>
#include <vector>

#include <lamina/device.hpp>
#include <lamina/reference.hpp>

namespace lamina::testing {
namespace {

namespace item = detail::item;

class schedule_follower {
 public:
  schedule_follower(const detail::program& code, const item::schedule& made, const detail::arguments& call)
      : code_(code), made_(made), call_(call), values_(static_cast<std::size_t>(made.steps.size())) {
    for (const item::table& each : made.tables) tables_.emplace_back(each.size);
  }

  void run(int scope) {
    for (int place = 0; place < made_.scopes[scope].count; ++place)
      take(made_.order[made_.scopes[scope].first + place]);
  }

 private:
  using number = detail::number;

  void take(int id) {
    using enum item::step_kind;
    const item::step& each = made_.steps[id];
    for (const int operand : each.operands) {
      const bool is_own_position = each.kind == loop && operand == each.operands[0];
      if (operand != detail::none && !is_own_position &&
          !encloses(made_, made_.steps[operand].scope, each.scope))
        throw std::logic_error("a step uses a value outside its scope");
    }
    const auto operand = [&](int which) -> number& { return values_[each.operands[which]]; };
    switch (each.kind) {
      case constant: values_[id] = each.constant; break;
      case scalar: values_[id] = call_.scalars[each.symbol]; break;
      case axis_extent: values_[id] = {call_.tensors[each.symbol].extents[each.constant.integer], 0}; break;
      case operation: values_[id] = operate(each, each.code); break;
      case multiply_add: values_[id] = operate(each, detail::op::fma); break;
      case load:
        values_[id] =
            each.operands[0] != detail::none && operand(0).integer == 0
                ? operand(1)
                : reference::detail::read_element(data_of(each), element_of(each), position_of(each));
        break;
      case store:
        reference::detail::write_element(data_of(each), element_of(each), position_of(each), operand(0));
        break;
      case variable: values_[id] = operand(0); break;
      case assign: operand(0) = operand(1); break;
      case table_read: values_[id] = tables_[each.symbol].at(operand(0).integer); break;
      case table_write: tables_[each.symbol].at(operand(0).integer) = operand(1); break;
      case position: break;
      case loop:
        for (operand(0) = operand(1); operand(0).integer < operand(2).integer; ++operand(0).integer)
          run(each.symbol);
        break;
      case branch:
        if (operand(0).integer != 0) run(each.symbol);
        break;
    }
  }

  number operate(const item::step& each, detail::op code) {
    number operands[3] = {};
    for (int which = 0; which < arity(code); ++which) operands[which] = values_[each.operands[which]];
    detail::node user = detail::program_builder::blank(code, each.result, 0);
    user.storage = each.storage;
    operand_type_->nodes[0].result = made_.steps[each.operands[0]].result;
    return evaluate(*operand_type_, user, operands[0], operands[1], operands[2]);
  }

  void* data_of(const item::step& each) const { return call_.tensors[each.symbol].data; }
  detail::type element_of(const item::step& each) const { return code_.tensors[each.symbol].element; }

  std::int64_t position_of(const item::step& each) const {
    const detail::tensor_argument& view = call_.tensors[each.symbol];
    std::int64_t position = 0;
    for (int axis = 0; axis < each.rank; ++axis) {
      const auto subscript = static_cast<int>(values_[each.subscripts[axis]].integer);
      if (subscript < 0 || subscript >= view.extents[axis])
        throw std::logic_error("a subscript leaves its axis");
      position += subscript * view.strides[axis];
    }
    return position;
  }

  const detail::program& code_;
  const item::schedule& made_;
  const detail::arguments& call_;
  std::vector<number> values_;
  std::vector<std::vector<number>> tables_;
  std::unique_ptr<detail::program> operand_type_ = std::make_unique<detail::program>();
};

// Null if the call is left out.
std::unique_ptr<item::schedule> schedule_for(const detail::program& code, const detail::arguments& call,
                                             const item::fixed_shapes& shapes) {
  const detail::binding sizes = detail::bind(code, call).value();
  auto made =
      std::make_unique<item::schedule>(item::make_schedule(detail::with_unified_indices(code), shapes));
  if (made->is_too_large || !item::check_call(code, made->needs_intact, call)) return nullptr;
  std::vector<double> turns;
  double steps = 0;
  for (const item::scope& each : made->scopes) {
    const double outer = turns.empty() ? 1 : turns[each.parent];
    turns.push_back(each.index == detail::none ? outer
                                               : outer * static_cast<double>(sizes.extents[each.index]));
    steps += turns.back() * each.count;
  }
  return steps < 4e6 ? std::move(made) : nullptr;
}

}  // namespace

void follow_schedule(const detail::program& code, const detail::arguments& call) {
  const int turn = schedules.followed + schedules.left_out;
  std::minstd_rand coin(turn);
  item::fixed_shapes shapes{};
  for (int tensor = 0; tensor < count_arguments(code); ++tensor) {
    for (int axis = 0; axis < code.tensors[tensor].rank; ++axis) {
      if (turn % 3 == 0 || (turn % 3 == 2 && coin() % 3 == 0))
        shapes.of[tensor][axis] = static_cast<int>(call.tensors[tensor].extents[axis]);
    }
  }
  const auto made = schedule_for(code, call, shapes);
  ++(made ? schedules.followed : schedules.left_out);
  if (!made) return reference::detail::interpret(code, call).raise_if_failed();
  schedules.with_tables += made->tables.empty() ? 0 : 1;
  schedule_follower(code, *made, call).run(0);
}

bool suits_a_work_item(const detail::program& code, const detail::arguments& call) {
  return schedule_for(code, call, {}) != nullptr;
}

}  // namespace lamina::testing
