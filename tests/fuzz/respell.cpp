#include "fuzz/respell.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>

#include "fuzz/dice.hpp"
#include "support/built_layer.hpp"

namespace lamina::fuzz {
namespace {

using testing::argument;
using testing::shape;

bool is_load(const term& each) { return each.shape == form::load || each.shape == form::padded_load; }
bool is_operation(const term& each, op code) { return each.shape == form::operation && each.code == code; }
bool reduces(const term& each) {
  return each.shape == form::mean || (each.shape == form::operation && detail::is_reduction(each.code));
}

// Copies a recipe a term at a time, through a function that may write something else in each one's place.
class respeller {
 public:
  respeller(const recipe& source, int seed)
      : source_(source), layer_(source), roll_(static_cast<std::uint64_t>(seed)) {
    layer_.terms.clear();
  }

  respelling swap_operands() {
    return rewrite([&](term each, const term&) {
      if ((is_operation(each, op::add) || is_operation(each, op::multiply)) && roll_.percent(70))
        std::swap(each.operands[0], each.operands[1]);
      return add(each);
    });
  }

  // Powers of two, so that no rounding changes. A sum that ends in an integer has to stay as it is written.
  std::optional<respelling> move_constants() {
    const auto code = build(source_);
    const auto is_sum = [](const detail::node& each) {
      return each.code == op::sum && detail::is_float(each.result);
    };
    if (std::ranges::none_of(code->nodes, is_sum) ||
        std::ranges::any_of(code->nodes,
                            [&](const detail::node& each) { return is_sum(each) && each.strict; }))
      return {};
    return rewrite([&](term each, const term&) {
      // Two sums in a row are one, which a constant between them would part.
      if (!is_operation(each, op::sum) || !each.is_float || is_term_of_a_sum_[position_] ||
          is_operation(source_.terms[source_.terms[position_].operands.back()], op::sum))
        return add(each);
      const bool negates = roll_.percent(50), divides = roll_.percent(50);
      int& body = each.operands.back();
      body = divides ? operation(op::divide, {body, real(4)}) : operation(op::multiply, {real(0.25), body});
      if (negates) body = operation(op::negate, {body});
      return operation(op::multiply, {add(each), real(negates ? -4 : 4)});
    });
  }

  // Every output gets the axis. With `to_some`, only some inputs do.
  std::optional<respelling> add_unit_axis(bool to_some) {
    const int unit = new_index();
    std::set<int> tensors;
    for (const output_recipe& output : source_.outputs) tensors.insert(source_.terms[output.target].symbol);
    for (int tensor = 0; tensor < std::ssize(source_.tensors); ++tensor) {
      if (!to_some || roll_.percent(50)) tensors.insert(tensor);
    }
    for (const int tensor : tensors) layer_.tensors[tensor].axes.emplace_back();
    respelling made = rewrite([&](term each, const term&) {
      if (is_load(each) && tensors.contains(each.symbol))
        each.operands.insert(each.operands.begin(), index(unit));
      return add(each);
    });
    made.arguments = viewing([tensors](int tensor, shape& extents, shape& strides) {
      if (!tensors.contains(tensor)) return true;
      extents.insert(extents.begin(), 1);
      strides.insert(strides.begin(), 0);
      return true;
    });
    return made;
  }

  // Each axis that the index subscripts alone becomes two.
  std::optional<respelling> split_index() {
    const int whole = roll_.from_to(0, static_cast<int>(source_.given_extents.size()));
    if (whole == std::ssize(source_.given_extents) || !is_free_to_change(whole)) return {};
    // A stencil reads one tensor at other places too.
    const auto is_neighbour = [&](const term& each) {
      return each.shape == form::padded_load &&
             std::ranges::any_of(source_.tensors[each.symbol].axes, &axis_rule::bare);
    };
    if (std::ranges::any_of(source_.terms, is_neighbour) && std::ranges::none_of(source_.terms, reduces))
      return {};
    const int part = new_index();
    std::map<int, int> axes;  // by tensor
    respelling made = rewrite([&](term each, const term& written) {
      const int place =
          each.shape == form::load || reduces(each) ? operand_that_is(written, whole) : detail::none;
      if (place != detail::none) {
        each.operands[place] = index(part);
        each.operands.insert(each.operands.begin() + place, index(whole));
        if (is_load(each)) {
          axes[each.symbol] = place;
          layer_.tensors[each.symbol].axes.emplace_back();
        }
      }
      if (each.shape != form::index || each.symbol != whole) return add(each);
      const int start = operation(op::multiply, {index(whole), operation(op::extent, {index(part)})});
      return operation(op::add, {start, index(part)});
    });
    made.arguments = viewing([axes](int tensor, shape& extents, shape& strides) {
      if (!axes.contains(tensor)) return true;
      const int axis = axes.at(tensor);
      const std::int64_t size = std::gcd(extents[axis], std::int64_t{12});
      extents[axis] /= size;
      extents.insert(extents.begin() + axis + 1, size);
      strides.insert(strides.begin() + axis, strides[axis] * size);
      return true;
    });
    return made;
  }

  // Two neighbouring axes of every output become one. The inputs keep theirs, at a quotient and a remainder.
  std::optional<respelling> merge_indices() {
    const std::vector<int>& subscripts = source_.terms[source_.outputs[0].target].operands;
    if (subscripts.size() < 2) return {};
    const int first_axis = roll_.from_to(0, static_cast<int>(subscripts.size()) - 2);
    const int outer = source_.terms[subscripts[first_axis]].symbol,
              inner = source_.terms[subscripts[first_axis + 1]].symbol;
    const auto binds = [&](const term& each) {
      return reduces(each) &&
             (operand_that_is(each, outer) != detail::none || operand_that_is(each, inner) != detail::none);
    };
    if (!is_free_to_change(outer) || !is_free_to_change(inner) || std::ranges::any_of(source_.terms, binds))
      return {};
    std::map<int, int> axes;  // by output
    for (const output_recipe& output : source_.outputs) {
      const term& target = source_.terms[output.target];
      const int axis = axes[target.symbol] = operand_that_is(target, outer);
      if (axis == detail::none || operand_that_is(target, inner) != axis + 1) return {};
      layer_.tensors[target.symbol].axes.pop_back();
    }
    const int size = static_cast<int>(layer_.scalars.size());
    layer_.scalars.push_back({type::i32, 1, 1});
    respelling made = rewrite([&](term each, const term&) {
      if (is_load(each) && axes.contains(each.symbol)) {
        each.operands[axes[each.symbol]] = index(outer);
        each.operands.erase(each.operands.begin() + axes[each.symbol] + 1);
      }
      if (each.shape != form::index || (each.symbol != outer && each.symbol != inner)) return add(each);
      return operation(each.symbol == outer ? op::divide : op::remainder,
                       {index(outer), add({.shape = form::scalar, .symbol = size})});
    });
    if (build(made.layer)->scalars.size() == build(source_)->scalars.size()) return {};
    const auto views = viewing([axes](int tensor, shape& extents, shape& strides) {
      if (!axes.contains(tensor)) return true;
      const int axis = axes.at(tensor);
      const bool adjoin =
          strides[axis] == extents[axis + 1] * strides[axis + 1] && extents[axis] * extents[axis + 1] != 0;
      extents[axis + 1] *= extents[axis];
      extents.erase(extents.begin() + axis);
      strides.erase(strides.begin() + axis);
      return adjoin;
    });
    made.arguments = [=, output = *axes.begin()](respelling::call given) {
      const std::int64_t inner_extent = std::ranges::find(given, tensor_name(output.first), &argument::name)
                                            ->tensor->extents()[output.second + 1];
      given.emplace_back(scalar_name(size), inner_extent);
      return views(std::move(given));
    };
    return made;
  }

 private:
  int add(const term& fresh) {
    layer_.terms.push_back(fresh);
    return static_cast<int>(layer_.terms.size()) - 1;
  }
  int index(int symbol) { return add({.shape = form::index, .symbol = symbol}); }
  int real(double value) { return add({.shape = form::literal, .value = value, .is_float = true}); }
  int operation(op code, const std::vector<int>& operands) {
    return add({.shape = form::operation, .code = code, .operands = operands});
  }
  int new_index() {
    layer_.given_extents.push_back(-1);
    return static_cast<int>(source_.given_extents.size());
  }

  // Among a load's subscripts or a reduction's indices; or none.
  int operand_that_is(const term& user, int symbol) const {
    for (int place = 0; place < std::ssize(user.operands) - (user.shape == form::load ? 0 : 1); ++place) {
      const term& operand = source_.terms[user.operands[place]];
      if (operand.shape == form::index && operand.symbol == symbol) return place;
    }
    return detail::none;
  }

  // Whether an index's extent is neither given nor used as a value, and the layer does not divide it into
  // blocks already: the canonical form finds only the blocks of a bare index.
  bool is_free_to_change(int symbol) const {
    return source_.given_extents[symbol] < 0 &&
           std::ranges::none_of(
               source_.terms,
               [&](const term& each) {
                 const bool takes_it_whole = std::ranges::any_of(
                     std::array{op::extent, op::divide, op::remainder, op::shift_right, op::bit_and},
                     [&](op code) { return is_operation(each, code); });
                 return takes_it_whole && source_.terms[each.operands[0]].shape == form::index &&
                        source_.terms[each.operands[0]].symbol == symbol;
               });
  }

  // `write` takes a term whose operands have been copied, and the same term as it was written.
  respelling rewrite(const std::function<int(term, const term&)>& write) {
    is_term_of_a_sum_.assign(source_.terms.size(), false);
    for (const term& each : source_.terms) {
      if (is_operation(each, op::sum) || each.shape == form::mean)
        is_term_of_a_sum_[each.operands.back()] = true;
    }
    std::vector<int> moved;
    for (position_ = 0; position_ < std::ssize(source_.terms); ++position_) {
      term copy = source_.terms[position_];
      for (int& operand : copy.operands) operand = moved[operand];
      moved.push_back(write(copy, source_.terms[position_]));
    }
    for (output_recipe& output : layer_.outputs) {
      output.target = moved[output.target];
      output.value = moved[output.value];
    }
    return {layer_, [](respelling::call given) { return given; }};
  }

  // `change(tensor, extents, strides)` returns whether the view can be changed so.
  static std::function<std::optional<respelling::call>(respelling::call)> viewing(
      const std::function<bool(int, shape&, shape&)>& change) {
    return [change](respelling::call given) -> std::optional<respelling::call> {
      for (argument& each : given) {
        if (!each.tensor) continue;
        shape extents = each.tensor->extents(), strides = each.tensor->strides();
        if (!change(std::stoi(each.name.substr(1)), extents, strides)) return {};
        each.tensor = each.tensor->viewed(extents, strides);
      }
      return given;
    };
  }

  const recipe& source_;
  recipe layer_;
  dice roll_;
  int position_ = 0;
  std::vector<bool> is_term_of_a_sum_;
};

bool fits_limits(const recipe& layer) {
  const auto is_too_deep = [](const tensor_recipe& tensor) { return tensor.axes.size() > detail::max_rank; };
  return std::ranges::none_of(layer.tensors, is_too_deep) && is_valid(layer);
}

// Whether some sum of products reads more than one tensor for each of its sides.
bool has_compound_factors(const detail::plan& plan) {
  if (plan.kind != pattern::contraction) return false;
  std::set<int> tensors;
  for (const detail::product& each : plan.stages[0].contraction.products) {
    for (const int id : detail::reachable(plan.code, detail::just(each.sum))) {
      const detail::node& part = plan.code.nodes[id];
      if (part.code == op::load) tensors.insert(plan.code.accesses[part.symbol].tensor);
    }
  }
  return tensors.size() > 2;
}

// Plans are made before extents are known. A reduction or a part of a factor that lacked the new axis would
// be reused along it, which is another computation.
std::optional<respelling> with_unit_axis(const recipe& layer, int seed) {
  std::optional<respelling> partly = respeller(layer, seed).add_unit_axis(true);
  if (!fits_limits(partly->layer)) return {};
  const auto code = build(partly->layer);
  const int unit =
      detail::find_symbol(code->indices, index_name(static_cast<int>(layer.given_extents.size())));
  const bool reaches_all = std::ranges::all_of(code->nodes, [&](const detail::node& each) {
    return !detail::is_reduction(each.code) || detail::has(each.indices, unit);
  });
  const testing::built_layer first(*build(layer));
  const detail::plan& plan = *first.erased().plan;
  const bool is_same = reaches_all && plan.kind != pattern::general && !has_compound_factors(plan);
  return is_same ? partly : respeller(layer, seed).add_unit_axis(false);
}

std::optional<respelling> reworded(const recipe& layer, rewording how, int seed) {
  // A layer with a scan, a top or a scatter has no canonical form.
  if (how != rewording::swap_operands && detail::has_ordered_steps(*build(layer))) return {};
  const auto is_spread = [&](const output_recipe& output) {
    return !std::ranges::all_of(layer.tensors[layer.terms[output.target].symbol].axes, &axis_rule::bare);
  };
  if ((how == rewording::split_index || how == rewording::merge_indices) &&
      std::ranges::any_of(layer.outputs, is_spread))
    return {};
  respeller writer(layer, seed);
  switch (how) {
    case rewording::swap_operands: return writer.swap_operands();
    case rewording::move_constants: return writer.move_constants();
    case rewording::add_unit_axis: return with_unit_axis(layer, seed);
    case rewording::split_index: return writer.split_index();
    default: return writer.merge_indices();
  }
}

}  // namespace

const char* name_of(rewording how) {
  switch (how) {
    case rewording::swap_operands: return "operands swapped";
    case rewording::move_constants: return "constants moved";
    case rewording::add_unit_axis: return "a unit axis";
    case rewording::split_index: return "an index split";
    default: return "indices merged";
  }
}

std::optional<respelling> respell(const recipe& layer, rewording how, int seed) {
  std::optional<respelling> made = reworded(layer, how, seed);
  return made && fits_limits(made->layer) ? made : std::nullopt;
}

respelling any_respelling(const recipe& layer, int seed) {
  // Operands can always be swapped, so this ends.
  for (int turn = seed / 4;; ++turn) {
    if (auto made = respell(layer, all_rewordings[turn % std::ssize(all_rewordings)], seed))
      return *std::move(made);
  }
}

}  // namespace lamina::fuzz
