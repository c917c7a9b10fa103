#pragma once

// A warp's scores for 16 rows and one tile of keys, on NVIDIA's matrix units. The first product leaves them
// in the very lanes that give the second its left operand, so they never leave the registers.

#include <string>

#include <lamina/opencl/tiles/chain/running_results.hpp>
#include <lamina/opencl/tiles/chain/shared_tile.hpp>
#include <lamina/opencl/tiles/chain/tile_mask.hpp>

namespace lamina::opencl::detail {

// The values along the depth that one instruction takes, and how many of those a lane has in each of its
// rows.
inline constexpr int slab_values = 16;
inline constexpr int own_of_slab = 4;

// The left operand for one slab of `values`, which has a lane's own of two rows.
LAMINA_COLD inline std::string left_fragments(const chain_group& group, const array_variable& values,
                                              const counter& slab) {
  kernel_printer& out = group.out;
  const char* const stored = ptx_type(group.variant.storage);
  const std::string name = format("left_fragments_{}", stored);
  out.file().helper(format("pair_{}", stored), format(R"(
static uint pair_{0}(const float* two) {
  uint pair;
  __asm__("cvt.rn.{0}x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(two[1]), "f"(two[0]));
  return pair;
})",
                                                      stored));
  out.file().helper(name, format(R"(
// Rounds four values of each of a lane's two rows.
static uint4 {0}(const float* upper, const float* lower) {
  return (uint4)(pair_{1}(upper), pair_{1}(lower), pair_{1}(upper + 2), pair_{1}(lower + 2));
})",
                                 name, stored));
  const std::string first = format("{} * {}", own_of_slab, slab);
  return format("{}(&{}, &{})", name, values.at(0, first), values.at(1, first));
}

// They stay in registers for all tiles.
LAMINA_COLD inline array_variable load_queries(const chain_group& group) {
  kernel_printer& out = group.out;
  const product& pair = group.chain.scores[0];
  const nest_shape& depth = group.variant.queries[0].inner;
  const int slabs = group.variant.depth_step / slab_values;
  const array_variable queries = out.declare_zeros({group.held, "query", {2, slabs * own_of_slab}});
  {
    const counter row = group.each_row();
    if (group.needs_rows(just(pair.right.value))) group.place_row(group.row_of(row));
    const counter own = out.repeat("own_step", slabs * own_of_slab);
    const scope inside = out.when("{} < {}", group.turn_of(own), nest_chunks(out, depth, 1));
    locate(out, depth, out.code().nodes[pair.sum].bound, group.turn_of(own), 1);
    out.assign(queries.at(row, own), out.expression(pair.right.value));
  }
  array_variable fragments = out.declare({fragment_type(group.variant.storage), "query_fragments", {slabs}});
  const counter slab = out.repeat("slab", slabs);
  out.assign(fragments.at(slab), left_fragments(group, queries, slab));
  return fragments;
}

class warp_scores {
 public:
  array_variable values;  // the products, then the scores, and then their weights

  LAMINA_COLD warp_scores(const chain_group& group, const counter& first_key)
      : group_(group),
        out_(group.out),
        chain_(group.chain),
        variant_(group.variant),
        first_key_(first_key.text) {
    values = out_.declare_zeros({group.held, "score", {2, variant_.keys_each}});
  }

  LAMINA_COLD void multiply(const array_variable& queries, const shared_tile& keys) const {
    const counter slab = out_.repeat("slab", variant_.depth_step / slab_values);
    const counter block = out_.repeat("block", variant_.tile_keys() / slab_values);
    add_products(values, block, queries.at(slab), keys.fragments(block, slab, false));
  }

  // Turns the products into scores. Those that do not count become -INFINITY, whose weight is 0.
  LAMINA_COLD void map(const tile_mask& mask) const {
    each_point(just(chain_.online.score), none, [&](const counter& row, const counter& key) {
      out_.set_value(chain_.scores[0].sum, values.at(row, key));
      out_.assign(values.at(row, key), out_.expression(chain_.online.score));
    });
    const scope partial = out_.when(chain_.has_mask() ? "{0} + {1} > {2} || !{3}" : "{0} + {1} > {2}",
                                    first_key_, variant_.tile_keys(), group_.end_key, mask.is_full);
    each_point(chain_.has_mask() ? just(chain_.mask) : node_set{}, none,
               [&](const counter& row, const counter& key) {
                 std::string is_left_out =
                     format("{} + {} >= {}", first_key_, group_.turn_of(key), group_.end_key);
                 if (chain_.has_mask())
                   is_left_out += format(" || !{}", out_.expression(chain_.mask).within(tightness::primary));
                 out_.line("if ({}) {} = -INFINITY;", is_left_out, values.at(row, key));
               });
  }

  // Turns the scores into weights, and adds those up. Precondition: each reduction but the peak is their sum.
  LAMINA_COLD void reduce_rows(const running_results& results) const {
    each_point(just(chain_.online.weight), chain_.online.score, [&](const counter& row, const counter& key) {
      out_.set_value(chain_.online.score, values.at(row, key));
      out_.set_value(chain_.online.shift, results.shifts.at(row));
      out_.assign(values.at(row, key), out_.expression(chain_.online.weight));
      for (const running_state& each : results.per_row) {
        if (each.reduction.term != none)
          each.take_in(out_, running_results::cell_of(row), {values.at(row, key)});
      }
    });
  }

  LAMINA_COLD void multiply(const shared_tile& tile, const running_state& sums) const {
    const counter slab = out_.repeat("slab", variant_.tile_keys() / slab_values);
    const variable weights =
        out_.constant(fragment_type(variant_.storage), "weights", left_fragments(group_, values, slab));
    const counter block = out_.repeat("block", variant_.tile_features() / slab_values);
    add_products(sums.values, block, weights.text, tile.fragments(slab, block, true));
  }

 private:
  // Two instructions cover a block of 16 columns.
  LAMINA_COLD void add_products(const array_variable& sums, const counter& block, const std::string& left,
                                const variable& right) const {
    const product_instruction& instruction =
        instruction_for(out_.file().target(), product_unit::warp, word_packing::halves);
    const std::string function =
        warp_product_function(out_.file(), instruction, variant_.storage, variant_.storage);
    for (const bool is_upper : {false, true}) {
      const std::string first = format(is_upper ? "{} * {} + 2" : "{} * {}", own_of_slab, block);
      out_.line("{}(&{}, &{}, {}, {});", function, sums.at(0, first), sums.at(1, first), left,
                format(is_upper ? dialect::upper_half : dialect::lower_half, right));
    }
  }

  template <class Visit>
  void each_point(const node_set& roots, int given, const Visit& visit) const {
    const counter row = group_.each_row();
    if (group_.needs_rows(roots, given)) group_.place_row(group_.row_of(row));
    const counter key = group_.each_key();
    if (group_.needs_keys(roots, given)) group_.place_key(first_key_, group_.turn_of(key));
    visit(row, key);
  }

  const chain_group& group_;
  kernel_printer& out_;
  const chain_pattern& chain_;
  const chain_variant& variant_;
  std::string first_key_;
};

}  // namespace lamina::opencl::detail
