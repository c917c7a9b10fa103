#pragma once

// The factors of a narrow chain. A work-item holds the queries of its own rows in registers, and all read the
// same key from local memory at once. So a score costs far fewer reads than in a tile, and its weight none.

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include <lamina/opencl/tiles/chain/local_factors.hpp>

namespace lamina::opencl::detail {

class held_rows {
 public:
  // Lines in local memory are whole vectors of so many values.
  static constexpr int vector_values = 4;

  // Queries pass through local memory so many positions of the depth at a time, to be read in memory's order.
  static int elements(const chain_variant& variant) {
    int for_each_key = padded(variant.tile_features());
    for (const chain_operand& each : variant.keys) for_each_key += padded(each.held);
    return variant.depth_step * (variant.tile_rows() + 1) + variant.value_step * for_each_key;
  }

  LAMINA_COLD explicit held_rows(const chain_group& group)
      : group_(group), out_(group.out), variant_(group.variant) {
    const array_variable passing =
        out_.declare_local({group.held, "query_tile", {variant_.depth_step, variant_.tile_rows() + 1}});
    for (int number = 0; number < group.chain.scores.size(); ++number) {
      keys_.push_back(declare_lines(group, "key_tile", variant_.value_step, padded(depth_of(number))));
      queries_.push_back(
          out_.declare({group.held, out_.names().fresh("queries"), {variant_.rows_each, depth_of(number)}}));
    }
    if (group.chain.has_product())
      values_ = declare_lines(group, "value_tile", variant_.value_step, padded(variant_.tile_features()));
    for (int number = 0; number < group.chain.scores.size(); ++number) load_queries(number, passing);
  }

  // Brings `value_step` keys and their values into local memory.
  LAMINA_COLD void load(const counter& first_loaded) const {
    group_.barrier();
    for (int number = 0; number < group_.chain.scores.size(); ++number) {
      const array_variable& tile = keys_[static_cast<std::size_t>(number)];
      load_factor_tile(group_, number, first_loaded.text, variant_.value_step, 0, depth_of(number),
                       [&](const variable& line, const variable& step) { return tile.at(line, step); });
    }
    if (group_.chain.has_product()) load_value_tile(group_, values_, first_loaded.text);
    group_.barrier();
  }

  // `first_line` is where the scores' keys start among those.
  LAMINA_COLD void multiply(score_tile& scores, const variable& first_line) const {
    for (int number = 0; number < group_.chain.scores.size(); ++number) {
      const auto place = static_cast<std::size_t>(number);
      scores.start_product(group_.chain.scores[number]);
      const counter step = out_.repeat("position", depth_of(number));
      scores.add_step(group_.chain.scores[number], {queries_[place].at(position_map::argument, step)},
                      {keys_[place].at(format("{} + {}", first_line, position_map::argument), step)});
    }
  }

  LAMINA_COLD void multiply(const running_state& sums, const array_variable& weights,
                            const variable& first_line) const {
    const counter key = group_.each_key();
    const counter row = group_.each_row();
    const counter feature = group_.each_feature();
    out_.add_product(sums.values.at(row, feature), weights.at(row, key),
                     values_.at(format("{} + {}", first_line, key), feature));
  }

 private:
  static int padded(int values) { return static_cast<int>(rounded_up(values, vector_values)); }

  [[nodiscard]] int depth_of(int score) const { return variant_.keys[static_cast<std::size_t>(score)].held; }

  LAMINA_COLD void load_queries(int score, const array_variable& passing) const {
    const int depth = depth_of(score), steps = variant_.depth_step;
    const counter turn = out_.repeat("turn", static_cast<int>(divide_up(depth, steps)));
    const variable first = out_.constant(type::i32, "first_step", "{} * {}", turn, steps);
    load_factor_tile(group_, score, "", variant_.tile_rows(), first, steps,
                     [&](const variable& line, const variable& step) { return passing.at(step, line); });
    group_.barrier();
    {
      const counter row = group_.each_row();
      const counter step = out_.repeat("position", steps);
      const scope inside = out_.when(depth % steps == 0 ? "" : "{} + {} < {}", first, step, depth);
      out_.assign(queries_[static_cast<std::size_t>(score)].at(row, format("{} + {}", first, step)),
                  passing.at(step, group_.row_of(row)));
    }
    group_.barrier();
  }

  const chain_group& group_;
  kernel_printer& out_;
  const chain_variant& variant_;
  std::vector<array_variable> queries_, keys_;
  array_variable values_;
};

}  // namespace lamina::opencl::detail
