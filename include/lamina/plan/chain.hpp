// The chain pattern: a tile of scores, reductions along its keys, and perhaps a second product, as in
// attention. The scores never reach memory.
#pragma once

#include <lamina/analysis/chains.hpp>
#include <lamina/analysis/tile_bounds.hpp>
#include <lamina/ir/annotate.hpp>
#include <lamina/plan/outline.hpp>

namespace lamina::detail {

// A reduction along the keys. `term` is its term where the mask holds; elsewhere it takes in nothing.
struct chain_reduction {
  int id;
  int term;
  bool is_weighted;  // whether it has to be rescaled when the peak moves
};

// For each tile of keys: the scores are multiplied out. If there is an online weight, its score raises each
// row's peak, and what is weighted is rescaled, by that weight with the old peak as its score. Then every
// reduction takes in its terms. The stores need only the reductions, and are over the rows or over all of
// `outer`.
struct chain_pattern {
  int key;
  index_set batch;
  index_set rows;      // those that share the keys and the values
  index_set features;  // of the second product
  // The left factor has the keys. Each has a depth of its own.
  fixed_vector<product, max_scores> scores;
  online_weight online;
  bool has_small_weights;  // whether there are online weights, and none can exceed 1
  fixed_vector<chain_reduction, max_chain_reductions> reductions;  // without the peak and the second product
  chain_reduction weighted_sum;  // the second product, of its term and `values`; its id may be none
  int values;
  int mask;  // or none
  tile_bounds bounds;

  constexpr bool has_product() const { return weighted_sum.id != none; }
  constexpr bool has_mask() const { return mask != none; }
  // Otherwise it is two plain products, or one and a reduction, which stages do well too.
  constexpr bool is_attention() const { return has_product() && (online.found() || has_mask()); }
};

class chain_planner {
 public:
  // It adds nodes, and records a mistake in the program if there is no room for them.
  constexpr chain_planner(program& code, const stage_outline& step)
      : code_(code), shape_(code, nothing_, reductions_in_scope(code, values_of(step.stores)), step.outer) {}

  constexpr chain_pattern run() {
    chain_pattern found{.key = *members{shape_.keys},
                        .batch = 0,
                        .rows = 0,
                        .features = shape_.features,
                        .scores = {},
                        .online = shape_.online,
                        .has_small_weights = shape_.online.found() && has_positive_scales(shape_.online),
                        .reductions = {},
                        .weighted_sum = {none, none, false},
                        .values = none,
                        .mask = none,
                        .bounds = {}};
    for (const int id : shape_.scores) {
      const product& pair = found.scores[found.scores.push_back(with_keys_on_the_left(id))];
      found.batch |= code_.nodes[pair.left.value].indices & shape_.lines;
    }
    program_builder build(code_);
    strip_mask(build);
    if (found.online.found()) {
      found.online.weight = unmasked_[found.online.weight];
      found.online.score = unmasked_[found.online.score];
    }
    for (const int id : shape_.reductions) {
      if (id != shape_.product && id != found.online.peak)
        found.reductions.push_back(
            {id, unmasked_[code_.nodes[id].operands[0]], shape_.weighted.contains(id)});
    }
    if (shape_.product != none) {
      found.weighted_sum = {shape_.product, multiplied(build, shape_.weights),
                            shape_.weighted.contains(shape_.product)};
      found.values = multiplied(build, shape_.values);
      found.batch |= code_.nodes[found.values].indices & shape_.lines;
    }
    found.rows = shape_.lines & ~found.batch;
    for (const auto [id, value] : shape_.mask.parts) {
      const int part = value ? id : build.operation(op::bit_not, type::boolean, id);
      found.mask = found.has_mask() ? build.operation(op::bit_and, type::boolean, found.mask, part) : part;
    }
    if (found.has_mask()) found.bounds = tile_bounder(build, found.rows, shape_.keys).of(found.mask);
    for (const int scale : shape_.mask.scales) require_positive(build, scale);
    return found;
  }

 private:
  constexpr bool has_positive_scales(const online_weight& online) const {
    for (int id = code_.nodes[online.weight].operands[0]; code_.nodes[id].code != op::subtract;) {
      const node& scaled = code_.nodes[id];
      const int side = (code_.nodes[scaled.operands[0]].indices & shape_.keys) != 0 ? 0 : 1;
      const node& scale = code_.nodes[scaled.operands[1 - side]];
      const bool is_positive = scale.code == op::constant && masked_constant(scale) == masked_value::positive;
      if (!is_positive && !shape_.mask.scales.contains(scaled.operands[1 - side])) return false;
      id = scaled.operands[side];
    }
    return true;
  }

  // Keys that the mask itself selects are then a plain load, which can be copied. A cast may have brought
  // them back to their own type.
  constexpr int unselected(int keys) const {
    const node& whole = code_.nodes[keys];
    const bool is_cast = whole.code == op::narrow && is_float(whole.result);
    const int kept = shape_.mask.through(code_, is_cast ? whole.operands[0] : keys);
    const bool is_same = code_.nodes[kept].indices == whole.indices &&
                         (!is_cast || code_.nodes[kept].storage == whole.storage);
    return is_same ? kept : keys;
  }

  constexpr product with_keys_on_the_left(int id) {
    if (product_split sides = split_product(code_, id); sides.found()) {
      if (!includes(sides.left, shape_.keys)) sides.swap_sides();
      product pair = make_product(code_, id, sides);
      pair.left = describe_factor(code_, unselected(pair.left.value), code_.nodes[id].bound);
      return pair;
    }
    const auto [left, right] = split_pair(code_, id);
    const bool is_turned = includes(code_.nodes[right].indices, shape_.keys);
    return make_pair_product(code_, id, is_turned ? pair_split{right, left} : pair_split{left, right});
  }

  // Finds what each node of the terms is where the mask holds.
  constexpr void strip_mask(program_builder& build) {
    node_set terms{};
    for (const int id : shape_.reductions) terms.insert(code_.nodes[id].operands[0]);
    for (const int id : scope_of(code_, terms)) {
      node copy = code_.nodes[id];
      unmasked_[id] = id;
      if (shape_.mask.parts.empty() || !is_elementwise(copy.code)) continue;
      if (const int chosen = shape_.mask.through(code_, id); chosen != id) {
        unmasked_[id] = unmasked_[chosen];
      } else if (copy.code == op::convert && shape_.mask.is_known(copy.operands[0])) {
        unmasked_[id] = build.convert(
            build.constant(type::i32, {shape_.mask.holds(copy.operands[0]) ? 1 : 0, 0}), copy.result);
      } else {
        for (int position = 0; position < arity(copy.code); ++position)
          copy.operands[position] = unmasked_[copy.operands[position]];
        unmasked_[id] = build.add(copy);
      }
    }
  }

  constexpr void require_positive(program_builder& build, int scale) {
    if (code_.requirements.full()) return build.report(mistake_kind::too_large, "requirements");
    const type held = build[scale].result;
    const int is_positive = build.operation(op::less, type::boolean, build.constant(held, {}), scale);
    const int is_finite =
        build.operation(op::less, type::boolean, scale, build.constant(held, {0, __builtin_inf()}));
    code_.requirements.push_back({build.operation(op::bit_and, type::boolean, is_positive, is_finite),
                                  "a masked score is scaled by what is not positive"});
    code_.host_nodes = find_host_nodes(code_);
  }

  constexpr int multiplied(program_builder& build, const fixed_vector<int, max_terms>& factors) const {
    int whole = unmasked_[factors[0]];
    for (int each = 1; each < factors.size(); ++each)
      whole = build.operation(op::multiply, build[whole].result, whole, unmasked_[factors[each]]);
    return whole;
  }

  program& code_;
  node_set nothing_{};
  chain_shape shape_;
  int unmasked_[max_nodes] = {};
};

}  // namespace lamina::detail
