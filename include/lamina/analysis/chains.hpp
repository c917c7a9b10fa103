// Recognises a chain: scores for each row and key, reductions along the keys, and perhaps a second product.
#pragma once

#include <lamina/analysis/masks.hpp>
#include <lamina/analysis/pairs.hpp>
#include <lamina/ir/scores.hpp>

namespace lamina::detail {

inline constexpr int max_scores = 3;
inline constexpr int max_chain_reductions = 4;  // with a result for each row, the peak among them

// Whether a reduction can give scores: it is a product, or is over pairs, and only one side has the keys. A
// window that slides along the keys, or has padding, is left to the contractions, which copy it once.
constexpr bool can_give_scores(const program& code, int id, index_set keys) {
  const node& whole = code.nodes[id];
  const node_set body = scope_of(code, body_of(code, id));
  for (const int each : body) {
    if (code.nodes[each].code != op::load) continue;
    const access& place = code.accesses[code.nodes[each].symbol];
    for (int axis = 0; axis < place.rank; ++axis) {
      const index_set used = code.nodes[place.axes[axis].value].indices;
      if (place.padded() || ((used & keys) != 0 && (used & whole.bound) != 0)) return false;
    }
  }
  if (const product_split sides = split_product(code, id); sides.found())
    return includes(sides.left ^ sides.right, keys);
  if (!reductions_in_scope(code, body_of(code, id)).empty()) return false;
  const pair_split sides = split_pair(code, id);
  return sides.found() && includes(code.nodes[sides.left].indices ^ code.nodes[sides.right].indices, keys);
}

class chain_shape {
 public:
  index_set keys = 0;      // one index; or 0 if there is no chain
  index_set lines = 0;     // the scores' other indices
  index_set features = 0;  // those that the second product has too
  node_set scores{};
  node_set reductions{};  // along the keys, the second product among them
  node_set weighted{};    // those of them that are linear in the online weight
  node_set misfits{};     // the other reductions that the chain needs, which have to be staged
  int product = none;
  fixed_vector<int, max_terms> weights{}, values{};  // the factors of its term
  online_weight online = no_online_weight;
  mask_conditions mask;

  // `tops` are the reductions under values that are stored over `indices`, or over the lines among those.
  constexpr chain_shape(const program& code, const node_set& staged, const node_set& tops, index_set indices)
      : code_(code), staged_(staged) {
    for (const int id : tops) {
      if (keys == 0 && at(id).indices == indices && follows_scores(code, id, staged)) lead_with(id);
    }
    // A score that is stored for itself has to reach memory anyway.
    if (keys == 0 || (keys & indices) != 0 || !includes(indices, lines)) {
      keys = 0;
      return;
    }
    features = indices & ~lines;
    for (const int id : tops) take_in(id);
    if (!is_sound()) keys = 0;
  }

  constexpr bool found() const { return keys != 0; }

 private:
  constexpr const node& at(int id) const { return code_.nodes.items[id]; }

  constexpr node_set reductions_in(int id) const {
    node_set found{};
    for (const int each : reductions_in_scope(code_, body_of(code_, id))) {
      if (!staged_.contains(each)) found.insert(each);
    }
    return found;
  }

  // Of two chains that overlap, the earlier is taken.
  constexpr bool is_score(int id, index_set along) const {
    return is_float(at(id).result) && includes(at(id).indices, along) &&
           !follows_scores(code_, id, staged_) && can_give_scores(code_, id, along);
  }

  constexpr void lead_with(int leader) {
    for (const int id : reductions_in(leader)) {
      if (!is_score(id, at(leader).bound) ||
          (keys != 0 && count_of(at(id).indices) <= count_of(lines | keys)))
        continue;
      keys = at(leader).bound;
      lines = at(id).indices & ~keys;
      held_ = at(id).result;
    }
  }

  constexpr bool is_member(int id) const {
    const node& each = at(id);
    if (each.bound != keys || !follows_scores(code_, id, staged_) || at(each.operands[0]).result != held_)
      return false;
    if (each.code == op::argmax &&
        (at(each.operands[1]).code != op::index || at(each.operands[1]).indices != keys))
      return false;
    if (each.indices == lines) return reductions.size() - (product == none ? 0 : 1) < max_chain_reductions;
    return each.indices == (lines | features) && each.code == op::sum && product == none;
  }

  constexpr void take_in(int id) {
    if (scores.contains(id) || reductions.contains(id)) return;
    if (at(id).indices == (lines | keys) && at(id).result == held_ && scores.size() < max_scores &&
        is_score(id, keys)) {
      scores.insert(id);
      misfits.insert(reductions_in(id));
    } else if (is_member(id)) {
      reductions.insert(id);
      if (at(id).indices != lines) product = id;
      for (const int inner : reductions_in(id)) take_in(inner);
    } else {
      misfits.insert(id);
    }
  }

  constexpr bool is_sound() {
    if (scores.empty() || (features != 0 && product == none)) return false;
    node_set terms{};
    node_set own = scores;
    own.insert(reductions);
    for (const int id : reductions) {
      terms.insert(at(id).operands[0]);
      const node_set late = late_nodes(code_, id, staged_);
      if (late.empty()) continue;
      if (at(id).code != op::sum || !is_linear(at(id).operands[0], late)) return false;
      weighted.insert(id);
    }
    if (online.found() && !reductions.contains(online.peak)) return false;
    const node_set unknown = made_of(code_, terms, own);
    mask = mask_conditions(code_, reductions, [&](int id) {
      return !unknown.contains(id) && includes(at(id).indices, keys) &&
             includes(lines | keys, at(id).indices);
    });
    return product == none || (sort_factors(at(product).operands[0], unknown) && !weights.empty());
  }

  // In the online weight, with nothing else that is late.
  constexpr bool is_linear(int id, const node_set& late) {
    const node& each = at(id);
    if (const online_weight weight = online_weight_at(code_, id, keys, late); weight.found()) {
      if (!online.found()) online = weight;
      return online.weight == id;
    }
    const auto [a, b, c] = each.operands;
    if (each.code == op::multiply && late.contains(a) != late.contains(b))
      return is_linear(late.contains(a) ? a : b, late);
    if (each.code == op::divide && !late.contains(b)) return is_linear(a, late);
    if (each.code != op::select || late.contains(a)) return false;
    return is_float_constant(at(late.contains(b) ? c : b), 0) && is_linear(late.contains(b) ? b : c, late);
  }

  constexpr bool sort_factors(int term, const node_set& unknown) {
    const int id = mask.through(code_, term);
    const bool has_features = (at(id).indices & features) != 0;
    if (has_features && unknown.contains(id))
      return at(id).code == op::multiply && sort_factors(at(id).operands[0], unknown) &&
             sort_factors(at(id).operands[1], unknown);
    auto& side = has_features ? values : weights;
    if (side.full()) return false;
    side.push_back(id);
    return true;
  }

  const program& code_;
  const node_set& staged_;
  type held_ = type::none;
};

}  // namespace lamina::detail
