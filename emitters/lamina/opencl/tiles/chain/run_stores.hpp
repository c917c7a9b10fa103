#pragma once

// How a warp stores the outputs of a row. Of each 16 features, a lane has two pairs that are 8 apart.
// In 16 bits, it trades one with its neighbour and stores a run of four, so that the warp writes whole
// sectors of memory. Pairs of floats fill those as they are.

#include <string>

#include <lamina/opencl/tiles/chain/group.hpp>
#include <lamina/opencl/tiles/sweep/team.hpp>

namespace lamina::opencl::detail {

inline constexpr int stored_run = 4;

// The divisions of the value by what is the same along the row. Rounding to 16 bits hides a reciprocal's
// error.
LAMINA_COLD inline node_set divisions_by_row(const chain_group& group, int value) {
  const program& code = group.out.code();
  const auto is_per_row = [&](int id) { return (code.nodes[id].indices & group.chain.features) == 0; };
  node_set found{};
  for (const int id : reachable(code, just(value), [&](int each) {
         return is_per_row(each) || is_reduction(code.nodes[each].code);
       })) {
    const node& each = code.nodes[id];
    if (each.code == op::divide && each.result == type::f32 && !each.strict && !is_per_row(id) &&
        is_per_row(each.operands[1]))
      found.insert(id);
  }
  return found;
}

LAMINA_COLD inline void store_pairs_of_floats(const chain_group& group, const counter& row,
                                              const detail::store& output, int sum,
                                              const array_variable& sums) {
  kernel_printer& out = group.out;
  const chain_operand& values = group.variant.values;

  const counter pair = out.repeat("pair", group.variant.features_each / 2);
  const variable first = out.constant(type::i32, "first_feature", "8 * {} + {} * 2", pair, group.across);
  const scope exists = out.when(values.is_whole != 0 ? "{} + {} < {}" : "{} + {} < {} && {} < {}",
                                group.first_row, group.row_of(row), group.rows, first, group.features);
  const array_variable own = out.declare({type::f32, "own", {2}});
  {
    const counter which = out.repeat("which", 2);
    locate(out, values.inner, group.chain.features, format("{} + {}", first, which), 1);
    out.set_value(sum, sums.at(row, format("2 * {} + {}", pair, which)));
    out.assign(own.at(which), out.expression(output.value));
  }
  locate(out, values.inner, group.chain.features, first, 1);
  out.assume_stride(output.target, values.inner.index(0), 1);
  out.line("{} =\n    (float2)({}, {});",
           dialect::reinterpret(dialect::global, {type::f32, 2}, out.element(output.target)), own.at(0),
           own.at(1));
}

// All the warp's lanes have to get here, with the row placed. `sums` are the values of the node `sum`.
LAMINA_COLD inline void store_in_runs(const chain_group& group, const counter& row,
                                      const detail::store& output, int sum, const array_variable& sums) {
  kernel_printer& out = group.out;
  const chain_variant& variant = group.variant;
  if (element_of(out.code(), output.target) == type::f32)
    return store_pairs_of_floats(group, row, output, sum, sums);

  const counter block = out.repeat("block", variant.features_each / stored_run);
  const array_variable own = out.declare({type::f32, "own", {stored_run}});
  {
    const counter which = out.repeat("which", stored_run);
    const std::string feature = format("({} * {} + {})", stored_run, block, which);
    group.place_inner(variant.values, group.chain.features, group.turn_of(feature));
    out.set_value(sum, sums.at(row, feature));
    for (const int id : divisions_by_row(group, output.value)) {
      const auto& operands = out.code().nodes[id].operands;
      const std::string dividend = out.value(operands[0]);
      out.set_value(id, format("{} * (1 / {})", dividend, out.value(operands[1])));
    }
    out.assign(own.at(which), out.expression(output.value));
  }
  const std::string pair = pair_function(out.file(), variant.storage);
  const variable lower = out.constant(type::u32, "lower", "{}({})", pair, own),
                 upper = out.constant(type::u32, "upper", "{}({} + 2)", pair, own);
  const variable is_odd = out.constant(type::boolean, "is_odd", "{} % 2 != 0", group.lane);
  const variable other = out.constant(type::u32, "other", "{}({} ? {} : {}, 1)",
                                      shuffle_function(out.file(), type::u32), is_odd, lower, upper);
  const variable first =
      out.constant(type::i32, "first_feature", "16 * {0} + {1} % 2 * 8 + {1} / 2 * 4", block, group.across);
  const scope exists = out.when(variant.values.is_whole != 0 ? "{} + {} < {}" : "{} + {} < {} && {} < {}",
                                group.first_row, group.row_of(row), group.rows, first, group.features);
  group.place_inner(variant.values, group.chain.features, first);
  out.assume_stride(output.target, variant.values.inner.index(0), 1);
  out.line("{0} =\n    {1} ? (uint2)({2}, {4}) : (uint2)({3}, {2});",
           dialect::reinterpret(dialect::global, {type::u32, 2}, out.element(output.target)), is_odd, other,
           lower, upper);
}

}  // namespace lamina::opencl::detail
