#pragma once

// The factors of a chain's products: the queries and the keys of each score, and the values.

#include <cstddef>
#include <cstdint>

#include <lamina/opencl/tiles/chain/group.hpp>

namespace lamina::opencl::detail {

enum class factor_role : std::uint8_t { queries, keys, values };

struct chain_factor {
  factor_role role;
  int score = 0;

  [[nodiscard]] bool is_queries() const { return role == factor_role::queries; }
  [[nodiscard]] bool is_values() const { return role == factor_role::values; }

  // `Variant` is a chain_variant, which may be const.
  template <class Variant>
  [[nodiscard]] auto& operand(Variant& variant) const {
    if (is_values()) return variant.values;
    return (is_queries() ? variant.queries : variant.keys)[static_cast<std::size_t>(score)];
  }

  [[nodiscard]] int value(const chain_pattern& chain) const {
    return is_values() ? chain.values : chain.scores[score].side(is_queries() ? 1 : 0).value;
  }

  // Its depth, or the features.
  [[nodiscard]] index_set inner(const program& code, const chain_pattern& chain) const {
    return is_values() ? chain.features : code.nodes[chain.scores[score].sum].bound;
  }
};

// A value that is `kept` where the condition holds, and 0 elsewhere.
struct selected_value {
  int kept;
  int condition;  // or none, if it is `kept` throughout
};

// A cast may have brought what is kept back to its own type.
inline selected_value selection_of(const program& code, int value, index_set inner) {
  const node& whole = code.nodes[value];
  const node& choice = whole.code == op::narrow ? code.nodes[whole.operands[0]] : whole;
  const auto [condition, kept, otherwise] = choice.operands;
  const bool selects_lines = choice.code == op::select && (code.nodes[condition].indices & inner) == 0 &&
                             code.nodes[kept].storage == whole.storage &&
                             is_float_constant(code.nodes[otherwise], 0);
  return selects_lines ? selected_value{kept, condition} : selected_value{value, none};
}

using chain_factors = fixed_vector<chain_factor, max_scores + 1>;

// These two are for the matrix units.
inline chain_factors factors_of_scores(const chain_variant& variant, factor_role role) {
  chain_factors found{};
  for (chain_factor each{role}; each.score < max_scores && each.operand(variant).width > 0; ++each.score)
    found.push_back(each);
  return found;
}

inline chain_factors factors_loaded_with_keys(const chain_variant& variant) {
  chain_factors found = factors_of_scores(variant, factor_role::keys);
  if (variant.values_among_keys == none) found.push_back({factor_role::values});
  return found;
}

}  // namespace lamina::opencl::detail
