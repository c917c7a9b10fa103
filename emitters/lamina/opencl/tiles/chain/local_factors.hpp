#pragma once

// The factors of a chain in the tiled form, which pass through local memory a step at a time.

#include <algorithm>
#include <cstddef>
#include <string>

#include <lamina/opencl/tiles/chain/score_tile.hpp>

namespace lamina::opencl::detail {

// In local memory, and aligned so that the compiler can read neighbours at once.
LAMINA_COLD inline array_variable declare_lines(const chain_group& group, const char* name, int lines,
                                                int values) {
  array_variable tile(group.held, group.out.names().fresh(name), {lines, values});
  group.out.line("{} {} __attribute__((aligned(16)));", dialect::local, tile.declaration());
  return tile;
}

// A line of each has a spare run, so that its columns lie in different banks.
struct chain_memory {
  array_variable queries, keys;  // by depth
  array_variable weights;        // by key; work-items also exchange their results through it
  array_variable values;

  static int query_lines(const chain_variant& variant) {
    return std::max(variant.queries[0].held, variant.depth_step);
  }
  static int weight_lines(const chain_variant& variant) {
    return variant.features_each > 0 ? variant.tile_keys() : variant.items_across;
  }

  // With the positions that an argmax exchanges.
  static int elements(const chain_variant& variant, bool has_argmax) {
    const int positions = has_argmax ? variant.items_across * variant.tile_rows() : 0;
    return (query_lines(variant) + weight_lines(variant)) * (variant.tile_rows() + variant.run) +
           variant.depth_step * (variant.tile_keys() + variant.run) +
           variant.value_step * variant.tile_features() + positions;
  }

  LAMINA_COLD explicit chain_memory(const chain_group& group) {
    const chain_variant& variant = group.variant;
    queries = declare_lines(group, "query_tile", query_lines(variant), variant.tile_rows() + variant.run);
    keys = declare_lines(group, "key_tile", variant.depth_step, variant.tile_keys() + variant.run);
    if (group.chain.has_product() || variant.items_across > 1)
      weights = declare_lines(group, "weight_tile", weight_lines(variant), variant.tile_rows() + variant.run);
    if (group.chain.has_product())
      values = declare_lines(group, "value_tile", variant.value_step, variant.tile_features());
  }
};

// Fills `values` with a line of features for each of its keys, and zeros past the end of either.
LAMINA_COLD inline void load_value_tile(const chain_group& group, const array_variable& values,
                                        const std::string& first_key) {
  kernel_printer& out = group.out;
  const chain_operand& operand = group.variant.values;
  group.each_element(
      values.extents[0], values.extents[1], operand, [&](const variable& line, const variable& feature) {
        if (group.needs_keys(just(group.chain.values))) group.place_key(first_key, line);
        out.assign(values.at(line, feature),
                   group.value_or_zero(group.chain.values, operand, group.chain.features, feature,
                                       format("{} + {} < {}", first_key, line, group.end_key)));
      });
}

// Evaluates a factor of an inner reduction at `steps` positions of the depth from `first`, and zeros past its
// end. Its lines are the rows, or else the keys from `first_key`. `place(line, step)` says where each goes.
template <class Place>
void load_factor_tile(const chain_group& group, int score, const std::string& first_key, int lines,
                      const piece& first, int steps, const Place& place) {
  kernel_printer& out = group.out;
  const bool is_query = first_key.empty();
  const product& pair = group.chain.scores[score];
  const int value = (is_query ? pair.right : pair.left).value;
  const chain_operand& operand =
      (is_query ? group.variant.queries : group.variant.keys)[static_cast<std::size_t>(score)];
  group.each_element(lines, steps, operand, [&](const variable& line, const variable& step) {
    if (!is_query) group.place_key(first_key, line);
    if (is_query && group.needs_rows(just(value))) group.place_row(line);
    out.assign(place(line, step), group.value_or_zero(value, operand, out.code().nodes[pair.sum].bound,
                                                      format("{} + {}", first, step)));
  });
}

// Before the loop over the tiles, if the queries stay in local memory.
LAMINA_COLD inline void hold_queries(const chain_group& group, const chain_memory& memory) {
  const int depth = group.variant.queries[0].held;
  if (depth == 0) return;
  load_factor_tile(group, 0, "", group.variant.tile_rows(), 0, depth,
                   [&](const variable& line, const variable& step) { return memory.queries.at(step, line); });
}

class local_factors {
 public:
  local_factors(const chain_group& group, const chain_memory& memory, const counter& first_key)
      : group_(group),
        out_(group.out),
        variant_(group.variant),
        memory_(memory),
        first_key_(first_key.text) {}

  LAMINA_COLD void multiply(score_tile& scores) const {
    for (int number = 0; number < group_.chain.scores.size(); ++number) {
      const product& pair = group_.chain.scores[number];
      scores.start_product(pair);
      const bool are_held = variant_.queries[0].held != 0;
      const std::string depth = nest_chunks(out_, variant_.keys[static_cast<std::size_t>(number)].inner, 1);
      const counter first = out_.count(out_.position_type(), "first_step", 0, depth, variant_.depth_step);
      for (const array_variable* tile : {&memory_.queries, &memory_.keys}) {
        if (tile == &memory_.queries && are_held) continue;
        load_factor_tile(group_, number, tile == &memory_.keys ? first_key_ : "",
                         tile->extents[1] - variant_.run, first, variant_.depth_step,
                         [&](const variable& line, const variable& step) { return tile->at(step, line); });
      }
      group_.barrier();
      {
        const counter step = out_.repeat_on_gpu("position", variant_.depth_step);
        const scope inside = out_.when(pair.is_pairwise ? "{} + {} < {}" : "", first, step, depth);
        scores.add_step(pair,
                        {memory_.queries.at(format(are_held ? "{1} + {0}" : "{0}", step, first),
                                            group_.row_of(position_map::argument))},
                        {memory_.keys.at(step, group_.turn_of(position_map::argument))});
      }
      group_.barrier();
    }
  }

  [[nodiscard]] std::string weight_at(const piece& row, const piece& key) const {
    return memory_.weights.at(group_.turn_of(key), group_.row_of(row));
  }

  LAMINA_COLD void multiply(const running_state& sums, const variable& is_full) const {
    const counter first =
        out_.loop_over("first_value", "int {0} = 0; {0} < {1} && {2} + {0} < {3}; {0} += {4}",
                       variant_.tile_keys(), first_key_, group_.end_key, variant_.value_step);
    load_value_tile(group_, memory_.values, format("{} + {}", first_key_, first));
    group_.barrier();
    {
      const scope full = out_.when(is_full);
      add_values(sums, first, false);
      if (is_full.exists()) {
        full.otherwise();
        out_.line("// A value that is masked may be NaN, which a weight of 0 would let through.");
        add_values(sums, first, true);
      }
    }
    group_.barrier();
  }

 private:
  LAMINA_COLD void add_values(const running_state& sums, const counter& first, bool skips_zeros) const {
    out_.unroll_on_gpu(skips_zeros ? 1 : 4);
    const counter line = out_.count(type::i32, "line", variant_.value_step);
    const counter row = group_.each_row();
    const variable weight = out_.constant(
        group_.held, "weight", memory_.weights.at(format("{} + {}", first, line), group_.row_of(row)));
    const scope counts = out_.when(skips_zeros ? "{} != 0" : "", weight);
    const counter feature = group_.each_feature();
    out_.add_product(sums.values.at(row, feature), weight, memory_.values.at(line, group_.turn_of(feature)));
  }

  const chain_group& group_;
  kernel_printer& out_;
  const chain_variant& variant_;
  const chain_memory& memory_;
  std::string first_key_;
};

}  // namespace lamina::opencl::detail
