#pragma once

// The parts of a weight that read memory, and follow only the rows or only the keys. On the matrix units,
// each is worked out once for its row or key, since a load at every point would outlast the products.

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include <lamina/opencl/tiles/chain/group.hpp>

namespace lamina::opencl::detail {

// Any beyond these are left to the points.
struct weight_terms {
  fixed_vector<int, 6> of_rows{};
  fixed_vector<int, 4> of_keys{};  // of 32 bits each

  // An online weight has none.
  weight_terms(const program& code, const chain_pattern& chain) {
    if (chain.online.found()) return;
    const node_set weight = just(chain.weighted_sum.term);
    node_set loads{};
    for (const int id : scope_of(code, weight)) {
      if (code.nodes[id].code == op::load) loads.insert(id);
    }
    const node_set loaded = made_of(code, weight, loads),
                   scored = made_of(code, weight, reductions_in_scope(code, weight));
    const auto is_term = [&](int id) {
      const node& each = code.nodes[id];
      return loaded.contains(id) && !scored.contains(id) &&
             (!has(each.indices, chain.key) ||
              ((each.indices & chain.rows) == 0 && (each.result == type::f32 || each.result == type::i32)));
    };
    const auto is_end = [&](int id) { return is_term(id) || is_reduction(code.nodes[id].code); };
    for (const int id : reachable(code, weight, is_end)) {
      const bool has_keys = has(code.nodes[id].indices, chain.key);
      if (is_term(id) && has_keys && !of_keys.full()) of_keys.push_back(id);
      if (is_term(id) && !has_keys && !of_rows.full()) of_rows.push_back(id);
    }
  }
};

// In registers, for a work-item's own rows.
class row_terms {
 public:
  LAMINA_COLD explicit row_terms(const chain_group& group) : out_(group.out) {
    const weight_terms found(out_.code(), group.chain);
    for (const int id : found.of_rows) {
      held_.emplace_back(id, out_.declare({out_.code().nodes[id].result,
                                           numbered("row_term", held_.size()),
                                           {group.variant.rows_each}}));
      ids_.insert(id);
    }
    if (held_.empty()) return;
    const counter row = group.each_row();
    if (group.needs_rows(ids_)) group.place_row(group.row_of(row));
    for (const auto& [id, values] : held_) out_.assign(values.at(row), out_.expression(id));
  }

  [[nodiscard]] const node_set& ids() const { return ids_; }

  LAMINA_COLD void give(const counter& row) const {
    for (const auto& [id, values] : held_) out_.set_value(id, values.at(row));
  }

 private:
  kernel_printer& out_;
  std::vector<std::pair<int, array_variable>> held_;
  node_set ids_{};
};

// The loaders of a pipeline pass them on in local memory, with a line for each term. Other forms have none.
class key_terms {
 public:
  LAMINA_COLD explicit key_terms(const chain_group& group) : group_(group), out_(group.out) {
    if (group.variant.key_terms == 0) return;
    const weight_terms found(out_.code(), group.chain);
    for (const int id : found.of_keys) ids_.insert(id);
  }

  [[nodiscard]] const node_set& ids() const { return ids_; }

  // Each loader takes one key. Precondition: there are no fewer of them.
  [[nodiscard]] LAMINA_COLD array_variable load(const counter& first_key) const {
    if (ids_.empty()) return {};
    array_variable own = out_.declare({type::f32, "own_terms", {ids_.size()}});
    const scope apart = out_.block();
    group_.place_key(first_key, format("(int){}", own_key()));
    int line = 0;
    for (const int id : ids_) out_.assign(own.at(line++), recast(id, type::f32, out_.expression(id).text));
    return own;
  }

  LAMINA_COLD void store(const array_variable& own, const array_variable& memory) const {
    if (ids_.empty()) return;
    const int keys = group_.variant.tile_keys();
    const scope once = out_.when(keys < group_.variant.loaders() ? "{} < {}" : "", group_.loader, keys);
    const counter line = out_.repeat("line", ids_.size());
    out_.assign(memory.at(format("{} * {} + {}", line, keys, group_.loader)), own.at(line));
  }

  // A lane's keys come in pairs, so one load brings two.
  LAMINA_COLD void give(const array_variable& memory, const counter& key) const {
    std::size_t line = 0;
    for (const int id : ids_) {
      const std::string place =
          format("{} * {} + {} / 2 * 8 + {} * 2", line, group_.variant.tile_keys(), key, group_.across);
      const variable two =
          out_.constant({type::f32, 2}, numbered("two_terms", line++),
                        dialect::reinterpret(dialect::local, {type::f32, 2}, memory.at(place)));
      out_.set_value(id, recast(id, out_.code().nodes[id].result,
                                format("{} % 2 == 0 ? {} : {}", key, format(dialect::component, two, 0),
                                       format(dialect::component, two, 1))));
    }
  }

 private:
  [[nodiscard]] std::string own_key() const {
    return format("{} % {}", group_.loader, group_.variant.tile_keys());
  }

  [[nodiscard]] LAMINA_COLD std::string recast(int id, type to, const std::string& value) const {
    return out_.code().nodes[id].result == type::f32 ? value : format(dialect::bit_cast, c_type(to), value);
  }

  const chain_group& group_;
  kernel_printer& out_;
  node_set ids_{};
};

}  // namespace lamina::opencl::detail
